import type { Envelope } from '../events/envelope.js';
import { formatMessage } from '../events/message.js';
import type { InspectedFailure } from '../store/inspection.js';
import { markerKey } from '../store/markers.js';
import { sendRedriven } from '../transport/dead-letters.js';
import { checkChoice, checkFlags } from './arguments.js';
import { ChangeRun } from './change-run.js';
import { type OpenLetter, walkLetters } from './dead-letters.js';
import { deliver, deliveryOf, isTooOld } from './deliveries.js';
import type { RedriveOptions, RetryOptions } from './options.js';
import { retryParked } from './parked.js';
import type { ChangeReport } from './results.js';
import { Chosen, type Wanted } from './selection.js';
import type { Consumer, Session } from './session.js';

/** Beyond this many, an event may be sent once from its dead letter and once from its failure, which is harmless. */
const MAX_REMEMBERED = 100_000;
const ORIGINS = ['handler', 'delivery', 'failures'] as const;

type Origin = (typeof ORIGINS)[number];

/** Returns one consumer's dead letters and failed events to its queue, each event once. */
class Redrive {
  /** Whether each event that was taken up reached the queue. */
  readonly #sent = new Map<string, Promise<boolean>>();

  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    private readonly force: boolean,
  ) {}

  async fromLetter(letter: OpenLetter): Promise<void> {
    const { run, consumer, force } = this;
    const { envelope, messageId } = letter;
    const body = envelope && force ? formatMessage({ envelope, admitted: true }) : letter.body;
    const send = () => sendRedriven(consumer.queue, body, [...letter.runs, run.stamp.id]);
    if (envelope) {
      if (!(await this.#sendOnce(envelope, send, letter.admitted))) return;
    } else {
      await run.write(consumer, send);
      run.note('changed', consumer, messageId, { code: 'sent-unreadable' });
    }
    // Only after the send: a run that dies in between leaves a duplicate, which the inbox drops.
    await run.write(consumer, letter.remove, 0);
  }

  async fromFailure(failure: InspectedFailure): Promise<void> {
    const { run, consumer } = this;
    const { envelope, eventId, unreadable, pk } = failure;
    if (envelope) await this.#sendOnce(envelope, () => deliver(run, consumer, envelope, this.force));
    else if (!this.#sent.has(pk)) {
      run.note(
        'refused',
        consumer,
        eventId,
        unreadable ? { code: 'unreadable', why: unreadable } : { code: 'too-large-to-keep' },
      );
    }
  }

  #sendOnce(envelope: Envelope, send: () => Promise<void>, admitted = false): Promise<boolean> {
    const key = markerKey(this.consumer.subscription, envelope);
    const sent = this.#sent.get(key) ?? this.#send(envelope, send, admitted || this.force);
    if (this.#sent.size < MAX_REMEMBERED) this.#sent.set(key, sent);
    return sent;
  }

  async #send(envelope: Envelope, send: () => Promise<void>, admitted: boolean): Promise<boolean> {
    const { run, consumer } = this;
    if (!admitted && isTooOld(consumer, envelope)) {
      const { state } = await deliveryOf(consumer, envelope);
      if (state === 'failed' || state === 'not-seen') {
        run.note('refused', consumer, envelope.eventId, { code: 'too-old-to-send' });
        return false;
      }
    }
    await run.write(consumer, send);
    run.note('changed', consumer, envelope.eventId, { code: 'sent' });
    return true;
  }
}

interface Plan {
  readonly origins: readonly Origin[];
  readonly force?: boolean;
  /** Leave the dead letters that are no event. */
  readonly eventsOnly?: boolean;
}

export async function redriveAt(run: ChangeRun, consumer: Consumer, chosen: Chosen, plan: Plan): Promise<void> {
  const redrive = new Redrive(run, consumer, plan.force === true);
  for (const origin of plan.origins) {
    if (origin === 'failures') {
      await run.each(chosen.failuresAt(consumer), (failure) => redrive.fromFailure(failure));
      continue;
    }
    await run.each(walkLetters(consumer.deadLetters[origin], run.ratePerSecond), async (letter) => {
      // This run sent it, and it has failed again already.
      if (letter.runs.includes(run.stamp.id) || (plan.eventsOnly && !letter.envelope)) return;
      if (chosen.takes(letter.envelope, letter.messageId)) await redrive.fromLetter(letter);
    });
  }
}

export async function redrive(session: Session, options: RedriveOptions): Promise<ChangeReport> {
  const { from, force } = options;
  checkChoice('from', from, [undefined, ...ORIGINS]);
  checkFlags({ force });
  const run = new ChangeRun(session, 'redrive', options);
  const chosen = new Chosen(options);
  await chosen.resolve(session.consumers);
  for (const consumer of session.consumers) {
    await redriveAt(run, consumer, chosen, { origins: from ? [from] : ORIGINS, force });
  }
  await chosen.reportRest(run, 'failed-or-dead-letter');
  return run.finish();
}

export const RETRY_PLAN: Plan = { origins: ['handler', 'failures'], eventsOnly: true };

/** What `retry` and `discard` act on. Parked events belong to no subscription, so naming one leaves them alone. */
export function partsOf({ only, subscription }: RetryOptions): { parked: boolean; failed: boolean; wanted: Wanted } {
  checkChoice('only', only, [undefined, 'parked', 'failed']);
  if (subscription !== undefined) checkChoice('With a subscription, only', only, [undefined, 'failed']);
  const part = subscription === undefined ? only : 'failed';
  return { parked: part !== 'failed', failed: part !== 'parked', wanted: part ?? 'parked-or-failed' };
}

export async function retry(session: Session, options: RetryOptions): Promise<ChangeReport> {
  const { force } = options;
  checkFlags({ force });
  const { parked, failed, wanted } = partsOf(options);
  const run = new ChangeRun(session, 'retry', options);
  const chosen = new Chosen(options);
  const consumers = failed ? session.consumers : [];
  await chosen.resolve(consumers);
  if (parked) await retryParked(run, chosen);
  for (const consumer of consumers) await redriveAt(run, consumer, chosen, { ...RETRY_PLAN, force });
  await chosen.reportRest(run, wanted);
  return run.finish();
}
