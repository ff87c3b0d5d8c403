import { errorName } from '../base/errors.js';
import { eventOf } from '../consumer/handler/call.js';
import { handlerKey, type Route } from '../consumer/handler/handlers.js';
import type { Middleware } from '../consumer/handler/middleware.js';
import type { EventDefinition, EventOf } from '../events/definition.js';
import type { Envelope } from '../events/envelope.js';
import { checkName, invalid } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';
import type { TimeoutData, timeoutEventOf } from '../events/saga-timeouts.js';
import type { SagaItem } from '../store/inbox/sagas.js';
import type { SagaDefinition } from './definition.js';
import type { HandlerTables } from './handlers.js';
import type { StateCodec } from './state.js';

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

function keyOf(definition: SagaDefinition, event: EventOf<EventDefinition>): string | null {
  const path = `The key that ${definition.name} gives for ${event.eventType}`;
  const fix = "Correct defineSaga's key and redrive the event, or discard it.";
  let key: unknown;
  try {
    key = definition.key(event);
  } catch (cause) {
    throw invalid(path, `is missing, since its function threw ${errorName(cause)}. ${fix}`, cause);
  }
  if (key === null) return null;
  if (typeof key !== 'string' || key === '') {
    // Nothing else would handle the rejection of an async function.
    Promise.resolve(key).catch(() => {});
    const problem =
      (key ?? '') === ''
        ? "is missing. For another's event, give null"
        : `must be a string, and is of type ${typeof key}`;
    throw invalid(path, `${problem}. ${fix}`);
  }
  checkName(key, path, LIMITS.idBytes);
  return key;
}

/** Nothing if the event belongs to no saga. */
export async function arrivalOf(
  code: SagaCode,
  route: Route,
  envelope: Envelope,
  json: string,
): Promise<Arrival | undefined> {
  const { definition, timeoutEvent } = code;
  const event = await eventOf(route, envelope, json);
  const handled = route.versions.at(-1) as EventDefinition;
  if (handled === timeoutEvent) {
    const { key, name } = event.data as TimeoutData;
    checkName(key, 'data.key', LIMITS.idBytes);
    return { envelope, route, key, kind: 'timeout', name };
  }
  const kind = definition.startedBy.includes(handled) ? 'starter' : 'other';
  const key = keyOf(definition, event);
  return key === null ? undefined : { envelope, route, key, kind, name: handlerKey(handled, definition.events) };
}

/**
 * How to mark an arrival that no handler takes: `passed` for a timeout that is no longer set or an early event that is
 * ignored, and `stale` for an event that came too late.
 */
export function dropOf(
  { definition, handlers }: SagaCode,
  arrival: Arrival,
  stored?: SagaItem,
): 'passed' | 'stale' | undefined {
  const { kind, name, envelope } = arrival;
  if (kind === 'timeout') {
    return stored?.timeouts.some((set) => set.token === envelope.eventId && set.name === name) ? undefined : 'passed';
  }
  if (isEarly(arrival, stored)) return definition.ifNotStarted[name] === 'ignore' ? 'passed' : undefined;
  return stored && stored.status !== 'open' && !handlers.afterComplete.has(name) ? 'stale' : undefined;
}

export function isEarly({ kind }: Arrival, stored: SagaItem | undefined): boolean {
  return kind === 'other' && !stored;
}
