import { isoTime } from '../../base/time.js';
import { isErased } from '../../events/erased.js';
import { isRouted } from '../../events/routing.js';
import { readRecord } from '../../store/inbox/subscriptions.js';
import { readQueue } from '../../transport/dead-letters.js';
import { deliveryOf, isFailedOrWaiting, markOf } from '../reading/deliveries.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { say } from '../session/advice.js';
import { Omissions } from '../session/omissions.js';
import type { Consumer } from '../session/session.js';

type Times = Map<Consumer, Promise<number>>;

function remembered(times: Times, consumer: Consumer, read: () => Promise<number>): Promise<number> {
  const time = times.get(consumer) ?? read();
  times.set(consumer, time);
  return time;
}

/**
 * Counts the events from before a subscription's birth that would reach it as live. Only a backfill marks them as
 * history, so anything else that sends one runs its effects. Release 1.0.0 allowed that, so it is not refused.
 */
export class BeforeBirth {
  readonly #queues: Times = new Map();
  readonly #births: Times = new Map();
  readonly #found = new Map<Consumer, { readonly at: string; readonly count: number }>();
  /** A consumer that cannot be read only goes unmentioned. */
  readonly #ignored = new Omissions();

  /** Call it before the event is sent. The bus cannot carry the mark of one that has failed or is held as history. */
  async see(consumer: Consumer, { envelope, fields }: StoredEvent, byBus = false): Promise<void> {
    if (!envelope || isErased(envelope) || !isRouted(consumer, envelope)) return;
    const publishedAt = fields?.publishedAt ?? Infinity;
    await this.#ignored.read(consumer, 'inbox', async () => {
      const made = await remembered(this.#queues, consumer, async () => (await readQueue(consumer.queue)).createdAt);
      if (publishedAt >= made) return;
      // A birth that is stored can be that of an earlier queue.
      const birth = await remembered(
        this.#births,
        consumer,
        async () => (await readRecord(consumer.inbox))?.bornAt ?? made,
      );
      if (publishedAt >= birth) return;
      const { state } = await deliveryOf(consumer, envelope, envelope);
      const losesMark = byBus && (isFailedOrWaiting(state) || state === 'held') && (await markOf(consumer, envelope));
      if (state !== 'not-seen' && state !== 'forgotten' && !losesMark) return;
      this.#found.set(consumer, { at: isoTime(birth), count: (this.#found.get(consumer)?.count ?? 0) + 1 });
    });
  }

  report(omissions: Omissions): void {
    for (const [consumer, found] of this.#found) {
      omissions.add(
        consumer,
        say(
          { code: 'history-as-live', subscription: consumer.label, ...found },
          `${consumer.label} began at ${found.at}, and has not applied ${found.count} of these events from before then. A replay or a repair sends them as live, so their effects run and what they emit is published.`,
          `To send them as history, run instead: outbox backfill --to ${consumer.label}`,
        ),
        false,
      );
    }
  }
}
