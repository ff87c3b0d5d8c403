// format-2-lifecycle.json is what release 2.0 stores of corrections and of whose each queue is. It never changes.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { beforeAll, expect, it } from 'vitest';
import { createSystem } from '../../lib/base/time.js';
import { createOperator } from '../../lib/operator/index.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { readCorrections } from '../../lib/store/inbox/corrections.js';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';
import stored from './format-2-lifecycle.json' with { type: 'json' };

const t = useFixture();

beforeAll(async () => {
  for (const Item of stored.inbox) await new DynamoDB(t.aws.clientConfig).putItem({ TableName: t.tables.inbox, Item });
});

it("reads a correction's message, and drops it by its own marker", async () => {
  const seen = [];
  const fix = { 'thing.changed': ({ eventId }) => void seen.push(eventId) };
  const consumer = localConsumer(t, subscriptions.plain, { 'thing.changed': () => {} }, { reprocess: { fix } });
  const message = (eventId) =>
    JSON.stringify({
      source: 'test.things',
      'detail-type': 'thing.changed',
      'outbox-correction': {
        correction: 'fix',
        until: 0,
        effects: false,
        emits: false,
        envelope: envelopeOf(t, { id: 'a' }, { eventId }),
      },
    });
  expect(await consumer.deliver([message('corrected'), message('other')])).toEqual([]);
  expect(seen).toEqual(['other']);
});

it('knows when a correction first ran, and a subscription by its queue alone', async () => {
  const { clientConfig } = t.aws;
  const link = createDynamoLink({ clientConfig }, createSystem());
  expect(
    await readCorrections({ name: t.tables.inbox, subscription: 'plain', link, deadline: { at: Date.now() + 10_000 } }),
  ).toMatchObject([{ name: 'fix', firstAt: 1_700_000_000_000 }]);
  const report = await createOperator({ stacks: ['Test'], clientConfig }).retire({
    subscription: 'gone',
    reason: 'old',
  });
  expect(report.changes).toMatchObject([{ id: 'gone', advice: { code: 'retired' } }]);
});
