import {
  type Attributes,
  type Context,
  type Span,
  type SpanOptions,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { errorName, isOutboxError } from '../base/errors.js';
import type { Envelope } from '../events/envelope.js';

/** Looked up for each span, since the SDK may be registered after this module is loaded. */
export const tracer = (): Tracer => trace.getTracer('dynamodb-outbox');

export type Named = Pick<Envelope, 'source' | 'eventType' | 'eventId' | 'correlationId'>;

/** By the messaging conventions, whose constants are not yet stable. An event's type stands for its topic. */
export function messagingAttributes(operation: 'create' | 'process', event: Named): Attributes {
  return {
    'messaging.system': operation === 'create' ? 'aws_eventbridge' : 'aws_sqs',
    'messaging.operation.name': operation,
    'messaging.operation.type': operation,
    'messaging.destination.name': event.eventType,
    'messaging.message.id': event.eventId,
    'messaging.message.conversation_id': event.correlationId,
    'outbox.source': event.source,
  };
}

/** Of an error it records only the type, since the message may quote a payload. */
export function inSpan<Result>(
  name: string,
  options: SpanOptions,
  parent: Context,
  work: (span: Span) => Result | Promise<Result>,
): Promise<Result> {
  return tracer().startActiveSpan(name, options, parent, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      span.setAttribute('error.type', isOutboxError(error) ? error.code : errorName(error));
      span.setStatus({ code: SpanStatusCode.ERROR });
      throw error;
    } finally {
      span.end();
    }
  });
}
