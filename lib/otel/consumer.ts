import { context, createContextKey, isSpanContextValid, type Span, SpanKind, trace } from '@opentelemetry/api';
import { OBSERVER, type Observer } from '../consumer/delivery/observer.js';
import type { Effect, HandlerTransaction } from '../consumer/handler/handlers.js';
import type { Middleware } from '../consumer/handler/middleware.js';
import type { Envelope } from '../events/envelope.js';
import { created } from './producer.js';
import { inSpan, messagingAttributes, type Named } from './spans.js';
import { creatorOf } from './trace-context.js';

/** Holds the id of the event that has its `process` span already. */
const PROCESSING = createContextKey('dynamodb-outbox.processing');

/** A child of the event's creator, since one batch holds events of many traces. The invocation's span is a link. */
function processing<Result>(
  event: Named & Pick<Envelope, 'trace'>,
  { subscription, attempt }: { subscription: string; attempt: number },
  work: (span: Span) => Promise<Result>,
): Promise<Result> {
  const active = context.active().setValue(PROCESSING, event.eventId);
  const creator = creatorOf(event.trace);
  const linked = creator ? [creator, trace.getSpanContext(active)] : [];
  const links = linked.flatMap((span) => (span && isSpanContextValid(span) ? [{ context: span }] : []));
  const attributes = {
    ...messagingAttributes('process', event),
    'messaging.destination.subscription.name': subscription,
    'outbox.attempt': attempt,
  };
  const parent = creator ? trace.setSpanContext(active, creator) : active;
  return inSpan(`process ${event.eventType}`, { kind: SpanKind.CONSUMER, attributes, links }, parent, work);
}

/** Only a real call gets a span. A stored result makes none. */
function traced<Result>(name: string, effect: Effect<Result>): Effect<Result> {
  // What is not an effect is left for `tx.effect` to refuse.
  if (typeof effect?.run !== 'function') return effect;
  const parent = context.active();
  const call =
    <Answer>(verb: string, method: (key: string) => Answer | Promise<Answer>) =>
    (key: string): Promise<Answer> => {
      const attributes = { 'outbox.effect.name': name, 'outbox.effect.key': key };
      return inSpan(`${verb} ${name}`, { attributes }, parent, () => method.call(effect, key));
    };
  return {
    ...effect,
    // By name, since a class keeps them on its prototype.
    repeatWithinSeconds: effect.repeatWithinSeconds,
    isDefiniteFailure: effect.isDefiniteFailure?.bind(effect),
    run: call('effect', effect.run),
    reconcile: effect.reconcile && call('reconcile', effect.reconcile),
  };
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
    emit: (...events) => tx.emit(...events.map((each) => created(each, event))),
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
