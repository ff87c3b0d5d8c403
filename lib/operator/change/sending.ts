import type { Envelope } from '../../events/envelope.js';
import { type BackfillMark, formatMessage } from '../../events/message.js';
import { isSequential } from '../../events/routing.js';
import { sendRedriven } from '../../transport/dead-letters.js';
import { type Delivery, deliveryOf, isSettled, isTooOld, markOf, marksOf } from '../reading/deliveries.js';
import { OpenEffects } from '../reading/open-effects.js';
import { type Statement, say } from '../session/advice.js';
import type { Consumer } from '../session/session.js';
import type { ChangeRun } from './change-run.js';

export const SENT = say('sent', 'sent to the queue');
export const WAS_SKIPPED = say('was-skipped', 'was skipped.', 'To apply it out of order, add --force');
const TOO_OLD = say(
  'too-old-to-send',
  'is older than the inbox remembers, so it may have been applied.',
  'If it was not, add --force',
);

export function onlyLetterRemoved(state: Delivery['state']): Statement {
  return say({ code: 'only-letter-removed', state }, `was already ${state}, so only its dead letter goes`);
}

/** For the operations that send events to a consumer. */
export interface Force {
  /** Send events that may be applied twice, being older than the inbox remembers, or out of order. Default: false. */
  readonly force?: boolean;
}

export interface Sending {
  /** An operator accepted that it may be applied twice, or out of order. */
  readonly admitted?: boolean;
  /** A dead letter's own mark. Any other event has the one that its inbox item keeps. */
  readonly backfill?: BackfillMark;
  /** Sends a dead letter's own body, in place of a new message. The letter is then removed. */
  readonly sendLetter?: () => Promise<void>;
}

/** Sends events to one consumer's queue, and reports what that can achieve. */
export class Sender {
  readonly #effects?: OpenEffects;

  /** A run that resolves effects says itself what became of them. */
  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    reportsEffects = true,
  ) {
    this.#effects = reportsEffects ? new OpenEffects(consumer) : undefined;
  }

  /** False if the event was refused. */
  async send(envelope: Envelope, { admitted = false, backfill, sendLetter }: Sending = {}): Promise<boolean> {
    const { run, consumer } = this;
    const { eventId } = envelope;
    const { state, lastError } = await deliveryOf(consumer, envelope, envelope);
    const refusal = admitted ? undefined : await this.#refusalOf(envelope, state, backfill);
    if (refusal) {
      run.note('refused', consumer, eventId, refusal);
      return false;
    }
    // Read before the send, since the consumer leases the effect as soon as it has the event.
    const effect = lastError?.category === 'EFFECT_UNKNOWN' ? await this.#effects?.of(envelope) : undefined;
    // A duplicate is sent too: it makes a sequential consumer apply what is still held behind it.
    await run.write(consumer, sendLetter ?? (() => deliver(run, consumer, envelope, admitted)));
    if (!isSettled(state) || (admitted && state === 'settled')) run.note('changed', consumer, eventId, SENT);
    else if (sendLetter) run.note('changed', consumer, eventId, onlyLetterRemoved(state));
    else
      run.note(
        'unchanged',
        consumer,
        eventId,
        say({ code: 'duplicate', state }, `was already ${state}, so the consumer drops it as a duplicate`),
      );
    if (effect?.status === 'unknown' && !effect.retryingUntil) {
      run.note(
        'refused',
        consumer,
        effect.key,
        say(
          { code: 'effect-unknown', eventId },
          `is still unknown, so the event ${eventId} fails again unless its handler can reconcile or repeat it.`,
          'Run outbox effect resolve',
        ),
      );
    }
    return true;
  }

  async #refusalOf(
    envelope: Envelope,
    state: Delivery['state'],
    backfill?: BackfillMark,
  ): Promise<Statement | undefined> {
    if (state === 'skipped' && isSequential(this.consumer, envelope)) return WAS_SKIPPED;
    if (isSettled(state) || !isTooOld(this.consumer, envelope)) return undefined;
    const mark = backfill ?? (await markOf(this.consumer, envelope));
    return isTooOld(this.consumer, envelope, mark) ? TOO_OLD : undefined;
  }
}

/** Sends an event to one subscription's queue, where history must not arrive as live. Call it inside `run.write`. */
export async function deliver(run: ChangeRun, consumer: Consumer, envelope: Envelope, admitted = false): Promise<void> {
  const marks = await marksOf(consumer, envelope);
  const body = formatMessage({ ...marks, envelope, admitted: admitted || marks.admitted === true });
  await sendRedriven(consumer.queue, body, [run.stamp.id]);
}
