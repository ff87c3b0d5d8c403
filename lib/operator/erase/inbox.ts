import { erasedFrom, isErased } from '../../events/erased.js';
import { formatMessage } from '../../events/message.js';
import { eraseKept, eraseResult, type KeptEffect, type KeptEvent, scanKept } from '../../store/erasure.js';
import { ERASED_RESULT } from '../../store/inbox/effects.js';
import { sendMessage } from '../../transport/queue.js';
import { say } from '../session/advice.js';
import type { Consumer } from '../session/session.js';
import type { Erasure } from './erasure.js';

/** The consumers in view that share one inbox table. */
export type Sharers = readonly [Consumer, ...Consumer[]];

export function inboxesOf(consumers: readonly Consumer[]): Sharers[] {
  const names = [...new Set(consumers.map(({ inbox }) => inbox.name))];
  return names.map((name) => consumers.filter(({ inbox }) => inbox.name === name) as unknown as Sharers);
}

async function eraseEvent(erasure: Erasure, place: Consumer, kept: KeptEvent): Promise<void> {
  const { envelope } = kept;
  if (!envelope) return;
  const erased = erasedFrom(envelope);
  const ends = erasure.takes(envelope)
    ? await erasure.eraseItem(place, kept.kind, envelope, () => eraseKept(place.inbox, kept, erased))
    : isErased(envelope) && erasure.covers(envelope);
  if (!ends || kept.kind !== 'failure' || kept.subscription !== place.inbox.subscription) return;
  // The consumer marks it and moves on. Its dead letter is then a duplicate, which cannot store the payload again.
  const body = formatMessage({ envelope: erased, admitted: false, backfill: undefined });
  await erasure.run.write(place, () => sendMessage(place.queue, body), 0);
}

async function eraseEffect(erasure: Erasure, place: Consumer, kept: KeptEffect): Promise<void> {
  const effect = kept.fields;
  if (!effect) return;
  if (effect.status === 'running' || effect.status === 'unknown') {
    erasure.run.note(
      'refused',
      place,
      effect.eventId,
      say(
        { code: 'result-pending', key: effect.key },
        `has the unfinished effect ${effect.key}, which may yet store a result. Run this again after it`,
      ),
    );
  } else if (effect.result !== undefined && effect.result !== ERASED_RESULT) {
    await erasure.eraseItem(place, 'effect', effect, () => eraseResult(place.inbox, kept));
  }
}

/** Erases failures, held events and effects' results, of every subscription that has used one of the tables. */
export async function eraseInboxes(erasure: Erasure, inboxes: readonly Sharers[]): Promise<void> {
  const handled = new Set<string>();
  async function pass(withEvents: boolean): Promise<void> {
    for (const sharers of inboxes) {
      await erasure.run.each(scanKept(sharers[0].inbox), async (kept) => {
        const place = sharers.find(({ inbox }) => inbox.subscription === kept.subscription) ?? sharers[0];
        const key = `${place.inbox.name} ${kept.pk}`;
        if (kept.unreadable) return withEvents ? erasure.skip(place, kept) : undefined;
        if (kept.kind !== 'effect') return withEvents ? eraseEvent(erasure, place, kept) : undefined;
        if (handled.has(key) || !kept.fields || !erasure.covers(kept.fields)) return;
        handled.add(key);
        await eraseEffect(erasure, place, kept);
      });
    }
  }
  const known = erasure.count;
  await pass(true);
  // An effect names only its event's id. If only an inbox still had the event, the scan may have met its effect first.
  if (erasure.count > known) await pass(false);
}
