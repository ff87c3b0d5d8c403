import pLimit from 'p-limit';
import { chunk, settleAll } from '../base/batches.js';
import { MINUTE } from '../base/time.js';
import type { Envelope } from '../events/envelope.js';
import { isRouted, isSequential, type Routing, takesType } from '../events/routing.js';
import { BATCH_KEYS } from '../store/dynamo/batch-reads.js';
import type { Table } from '../store/dynamo/table.js';
import { heldKey, streamOf } from '../store/inbox/cursors.js';
import { inspectEvents, lookUpKeys, lookUpMarks } from '../store/inbox/lookups.js';
import { markerKey } from '../store/inbox/markers.js';
import { currentRouting, routingAt, type SubscriptionRecord, wasAskedFor } from '../store/inbox/subscription-record.js';
import { recordLost } from '../store/inbox/waiting.js';
import type { InspectedEvent } from '../store/inspection.js';
import type { LogEntry } from '../store/outbox/log.js';
import type { Run } from './run.js';

/** Bounds memory, since a batch of events can hold 16 MB. */
const CONCURRENT_BATCHES = 8;
/** After a rule or a queue has changed, its policy can take a minute to apply. */
const SETTLING_MS = 2 * MINUTE;

/** `reached` has a marker, a failure or a held copy. `other` was not asked for, or the monitor has it already. */
export type Standing = 'reached' | 'missing' | 'other';

/** Whether a loss at `time` is what a deploy does, and so needs no alarm. */
export function isOfDeploy({ changedAt }: SubscriptionRecord, time: number): boolean {
  return time < changedAt + SETTLING_MS;
}

/** By the log's entry alone, which has no metadata and no aggregate. */
function mayTake(routing: Routing | undefined, { source, eventType }: LogEntry): boolean {
  const aggregate = { type: routing?.ordering?.aggregate, version: 1 };
  return routing !== undefined && takesType(routing, { source, eventType, aggregate } as Envelope);
}

function inBatches<T>(items: readonly T[], work: (batch: T[]) => Promise<void>): Promise<void> {
  const limit = pLimit(CONCURRENT_BATCHES);
  return settleAll(chunk(items, BATCH_KEYS).map((batch) => limit(() => work(batch))));
}

/** Compares entries of one outbox's log with the inbox. */
export class Comparison {
  /** Missing events that could not be read, and so can be neither judged nor sent. */
  readonly unreadable: LogEntry[] = [];
  readonly #routing: Routing;

  constructor(
    private readonly run: Run,
    private readonly record: SubscriptionRecord,
    readonly outbox: Table,
  ) {
    this.#routing = currentRouting(record);
  }

  /** An event is read only if it has no marker. */
  async standings(entries: readonly LogEntry[]): Promise<Standing[]> {
    const { inbox } = this.run;
    const asked = entries.filter(
      (entry) => mayTake(this.#routing, entry) && mayTake(routingAt(this.record, entry.publishedAt), entry),
    );
    const marks = await lookUpMarks(
      inbox,
      asked.map((entry) => markerKey(inbox.subscription, entry)),
    );
    const standings = new Map<LogEntry, Standing>();
    const unmarked = asked.filter((entry, index) => {
      standings.set(entry, marks[index] === 'lost' ? 'other' : 'reached');
      return marks[index] === undefined;
    });
    await inBatches(unmarked, async (batch) => {
      const events = await this.#read(batch, false);
      const heldKeys = events.map((event) => this.#heldKey(event));
      const held = await lookUpKeys(inbox, heldKeys.flat());
      for (const [index, entry] of batch.entries()) {
        const envelope = events[index]?.envelope;
        if (envelope && !this.#wants(envelope, entry)) standings.set(entry, 'other');
        else if (!heldKeys[index]?.some((pk) => held.has(pk))) standings.set(entry, 'missing');
      }
    });
    return entries.map((entry) => standings.get(entry) ?? 'other');
  }

  /** Makes each a waiting event, unless it has reached the consumer meanwhile. */
  recover(missing: readonly LogEntry[]): Promise<void> {
    return inBatches(missing, async (batch) => {
      // Read again, and consistently, so that no payload is copied after its erasure.
      const events = await this.#read(batch, true);
      await settleAll(batch.map((entry, index) => this.#recover(entry, events[index])));
    });
  }

  async #recover(entry: LogEntry, event: InspectedEvent | undefined): Promise<void> {
    const { envelope, fields } = event ?? {};
    if (!envelope || !fields) return void this.unreadable.push(entry);
    if (!this.#wants(envelope, entry)) return;
    await recordLost(this.run.inbox, envelope, fields.envelope, isOfDeploy(this.record, entry.publishedAt));
  }

  #read(entries: readonly LogEntry[], consistent: boolean): Promise<(InspectedEvent | undefined)[]> {
    return inspectEvents(
      this.outbox,
      entries.map(({ pk }) => pk),
      consistent,
    );
  }

  /** What it asked for then and no longer takes has no handler, and may never have passed a rule that was narrowed. */
  #wants(envelope: Envelope, { publishedAt }: LogEntry): boolean {
    return wasAskedFor(this.record, envelope, publishedAt) && isRouted(this.#routing, envelope);
  }

  #heldKey(event: InspectedEvent | undefined): string[] {
    const envelope = event?.envelope;
    const previous = envelope?.aggregate?.previousVersion;
    if (!envelope || typeof previous !== 'number' || !isSequential(this.#routing, envelope)) return [];
    return [heldKey(this.run.inbox.subscription, streamOf(envelope), previous)];
  }
}
