import { createConsumer, PermanentError } from 'dynamodb-outbox';
import { SUBSCRIPTIONS } from './contracts.js';

function save({ data }, tx) {
  tx.write({ Put: { TableName: 'domain', Item: { pk: data.orderId, ...data } } });
}

export const unordered = createConsumer(SUBSCRIPTIONS.unordered, { placed: save });
export const sequential = createConsumer(SUBSCRIPTIONS.sequential, { changed: save });

const REVENUE = { TableName: 'domain', Key: { pk: 'revenue' } };
export const increment = createConsumer(SUBSCRIPTIONS.unordered, {
  placed: ({ data }, tx) => tx.increment({ ...REVENUE, by: { totalMinor: data.total } }),
});
export const update = createConsumer(SUBSCRIPTIONS.unordered, {
  placed: ({ data }, tx) =>
    tx.write({
      Update: {
        ...REVENUE,
        UpdateExpression: 'ADD totalMinor :total',
        ExpressionAttributeValues: { ':total': data.total },
      },
    }),
});

// These stage no write, so that all that they use is the inbox's own.
export const unorderedInbox = createConsumer(SUBSCRIPTIONS.unordered, {
  placed({ data }) {
    if (data.details?.fails) throw new PermanentError('The benchmark needs failed events.');
  },
});
export const sequentialInbox = createConsumer(SUBSCRIPTIONS.sequential, { changed: () => {} });
export const latestInbox = createConsumer(SUBSCRIPTIONS.latest, { snapshot: () => {} });
export const effectInbox = createConsumer(SUBSCRIPTIONS.effect, {
  approved({ data: { details } }, tx) {
    if (!details) return tx.effect('charge', { run: (key) => ({ charge: key }) });
    const poll = (id) => (tx.attempt < details.polls ? { status: 'running' } : { status: 'done', result: id });
    return tx.job('draft', { start: (key) => key, poll, everySeconds: 60, timeoutSeconds: 3600 });
  },
});
