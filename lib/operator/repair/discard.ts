import type { Envelope } from '../../events/envelope.js';
import { isSequential } from '../../events/routing.js';
import { markDiscarded, markerKey } from '../../store/inbox/markers.js';
import type { Identity } from '../../store/inspection.js';
import type { Queue } from '../../transport/queue.js';
import { type ChangeOptions, type ChangeReport, ChangeRun, cannotRead, requireReason } from '../change/change-run.js';
import { Chosen, SELECTION_KEYS, type Selection } from '../change/selection.js';
import { deliver, onlyLetterRemoved } from '../change/sending.js';
import { deliveryOf } from '../reading/deliveries.js';
import type { OpenLetter } from '../reading/letter.js';
import { OpenEffects } from '../reading/open-effects.js';
import { type Statement, say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import type { Consumer, Session } from '../session/session.js';
import { discardAllParked } from './parked.js';
import { partsOf } from './redrive.js';

/** Beyond this many, a dry run may count an event once for its dead letter and once for its failure. */
const MAX_REMEMBERED = 100_000;
const UNFINISHED = ['failed', 'waiting', 'not-seen'];

const SETTLED_MEANWHILE = say('settled-meanwhile', 'was settled by the consumer just now');

/** Which parked and failed events to give up on. */
export interface DiscardOptions extends Selection, ChangeOptions {
  /** By default parked and failed events, or only failed ones if `subscription` is given. Waiting events go only by this or by id. */
  readonly only?: 'parked' | 'failed' | 'waiting';
  /** Why, for the audit log. */
  readonly reason: string;
}

export const DISCARD_KEYS: Keys<DiscardOptions> = [...SELECTION_KEYS, 'only'];

/** Ends failed events at one consumer. */
class Discard {
  readonly #ended = new Map<string, Promise<boolean>>();
  readonly #effects: OpenEffects;

  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
  ) {
    this.#effects = new OpenEffects(consumer);
  }

  async letter(letter: OpenLetter, named: boolean): Promise<void> {
    const { run, consumer } = this;
    const { envelope, messageId } = letter;
    if (envelope) {
      if (await this.event(envelope, envelope, true)) await run.write(consumer, letter.remove, 0);
    } else if (named) {
      await run.write(consumer, letter.remove);
      run.note(
        'changed',
        consumer,
        messageId,
        say('letter-deleted', 'deleted, a dead letter that is no readable event'),
      );
    } else {
      run.note(
        'refused',
        consumer,
        messageId,
        say('letter-is-only-copy', 'is no readable event, and has no other copy.', 'Name it to delete it'),
      );
    }
  }

  /** Whether the event now has a marker, so that its dead letters can go. */
  event(identity: Identity, envelope?: Envelope, hasLetter = false): Promise<boolean> {
    const key = markerKey(this.consumer.subscription, identity);
    const ended = this.#ended.get(key) ?? this.#end(identity, envelope, hasLetter);
    if (this.#ended.size < MAX_REMEMBERED) this.#ended.set(key, ended);
    return ended;
  }

  async #end(identity: Identity, envelope: Envelope | undefined, hasLetter: boolean): Promise<boolean> {
    const { run, consumer } = this;
    const refuse = (said: Statement): false => {
      run.note('refused', consumer, identity.eventId, said);
      return false;
    };
    const { state } = await deliveryOf(consumer, identity);
    if (state === 'unreadable')
      return refuse(say('newer-inbox-item', 'has an inbox item of a newer format. Upgrade dynamodb-outbox'));
    let said: Statement = onlyLetterRemoved(state);
    if (UNFINISHED.includes(state)) {
      const effect = await this.#effects.of(identity);
      if (effect?.status === 'running')
        return refuse(
          say(
            { code: 'effect-running', name: effect.name },
            `is running its effect ${effect.name}. Wait for it to end`,
          ),
        );
      const mark = () =>
        markDiscarded(consumer.inbox, envelope ?? identity, run.stamp, consumer.markerRetentionSeconds);
      if (!(await run.write(consumer, mark))) {
        run.note('unchanged', consumer, identity.eventId, SETTLED_MEANWHILE);
        return true;
      }
      said = say(
        { code: 'discarded', unknownEffectKey: effect?.key },
        effect ? `discarded; its effect ${effect.key} stays unknown until you resolve it` : 'discarded',
      );
    } else if (!hasLetter) {
      run.note('unchanged', consumer, identity.eventId, SETTLED_MEANWHILE);
      return true;
    }
    // The consumer finds the marker, moves the cursor past the event, and applies what was held behind it.
    if (envelope && isSequential(consumer, envelope))
      await run.write(consumer, () => deliver(run, consumer, envelope), 0);
    run.note('changed', consumer, identity.eventId, said);
    return true;
  }
}

/** What EventBridge could not deliver has never failed, so it goes only by name. */
function queuesOf({ deadLetters }: Consumer, { ids }: Chosen): Queue[] {
  return ids ? [deadLetters.handler, deadLetters.delivery] : [deadLetters.handler];
}

async function discardAt(
  run: ChangeRun,
  consumer: Consumer,
  chosen: Chosen,
  kinds: readonly ('failure' | 'waiting')[],
): Promise<void> {
  const discard = new Discard(run, consumer);
  const named = chosen.ids !== undefined;
  for (const queue of kinds.includes('failure') ? queuesOf(consumer, chosen) : []) {
    await chosen.eachLetter(run, consumer, queue, (letter) => discard.letter(letter, named));
  }
  for (const kind of kinds) {
    await run.each(chosen.failuresAt(consumer, kind), async (failure) => {
      if (failure.newer) run.note('refused', consumer, failure.eventId, cannotRead(failure.unreadable));
      else await discard.event(failure, failure.envelope);
    });
  }
}

export async function discard(session: Session, options: DiscardOptions): Promise<ChangeReport> {
  requireReason(options);
  const { parked, failed, waiting, wanted } = partsOf(options);
  const run = new ChangeRun(session, 'discard', options);
  const chosen = new Chosen(options);
  const kinds: ('failure' | 'waiting')[] = failed ? ['failure'] : [];
  // A waiting event may have no fault at all, so it goes only by name, or if waiting ones are asked for.
  if (waiting && (chosen.ids || !failed)) kinds.push('waiting');
  const consumers = kinds.length > 0 ? chosen.filter.narrow(session).consumers : [];
  // A discard is for good, so it makes sure that an id means one event.
  await chosen.resolve(consumers, true);
  await chosen.survey(consumers.flatMap((consumer) => queuesOf(consumer, chosen)));
  if (parked) await discardAllParked(run, chosen);
  for (const consumer of consumers) await discardAt(run, consumer, chosen, kinds);
  await chosen.reportRest(run, wanted);
  return run.finish();
}
