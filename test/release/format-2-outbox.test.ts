// format-2-outbox.json is what release 2.0 stores for the log, the archiver and schedules. It never changes.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { beforeAll, expect, it, vi } from 'vitest';
import { createSystem } from '../../lib/base/time.js';
import { DEFAULTS } from '../../lib/deployment/settings.js';
import { createSweeper } from '../../lib/relay/sweeper.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { archiveLagMs, readArchiveRecord } from '../../lib/store/outbox/archive-record.js';
import { isSameTally, tallyLog } from '../../lib/store/outbox/log.js';
import { readLogCoverage } from '../../lib/store/outbox/log-record.js';
import { createEventBridgeLink, createEventBridgePublisher } from '../../lib/transport/eventbridge.js';
import { lambdaContext } from '../support/deliveries.js';
import { MINUTE, SWEEPER, useFixture } from '../support/fixture.js';
import stored from './format-2-outbox.json' with { type: 'json' };

const t = useFixture({ consumers: [] });
const system = createSystem({ now: () => Date.parse('2027-02-01T00:00:00Z') });
const dynamo = () => createDynamoLink({ clientConfig: t.aws.clientConfig }, system);

beforeAll(async () => {
  t.aws.faults.stopSchedule(SWEEPER);
  const [db, TableName] = [new DynamoDB(t.aws.clientConfig), t.tables.outbox];
  await db.updateTimeToLive({ TableName, TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: false } });
  for (const Item of stored.outbox) await db.putItem({ TableName, Item });
});

it("reads the log's record and the archiver's, whose tally still matches the log", async () => {
  const table = { name: t.tables.outbox, link: dynamo(), deadline: { at: Infinity } };
  expect(await readLogCoverage(table)).toEqual({ until: expect.closeTo(stored.writtenAt - 2 * MINUTE, -5), gaps: [] });
  const record = await readArchiveRecord(table);
  const [tally] = record.tallies;
  expect(archiveLagMs(record, stored.writtenAt)).toBe(120_036);
  expect([tally.count, isSameTally(tally, await tallyLog(table, tally))]).toEqual([1, true]);
});

it('sends the times of a monthly and a cron schedule under the same ids, and none of one that has ended', async () => {
  const settings = { ...DEFAULTS, tableName: t.tables.outbox, busArn: t.aws.resource('Test/Outbox/Bus').arn };
  const bus = createEventBridgeLink({ clientConfig: t.aws.clientConfig }, system);
  const publisher = createEventBridgePublisher(bus, settings.busArn);
  const sweep = createSweeper({ settings, publisher, dynamo: dynamo(), logger: console, emitMetrics: vi.fn() });
  await sweep({}, lambdaContext());
  await t.aws.settle();
  const made = (await t.items('outbox', 'event'))
    .map(({ envelope }) => JSON.parse(envelope))
    .filter((e) => e.availableAt);
  expect(made.map(({ data, availableAt, eventId }) => [data.id, availableAt, eventId]).sort()).toEqual([
    ['monthly', '2027-01-31T09:00:00.000Z', 'c9db487016a6077ddbcc71bd4b4e0448-1801386000000'],
    ['weekly', '2027-01-25T14:00:00.000Z', '845e91831319e89c4d656bdb80c278ac-1800885600000'],
  ]);
});
