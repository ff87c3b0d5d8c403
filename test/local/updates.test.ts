import * as cdk from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { TableStream } from '../../lib/local/dynamodb/stream.js';
import { History, MEGABYTE } from '../../lib/local/history.js';
import { addFunction, addTable, appWith, key, MINUTE, put, start } from './support.js';

const { aws_lambda_event_sources: sources, aws_sqs: sqs, aws_events: events } = cdk;

function shop(stack, { body = 'return 1', timeout = 30, more = (_table) => {} } = {}) {
  const table = addTable(stack, 'Table', { stream: 'NEW_IMAGE' });
  const fn = addFunction(stack, 'Fn', body, { timeout: cdk.Duration.seconds(timeout) });
  fn.addEventSource(new sources.DynamoEventSource(table, { startingPosition: 'TRIM_HORIZON' }));
  fn.addEventSource(new sources.SqsEventSource(new sqs.Queue(stack, 'Work')));
  const targets = [new cdk.aws_events_targets.SqsQueue(new sqs.Queue(stack, 'Ticks'))];
  new events.Rule(stack, 'Rule', { schedule: events.Schedule.rate(cdk.Duration.minutes(10)), targets });
  new cdk.aws_s3.Bucket(stack, 'Bucket', { bucketName: 'files' });
  more(table);
}
const assemblyOf = (options) => appWith((stack) => shop(stack, options)).synth().directory;

test('an update keeps data, progress and schedules, fills a new index, and deletes what has gone', async () => {
  const { aws, ddb, s3, send, receive, seen } = await start((stack) =>
    shop(stack, { more: () => addTable(stack, 'Old', { removalPolicy: 'destroy' }) }),
  );
  await ddb.putItem(put('a', { kind: { S: 'x' } }));
  await s3.putObject({ Bucket: 'files', Key: 'a', Body: 'kept' });
  await send('S/Ticks', 'kept');
  await aws.advanceTime(6 * MINUTE);

  const more = (table) =>
    table.addGlobalSecondaryIndex({ indexName: 'byKind', partitionKey: { name: 'kind', type: 'S' } });
  await aws.update(assemblyOf({ body: 'return 2', more }));
  await ddb.putItem(put('b'));
  await aws.advanceTime(6 * MINUTE);
  expect(seen('S/Fn').map(({ Records }) => Records.map(({ dynamodb }) => dynamodb.Keys))).toEqual([
    [key('a')],
    [key('b')],
  ]);
  expect(await aws.invoke('S/Fn')).toBe(2);
  expect((await ddb.scan({ TableName: 'Table', IndexName: 'byKind' })).Items).toMatchObject([key('a')]);
  expect((await ddb.listTables()).TableNames).toEqual(['Table']);
  expect(await (await s3.getObject({ Bucket: 'files', Key: 'a' })).Body.transformToString()).toBe('kept');
  expect((await receive('S/Ticks')).map(({ Body }) => Body)).toEqual([
    'kept',
    expect.stringContaining('Scheduled Event'),
  ]);
});

test('a refused update changes nothing, and an invocation in flight ends on its old code', async () => {
  const body = `await new (require('@aws-sdk/client-dynamodb').DynamoDB)().putItem(${JSON.stringify(put('a'))}); return 1`;
  const more = (table) => table.grantWriteData(table.stack.node.findChild('Fn'));
  const { aws, ddb } = await start((stack) => shop(stack, { body, more }));
  await expect(aws.update(assemblyOf({ timeout: 60, more: ({ stack }) => addTable(stack, 'New') }))).rejects.toThrow(
    'visibility timeout',
  );
  expect((await ddb.listTables()).TableNames).toEqual(['Table']);

  const hold = aws.faults.hold({ action: 'PutItem' });
  const running = aws.invoke('S/Fn');
  await hold.reached;
  await aws.update(assemblyOf({ body: 'return 2' }));
  hold.release();
  expect([await running, await aws.invoke('S/Fn')]).toEqual([1, 2]);
});

test('a history keeps its newest entries within its bytes', () => {
  const history = new History(1000, MEGABYTE);
  for (let n = 0; n < 100; n++) history.add({ n, nested: ['x'.repeat(50_000)] });
  expect(history.entries.at(-1).n).toBe(99);
  expect(history.entries.length).toBeGreaterThan(15);
  expect(history.entries.length * 50_000).toBeLessThan(MEGABYTE);
});

test('a large stream drops only the records that its mappings are done with', () => {
  const stream = new TableStream('arn', 'NEW_IMAGE');
  const reader = { needed: 10 };
  stream.readers.add(reader);
  const change = { keys: key('a'), newItem: { text: { S: 'x'.repeat(MEGABYTE) } }, time: 0 };
  for (let n = 0; n < 100; n++) stream.append(change);
  expect(stream.from(0).position).toBe(10);
  reader.needed = 100;
  stream.append(change);
  expect(stream.end - stream.from(0).position).toBeLessThan(64);
});
