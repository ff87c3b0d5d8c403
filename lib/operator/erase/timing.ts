import { MINUTE, SECOND } from '../../base/time.js';
import type { EventItem } from '../../store/outbox/events.js';
import { STALE_WRITES_END_MS } from '../../store/outbox/holding.js';
import { MARK_WITHIN_MS } from '../../store/outbox/leases.js';
import type { ChangeRun } from '../change/change-run.js';
import type { Outbox } from '../session/session.js';

/** An interruption is noticed within this time. */
const NAP_MS = 5 * SECOND;
/** Until a mark has landed, another publisher can claim the event. */
const MARK_LANDS_MS = MARK_WITHIN_MS + MINUTE;

/** No publisher has ever read it, so no copy of it has left the table. */
export function isUnclaimed({ status, cancelledAt }: EventItem): boolean {
  return status === 'scheduled' || cancelledAt !== undefined;
}

/**
 * A publisher marks an event by writing the whole item as it read it, with no condition, and the archiver writes what
 * it read. Either can undo an erasure, so this keeps the time by which none of them holds an earlier read.
 */
export class EarlierReads {
  #endAt = 0;
  #waitedUntil = 0;

  constructor(
    private readonly run: ChangeRun,
    private readonly onWait?: (seconds: number) => void,
  ) {}

  /** Takes note of an event's item, which was erased at `changedAt`. */
  add(outbox: Outbox, event: EventItem, changedAt: number): void {
    if (isUnclaimed(event)) return;
    // The archiver may read a published event again at any time.
    const lastClaim = outbox.archive ? Infinity : (event.publishedAt ?? Infinity) + MARK_LANDS_MS;
    const endAt = Math.min(changedAt, lastClaim, this.run.session.system.now()) + STALE_WRITES_END_MS;
    this.#endAt = Math.max(this.#endAt, endAt);
  }

  /** Whether what was read from `time` on may yet be overwritten. */
  outlast(time: number): boolean {
    return !this.run.dryRun && this.#endAt > Math.max(time, this.#waitedUntil);
  }

  async outwait(): Promise<void> {
    const { run } = this;
    const { system } = run.session;
    // It counts its own sleeps, since a test's clock may stand still.
    let left = this.#endAt - Math.max(system.now(), this.#waitedUntil);
    if (run.dryRun || left <= 0) return;
    this.onWait?.(Math.ceil(left / SECOND));
    for (; left > 0 && !run.interrupted; left -= NAP_MS) await system.sleep(Math.min(left, NAP_MS));
    this.#waitedUntil = this.#endAt;
  }
}
