import { againOrThrow } from '../../base/retry.js';
import { isErased } from '../../events/erased.js';
import { type Action, contention } from '../../store/dynamo/transaction.js';
import { mayBeForgotten, readMarker } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import { isGivenUp } from '../failure/fate.js';
import { tooOld } from '../failure/setback.js';
import type { Consumer } from '../process.js';
import type { Delivery } from './delivery.js';
import { type MakeGuard, type Recognised, runOf } from './guard.js';
import { DEAD_LETTER, done } from './outcome.js';

/**
 * What the event's marker says of it. `cursorMove` joins the transaction of an ordered event, and since a cursor never
 * expires, such an event is never too old.
 */
export async function recogniseByMarker(
  { settings, system }: Pick<Consumer, 'settings' | 'system'>,
  { inbox }: Pick<Invocation, 'inbox'>,
  delivery: Delivery,
  cursorMove?: readonly Action[],
): Promise<Recognised> {
  const { envelope, attempt, admitted } = delivery;
  if (isErased(envelope)) return { kind: 'mark', how: 'passed', conditions: cursorMove ?? [] };
  const old = !cursorMove && !admitted && mayBeForgotten(delivery, settings.markerRetentionSeconds, system.now());
  // A first delivery reads nothing.
  const stored = attempt > 1 || old ? await readMarker(inbox, envelope) : undefined;
  if (stored?.kind === 'marker') return done('duplicate');
  if (isGivenUp(stored, delivery)) return DEAD_LETTER;
  if (old) throw tooOld();
  return undefined;
}

/** The guard of an event with no order and no state. The marker is its only condition, so nothing overtakes it. */
export const plainGuard: MakeGuard = (consumer, invocation, delivery) => ({
  maxAttempts: 1,
  recognise: () => recogniseByMarker(consumer, invocation, delivery),
  rule: (route) => runOf(route),
  overtaken: () => againOrThrow(contention('a concurrent delivery came first')),
});
