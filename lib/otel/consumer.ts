import { context, createContextKey, isSpanContextValid, type Span, SpanKind, trace } from '@opentelemetry/api';
import { isRecord } from '../base/checks.js';
import { OBSERVER, type Observer } from '../consumer/delivery/observer.js';
import type { Effect, HandlerTransaction } from '../consumer/handler/handlers.js';
import type { Middleware } from '../consumer/handler/middleware.js';
import type { Envelope } from '../events/envelope.js';
import { inheritedTrace } from '../events/trace.js';
import { created } from './producer.js';
import { inSpan, messagingAttributes, type Named } from './spans.js';
import { creatorOf } from './trace-context.js';

/** Holds the id of the event that has its `process` span already. */
const PROCESSING = createContextKey('dynamodb-outbox.processing');

/**
 * A child of the event's creator, since one batch holds events of many traces. The invocation's span is a link. A
 * scheduled event begins a trace of its own, or one that schedules itself again would add to the first for ever.
 */
function processing<Result>(
  event: Named & Pick<Envelope, 'trace' | 'availableAt'>,
  { subscription, attempt }: { subscription: string; attempt: number },
  work: (span: Span) => Promise<Result>,
): Promise<Result> {
  const active = context.active().setValue(PROCESSING, event.eventId);
  const creator = creatorOf(event.trace);
  const root = event.availableAt !== undefined;
  const linked = creator || root ? [creator, trace.getSpanContext(active)] : [];
  const links = linked.flatMap((span) => (span && isSpanContextValid(span) ? [{ context: span }] : []));
  const attributes = {
    ...messagingAttributes('process', event),
    'messaging.destination.subscription.name': subscription,
    'outbox.attempt': attempt,
  };
  const parent = creator && !root ? trace.setSpanContext(active, creator) : active;
  return inSpan(`process ${event.eventType}`, { kind: SpanKind.CONSUMER, attributes, links, root }, parent, work);
}

const OPTIONS = ['repeatWithinSeconds', 'storedAs', 'everySeconds', 'timeoutSeconds', 'isDefiniteFailure'];
/** The first word of a span's name, by the function that it covers. */
const VERBS = { run: 'effect', start: 'effect', reconcile: 'reconcile', poll: 'poll' };

/** Puts the calls of an effect or a job in spans. Only a real call gets one. A stored result makes none. */
function traced<Given>(name: string, given: Given): Given {
  // What is wrong is left for `tx` to refuse.
  if (!isRecord(given)) return given;
  const parent = context.active();
  const copy: Record<string, unknown> = { ...given };
  // By name, since a class keeps them on its prototype.
  for (const member of [...OPTIONS, ...Object.keys(VERBS)]) {
    const value = given[member];
    copy[member] = typeof value === 'function' ? value.bind(given) : value;
  }
  for (const [member, verb] of Object.entries(VERBS)) {
    const method = copy[member];
    if (typeof method !== 'function') continue;
    copy[member] = (key: string) => {
      // A poll is given the provider's own id, which is the user's data.
      const attributes = { 'outbox.effect.name': name, ...(member !== 'poll' && { 'outbox.effect.key': key }) };
      return inSpan(`${verb} ${name}`, { attributes }, parent, () => method(key));
    };
  }
  return copy as Given;
}

const observer: Observer = (subscription, { envelope, attempt }, work) =>
  processing(envelope, { subscription, attempt }, async (span) => {
    const result = await work();
    span.setAttribute('outbox.outcome', result.kind === 'done' ? result.how : result.kind);
    return result;
  });

const traceHandler: Middleware = (event, tx, next) => {
  const { subscription: _subscription, skip: _skip, ...own } = tx;
  const given: HandlerTransaction = {
    ...own,
    effect: <Result>(name: string, effect: Effect<Result>) => tx.effect(name, traced(name, effect)),
    job: (name, job) => tx.job(name, traced(name, job)),
    emit: (...events) => tx.emit(...events.map((each) => created(each, { ...event, trace: inheritedTrace(event) }))),
  };
  // The observer is not found under `runHandler`, or inside a middleware of the user's.
  return context.active().getValue(PROCESSING) === event.eventId
    ? next(given)
    : processing(event, tx, () => next(given));
};

/**
 * A consumer's middleware for OpenTelemetry. Each delivery gets a `process` span in its event's trace, which lasts
 * until the commit is answered. Under it go a span for each call of an effect, and one for each emitted event.
 *
 * @example
 * ```ts
 * import { createConsumer, type EventDefinition, type Handlers, type Subscription } from 'dynamodb-outbox';
 * import { middleware } from 'dynamodb-outbox/otel';
 *
 * declare const billing: Subscription;
 * declare const handlers: Handlers<EventDefinition>;
 *
 * export const handler = createConsumer(billing, handlers, { middleware: [middleware] });
 * ```
 */
export const middleware: Middleware = Object.assign(traceHandler, { [OBSERVER]: observer });
