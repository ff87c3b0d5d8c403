import { checkKeys, isRecord } from '../base/checks.js';
import { isOutboxError, OutboxError } from '../base/errors.js';
import { createSystem, isoTime, SECOND } from '../base/time.js';
import { CONSUMER_CODE } from '../consumer/consumer.js';
import type { ConsumerCode } from '../consumer/process.js';
import { DEFAULTS } from '../deployment/settings.js';
import type { NewEvent } from '../events/definition.js';
import type { Envelope } from '../events/envelope.js';
import { personalOf, redactedFrom } from '../events/erased.js';
import { parseTime } from '../events/fields.js';
import { TIMEOUT_SOURCE } from '../events/saga-timeouts.js';
import { type Arrival, arrivalOf, dropOf, isEarly, type SagaCode } from '../saga/arrival.js';
import { SAGA_CODE, type SagaHandler } from '../saga/saga.js';
import { Step } from '../saga/step.js';
import type { SagaItem } from '../store/inbox/sagas.js';
import { type HandlerRun, payloadOf, type RunHandlerOptions, rehearse } from './rehearsal.js';
import { asEnvelope, type TestBusEvent } from './run-handler.js';

/** An event for the saga, or the passing of time, in which its timeouts run as they fall due. */
export type SagaInput =
  | NewEvent
  | Envelope
  | TestBusEvent
  | {
      /** How much time passes. */
      readonly seconds: number;
    };

/** Where a run of a saga begins. */
export interface RunSagaOptions extends Pick<RunHandlerOptions, 'artifacts' | 'backfill'> {
  /** Give it each event that has `personal` fields without them, as an erasure leaves it. By default they are whole. */
  readonly redacted?: boolean;
  /** The time of the first input. By default, now. */
  readonly now?: Date | string;
  /** An open saga's state as an earlier deploy stored it, to test an upcast. By default, no saga has started. */
  readonly stored?: { readonly stateVersion: number; readonly state: unknown };
}

/** Where a saga stands after its inputs, and all that it committed on the way. */
export interface SagaRun<State = unknown, Timeout extends string = string>
  extends Pick<HandlerRun, 'writes' | 'increments' | 'cancelled' | 'schedules'> {
  /** `not-started` if no event of `startedBy` was given. */
  readonly status: 'not-started' | 'open' | 'completed';
  /** Its last state. Nothing if it has not started. */
  readonly state: State | undefined;
  /** What it emitted, as it would be published. Timeouts are left out. */
  readonly events: readonly Envelope[];
  /** When each timeout that is still set is due, in ISO 8601. */
  readonly timeouts: { readonly [Name in Timeout]?: string };
  /** What still waits: for the saga to start, for an early event, or since their handler threw a `RetryLaterError`. */
  readonly waiting: readonly Envelope[];
  /** Events that no handler took: their key was null, `ifNotStarted` ignored them, or they came too late. */
  readonly dropped: readonly Envelope[];
}

/** One saga in memory, with a clock of its own. */
class Rehearsal {
  readonly #runs: HandlerRun[] = [];
  readonly #dropped: Envelope[] = [];
  readonly #seen = new Set<string>();
  readonly #scheduled = new Map<string, Envelope>();
  readonly #early = new Set<Arrival>();
  #waiting: Arrival[] = [];
  #key?: string;
  #saga?: SagaItem;
  #now: number;

  constructor(
    private readonly consumer: ConsumerCode,
    private readonly code: SagaCode,
    private readonly options: RunSagaOptions,
  ) {
    const { now = new Date(), stored } = options;
    this.#now = parseTime(typeof now === 'object' ? now?.toJSON?.() : now, 'now');
    if (stored === undefined) return;
    checkKeys(stored, ['stateVersion', 'state'], 'stored', 'INVALID_ARGUMENT');
    const { stateVersion, state = null } = stored;
    const life = { status: 'open', revision: 1, steps: 1, since: this.#now, timeouts: [], history: [] } as const;
    this.#saga = { ...life, workflowId: code.definition.name, stateVersion, state: JSON.stringify(state) };
  }

  async receive(event: NewEvent | Envelope | TestBusEvent): Promise<void> {
    const whole = await asEnvelope(event, this.#now, this.consumer.subscription);
    const envelope = this.options.redacted && personalOf(whole) && !whole.dataRef ? redactedFrom(whole) : whole;
    const identity = JSON.stringify([envelope.source, envelope.eventId]);
    if (this.#seen.has(identity)) return;
    this.#seen.add(identity);
    const arrival = await arrivalOf(this.code, this.consumer.route(envelope), envelope, payloadOf(envelope));
    if (!arrival) return void this.#dropped.push(envelope);
    this.#key ??= arrival.key;
    if (arrival.key !== this.#key) {
      throw new OutboxError('INVALID_ARGUMENT', 'runSaga runs one saga, and these events have different keys.');
    }
    if (await this.#apply(arrival)) await this.#retryWaiting();
  }

  async pass(seconds: number): Promise<void> {
    const until = this.#now + seconds * SECOND;
    for (;;) {
      const [due] = (this.#saga?.timeouts ?? [])
        .filter(({ token, dueAt }) => dueAt <= until && this.#scheduled.has(token))
        .sort((a, b) => a.dueAt - b.dueAt);
      if (!due) break;
      const envelope = this.#scheduled.get(due.token) as Envelope;
      this.#scheduled.delete(due.token);
      this.#now = Math.max(this.#now, due.dueAt);
      await this.receive(envelope);
    }
    this.#now = until;
    await this.#retryWaiting();
  }

  async result(): Promise<SagaRun> {
    const saga = this.#saga;
    const all = <T>(pick: (run: HandlerRun) => readonly T[]): T[] => this.#runs.flatMap(pick);
    return {
      status: (saga?.status as 'open' | 'completed' | undefined) ?? 'not-started',
      state: saga && (await this.code.codec.decode(saga)),
      writes: all(({ writes }) => writes),
      increments: all(({ increments }) => increments),
      events: all(({ events }) => events).filter(({ source }) => source !== TIMEOUT_SOURCE),
      schedules: all(({ schedules }) => schedules),
      cancelled: all(({ cancelled }) => cancelled),
      timeouts: Object.fromEntries(saga?.timeouts.map(({ name, dueAt }) => [name, isoTime(dueAt)]) ?? []),
      waiting: this.#waiting.map(({ envelope }) => envelope),
      dropped: this.#dropped,
    };
  }

  async #retryWaiting(): Promise<void> {
    for (let left = Infinity; this.#waiting.length > 0 && this.#waiting.length < left; ) {
      left = this.#waiting.length;
      for (const arrival of this.#waiting.splice(0)) await this.#apply(arrival);
    }
  }

  #wait(arrival: Arrival): false {
    this.#waiting.push(arrival);
    return false;
  }

  /** False if it waits. */
  async #apply(arrival: Arrival): Promise<boolean> {
    const drop = dropOf(this.code, arrival, this.#saga);
    if (drop && arrival.kind !== 'timeout') this.#dropped.push(arrival.envelope);
    const isUnheard = this.#early.delete(arrival) || isEarly(arrival, this.#saga);
    if (drop) return true;
    if (arrival.kind === 'timeout' && this.#early.size > 0) return this.#wait(arrival);
    const now = this.#now;
    const world = { now: () => now, token: createSystem().token, longestWaitMs: 0, listEarly: async () => true };
    const step = new Step(this.code, arrival, this.#saga, world);
    const { artifacts, backfill } = this.options;
    try {
      const run = await rehearse(this.consumer, arrival.envelope, { artifacts, backfill }, now, (inbox) =>
        step.asRun(inbox, DEFAULTS.markerRetentionSeconds),
      );
      this.#runs.push(run);
      for (const event of run.events) if (event.source === TIMEOUT_SOURCE) this.#scheduled.set(event.eventId, event);
    } catch (error) {
      if (!isOutboxError(error, 'RETRY_LATER')) throw error;
      if (isUnheard) this.#early.add(arrival);
      return this.#wait(arrival);
    }
    this.#saga = step.next ?? this.#saga;
    return true;
  }
}

/**
 * Runs one saga through events and the passing of time, with no servers. It validates as a deployed saga does, and
 * rejects with the first error that would fail an event. What the saga emits is not fed back to it.
 *
 * @param handler - A result of `createSaga`.
 * @param inputs - Events of one key, in the order of their arrival, and `{ seconds }` wherever time passes.
 *
 * @example
 * ```ts
 * import assert from 'node:assert/strict';
 * import type { EventDefinition, SagaHandler } from 'dynamodb-outbox';
 * import { runSaga } from 'dynamodb-outbox/testing';
 *
 * declare const handler: SagaHandler; // from createSaga
 * declare const OrderPlaced: EventDefinition;
 *
 * export async function cancelsAnUnpaidOrder(): Promise<void> {
 *   const { status, events } = await runSaga(handler, [OrderPlaced.create({ orderId: 'o1' }), { seconds: 900 }]);
 *   assert.deepEqual([status, events[0]?.eventType], ['completed', 'order.cancelled']);
 * }
 * ```
 */
export async function runSaga<State, Timeout extends string>(
  handler: SagaHandler<State, Timeout>,
  inputs: readonly SagaInput[],
  options: RunSagaOptions = {},
): Promise<SagaRun<State, Timeout>> {
  const { [SAGA_CODE]: code, [CONSUMER_CODE]: consumer } = Object(handler);
  if (!code || !Array.isArray(inputs)) {
    const message = 'runSaga takes the result of createSaga, unwrapped, and then an array of events and { seconds }.';
    throw new OutboxError('INVALID_ARGUMENT', message);
  }
  checkKeys(options, ['now', 'stored', 'artifacts', 'backfill', 'redacted'], 'runSaga', 'INVALID_ARGUMENT');
  const rehearsal = new Rehearsal(consumer, code, options);
  for (const [index, input] of inputs.entries()) {
    const isTime = isRecord(input) && 'seconds' in input;
    if (isTime && !(Number.isFinite(input.seconds) && (input.seconds as number) >= 0)) {
      throw new OutboxError('INVALID_ARGUMENT', `inputs[${index}].seconds must be a number of 0 or more.`);
    }
    await (isTime ? rehearsal.pass(input.seconds as number) : rehearsal.receive(input as NewEvent));
  }
  return (await rehearsal.result()) as SagaRun<State, Timeout>;
}
