// format-2-erasure.json is what an erasure of release 2.0 stores. It never changes.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, it } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';
import stored from './format-2-erasure.json' with { type: 'json' };

const t = useFixture();

it('heeds a tombstone, and knows a request that was erased', async () => {
  const { clientConfig } = t.aws;
  for (const table of ['outbox', 'inbox']) {
    for (const Item of stored[table]) await new DynamoDB(clientConfig).putItem({ TableName: t.tables[table], Item });
  }
  const seen = [];
  const consumer = localConsumer(t, subscriptions.plain, { 'thing.changed': ({ data }) => void seen.push(data) });
  const occurredAt = new Date(t.aws.now() - 120_000).toISOString();
  await consumer.deliver({
    ...envelopeOf(t, { id: 'a', body: 'ada@example.com' }, { eventId: 'redacted' }),
    occurredAt,
  });
  expect(seen).toEqual([{ id: 'a' }]);

  const report = await createOperator({ stacks: ['Test'], clientConfig }).erase({
    workflowIds: ['w1'],
    reason: 'again',
  });
  expect(report.changes).toMatchObject([{ outcome: 'unchanged', advice: { code: 'erased-earlier' } }]);
});
