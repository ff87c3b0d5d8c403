// Not through the global propagator: the one on Lambda prefers the invocation's trace to the event's.
import { createTraceState, isSpanContextValid, type SpanContext } from '@opentelemetry/api';
import type { TraceContext } from '../events/envelope.js';

const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-|$)/;
const MAX_TRACESTATE_BYTES = 512;

/** `inherited` with its W3C headers replaced by those of `span`. With no SDK there is no valid span, and no change. */
export function withSpan(inherited: TraceContext | undefined, span: SpanContext | undefined): TraceContext | undefined {
  if (!span || !isSpanContextValid(span)) return inherited;
  const state = span.traceState?.serialize();
  return {
    traceparent: `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`,
    // A longer one would fail the commit.
    tracestate: state && Buffer.byteLength(state) <= MAX_TRACESTATE_BYTES ? state : undefined,
    xray: inherited?.xray,
  };
}

/** The span that made an event, unless its header is missing or malformed. */
export function creatorOf({ traceparent = '', tracestate }: TraceContext = {}): SpanContext | undefined {
  const [, traceId = '', spanId = '', flags = ''] = TRACEPARENT.exec(traceparent) ?? [];
  const traceState = tracestate ? createTraceState(tracestate) : undefined;
  const span = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), traceState, isRemote: true };
  return isSpanContextValid(span) ? span : undefined;
}
