import { defineEvent, defineSubscription } from 'dynamodb-outbox';
import * as z from 'zod';

const schema = z.object({ orderId: z.string(), total: z.number(), note: z.string(), details: z.unknown().optional() });
const define = <Type extends string>(type: Type) => defineEvent({ source: 'shop', type, schemaVersion: 1, schema });

/** One type for each kind of consumer, so that an event reaches exactly one. */
export const EVENTS = {
  unordered: define('placed'),
  sequential: define('changed'),
  latest: define('snapshot'),
  effect: define('approved'),
};

export const SUBSCRIPTIONS = {
  unordered: defineSubscription({ name: 'unordered', events: [EVENTS.unordered] }),
  sequential: defineSubscription({
    name: 'sequential',
    events: [EVENTS.sequential],
    ordering: { aggregate: 'sequential', mode: 'sequential', start: 'first' },
  }),
  latest: defineSubscription({
    name: 'latest',
    events: [EVENTS.latest],
    ordering: { aggregate: 'latest', mode: 'latest' },
  }),
  effect: defineSubscription({ name: 'effect', events: [EVENTS.effect] }),
};
