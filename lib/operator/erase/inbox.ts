import { asCorrection, correctionOf } from '../../events/correction.js';
import { ERASED, INTACT, stageOf } from '../../events/erased.js';
import {
  eraseHeld,
  eraseResult,
  type KeptEffect,
  type KeptEvent,
  scanInbox,
  subscriptionIn,
} from '../../store/erasure.js';
import { ERASED_RESULT } from '../../store/inbox/effects.js';
import { identityInMarkerKey } from '../../store/inspection.js';
import { say } from '../session/advice.js';
import { logOf, type Place, type Session } from '../session/session.js';
import { erasedCopy } from './copies.js';
import type { Erasure } from './erasure.js';
import { inParallel } from './pace.js';
import { eraseSaga } from './sagas.js';
import type { Subscriber, Tombstones } from './tombstones.js';

const RESULT_BARRED = say(
  { code: 'erased', copy: 'effect', open: true },
  'has an open effect, which will store no result',
);

/** One place for each inbox table in view: its first consumer, or else the inbox itself. */
export function inboxesOf({ consumers, inboxes }: Session): Place[] {
  const places: Place[] = [...inboxes, ...consumers.toReversed()];
  return [...new Map(places.map((place) => [logOf(place).table.name, place])).values()];
}

function subscriberOf({ consumers }: Session, home: Place, pk: string): Subscriber {
  const inbox = { ...logOf(home).table, subscription: subscriptionIn(pk) };
  const consumer = consumers.find((each) => each.inbox.name === inbox.name && each.subscription === inbox.subscription);
  return { place: consumer ?? home, inbox, consumer };
}

async function eraseCopies(erasure: Erasure, tombstones: Tombstones, home: Place, copies: KeptEvent[]): Promise<void> {
  const { run } = erasure;
  const taken = await erasure.take(home, copies);
  await tombstones.putAll(taken.map(({ left }) => left));
  await inParallel(run, taken, async ({ copy, left, isFuller }) => {
    const subscriber = subscriberOf(run.session, home, copy.pk);
    const { place, inbox } = subscriber;
    // Its subscription may not be in view. And release 1.1 erased a failure with no tombstone.
    if (isFuller || (copy.kind === 'failure' && !copy.fields?.erasure))
      await tombstones.putAt(subscriber, [
        asCorrection(left, copy.kind === 'held' ? undefined : correctionOf(identityInMarkerKey(copy.pk))),
      ]);
    if (!isFuller || copy.kind !== 'held') return;
    const said = erasedCopy('held', stageOf(left));
    await erasure.remove({ place, key: copy.pk, id: left.eventId, said, write: () => eraseHeld(inbox, copy, left) });
  });
}

async function eraseEffect(erasure: Erasure, { place, inbox }: Subscriber, kept: KeptEffect): Promise<void> {
  const { pk, fields: effect } = kept;
  const stage = effect ? erasure.stageOf(place, effect) : INTACT;
  if (!effect || stage === INTACT || effect.status === 'absent' || (effect.redacted && stage !== ERASED)) return;
  const isDone = effect.status === 'done';
  if (isDone ? (effect.result ?? ERASED_RESULT) === ERASED_RESULT : effect.erased) return;
  const said = isDone ? erasedCopy('effect') : RESULT_BARRED;
  await erasure.remove({ place, key: pk, id: effect.eventId, said, write: () => eraseResult(inbox, kept) });
}

/** Erases failures, held events, effects' results and sagas, of every subscription that has used the table. */
export function eraseInbox(erasure: Erasure, tombstones: Tombstones, home: Place): Promise<void> {
  const { run } = erasure;
  return run.eachPage(scanInbox(logOf(home).table), async (page) => {
    const at = (pk: string): Subscriber => subscriberOf(run.session, home, pk);
    for (const kept of page) if (kept.unreadable) erasure.skip(at(kept.pk).place, kept);
    const copies = page.filter((kept) => kept.kind !== 'effect' && kept.kind !== 'saga');
    await eraseCopies(erasure, tombstones, home, copies);
    await inParallel(run, page, async (kept) => {
      if (kept.kind === 'effect') await eraseEffect(erasure, at(kept.pk), kept);
      else if (kept.kind === 'saga') await eraseSaga(erasure, at(kept.pk), kept);
    });
  });
}
