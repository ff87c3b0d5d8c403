import { asCorrection } from '../../events/correction.js';
import type { CorrectionRef } from '../../events/message.js';
import { failedRead } from '../../store/dynamo/transaction.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { isWaiting, readMarker } from '../../store/inbox/markers.js';
import { DeliveryError } from '../failure/setback.js';
import { wake } from '../failure/wake.js';
import type { Delivery } from './delivery.js';
import type { MakeGuard } from './guard.js';
import { plainGuard } from './plain.js';

const WAIT_STEP_SECONDS = 60;
const LONGEST_WAIT_SECONDS = 900;

/** Has the delivery wait, unless that correction of an earlier version has been applied or discarded. */
export async function awaitCorrection(inbox: Inbox, delivery: Delivery, earlier: CorrectionRef): Promise<void> {
  const { correction, eventId } = earlier;
  const identity = asCorrection({ source: delivery.envelope.source, eventId }, correction);
  if ((await readMarker(inbox, identity).catch(failedRead))?.kind === 'marker') return;
  const afterSeconds = Math.min(WAIT_STEP_SECONDS * delivery.attempt, LONGEST_WAIT_SECONDS);
  const message = `It waits for the correction ${correction} of ${eventId}, an earlier version of its aggregate.`;
  throw new DeliveryError({ kind: 'asked', afterSeconds }, 'RETRY_LATER', message);
}

/** The guard of a correction. It moves no cursor: at an ordered subscription, each names the one before it instead. */
export const correctionGuard: MakeGuard = (consumer, invocation, delivery) => {
  const plain = plainGuard(consumer, invocation, delivery);
  const { correction, after, next } = delivery.backfill ?? {};
  async function wakeNext(eventId: string): Promise<void> {
    const identity = asCorrection({ source: delivery.envelope.source, eventId }, correction);
    const stored = await readMarker(invocation.bookkeeping, identity);
    if (isWaiting(stored)) await wake(invocation.queue(), [stored]);
  }
  return {
    ...plain,
    async recognise() {
      const known = await plain.recognise();
      // An erased one too, or its marker would let the next overtake those before it.
      if (after && (!known || known.kind === 'mark')) await awaitCorrection(invocation.inbox, delivery, after);
      return known;
    },
    async follow(outcome) {
      // If this fails, the monitor sends it when it is due.
      if (next !== undefined && outcome.kind === 'done') await wakeNext(next).catch(() => {});
      return outcome;
    },
  };
};
