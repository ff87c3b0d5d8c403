import { MINUTE } from '../base/time.js';
import { availableSince } from '../events/envelope.js';
import type { BackfillMark, QueuedEvent } from '../events/message.js';
import { replayOf } from '../events/replay.js';
import { failedRead } from '../store/dynamo/transaction.js';
import type { Inbox } from '../store/inbox/attention.js';
import type { EffectItem } from '../store/inbox/effects.js';
import { mayBeForgotten } from '../store/inbox/markers.js';
import {
  isHistory,
  markerMayHaveExpired,
  rememberedUntil,
  type SubscriptionRecord,
} from '../store/inbox/subscription-record.js';
import { readRecord } from '../store/inbox/subscriptions.js';

const FRESH_MS = 5 * MINUTE;

/** The subscription's record, as this process last read it. */
export class KnownRecord {
  /** Nothing before the first read, and where no monitor has written one. */
  current?: SubscriptionRecord;
  /** Whether the queue is claimed for this name. Nothing until the process has had to ask. */
  ownsQueue?: boolean;
  /** From the inbox's identity, if it went back in time. */
  forgottenUntil?: number;
  redoneUntil = 0;
  #readAt = -Infinity;

  constructor(private readonly markerRetentionSeconds: number) {}

  isStale(now: number): boolean {
    return now - this.#readAt >= FRESH_MS;
  }

  async read(inbox: Inbox): Promise<void> {
    const at = inbox.link.system.now();
    const record = await readRecord(inbox).catch(failedRead);
    // A worker's batches read at once, and an earlier answer may come last.
    if (at >= this.#readAt) [this.current, this.#readAt] = [record, at];
  }

  /**
   * The mark that makes an event history, or nothing if it is live. A replay through the bus is live only if the record
   * shows that the subscription asked for it when it was first published.
   */
  historyMarkOf({ envelope, backfill }: QueuedEvent): BackfillMark | undefined {
    const replay = replayOf(envelope);
    if (backfill || !replay) return backfill;
    const record = this.current;
    if (record && !isHistory(record, envelope, Date.parse(replay.publishedAt), replay.busArn)) return undefined;
    const until = record ? rememberedUntil(record, 0) : 0;
    return { until, effects: replay.allowEffects === true, emits: replay.allowEmits === true };
  }

  /** Whether the effect may have run in a time of which a restored inbox has lost its records. */
  mayHaveRun({ envelope }: Pick<QueuedEvent, 'envelope'>, stored: EffectItem | undefined): boolean {
    const until = this.forgottenUntil;
    if (until === undefined || availableSince(envelope) > until) return false;
    // What a provider or an operator has said since then counts.
    return !stored || (stored.status === 'absent' && Math.max(stored.firstAttemptAt, stored.audit?.at ?? 0) < until);
  }

  /** Whether the lack of a marker leaves open that the event was applied, under this retention or an earlier one. */
  mayBeForgotten(event: Pick<QueuedEvent, 'envelope' | 'backfill'>, now: number): boolean {
    if (now < (event.backfill?.until ?? 0)) return false;
    if (mayBeForgotten(event, this.markerRetentionSeconds, now)) return true;
    return this.current !== undefined && markerMayHaveExpired(this.current, availableSince(event.envelope), now);
  }
}
