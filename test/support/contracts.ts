import * as z from 'zod';
import { defineEvent, defineSubscription } from '../../lib/index.js';

export const source = 'test.things';

const schema = z.object({
  id: z.string(),
  /** The handler fails in this way until the domain table has an item `healed`. */
  fail: z.enum(['hard', 'soft', 'later']).optional(),
  echo: z.boolean().optional(),
  body: z.unknown().optional(),
});

export const Changed = defineEvent({ source, type: 'thing.changed', schemaVersion: 1, schema });
export const Echoed = defineEvent({ source, type: 'thing.echoed', schemaVersion: 1, schema });
/** In no subscription. */
export const Noted = defineEvent({ source, type: 'thing.noted', schemaVersion: 1, schema });

const ordered = (name, ordering) =>
  defineSubscription({ name, events: [Changed], ordering: { aggregate: 'thing', ...ordering } });

export const subscriptions = {
  plain: defineSubscription({ name: 'plain', events: [Changed] }),
  first: ordered('first', { mode: 'sequential', start: 'first' }),
  any: ordered('any', { mode: 'sequential', start: 'any' }),
  latest: ordered('latest', { mode: 'latest' }),
};

/** A write that shows how often, and in what order, a subscription applied events of one thing. */
export function appendSeen(TableName, name, event) {
  return {
    Update: {
      TableName,
      Key: { pk: `${name}#${event.data.id}` },
      UpdateExpression: 'SET seen = list_append(if_not_exists(seen, :none), :one)',
      ExpressionAttributeValues: { ':none': [], ':one': [event.aggregate?.version ?? event.eventId] },
    },
  };
}
