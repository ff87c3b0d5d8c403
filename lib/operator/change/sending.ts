import { chunk, cutBatches, settleAll } from '../../base/batches.js';
import { OutboxError } from '../../base/errors.js';
import { once } from '../../base/once.js';
import { isErased } from '../../events/erased.js';
import { type BackfillMark, formatMessage } from '../../events/message.js';
import { replayOf } from '../../events/replay.js';
import { isSequential, listsType } from '../../events/routing.js';
import { GatheredReads } from '../../store/dynamo/gathered-reads.js';
import { isHistory, rememberedUntil } from '../../store/inbox/subscription-record.js';
import { withRuns } from '../../transport/dead-letters.js';
import { offerBatch, SEND_LIMITS } from '../../transport/send-batch.js';
import { type Delivery, deliveryOf, isFailedOrWaiting, isSettled, isTooOld, marksOf } from '../reading/deliveries.js';
import { recordOrDraft } from '../reading/drafted-record.js';
import { readMapping } from '../reading/mappings.js';
import { OpenEffects } from '../reading/open-effects.js';
import { type Statement, say } from '../session/advice.js';
import { checkFlags } from '../session/arguments.js';
import { mapAll } from '../session/pages.js';
import type { Consumer } from '../session/session.js';
import type { ChangeRun } from './change-run.js';
import { bodyOf, type Copy, type Marks, type Outgoing, type Published } from './outgoing.js';

/** As many events as one request can look up in the inbox. */
const GROUP_EVENTS = 100;
const GROUPS_AT_ONCE = 10;

const SENT = say('sent', 'sent to the queue');
const SENT_UNREADABLE = say('sent-unreadable', 'sent to the queue as it is, though it is no readable event');
const NEWER_ITEM = say('unreadable', 'has an inbox item of a newer format. Upgrade dynamodb-outbox');
const WAS_SKIPPED = say('was-skipped', 'was skipped.', 'To apply it out of order, add --force');
const WAS_PASSED = say('was-passed', 'only moved the cursor.', 'To apply it out of order, add --force');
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

/** For the operations that can send history: events that were published while the subscription did not ask for them. */
export interface SendOptions extends Force {
  /** Let `tx.effect` run for history. By default it fails the event for good. */
  readonly allowEffects?: boolean;
  /** Let `tx.emit` and `tx.cancel` commit for history. By default they fail the event for good. */
  readonly allowEmits?: boolean;
}

export const SEND_KEYS = ['force', 'allowEffects', 'allowEmits'] as const;

function sentAsHistory({ correction }: BackfillMark): Statement {
  return correction
    ? say({ code: 'sent', history: true, correction }, `sent to the queue, for the correction ${correction}`)
    : say({ code: 'sent', history: true }, 'sent to the queue, as history');
}

/** What became of an event. The consumer was already done with a `settled` one. Nothing if the run was interrupted first. */
export type Fate = 'sent' | 'settled' | 'refused' | undefined;

/** What is to be done with one event. It has a `body` if that is to send it. */
interface Plan {
  readonly outgoing: Outgoing;
  readonly id: string;
  fate: Fate;
  said: Statement;
  readonly body?: string;
  readonly delivery?: Delivery;
  readonly unknownEffectKey?: string;
}

function letterOf(outgoing: Outgoing): Copy['letter'] {
  return 'letter' in outgoing ? outgoing.letter : undefined;
}

/** Sends events to one consumer's queue, and reports what that can achieve. Every operation that sends goes through it. */
export class Sender {
  readonly #effects: OpenEffects;
  readonly #record = once(() => recordOrDraft(this.consumer));
  readonly #notePause = once(async () => {
    const { run, consumer } = this;
    // It only adds to the report, so a mapping that cannot be read goes unmentioned.
    const { State } = await readMapping(run.session, consumer).catch(() => ({ State: '' }));
    if (State !== 'Disabled' && State !== 'Disabling') return;
    const advice = { code: 'consumer-paused', subscription: consumer.label };
    const fact = `${consumer.label} is paused, so what is sent stays in its queue.`;
    run.omissions.add(consumer, say(advice, fact, `Run: outbox resume ${consumer.label}`), false);
  });

  constructor(
    private readonly run: ChangeRun,
    readonly consumer: Consumer,
    /** A run that is `resolving` effects says itself what became of them. */
    private readonly options: SendOptions & { readonly resolving?: boolean } = {},
  ) {
    const { force, allowEffects, allowEmits } = options;
    checkFlags({ force, allowEffects, allowEmits });
    this.#effects = new OpenEffects(consumer);
  }

  /** Sends those that can and need be, and reports each. It gives their fates in their order. */
  async send(events: readonly Outgoing[]): Promise<Fate[]> {
    const { ratePerSecond } = this.run;
    // At most a second's work is under way, so that what was read is fresh and an interruption soon takes effect.
    const groups = chunk(events, Math.min(GROUP_EVENTS, Math.floor(ratePerSecond)));
    const atOnce = Math.max(1, Math.min(GROUPS_AT_ONCE, Math.floor(ratePerSecond / GROUP_EVENTS)));
    return (await mapAll(groups, (group) => this.#sendGroup(group), atOnce)).flat();
  }

  /** Sends a copy only to make a sequential consumer look at its cursor. The caller reports why. */
  async wake(copy: Copy): Promise<void> {
    await this.#notePause();
    const [code] = await this.#offer([{ outgoing: copy, body: bodyOf(copy, copy) }], 0);
    if (code) throw new OutboxError('REQUEST_FAILED', `SQS did not take the message (${code}).`);
  }

  async #sendGroup(group: readonly Outgoing[]): Promise<Fate[]> {
    if (this.run.interrupted) return group.map(() => undefined);
    const reads = new GatheredReads();
    const stateOf = ({ envelope }: Outgoing) =>
      envelope && reads.join((read) => deliveryOf(this.consumer, envelope, envelope, read));
    const deliveries = await Promise.all(group.map(stateOf));
    const plans = await Promise.all(group.map((outgoing, at) => this.#plan(outgoing, deliveries[at])));
    if (plans.some(({ fate }) => fate === 'sent')) await this.#notePause();
    const sending = plans.filter(({ body }) => body !== undefined);
    const batches = cutBatches(sending, SEND_LIMITS, ({ body = '' }) => Buffer.byteLength(body));
    await settleAll([
      ...batches.map((batch) => this.#sendBatch(batch)),
      ...plans.filter(({ body }) => body === undefined).map((plan) => this.#conclude(plan)),
    ]);
    return plans.map(({ fate }) => fate);
  }

  async #sendBatch(batch: readonly Plan[]): Promise<void> {
    for (const [at, errorCode] of (await this.#offer(batch, batch.length)).entries()) {
      if (!errorCode) continue;
      const said = say({ code: 'queue-refused', errorCode }, `was not taken by the queue (${errorCode})`);
      Object.assign(batch[at] as Plan, { fate: 'refused', said });
    }
    await settleAll(batch.map((plan) => this.#conclude(plan)));
  }

  /** SQS's code in the place of each message that it will never take. */
  async #offer(batch: readonly Pick<Plan, 'outgoing' | 'body'>[], count: number): Promise<(string | undefined)[]> {
    const { run, consumer } = this;
    let unfit: (string | undefined)[] = [];
    const messages = batch.map(({ outgoing, body = '' }) =>
      // Only a run that reads dead letters can meet its own messages again.
      'json' in outgoing ? { MessageBody: body } : withRuns(body, [...(outgoing.letter?.runs ?? []), run.stamp.id]),
    );
    const offer = async (): Promise<void> => {
      unfit = await offerBatch(consumer.queue, messages);
    };
    await run.write(consumer, offer, count);
    return unfit;
  }

  async #conclude({ outgoing, id, fate, said, delivery, unknownEffectKey }: Plan): Promise<void> {
    const { run, consumer } = this;
    if (fate === 'refused') return run.note('refused', consumer, id, said);
    const letter = letterOf(outgoing);
    const cause = { eventType: outgoing.envelope?.eventType, lastError: delivery?.lastError };
    if (fate === 'sent' || !letter) run.note(fate === 'sent' ? 'changed' : 'unchanged', consumer, id, said, cause);
    if (unknownEffectKey !== undefined) {
      const fact = `is still unknown, so the event ${id} fails again unless its handler can reconcile or repeat it.`;
      const unknown = say({ code: 'effect-unknown', eventId: id }, fact, 'Run outbox effect resolve');
      run.note('refused', consumer, unknownEffectKey, unknown);
    }
    if (!letter) return;
    // Only after the send: a run that dies in between leaves a duplicate, which the inbox drops.
    await run.write(consumer, letter.remove, 0);
    if (fate === 'settled') run.note('changed', consumer, id, said, cause);
  }

  async #plan(given: Outgoing, delivery: Delivery | undefined): Promise<Plan> {
    const { consumer } = this;
    const outgoing = await this.#withAllowances(given, delivery);
    const { envelope } = outgoing;
    const { force = false, resolving } = this.options;
    const letter = letterOf(outgoing);
    if (!envelope || !delivery) {
      const said = letter?.external ? SENT : SENT_UNREADABLE;
      return { outgoing, id: letter?.messageId ?? '', fate: 'sent', said, body: bodyOf(outgoing, { admitted: force }) };
    }
    const { state, lastError } = delivery;
    const known = { outgoing, id: envelope.eventId, delivery };
    if (state === 'unreadable') return { ...known, fate: 'refused', said: NEWER_ITEM };
    // It only moved the cursor, when its type was not yet taken.
    const isOwed = delivery.passedOver && listsType(consumer.types, envelope) && !isErased(envelope);
    if (isOwed && !force && !letter) return { ...known, fate: 'refused', said: WAS_PASSED };
    if (isSettled(state) && !(force && (isOwed || state === 'settled'))) {
      const duplicate = say({ code: 'duplicate', state }, `was already ${state}`);
      // A duplicate makes a sequential consumer apply what is still held behind it. Any other has no use for one.
      const body = isSequential(consumer, envelope)
        ? bodyOf(outgoing, await this.#marksOf(outgoing, state))
        : undefined;
      return { ...known, fate: 'settled', said: letter ? onlyLetterRemoved(state) : duplicate, body };
    }
    const marks = await this.#marksOf(outgoing, state, isOwed);
    const admitted = force || marks.admitted === true;
    if (!admitted && state === 'skipped' && isSequential(consumer, envelope)) {
      return { ...known, fate: 'refused', said: WAS_SKIPPED };
    }
    // The state also knows of a shorter retention that the inbox once had.
    const unproven = state === 'forgotten' && !isErased(envelope) && this.run.stamp.at >= (marks.backfill?.until ?? 0);
    if (!admitted && (unproven || isTooOld(consumer, envelope, marks.backfill)))
      return { ...known, fate: 'refused', said: TOO_OLD };
    // Read before the send, since the consumer leases the effect as soon as it has the event.
    const effect =
      !resolving && lastError?.category === 'EFFECT_UNKNOWN' ? await this.#effects.of(envelope) : undefined;
    return {
      ...known,
      fate: 'sent',
      said: marks.backfill ? sentAsHistory(marks.backfill) : SENT,
      body: bodyOf(outgoing, { ...marks, admitted }),
      unknownEffectKey: effect?.status === 'unknown' && !effect.retryingUntil ? effect.key : undefined,
    };
  }

  async #marksOf(outgoing: Outgoing, state: Delivery['state'], isOwed = false): Promise<Marks> {
    if (!('json' in outgoing)) return outgoing;
    // The inbox knows how the event came: what the rule delivered stays live, and history stays history.
    const isKept = isFailedOrWaiting(state) || state === 'held';
    const marks = isKept ? await marksOf(this.consumer, outgoing.envelope) : {};
    if (marks.envelope && !marks.backfill && !outgoing.backfill?.correction) return marks;
    const mark = outgoing.backfill ?? (isKept ? marks.backfill : await this.#historyMarkOf(outgoing, isOwed));
    return { ...marks, backfill: mark && this.#allowing(mark) };
  }

  #allowing(mark: BackfillMark): BackfillMark {
    const { allowEffects = false, allowEmits = false } = this.options;
    return { ...mark, effects: mark.effects || allowEffects, emits: mark.emits || allowEmits };
  }

  /** It is made from the inbox's copy, since the dead letter of a replay through the bus does not say that it is history. */
  async #withAllowances(outgoing: Outgoing, delivery: Delivery | undefined): Promise<Outgoing> {
    const { allowEffects, allowEmits } = this.options;
    if ('json' in outgoing || !(allowEffects || allowEmits) || !delivery || !isFailedOrWaiting(delivery.state))
      return outgoing;
    if (!outgoing.envelope || !(outgoing.backfill || replayOf(outgoing.envelope))) return outgoing;
    const { envelope, backfill: kept } = await marksOf(this.consumer, outgoing.envelope);
    if (!envelope || !kept) return outgoing;
    const { admitted = false, earlierAttempts } = outgoing;
    const backfill = this.#allowing(kept);
    return { ...outgoing, backfill, body: formatMessage({ envelope, admitted, backfill, earlierAttempts }) };
  }

  /** A sequential subscription's rule takes every version, so the record calls one that is owed live. */
  async #historyMarkOf({ envelope, publishedAt, busArn }: Published, isOwed: boolean): Promise<Marks['backfill']> {
    const record = await this.#record();
    if (!isOwed && !isHistory(record, envelope, publishedAt, busArn)) return undefined;
    return { until: rememberedUntil(record, 0), effects: false, emits: false };
  }
}

/** A run's sender for each consumer. */
export function sendersOf(run: ChangeRun, options: SendOptions): (consumer: Consumer) => Sender {
  const senders = new Map(run.session.consumers.map((consumer) => [consumer, new Sender(run, consumer, options)]));
  return (consumer) => senders.get(consumer) as Sender;
}
