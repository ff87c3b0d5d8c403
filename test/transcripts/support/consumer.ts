import { vi } from 'vitest';
import * as z from 'zod';
import { DAY, SECOND } from '../../../lib/base/time.js';
import { createConsumer, defineEvent, defineSubscription } from '../../../lib/index.js';
import { itemsOf, message } from './items.js';

const contract = { source: 'shop', schemaVersion: 1, schema: z.any() };
export const Placed = defineEvent({ ...contract, type: 'placed' });
export const Paid = defineEvent({ ...contract, type: 'paid' });

const ORDERINGS = {
  first: { aggregate: 'order', mode: 'sequential', start: 'first' },
  any: { aggregate: 'order', mode: 'sequential', start: 'any' },
  latest: { aggregate: 'order', mode: 'latest' },
};

export const put = (pk, more = {}) => ({ Put: { TableName: 'domain', Item: { pk }, ...more } });
export const UNUSED = { ConditionExpression: 'attribute_not_exists(pk)' };

export const settingsOf = (subscription, settings = {}) => ({
  subscription,
  inboxTableName: 'inbox',
  markerRetentionSeconds: (45 * DAY) / SECOND,
  queueUrl: `https://sqs/${subscription}`,
  maxReceiveCount: 9,
  outboxTableName: 'outbox',
  ...settings,
});

export const optionsOf = ({ client, clock, logger, note }) => ({
  ...{ client, s3Client: client, sqsClient: client, clock },
  // The markers say what was handled.
  logger: { ...logger, debug: (text, fields) => text !== 'An event was handled' && logger.debug(text, fields) },
  onError: (error, { eventId }) => note(`onError ${error?.code ?? error?.name} for ${eventId}`),
});

/** Gives a handler batches, each as a step. A message is an envelope or a body. */
export function feed(w, handler, name) {
  let batches = 0;
  return (title, messages, { attempt = 1, id = `m${++batches}`, remainingMs = 20_000, ...marks } = {}) => {
    const Records = [messages].flat().map((each, at) => ({
      messageId: `${id}.${at}`,
      receiptHandle: `${id}.${at}`,
      body: typeof each === 'string' ? each : message(each, marks),
      attributes: { ApproximateReceiveCount: `${attempt}` },
      eventSourceARN: `arn:aws:sqs:eu-west-1:111:${name}`,
    }));
    return w.step(title, async () => {
      const { batchItemFailures } = await handler({ Records }, w.context(remainingMs));
      return batchItemFailures.length > 0
        ? `failed ${batchItemFailures.map(({ itemIdentifier }) => itemIdentifier)}`
        : undefined;
    });
  };
}

/** A consumer as a construct deploys it, ordered as its name says. A test can replace `handle` between steps. */
export function consume(w, name, { settings = {}, options = {}, ...subscription } = {}) {
  const inbox = settings.waits ? {} : { inboxTableName: 'unmonitored' };
  vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([settingsOf(name, { ...settings, ...inbox })]));
  const definition = defineSubscription({ name, events: [Placed], ordering: ORDERINGS[name], ...subscription });
  const c = { ...itemsOf(w), handle: (_tx, { eventId }) => w.note(`handle ${eventId}`) };
  const handlers = Object.fromEntries(definition.events.map(({ type }) => [type, (event, tx) => c.handle(tx, event)]));
  const handler = createConsumer(definition, handlers, { ...optionsOf(w), inboxTableName: 'inbox', ...options });
  return Object.assign(c, {
    handler,
    deliver: feed(w, handler, name),
    throws(error) {
      c.handle = () => Promise.reject(error);
    },
  });
}
