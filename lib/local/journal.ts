import type { Activity } from './activity.js';
import { History, MEGABYTE } from './history.js';
import type { LocalCall, LocalDelivery, LocalError, LocalEvent, LocalLogLine, LocalOptions } from './types.js';

/** A history whose listeners hear of each entry. */
class Feed<T> extends History<T> {
  readonly listeners = new Set<(entry: T) => void>();

  constructor(
    private readonly activity: Activity,
    maxEntries: number,
    maxMegabytes: number,
    listener?: (entry: T) => void,
  ) {
    super(maxEntries, maxMegabytes * MEGABYTE);
    if (listener) this.listeners.add(listener);
  }

  override add(entry: T): void {
    super.add(entry);
    for (const listener of [...this.listeners]) this.activity.notify(listener, entry);
  }
}

/** What the runtime has seen, for a test to look at. */
export class Journal {
  readonly calls = new History<LocalCall>(20_000, 32 * MEGABYTE);
  readonly events: Feed<LocalEvent>;
  readonly logs: Feed<LocalLogLine>;
  readonly errors: Feed<LocalError>;
  readonly deliveries: Feed<LocalDelivery>;

  constructor(activity: Activity, { onEvent, onLog, onError, onDelivery }: LocalOptions) {
    this.events = new Feed(activity, 20_000, 32, onEvent);
    this.logs = new Feed(activity, 50_000, 32, onLog);
    this.errors = new Feed(activity, 1000, 4, onError);
    this.deliveries = new Feed(activity, 20_000, 16, onDelivery);
  }
}
