import { MINUTE, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { isSequential } from '../../events/routing.js';
import { readItems } from '../../store/dynamo/batch-reads.js';
import { heldKey, streamOf } from '../../store/inbox/cursors.js';
import { type FailureItem, isWaiting, markerKey } from '../../store/inbox/markers.js';
import { decode } from '../../store/inspection.js';
import { readQueue } from '../../transport/dead-letters.js';
import type { Consumer } from '../session/session.js';

/** SQS's counts can lag by a minute. */
const COUNT_LAG_MS = MINUTE + 10 * SECOND;

interface Sent {
  readonly at: number;
  readonly sentAt: number;
  readonly marker: string;
  readonly held?: string;
}

/**
 * Knows how deep a backfill has made its queue. SQS's count lags by more than a fast run takes to flood it, so each
 * message counts as queued until the inbox shows that it has left, or SQS has had time to count it.
 */
export class Depth {
  /** Oldest first. */
  #unseen: Sent[] = [];
  #fewestDeadLetters = Infinity;
  #deadLettered = 0;
  #failedForGood = 0;
  /** Waits that the clock did not show, since a test's may stand still. */
  #unclocked = 0;

  constructor(
    private readonly consumer: Consumer,
    private readonly max: number,
  ) {}

  /** How many messages the consumer has given up on during this run. */
  get refused(): number {
    return Math.max(this.#deadLettered, this.#failedForGood);
  }

  get #now(): number {
    return this.consumer.inbox.link.system.now() + this.#unclocked;
  }

  async wait(): Promise<void> {
    const end = this.#now + SECOND;
    await this.consumer.inbox.link.system.sleep(SECOND);
    this.#unclocked += Math.max(0, end - this.#now);
  }

  /** `sentAt` is from before the send. */
  add(envelope: Envelope, sentAt: number): void {
    const { consumer } = this;
    const { subscription } = consumer;
    const previous = isSequential(consumer, envelope) && envelope.aggregate?.previousVersion;
    const held = typeof previous === 'number' ? heldKey(subscription, streamOf(envelope), previous) : undefined;
    this.#unseen.push({ at: this.#now, sentAt, marker: markerKey(subscription, envelope), held });
  }

  async hasRoomFor(count: number): Promise<boolean> {
    const { queue, deadLetters } = this.consumer;
    const [{ visible, inFlight }, dead] = await Promise.all([readQueue(queue), readQueue(deadLetters.handler)]);
    this.#fewestDeadLetters = Math.min(this.#fewestDeadLetters, dead.visible + dead.inFlight);
    this.#deadLettered = dead.visible + dead.inFlight - this.#fewestDeadLetters;
    const room = this.max - count;
    if (visible + inFlight > room) return false;
    // Of those that SQS has had time to count, no more are left than it counts.
    const countedBy = this.#now - COUNT_LAG_MS;
    const counted = this.#unseen.findLastIndex(({ at }) => at <= countedBy) + 1;
    this.#unseen.splice(0, Math.max(0, counted - visible - inFlight));
    if (this.#unseen.length > room) await this.#dropSeen();
    return this.#unseen.length <= room;
  }

  async #dropSeen(): Promise<void> {
    const keys = this.#unseen.flatMap(({ marker, held }) => (held ? [marker, held] : [marker]));
    const only = 'pk, #kind, #format, attentionKey, #wait, lastError';
    const items = await readItems(this.consumer.inbox, keys, { consistent: false, only });
    this.#unseen = this.#unseen.filter(({ marker, held = '', sentAt }) => {
      const item = items.get(marker);
      const fields = item && decode<FailureItem>(item).fields;
      if (items.has(held) || fields?.kind !== 'failure') return !item && !items.has(held);
      // An earlier failure says nothing of this message.
      if ((fields.lastError?.at ?? 0) < sentAt) return true;
      if (isWaiting(fields)) return false;
      // The message of any other failure is still in the queue, for its next attempt.
      if (!fields.lastError?.permanent) return true;
      this.#failedForGood++;
      return false;
    });
  }
}
