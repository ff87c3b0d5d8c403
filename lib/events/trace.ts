import type { Envelope, TraceContext } from './envelope.js';

/** The trace that an event hands on. A scheduled one hands on none, or a timer would add to its first trace for ever. */
export function inheritedTrace({
  trace,
  availableAt,
}: Pick<Envelope, 'trace' | 'availableAt'>): TraceContext | undefined {
  return availableAt === undefined ? trace : undefined;
}
