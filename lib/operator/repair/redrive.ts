import type { Envelope } from '../../events/envelope.js';
import { admit, formatMessage } from '../../events/message.js';
import { markerKey } from '../../store/inbox/markers.js';
import type { InspectedFailure } from '../../store/inspection.js';
import { sendRedriven } from '../../transport/dead-letters.js';
import { type ChangeOptions, type ChangeReport, ChangeRun, cannotRead } from '../change/change-run.js';
import { Chosen, SELECTION_KEYS, type Selection } from '../change/selection.js';
import { type Force, SENT, Sender, type Sending } from '../change/sending.js';
import type { Wanted } from '../change/unmatched.js';
import type { OpenLetter } from '../reading/letter.js';
import { say } from '../session/advice.js';
import { checkChoice, checkFlags, type Keys } from '../session/arguments.js';
import type { Consumer, Session } from '../session/session.js';
import { retryParked } from './parked.js';

/** Beyond this many, an event may be sent once from its dead letter and once from its failure, which is harmless. */
const MAX_REMEMBERED = 100_000;
const ORIGINS = ['handler', 'delivery', 'failures'] as const;

/** Which parked, failed and waiting events to try again. */
export interface RetryOptions extends Selection, ChangeOptions, Force {
  /** By default all three, but no parked events if `subscription` is given. */
  readonly only?: 'parked' | 'failed' | 'waiting';
}

/** Which dead letters and failed events to return to their queue. */
export interface RedriveOptions extends Selection, ChangeOptions, Force {
  /** The handler's dead-letter queue, the rule's, or the inbox's failure items. By default, all three. */
  readonly from?: 'handler' | 'delivery' | 'failures';
}

export const RETRY_KEYS: Keys<RetryOptions> = [...SELECTION_KEYS, 'only', 'force'];
export const REDRIVE_KEYS: Keys<RedriveOptions> = [...SELECTION_KEYS, 'from', 'force'];

type Origin = (typeof ORIGINS)[number] | 'waiting';

interface Plan {
  readonly origins: readonly Origin[];
  readonly force?: boolean;
  /** Leave the dead letters that are no event. */
  readonly eventsOnly?: boolean;
  /** The run is resolving effects, so it does not report them as unknown. */
  readonly resolving?: boolean;
}

export const RETRY_PLAN: Plan = { origins: ['handler', 'failures', 'waiting'], eventsOnly: true };

/** Returns one consumer's dead letters and failed events to its queue, each event once. */
export class Redrive {
  /** Whether each event that was taken up reached the queue. */
  readonly #sent = new Map<string, Promise<boolean>>();
  readonly #sender: Sender;

  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    private readonly plan: Plan,
  ) {
    this.#sender = new Sender(run, consumer, !plan.resolving);
  }

  async take(chosen: Chosen): Promise<void> {
    const { run, consumer } = this;
    for (const origin of this.plan.origins) {
      if (origin === 'handler' || origin === 'delivery') {
        await chosen.eachLetter(run, consumer, consumer.deadLetters[origin], (letter) => this.#fromLetter(letter));
      } else {
        const failures = chosen.failuresAt(consumer, origin === 'waiting' ? origin : 'failure');
        await run.each(failures, (failure) => this.#fromFailure(failure));
      }
    }
  }

  sendOnce(envelope: Envelope, sending: Sending = { admitted: this.plan.force }): Promise<boolean> {
    const key = markerKey(this.consumer.subscription, envelope);
    const sent = this.#sent.get(key) ?? this.#sender.send(envelope, sending);
    if (this.#sent.size < MAX_REMEMBERED) this.#sent.set(key, sent);
    return sent;
  }

  async #fromLetter(letter: OpenLetter): Promise<void> {
    const { run, consumer } = this;
    const { force, eventsOnly } = this.plan;
    const { envelope, external, backfill, messageId } = letter;
    let { body } = letter;
    if (force && external) body = admit(body);
    else if (force && envelope) body = formatMessage({ envelope, admitted: true, backfill });
    const sendLetter = () => sendRedriven(consumer.queue, body, [...letter.runs, run.stamp.id]);
    if (envelope) {
      if (!(await this.sendOnce(envelope, { admitted: letter.admitted || force, backfill, sendLetter }))) return;
    } else if (eventsOnly && !external) {
      return run.note(
        'refused',
        consumer,
        messageId,
        say('letter-is-no-event', 'is a dead letter that is no readable event.', 'Run outbox redrive or discard'),
      );
    } else {
      await run.write(consumer, sendLetter);
      run.note(
        'changed',
        consumer,
        messageId,
        external ? SENT : say('sent-unreadable', 'sent to the queue as it is, though it is no readable event'),
      );
    }
    // Only after the send: a run that dies in between leaves a duplicate, which the inbox drops.
    await run.write(consumer, letter.remove, 0);
  }

  async #fromFailure({ envelope, eventId, unreadable: why, pk }: InspectedFailure): Promise<void> {
    if (envelope) await this.sendOnce(envelope);
    else if (!this.#sent.has(pk)) {
      const said = why ? cannotRead(why) : say('too-large-to-keep', 'was too large to keep in the inbox. Replay it');
      this.run.note('refused', this.consumer, eventId, said);
    }
  }
}

async function redriveAll(run: ChangeRun, consumers: readonly Consumer[], chosen: Chosen, plan: Plan): Promise<void> {
  const queues = plan.origins.filter((origin) => origin === 'handler' || origin === 'delivery');
  await chosen.survey(consumers.flatMap(({ deadLetters }) => queues.map((origin) => deadLetters[origin])));
  for (const consumer of consumers) await new Redrive(run, consumer, plan).take(chosen);
}

export async function redrive(session: Session, options: RedriveOptions): Promise<ChangeReport> {
  const { from, force } = options;
  checkChoice('from', from, [undefined, ...ORIGINS]);
  checkFlags({ force });
  const run = new ChangeRun(session, 'redrive', options);
  const chosen = new Chosen(options);
  const { consumers } = chosen.filter.narrow(session);
  await chosen.resolve(consumers);
  const origins: Origin[] = from ? [from] : [...ORIGINS];
  if (chosen.ids && origins.includes('failures')) origins.push('waiting');
  await redriveAll(run, consumers, chosen, { origins, force });
  await chosen.reportRest(run, 'failed-or-dead-letter');
  return run.finish();
}

/** What `retry` and `discard` act on. Parked events belong to no subscription or group, so naming one leaves them alone. */
export function partsOf({ only, subscription, group }: RetryOptions): {
  parked: boolean;
  failed: boolean;
  waiting: boolean;
  wanted: Wanted;
} {
  checkChoice('only', only, [undefined, 'parked', 'failed', 'waiting']);
  const ofConsumer = subscription !== undefined || group !== undefined;
  if (group !== undefined) checkChoice('With a group, only', only, [undefined, 'failed']);
  else if (ofConsumer) checkChoice('With a subscription, only', only, [undefined, 'failed', 'waiting']);
  const wanted = only ?? (ofConsumer ? 'failed' : 'parked-or-failed');
  const has = (part: typeof only): boolean => only === undefined || only === part;
  return { parked: has('parked') && !ofConsumer, failed: has('failed'), waiting: has('waiting'), wanted };
}

export async function retry(session: Session, options: RetryOptions): Promise<ChangeReport> {
  const { force } = options;
  checkFlags({ force });
  const { parked, failed, waiting, wanted } = partsOf(options);
  const run = new ChangeRun(session, 'retry', options);
  const chosen = new Chosen(options);
  const consumers = failed || waiting ? chosen.filter.narrow(session).consumers : [];
  await chosen.resolve(consumers);
  if (parked) await retryParked(run, chosen);
  const origins = RETRY_PLAN.origins.filter((origin) => (origin === 'waiting' ? waiting : failed));
  await redriveAll(run, consumers, chosen, { ...RETRY_PLAN, origins, force });
  await chosen.reportRest(run, wanted);
  return run.finish();
}
