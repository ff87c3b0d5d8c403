import { isOutboxError, OutboxError, RetryLaterError } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { isoTime, type System } from '../base/time.js';
import type { Run } from '../consumer/delivery/guard.js';
import type { HandlerTransaction, Route } from '../consumer/handler/handlers.js';
import type { LateWork } from '../consumer/handler/late-work.js';
import { withMiddleware } from '../consumer/handler/middleware.js';
import { withoutPayload } from '../consumer/handler/redaction.js';
import type { EventDefinition, EventOf, NewEvent } from '../events/definition.js';
import type { Envelope } from '../events/envelope.js';
import { LIMITS } from '../events/limits.js';
import { inheritableOf } from '../events/metadata.js';
import type { Inbox } from '../store/inbox/attention.js';
import { MAX_EARLY, putSaga, type SagaItem, type SagaSlot, type SetTimeout, sagaIn } from '../store/inbox/sagas.js';
import { type Arrival, isEarly, type SagaCode } from './arrival.js';
import { fromStep } from './emitted.js';
import { createHandle, type Decisions, ERASED } from './handle.js';
import type { Saga } from './handlers.js';

const HISTORY_STEPS = 20;

type Event = EventOf<EventDefinition>;

/** What a step needs from outside. */
export interface StepWorld extends Pick<System, 'now' | 'token'> {
  /** Nothing would deliver a timeout. */
  readonly lacksTimeouts?: boolean;
  /** Within this time, an event that waits is delivered again. */
  readonly longestWaitMs: number;
  /** Leaves word of the event for the start to find. False if the saga has started meanwhile. */
  listEarly(): Promise<boolean>;
}

function isSame(one: Pick<Envelope, 'source' | 'eventId'>, other: Envelope): boolean {
  return one.eventId === other.eventId && one.source === other.source;
}

function workflowIdOf(name: string, key: string): string {
  return Buffer.byteLength(`${name}:${key}`) <= LIMITS.idBytes ? `${name}:${key}` : `${name}:${sha256(key)}`;
}

/** Takes one saga from what is stored to `next`, by running the handler of one arrival. */
export class Step {
  /** What the last run made of the saga. Nothing if a middleware skipped the handler. */
  next?: SagaItem;
  /** It came before the start, and has asked to wait for that. */
  waitsForStart = false;
  private readonly stored: SagaItem | undefined;
  #askedToWait = false;

  constructor(
    private readonly code: SagaCode,
    private readonly arrival: Arrival,
    private readonly slot: SagaSlot,
    private readonly world: StepWorld,
  ) {
    this.stored = sagaIn(slot);
  }

  /** Whether the saga must be told if this step fails. A handler that asks to wait may be waiting for a timeout. */
  get holdsTimeouts(): boolean {
    const { stored, arrival } = this;
    if (stored?.status !== 'open' || arrival.kind === 'timeout' || this.#askedToWait) return false;
    return !stored.early?.some((one) => isSame(one, arrival.envelope));
  }

  /** The step as a delivery runs it. The saga's next item commits with the marker. */
  asRun(inbox: Inbox, retentionSeconds: number): Run {
    return {
      kind: 'run',
      routeFor: (late) => this.#routeFor(late),
      conditions: () => (this.next ? [putSaga(inbox, this.arrival.key, this.next, retentionSeconds)] : []),
    };
  }

  #routeFor(late: LateWork): Route {
    const { middleware, definition } = this.code;
    const { route, envelope } = this.arrival;
    this.next = undefined;
    const handler: Route['handler'] = (event, tx) => this.#run(event, tx, late);
    return withMiddleware(() => ({ ...route, handler }), middleware, definition.name)(envelope);
  }

  #handlerOf(event: Event): (saga: Saga<unknown>) => unknown {
    const { handlers, definition } = this.code;
    const { kind, name } = this.arrival;
    if (kind !== 'timeout') {
      const table = this.stored && this.stored.status !== 'open' ? handlers.afterComplete : handlers.on;
      return (saga) => table.get(name)?.(event, saga);
    }
    const handler = handlers.onTimeout.get(name);
    if (handler) return handler;
    throw new OutboxError(
      'UNKNOWN_TYPE',
      `${definition.name} no longer has the timeout ${name}, which this saga set. Deploy a saga that has it and ` +
        'redrive the event, or discard it.',
    );
  }

  async #waitForStart(): Promise<never> {
    const { code, arrival, slot, world } = this;
    const early = slot?.early ?? [];
    const isListed = early.length >= MAX_EARLY || early.some((one) => isSame(one, arrival.envelope));
    const hasStarted = !isListed && !(await world.listEarly());
    this.waitsForStart = true;
    const starters = code.definition.startedBy.map(({ type }) => type).join(' or ');
    throw new RetryLaterError(`Its saga has not started. It waits for ${starters} with the same key.`, {
      afterSeconds: hasStarted ? 1 : undefined,
    });
  }

  /** A saga before its first step. It takes over the list of the events that wait for it. */
  #begun(now: number): Omit<SagaItem, 'stateVersion'> {
    const { code, arrival, slot, world } = this;
    const early = slot?.early;
    return {
      status: 'open',
      revision: slot?.revision ?? 0,
      workflowId: arrival.envelope.workflowId ?? workflowIdOf(code.definition.name, arrival.key),
      metadata: inheritableOf(arrival.envelope.metadata),
      timeouts: [],
      steps: 0,
      history: [],
      since: now,
      early,
      // Others may wait that the list had no room for.
      timeoutsFrom: early && early.length >= MAX_EARLY ? now + world.longestWaitMs : undefined,
    };
  }

  async #stateFor(event: Event): Promise<unknown> {
    const { code, stored } = this;
    if (!stored) return code.codec.begin(await code.handlers.initial(event));
    return stored.state === undefined ? ERASED : code.codec.decode(stored);
  }

  async #run(event: Event, tx: HandlerTransaction, late: LateWork): Promise<void> {
    const { code, arrival, stored, world } = this;
    const { definition, codec } = code;
    const { key, envelope } = arrival;
    // In here, so that a middleware can skip it.
    if (isEarly(arrival, stored)) await this.#waitForStart();
    const handler = this.#handlerOf(event);
    const state = await this.#stateFor(event);
    const now = world.now();
    const before = stored ?? this.#begun(now);
    const workflowId = envelope.workflowId ?? before.workflowId;
    const emit = (...events: NewEvent[]): void =>
      tx.emit(...events.map((one) => fromStep(one, { cause: envelope, workflowId, now })));
    const isOver = before.status !== 'open';
    const { saga, close } = createHandle(tx, {
      key,
      state,
      isOver,
      timeoutNames: definition.timeouts,
      now,
      late,
      emit,
      schedule: (name, one, repeat) => tx.schedule(name, fromStep(one, { cause: envelope, workflowId, now }), repeat),
    });
    try {
      await handler(saga);
    } catch (error) {
      this.#askedToWait = isOutboxError(error, 'RETRY_LATER');
      throw isOutboxError(error) && stored?.state ? withoutPayload(error, stored.state) : error;
    }
    const decided = close();
    const step = arrival.kind === 'timeout' ? `timeout ${arrival.name}` : envelope.eventType;
    const early = before.early?.filter((one) => !isSame(one, envelope));
    this.next = {
      ...before,
      ...(state === ERASED ? (stored as SagaItem) : await codec.encode(decided.state, stored)),
      ...(tx.backfill && { hasHistory: true }),
      early: early?.length ? early : undefined,
      ...(decided.completes && !isOver && { status: 'completed', completedAt: now }),
      revision: before.revision + 1,
      timeouts: decided.completes ? [] : this.#timeoutsAfter(before.timeouts, decided, emit, now),
      steps: before.steps + 1,
      history: [...before.history, { at: now, eventId: envelope.eventId, step }].slice(-HISTORY_STEPS),
    };
  }

  /** Schedules the timeouts that the handler left set. The events of the others stay scheduled, and will do nothing. */
  #timeoutsAfter(
    before: readonly SetTimeout[],
    { timeouts }: Decisions,
    emit: (event: NewEvent) => void,
    now: number,
  ): SetTimeout[] {
    const { code, arrival, world } = this;
    const after = before.filter(({ name, token }) => !timeouts.has(name) && token !== arrival.envelope.eventId);
    for (const [name, dueAt] of timeouts) {
      if (dueAt === undefined) continue;
      if (world.lacksTimeouts) {
        throw new OutboxError(
          'INVALID_CONFIG',
          `The Consumer of ${code.definition.name} would not deliver its timeouts. Deploy it with this saga as its ` +
            'subscription, and with an outbox.',
        );
      }
      const token = world.token();
      // A timer that is behind gains on the present with each step, so it is no loop however many it has missed.
      const catchesUp =
        arrival.kind === 'timeout' && dueAt < now && dueAt > Date.parse(`${arrival.envelope.availableAt}`);
      const options = { eventId: token, availableAt: isoTime(dueAt), ...(catchesUp && { sagaSteps: 0 }) };
      emit(code.timeoutEvent.create({ key: arrival.key, name }, options));
      after.push({ name, token, dueAt });
    }
    return after;
  }
}
