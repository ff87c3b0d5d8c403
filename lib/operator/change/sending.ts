import type { Envelope } from '../../events/envelope.js';
import type { BackfillMark } from '../../events/message.js';
import { isSequential } from '../../events/routing.js';
import { deliver, deliveryOf, isSettled, isTooOld, markOf } from '../reading/deliveries.js';
import { OpenEffects } from '../reading/open-effects.js';
import type { Delivery } from '../results.js';
import type { Consumer } from '../session/session.js';
import type { ChangeRun } from './change-run.js';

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
      run.note('refused', consumer, eventId, { code: refusal });
      return false;
    }
    // Read before the send, since the consumer leases the effect as soon as it has the event.
    const effect = lastError?.category === 'EFFECT_UNKNOWN' ? await this.#effects?.of(envelope) : undefined;
    // A duplicate is sent too: it makes a sequential consumer apply what is still held behind it.
    await run.write(consumer, sendLetter ?? (() => deliver(run, consumer, envelope, admitted)));
    if (!isSettled(state) || (admitted && state === 'settled'))
      run.note('changed', consumer, eventId, { code: 'sent' });
    else if (sendLetter) run.note('changed', consumer, eventId, { code: 'only-letter-removed', state });
    else run.note('unchanged', consumer, eventId, { code: 'duplicate', state });
    if (effect?.status === 'unknown' && !effect.retryingUntil) {
      run.note('refused', consumer, effect.key, { code: 'effect-unknown', eventId });
    }
    return true;
  }

  async #refusalOf(
    envelope: Envelope,
    state: Delivery['state'],
    backfill?: BackfillMark,
  ): Promise<'was-skipped' | 'too-old-to-send' | undefined> {
    if (state === 'skipped' && isSequential(this.consumer, envelope)) return 'was-skipped';
    if (isSettled(state) || !isTooOld(this.consumer, envelope)) return undefined;
    const mark = backfill ?? (await markOf(this.consumer, envelope));
    return isTooOld(this.consumer, envelope, mark) ? 'too-old-to-send' : undefined;
  }
}
