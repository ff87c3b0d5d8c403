import { isSequential } from '../../events/routing.js';
import { expiry } from '../../store/dynamo/table.js';
import { countListed } from '../../store/inbox/attention.js';
import { markDiscarded, markerKey } from '../../store/inbox/markers.js';
import type { Identity, InspectedFailure } from '../../store/inspection.js';
import { discardParked } from '../../store/outbox/events.js';
import { readQueue } from '../../transport/dead-letters.js';
import { type ChangeOptions, type ChangeReport, ChangeRun, cannotRead, requireReason } from '../change/change-run.js';
import { type Copy, fromFailure, fromLetter } from '../change/outgoing.js';
import {
  Chosen,
  SELECTION_KEYS,
  type Selection,
  STUCK_STATES,
  type StuckState,
  spotsOf,
  type Taker,
} from '../change/selection.js';
import { onlyLetterRemoved, Sender } from '../change/sending.js';
import { Taken } from '../change/taken.js';
import { deliveryOf } from '../reading/deliveries.js';
import type { OpenLetter } from '../reading/letter.js';
import { OpenEffects } from '../reading/open-effects.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { type Statement, say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import { mapAll } from '../session/pages.js';
import { consumersFedBy } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { NO_LONGER_PARKED } from './retry.js';

const UNFINISHED = ['failed', 'waiting', 'not-seen'];

const SETTLED_MEANWHILE = say('settled-meanwhile', 'was settled by the consumer just now');
const NEWER_ITEM = say('newer-inbox-item', 'has an inbox item of a newer format. Upgrade dynamodb-outbox');
const LETTER_DELETED = say('letter-deleted', 'deleted, a dead letter that is no readable event');
const ONLY_COPY = say('letter-is-only-copy', 'is no readable event, and has no other copy.', 'Name it to delete it');

/** Which stuck events to give up on. */
export interface DiscardOptions extends Selection, ChangeOptions {
  /** By default parked and failed events. Ids take events in any of these states, and a group its waiting ones too. */
  readonly only?: StuckState;
  /** Why, for the audit log. */
  readonly reason: string;
}

export const DISCARD_KEYS: Keys<DiscardOptions> = [...SELECTION_KEYS, 'only'];

/** Ends events at one consumer. */
class Discard implements Taker {
  readonly #ended = new Taken<Promise<boolean>>();
  readonly #effects: OpenEffects;
  readonly #sender: Sender;

  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    private readonly named: boolean,
  ) {
    this.#effects = new OpenEffects(consumer);
    this.#sender = new Sender(run, consumer);
  }

  letters(page: readonly OpenLetter[]): Promise<void> {
    const { run, consumer } = this;
    return run.each([page], async (letter) => {
      const { envelope, messageId } = letter;
      if (envelope) {
        if (await this.#endOnce(envelope, fromLetter(letter))) await run.write(consumer, letter.remove, 0);
      } else if (this.named) {
        await run.write(consumer, letter.remove);
        run.note('changed', consumer, messageId, LETTER_DELETED, {});
      } else run.note('refused', consumer, messageId, ONLY_COPY);
    });
  }

  failures(page: readonly InspectedFailure[]): Promise<void> {
    return this.run.each([page], async (failure) => {
      if (failure.newer) this.run.note('refused', this.consumer, failure.eventId, cannotRead(failure.unreadable));
      else await this.#endOnce(failure, fromFailure(failure));
    });
  }

  /** Whether the event now has a marker, so that its dead letters can go. */
  #endOnce(identity: Identity, copy?: Copy): Promise<boolean> {
    const key = markerKey(this.consumer.subscription, identity);
    return this.#ended.get(key) ?? this.#ended.remember(key, this.#end(identity, copy));
  }

  async #end(identity: Identity, copy?: Copy): Promise<boolean> {
    const { run, consumer } = this;
    const envelope = copy?.envelope;
    const leave = (outcome: 'refused' | 'unchanged', said: Statement): boolean => {
      run.note(outcome, consumer, identity.eventId, said);
      return outcome === 'unchanged';
    };
    const { state, lastError } = await deliveryOf(consumer, identity);
    if (state === 'unreadable') return leave('refused', NEWER_ITEM);
    let said = onlyLetterRemoved(state);
    if (UNFINISHED.includes(state)) {
      const effect = await this.#effects.of(identity);
      if (effect?.status === 'running') {
        const fact = `is running its effect ${effect.name}. Wait for it to end`;
        return leave('refused', say({ code: 'effect-running', name: effect.name }, fact));
      }
      const mark = () =>
        markDiscarded(consumer.inbox, envelope ?? identity, run.stamp, consumer.markerRetentionSeconds);
      if (!(await run.write(consumer, mark))) return leave('unchanged', SETTLED_MEANWHILE);
      said = say(
        { code: 'discarded', unknownEffectKey: effect?.key },
        effect ? `discarded; its effect ${effect.key} stays unknown until you resolve it` : 'discarded',
      );
    } else if (!copy?.letter) return leave('unchanged', SETTLED_MEANWHILE);
    run.note('changed', consumer, identity.eventId, said, { eventType: envelope?.eventType, lastError });
    // The consumer finds the marker, moves the cursor past the event, and applies what was held behind it.
    if (copy && envelope && isSequential(consumer, envelope)) await this.#sender.wake(copy);
    return true;
  }
}

async function endParked(run: ChangeRun, event: StoredEvent): Promise<void> {
  const { outbox, pk, eventId, envelope, fields, unreadable, newer } = event;
  if (newer) return run.note('refused', outbox, eventId, cannotRead(unreadable));
  const expiresAt = expiry(run.stamp.at, outbox.eventRetentionSeconds);
  if (!(await run.write(outbox, () => discardParked(outbox.table, pk, run.stamp, expiresAt)))) {
    return run.note('unchanged', outbox, eventId, NO_LONGER_PARKED);
  }
  const gapsAt = consumersFedBy(run.session, outbox)
    .filter((each) => envelope && isSequential(each, envelope) && Object.hasOwn(each.types, envelope.source))
    .map(({ label }) => label);
  const gaps = gapsAt.map((subscription) => `${subscription} will wait for this version until you skip it`);
  run.note('changed', outbox, eventId, say({ code: 'discarded', gapsAt }, ['discarded', ...gaps].join('; ')), fields);
}

async function reportLeft(run: ChangeRun, consumer: Consumer): Promise<void> {
  const [{ visible, inFlight }, waiting] = await Promise.all([
    readQueue(consumer.deadLetters.delivery),
    countListed(consumer.inbox, 'waiting', 1),
  ]);
  for (const [state, count] of Object.entries({ undelivered: visible + inFlight, waiting: waiting.count })) {
    if (count === 0) continue;
    const fact = `Its ${state} events were left, since they may yet be applied.`;
    run.omissions.add(consumer, say({ code: 'left-alone', state }, fact, `To take them, add --only ${state}.`), false);
  }
}

export async function discard(session: Session, options: DiscardOptions): Promise<ChangeReport> {
  const { ids, group, only } = options;
  requireReason(options);
  const run = new ChangeRun(session, 'discard', options);
  // A waiting or an undelivered event may have no fault at all, so it goes only if it is asked for.
  const byDefault: StuckState[] = ids
    ? STUCK_STATES
    : group === undefined
      ? ['parked', 'failed']
      : ['failed', 'waiting'];
  const chosen = new Chosen(run, options, spotsOf(options, byDefault));
  await chosen.take({
    parked: (event) => endParked(run, event),
    at: (consumer) => new Discard(run, consumer, ids !== undefined),
    isFinal: true,
  });
  await chosen.reportRest();
  if (!ids && !only && group === undefined) await mapAll(session.consumers, (consumer) => reportLeft(run, consumer));
  return run.finish();
}
