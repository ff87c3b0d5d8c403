// format-2-verification.json is what release 2.0 stores for the monitor. It never changes.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, it } from 'vitest';
import { createSystem, DAY, HOUR } from '../../lib/base/time.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { runningUntil } from '../../lib/store/inbox/running.js';
import { rememberedUntil, verifiedUntil, wasAskedFor } from '../../lib/store/inbox/subscription-record.js';
import { readRecord } from '../../lib/store/inbox/subscriptions.js';
import { useScenes } from '../operator/scene.js';
import stored from './format-2-verification.json' with { type: 'json' };

const setScene = useScenes();
const BORN = 1_798_189_200_000;

it("reads a subscription's record, and a sign of life", async () => {
  const { aws, consumer } = await setScene();
  const { clientConfig } = aws;
  const name = consumer.inboxTableName;
  for (const Item of stored.inbox) await new DynamoDB(clientConfig).putItem({ TableName: name, Item });
  const link = createDynamoLink({ clientConfig }, createSystem());
  const inbox = { name, subscription: 'plain', link, deadline: { at: Infinity } };

  const record = await readRecord(inbox);
  const event = { source: 'test.things', eventType: 'thing.changed', eventId: 'slow', metadata: { tenant: 't7' } };
  expect([-1, 0, 2, 3].map((hours) => wasAskedFor(record, event, BORN + hours * HOUR))).toEqual([
    false,
    true,
    false,
    true,
  ]);
  expect([verifiedUntil(record), rememberedUntil(record, 0)]).toEqual([1_798_203_300_000, BORN + 45 * DAY - HOUR]);
  expect(await runningUntil(inbox, [event])).toEqual([1_798_204_500_000]);
});
