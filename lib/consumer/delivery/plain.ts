import { againOrThrow } from '../../base/retry.js';
import { isErased } from '../../events/erased.js';
import type { ReadItem } from '../../store/dynamo/gathered-reads.js';
import { type Action, contention, failedRead } from '../../store/dynamo/transaction.js';
import { isWaiting, markerIn, readMarkerKey, type WaitingItem } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import { isGivenUp } from '../failure/fate.js';
import { tooOld } from '../failure/setback.js';
import type { Consumer } from '../process.js';
import { type Delivery, isFresh } from './delivery.js';
import { heedErasure } from './erasure.js';
import { type MakeGuard, type Recognised, runOf } from './guard.js';
import { DEAD_LETTER, done } from './outcome.js';

/** Whether the bus has repeated an event whose handler asked to wait. Only the monitor or an operator ends that wait. */
function isStrayCopy(delivery: Delivery, { since, lastError }: WaitingItem, now: number): boolean {
  const { attempt, resent, admitted, backfill } = delivery;
  return attempt === 1 && !resent && !admitted && !backfill && since > now && lastError.category === 'RETRY_LATER';
}

/**
 * What the event's marker says of it. `cursorMove` joins the transaction of an ordered event, and since a cursor never
 * expires, such an event is never too old.
 */
export async function recogniseByMarker(
  { record, system }: Pick<Consumer, 'record' | 'system'>,
  { inbox, reads }: Pick<Invocation, 'inbox' | 'reads'>,
  delivery: Delivery,
  ordered?: { readonly cursorMove: readonly Action[]; readonly read: ReadItem },
): Promise<Recognised> {
  const { envelope, admitted } = delivery;
  const passed = { kind: 'mark', how: 'passed', conditions: ordered?.cursorMove ?? [] } as const;
  if (isErased(envelope)) return passed;
  const now = system.now();
  if (isFresh(delivery, now)) return undefined;
  // Together with the rest of the batch, since behind a backlog every event is read.
  const readWith = (read: ReadItem) => readMarkerKey(inbox, envelope, read).catch(failedRead);
  const found = await (ordered ? readWith(ordered.read) : reads.join(readWith));
  const stored = markerIn(found);
  if (stored?.kind === 'marker') return done('duplicate');
  if (heedErasure(delivery, found) && isErased(delivery.envelope)) return passed;
  if (isGivenUp(stored, delivery)) return DEAD_LETTER;
  if (!ordered && isWaiting(stored) && isStrayCopy(delivery, stored, now)) return { kind: 'wait', dueAt: stored.since };
  if (!ordered && !admitted && record.mayBeForgotten(delivery, now)) throw tooOld();
  return undefined;
}

/** The guard of an event with no order and no state. The marker is its only condition, so nothing overtakes it. */
export const plainGuard: MakeGuard = (consumer, invocation, delivery) => ({
  maxAttempts: 1,
  recognise: () => recogniseByMarker(consumer, invocation, delivery),
  rule: (route) => runOf(route),
  overtaken: () => againOrThrow(contention('a concurrent delivery came first')),
});
