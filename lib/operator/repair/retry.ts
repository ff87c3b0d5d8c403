import { markerKey } from '../../store/inbox/markers.js';
import type { InspectedFailure } from '../../store/inspection.js';
import { reopenParked } from '../../store/outbox/events.js';
import { type ChangeOptions, type ChangeReport, ChangeRun, cannotRead } from '../change/change-run.js';
import { type Copy, fromFailure, fromLetter } from '../change/outgoing.js';
import {
  Chosen,
  SELECTION_KEYS,
  type Selection,
  type Spot,
  type StuckState,
  spotsOf,
  type Taker,
} from '../change/selection.js';
import { type Fate, SEND_KEYS, type Sender, type SendOptions, sendersOf } from '../change/sending.js';
import { Taken } from '../change/taken.js';
import type { OpenLetter } from '../reading/letter.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { say } from '../session/advice.js';
import { checkChoice, type Keys } from '../session/arguments.js';
import { mapAll } from '../session/pages.js';
import type { Session } from '../session/session.js';

/** Which stuck events to try again. */
export interface RetryOptions extends Selection, ChangeOptions, SendOptions {
  /** By default all four, but no parked events if `subscription` or `group` is given. */
  readonly only?: StuckState;
}

/** Which dead letters and failed events to return to their queue. */
export interface RedriveOptions extends Selection, ChangeOptions, SendOptions {
  /** The handler's dead-letter queue, the rule's, or the inbox's failure items. By default, all three. */
  readonly from?: 'handler' | 'delivery' | 'failures';
}

export const RETRY_KEYS: Keys<RetryOptions> = [...SELECTION_KEYS, 'only', ...SEND_KEYS];
export const REDRIVE_KEYS: Keys<RedriveOptions> = [...SELECTION_KEYS, 'from', ...SEND_KEYS];

export const NO_LONGER_PARKED = say('no-longer-parked', 'is no longer parked');
const TOO_LARGE = say('too-large-to-keep', 'was too large to keep in the inbox. Replay it');

/** Returns one consumer's dead letters and failures to its queue, each event once. */
export class Resend implements Taker {
  readonly #fates = new Taken<Fate>();

  constructor(
    private readonly run: ChangeRun,
    private readonly sender: Sender,
  ) {}

  letters(page: readonly OpenLetter[]): Promise<void> {
    return this.#send(page.map(fromLetter));
  }

  failures(page: readonly InspectedFailure[]): Promise<void> {
    const fresh = page.filter(({ pk }) => !this.#fates.has(pk));
    for (const { eventId, unreadable } of fresh.filter(({ envelope }) => !envelope)) {
      this.run.note('refused', this.sender.consumer, eventId, unreadable ? cannotRead(unreadable) : TOO_LARGE);
    }
    return this.#send(fresh.flatMap((failure) => fromFailure(failure) ?? []));
  }

  async #send(copies: readonly Copy[]): Promise<void> {
    const { consumer } = this.sender;
    const first = new Map<string, Copy>();
    const further: { key: string; letter?: OpenLetter }[] = [];
    for (const copy of copies) {
      const { envelope, letter } = copy;
      const key = envelope ? markerKey(consumer.subscription, envelope) : `${letter?.messageId}`;
      if (this.#fates.has(key) || first.has(key)) further.push({ key, letter });
      else first.set(key, copy);
    }
    const fates = await this.sender.send([...first.values()]);
    for (const [at, key] of [...first.keys()].entries()) this.#fates.remember(key, fates[at]);
    await mapAll(further, async ({ key, letter }) => {
      const fate = this.#fates.get(key);
      if (letter && fate && fate !== 'refused') await this.run.write(consumer, letter.remove, 0);
    });
  }
}

async function reopen(run: ChangeRun, { outbox, pk, eventId, unreadable: why, fields }: StoredEvent): Promise<void> {
  if (why) {
    return run.note('refused', outbox, eventId, say({ code: 'unpublishable', why }, `cannot be published: ${why}`));
  }
  if (!(await run.write(outbox, () => reopenParked(outbox.table, pk, run.stamp)))) {
    return run.note('unchanged', outbox, eventId, NO_LONGER_PARKED);
  }
  run.note('changed', outbox, eventId, say('pending-again', 'pending again, for the next sweep'), fields);
}

async function tryAgain(
  run: ChangeRun,
  options: Selection & SendOptions,
  spots: readonly Spot[],
): Promise<ChangeReport> {
  const chosen = new Chosen(run, options, spots);
  const senderOf = sendersOf(run, options);
  await chosen.take({ parked: (event) => reopen(run, event), at: (consumer) => new Resend(run, senderOf(consumer)) });
  await chosen.reportRest();
  return run.finish();
}

export function retry(session: Session, options: RetryOptions): Promise<ChangeReport> {
  return tryAgain(new ChangeRun(session, 'retry', options), options, spotsOf(options));
}

export function redrive(session: Session, options: RedriveOptions): Promise<ChangeReport> {
  const { from, ids, group } = options;
  checkChoice('from', from, [undefined, 'handler', 'delivery', 'failures']);
  // A waiting event is no dead letter, so it goes only by its name or with its group.
  const inbox: Spot[] = ids || group !== undefined ? ['failure', 'waiting'] : ['failure'];
  const spots: Spot[] = from === 'failures' ? inbox : from ? [from] : ['handler', 'delivery', ...inbox];
  return tryAgain(new ChangeRun(session, 'redrive', options), options, spots);
}
