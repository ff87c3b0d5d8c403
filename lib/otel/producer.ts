import { SpanKind, trace as traces } from '@opentelemetry/api';
import { isRecord } from '../base/checks.js';
import type { NewEvent } from '../events/definition.js';
import type { EventContext, TraceContext } from '../events/envelope.js';
import { lambdaTrace, TRACE_EVENT } from '../writer/options.js';
import { messagingAttributes, tracer } from './spans.js';
import { withSpan } from './trace-context.js';

/** Gives an event a `create` span, which its consumers continue. One with a trace of its own keeps that. */
export function created(event: NewEvent, inherited: Pick<EventContext, 'trace' | 'correlationId'>): NewEvent {
  // What is not an event is left for the commit to refuse.
  if (!isRecord(event?.options) || event.options.trace) return event;
  const options: NewEvent['options'] = event.options;
  const correlationId = options.correlationId ?? inherited.correlationId;
  const attributes = messagingAttributes('create', { ...event, correlationId });
  const span = tracer().startSpan(`create ${event.eventType}`, { kind: SpanKind.PRODUCER, attributes });
  span.end();
  return { ...event, options: { ...options, trace: withSpan(inherited.trace, span.spanContext()) } };
}

/**
 * The `trace` option of `createOutbox`, for OpenTelemetry. Each event of a commit gets a `create` span under the active
 * one, and carries its context to the consumers. Called directly, it gives the active span's context.
 *
 * @example
 * ```ts
 * import { createOutbox } from 'dynamodb-outbox';
 * import { trace } from 'dynamodb-outbox/otel';
 *
 * export const outbox = createOutbox({ trace });
 * ```
 */
export const trace: () => TraceContext | undefined = Object.assign(
  () => withSpan(lambdaTrace(), traces.getActiveSpan()?.spanContext()),
  { [TRACE_EVENT]: (event: NewEvent) => created(event, { trace: lambdaTrace() }) },
);
