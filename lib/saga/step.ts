import { errorName, isOutboxError, OutboxError, RetryLaterError } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { isoTime, type System } from '../base/time.js';
import type { Run } from '../consumer/delivery/guard.js';
import { eventOf } from '../consumer/handler/call.js';
import { type HandlerTransaction, handlerKey, type Route } from '../consumer/handler/handlers.js';
import type { LateWork } from '../consumer/handler/late-work.js';
import { type Middleware, withMiddleware } from '../consumer/handler/middleware.js';
import { withoutPayload } from '../consumer/handler/redaction.js';
import type { EventDefinition, EventOf, NewEvent } from '../events/definition.js';
import type { Envelope } from '../events/envelope.js';
import { checkName, invalid } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';
import type { TimeoutData, timeoutEventOf } from '../events/saga-timeouts.js';
import type { Inbox } from '../store/inbox/attention.js';
import { putSaga, type SagaItem, type SetTimeout } from '../store/inbox/sagas.js';
import type { SagaDefinition } from './definition.js';
import { createHandle, type Decisions, inWorkflow } from './handle.js';
import type { HandlerTables, Saga } from './handlers.js';
import type { StateCodec } from './state.js';

const HISTORY_STEPS = 20;

type Event = EventOf<EventDefinition>;

/** What `createSaga` was given. It needs no settings and no client, so `runSaga` can use it too. */
export interface SagaCode {
  readonly definition: SagaDefinition;
  readonly handlers: HandlerTables;
  readonly codec: StateCodec;
  readonly timeoutEvent: ReturnType<typeof timeoutEventOf>;
  readonly middleware: readonly Middleware[];
}

/** An event or a timeout, and the saga that it is for. */
export interface Arrival {
  readonly envelope: Envelope;
  readonly route: Route;
  readonly key: string;
  readonly kind: 'starter' | 'other' | 'timeout';
  /** What names its handler: the event's type, or the timeout's name. */
  readonly name: string;
}

/** What a step needs from outside. */
export interface StepWorld extends Pick<System, 'now' | 'token'> {
  /** Nothing would deliver a timeout. */
  readonly lacksTimeouts?: boolean;
}

function keyOf(definition: SagaDefinition, event: Event): string {
  const path = `The key that ${definition.name} gives for ${event.eventType}`;
  const fix = "Correct defineSaga's key and redrive the event, or discard it.";
  let key: unknown;
  try {
    key = definition.key(event);
  } catch (cause) {
    throw invalid(path, `is missing, since its function threw ${errorName(cause)}. ${fix}`, cause);
  }
  if (typeof key !== 'string' || key === '') {
    // Nothing else would handle the rejection of an async function.
    Promise.resolve(key).catch(() => {});
    const problem = (key ?? '') === '' ? 'is missing' : `must be a string, and is of type ${typeof key}`;
    throw invalid(path, `${problem}. ${fix}`);
  }
  checkName(key, path, LIMITS.idBytes);
  return key;
}

export async function arrivalOf(code: SagaCode, route: Route, envelope: Envelope, json: string): Promise<Arrival> {
  const { definition, timeoutEvent } = code;
  const event = await eventOf(route, envelope, json);
  const handled = route.versions.at(-1) as EventDefinition;
  if (handled === timeoutEvent) {
    const { key, name } = event.data as TimeoutData;
    checkName(key, 'data.key', LIMITS.idBytes);
    return { envelope, route, key, kind: 'timeout', name };
  }
  const kind = definition.startedBy.includes(handled) ? 'starter' : 'other';
  return { envelope, route, key: keyOf(definition, event), kind, name: handlerKey(handled, definition.events) };
}

/**
 * How to mark an arrival that no handler will ever take: `passed` for a timeout that is no longer set, and `stale` for
 * an event that came too late. No later step can undo either.
 */
export function dropOf({ handlers }: SagaCode, arrival: Arrival, stored?: SagaItem): 'passed' | 'stale' | undefined {
  const { kind, name, envelope } = arrival;
  if (kind === 'timeout') {
    return stored?.timeouts.some((set) => set.token === envelope.eventId && set.name === name) ? undefined : 'passed';
  }
  return stored && stored.status !== 'open' && !handlers.afterComplete.has(name) ? 'stale' : undefined;
}

export function isEarly({ kind }: Arrival, stored: SagaItem | undefined): boolean {
  return kind === 'other' && !stored;
}

function workflowIdOf(name: string, key: string): string {
  return Buffer.byteLength(`${name}:${key}`) <= LIMITS.idBytes ? `${name}:${key}` : `${name}:${sha256(key)}`;
}

/** Takes one saga from `stored` to `next`, by running the handler of one arrival. It reads and writes nothing. */
export class Step {
  /** What the last run made of the saga. Nothing if a middleware skipped the handler. */
  next?: SagaItem;

  constructor(
    private readonly code: SagaCode,
    private readonly arrival: Arrival,
    private readonly stored: SagaItem | undefined,
    private readonly world: StepWorld,
  ) {}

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

  async #run(event: Event, tx: HandlerTransaction, late: LateWork): Promise<void> {
    const { code, arrival, stored, world } = this;
    const { definition, handlers, codec } = code;
    const { key, envelope } = arrival;
    // In here, so that a middleware can skip it.
    if (isEarly(arrival, stored)) {
      const starters = definition.startedBy.map(({ type }) => type).join(' or ');
      throw new RetryLaterError(`Its saga has not started. It waits for ${starters} with the same key.`);
    }
    const handler = this.#handlerOf(event);
    const state = await (stored ? codec.decode(stored) : codec.begin(await handlers.initial(event)));
    const now = world.now();
    const before: Omit<SagaItem, 'stateVersion'> = stored ?? {
      status: 'open',
      revision: 0,
      workflowId: envelope.workflowId ?? workflowIdOf(definition.name, key),
      timeouts: [],
      steps: 0,
      history: [],
      since: now,
    };
    const workflowId = envelope.workflowId ?? before.workflowId;
    const emit = (...events: NewEvent[]): void => tx.emit(...events.map((one) => inWorkflow(one, workflowId)));
    const isOver = before.status !== 'open';
    const { saga, close } = createHandle(tx, {
      key,
      state,
      isOver,
      timeoutNames: definition.timeouts,
      now,
      late,
      emit,
    });
    try {
      await handler(saga);
    } catch (error) {
      throw isOutboxError(error) && stored?.state ? withoutPayload(error, stored.state) : error;
    }
    const decided = close();
    const step = arrival.kind === 'timeout' ? `timeout ${arrival.name}` : envelope.eventType;
    this.next = {
      ...before,
      ...(await codec.encode(decided.state)),
      ...(decided.completes && !isOver && { status: 'completed', completedAt: now }),
      revision: before.revision + 1,
      timeouts: decided.completes ? [] : this.#timeoutsAfter(before.timeouts, decided, emit),
      steps: before.steps + 1,
      history: [...before.history, { at: now, eventId: envelope.eventId, step }].slice(-HISTORY_STEPS),
    };
  }

  /** Schedules the timeouts that the handler left set. The events of the others stay scheduled, and will do nothing. */
  #timeoutsAfter(
    before: readonly SetTimeout[],
    { timeouts }: Decisions,
    emit: (event: NewEvent) => void,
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
      emit(code.timeoutEvent.create({ key: arrival.key, name }, { eventId: token, availableAt: isoTime(dueAt) }));
      after.push({ name, token, dueAt });
    }
    return after;
  }
}
