import * as cdk from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { Recovery } from '../../lib/local/dynamodb/recovery.js';
import { MEGABYTE } from '../../lib/local/history.js';
import { addFunction, addTable, appWith, key, MINUTE, put, start } from './support.js';

const assemblyOf = (build) => appWith(build).synth().directory;
const kind = (S) => ({ kind: { S } });
const recoverable = { pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true } };
const follow = (table) =>
  addFunction(table.stack, 'Fn').addEventSource(
    new cdk.aws_lambda_event_sources.DynamoEventSource(table, { startingPosition: 'TRIM_HORIZON' }),
  );
const keysSeen = (seen) => seen('S/Fn').flatMap(({ Records }) => Records.map(({ dynamodb }) => dynamodb.Keys.pk.S));

function ledger(stack) {
  const props = { ...recoverable, stream: 'NEW_IMAGE', timeToLiveAttribute: 'ttl', deletionProtection: true };
  const table = addTable(stack, 'Table', props);
  table.addGlobalSecondaryIndex({ indexName: 'byKind', partitionKey: { name: 'kind', type: 'S' } });
  follow(table);
}

test('a restore gives the items of its time in a new, bare table, which a stack can then import', async () => {
  const { aws, ddb, seen } = await start(ledger);
  const describe = async (TableName) => (await ddb.describeTable({ TableName })).Table;
  const restore = (input) =>
    ddb.restoreTableToPointInTime({ SourceTableName: 'Table', TargetTableName: 'New', ...input });
  await ddb.putItem(put('changed', kind('old')));
  await ddb.putItem(put('deleted', kind('old')));
  const RestoreDateTime = new Date(aws.now());
  await aws.advanceTime(MINUTE);
  await ddb.putItem(put('changed', kind('newer')));
  await ddb.putItem(put('changed', kind('newest')));
  await ddb.deleteItem({ TableName: 'Table', Key: key('deleted') });
  await ddb.putItem(put('added', kind('new')));
  await expect(restore({ RestoreDateTime })).rejects.toMatchObject({ name: 'InvalidRestoreTimeException' });

  await aws.advanceTime(4.5 * MINUTE);
  await restore({ RestoreDateTime });
  await restore({ UseLatestRestorableTime: true, TargetTableName: 'Latest' });
  const then = ['changed', 'deleted'].map((pk) => ({ ...key(pk), ...kind('old') }));
  for (const read of [{ TableName: 'New' }, { TableName: 'New', IndexName: 'byKind' }, { TableName: 'Latest' }]) {
    const { Items } = await ddb.scan(read);
    expect(Items.toSorted((a, b) => a.pk.S.localeCompare(b.pk.S))).toEqual(then);
  }
  const [old, restored] = [await describe('Table'), await describe('New')];
  expect(restored.TableId).toMatch(/^[0-9a-f-]{36}$/);
  expect(restored.TableId).not.toBe(old.TableId);
  expect([restored.LatestStreamArn, restored.DeletionProtectionEnabled]).toEqual([undefined, false]);
  expect((await ddb.describeTimeToLive({ TableName: 'New' })).TimeToLiveDescription.TimeToLiveStatus).toBe('DISABLED');
  for (const [input, name] of [
    [{ RestoreDateTime }, 'TableAlreadyExistsException'],
    [{ RestoreDateTime, SourceTableName: 'New' }, 'PointInTimeRecoveryUnavailableException'],
    [{ RestoreDateTime, SourceTableName: 'None' }, 'TableNotFoundException'],
    [{ RestoreDateTime: new Date(0) }, 'InvalidRestoreTimeException'],
    [{}, 'ValidationException'],
  ]) {
    await expect(restore(input)).rejects.toMatchObject({ name });
  }

  const importing = (tableStreamArn) =>
    assemblyOf((stack) =>
      follow(cdk.aws_dynamodb.Table.fromTableAttributes(stack, 'Table', { tableName: 'New', tableStreamArn })),
    );
  await expect(aws.update(importing(`${restored.TableArn}/stream/1`))).rejects.toThrow('Turn one on with UpdateTable');
  await ddb.updateTable({
    TableName: 'New',
    StreamSpecification: { StreamEnabled: true, StreamViewType: 'NEW_IMAGE' },
  });
  const before = keysSeen(seen).length;
  await ddb.putItem({ TableName: 'New', Item: key('early') });
  await aws.update(importing((await describe('New')).LatestStreamArn));
  await ddb.putItem(put('to-the-old-table'));
  await aws.settle();
  expect(keysSeen(seen).slice(before)).toEqual(['early']);
  expect((await describe('Table')).TableId).toBe(old.TableId);
});

test('a deleted table comes back from its last backup, and under the same name is another table', async () => {
  const { aws, ddb, seen } = await start(ledger);
  const TableName = 'Table';
  await ddb.putItem(put('last'));
  await expect(ddb.deleteTable({ TableName })).rejects.toThrow('protected against deletion');
  await ddb.updateTable({ TableName, DeletionProtectionEnabled: false });
  const { TableId } = (await ddb.deleteTable({ TableName })).TableDescription;

  const [backup] = (await ddb.listBackups({ TableName, BackupType: 'SYSTEM' })).BackupSummaries;
  expect(backup).toMatchObject({ BackupName: 'Table$DeletedTableBackup', TableId });
  await ddb.restoreTableFromBackup({ BackupArn: backup.BackupArn, TargetTableName: TableName });
  await aws.update();
  await ddb.putItem(put('unseen'));
  await aws.settle();
  expect(keysSeen(seen)).toEqual(['last']);
  expect((await ddb.scan({ TableName })).Count).toBe(2);
  expect((await ddb.describeTable({ TableName })).Table.TableId).not.toBe(TableId);
});

test('an update leaves what is retained or protected', async () => {
  const { aws, ddb, sqs, s3 } = await start((stack) => {
    for (const removalPolicy of ['retain', 'destroy']) {
      addTable(stack, removalPolicy, { removalPolicy });
      new cdk.aws_sqs.Queue(stack, `${removalPolicy}Queue`, { queueName: removalPolicy, removalPolicy });
      new cdk.aws_s3.Bucket(stack, `${removalPolicy}Bucket`, { bucketName: removalPolicy, removalPolicy });
    }
    addTable(stack, 'protected', { removalPolicy: 'destroy', deletionProtection: true });
  });
  await aws.update(assemblyOf((stack) => addTable(stack, 'retain', { tableName: 'successor' })));
  await aws.settle();
  expect((await ddb.listTables()).TableNames).toEqual(['protected', 'retain', 'successor']);
  expect((await s3.listBuckets()).Buckets.map(({ Name }) => Name)).toEqual(['retain']);
  await sqs.getQueueUrl({ QueueName: 'retain' });
  await expect(sqs.getQueueUrl({ QueueName: 'destroy' })).rejects.toMatchObject({ name: 'QueueDoesNotExist' });
});

test('recovery forgets its oldest changes, and then refuses their times', () => {
  const recovery = new Recovery(0);
  for (let time = 1; time <= 40; time++)
    recovery.record({ time, key: 'a', before: { item: time - 1, size: MEGABYTE } });
  const { earliest } = recovery.window(41);
  expect(earliest).toBeGreaterThan(20);
  expect(recovery.entriesAt(earliest, new Map()).get('a').item).toBe(earliest);
});
