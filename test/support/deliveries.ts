import { randomUUID } from 'node:crypto';
import { createConsumer } from '../../lib/index.js';
import { source } from './contracts.js';
import { instantClock } from './fixture.js';

export const unique = () => randomUUID().slice(0, 13);

export function envelopeOf(fixture, data, fields = {}) {
  const occurredAt = new Date(fixture.aws.now()).toISOString();
  return {
    format: 1,
    source,
    eventId: randomUUID(),
    eventType: 'thing.changed',
    schemaVersion: 1,
    occurredAt,
    data,
    ...fields,
  };
}

/** Version `version` of the thing `id`, under the same event id each time. */
export function versionOf(fixture, id, version, { data = {}, ...fields } = {}) {
  const aggregate = { type: 'thing', id, version, previousVersion: version === 1 ? null : version - 1 };
  return envelopeOf(fixture, { id, ...data }, { eventId: `${id}-${version}`, aggregate, ...fields });
}

export function lambdaContext(remainingMs = 20_000) {
  const end = Date.now() + remainingMs;
  return { getRemainingTimeInMillis: () => end - Date.now() };
}

/** A consumer in the test's own process, on the fixture's tables, and the lines that it logs. */
export function localConsumer(fixture, subscription, handlers, options = {}, create = createConsumer) {
  const logs = [];
  const log = (message, fields) => logs.push({ message, ...fields });
  const handler = create(subscription, handlers, {
    inboxTableName: fixture.tables.inbox,
    outbox: { tableName: fixture.tables.outbox },
    queueUrl: fixture.queueUrl('plain'),
    clientConfig: fixture.aws.clientConfig,
    clock: instantClock(fixture.aws),
    logger: { debug: log, warn: log, error: log },
    ...options,
  });
  /** Delivers envelopes, or raw bodies, as one batch. Returns the positions of those that failed. */
  async function deliver(
    messages,
    { attempt = 1, context = lambdaContext(), messageId = randomUUID(), admitted = false, sentAt = undefined } = {},
  ) {
    const Records = [messages].flat().map((message, index) => ({
      messageId: `${messageId}:${index}`,
      receiptHandle: 'none',
      body: typeof message === 'string' ? message : JSON.stringify({ detail: message, 'outbox-admitted': admitted }),
      attributes: { ApproximateReceiveCount: String(attempt), SentTimestamp: sentAt && String(sentAt) },
    }));
    const { batchItemFailures } = await handler({ Records }, context);
    return batchItemFailures.map(({ itemIdentifier }) => Number(itemIdentifier.split(':')[1])).sort();
  }
  const stored = (envelope) =>
    fixture.get('inbox', `marker#${subscription.name}#${envelope.source}#${envelope.eventId}`);
  return { deliver, logs, stored };
}

/** The visibility timeouts of the last batch that failed. */
export function lastBackoffs(fixture) {
  return fixture
    .calls('ChangeMessageVisibilityBatch')
    .at(-1)
    .input.Entries.map((entry) => entry.VisibilityTimeout);
}
