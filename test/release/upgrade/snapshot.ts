// All that a stack holds, by the names that the local runtime gives its tables, queues and buckets.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDB, paginateScan } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { SQS } from '@aws-sdk/client-sqs';
import { startRuntime } from '../../../lib/local/start.js';

const STATEFUL = ['AWS::DynamoDB::Table', 'AWS::SQS::Queue', 'AWS::S3::Bucket'];
/** Past any delay or backoff, and within the timer queue's retention. */
const UNTIL_VISIBLE_MS = 25 * 60_000;

const clientsOf = ({ clientConfig }) => ({
  db: new DynamoDB(clientConfig),
  sqs: new SQS(clientConfig),
  s3: new S3({ ...clientConfig, forcePathStyle: true }),
});

/** Every function must have been stopped, since it moves the clock on until each message is visible. */
export async function takeSnapshot(aws, assembly, deployedAt) {
  const { db, sqs, s3 } = clientsOf(aws);
  const { Resources } = JSON.parse(readFileSync(join(assembly, 'Shop.template.json'), 'utf8'));
  const resources = Object.fromEntries(Object.entries(Resources).filter(([, { Type }]) => STATEFUL.includes(Type)));
  const snapshot = { deployedAt, takenAt: aws.now(), resources, tables: {}, buckets: {}, queues: {} };
  for (const TableName of (await db.listTables({})).TableNames) {
    snapshot.tables[TableName] = [];
    for await (const { Items } of paginateScan({ client: db }, { TableName }))
      snapshot.tables[TableName].push(...Items);
  }
  for (const { Name: Bucket } of (await s3.listBuckets({})).Buckets) {
    snapshot.buckets[Bucket] = {};
    for (const { Key } of (await s3.listObjectsV2({ Bucket })).Contents ?? []) {
      snapshot.buckets[Bucket][Key] = await (await s3.getObject({ Bucket, Key })).Body.transformToString('base64');
    }
  }
  await aws.advanceTime(UNTIL_VISIBLE_MS);
  for (const QueueUrl of (await sqs.listQueues({})).QueueUrls) {
    const bodies = [];
    for (;;) {
      const { Messages = [] } = await sqs.receiveMessage({ QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 0 });
      if (Messages.length === 0) break;
      bodies.push(...Messages.map(({ Body }) => Body));
    }
    snapshot.queues[QueueUrl.split('/').at(-1)] = bodies;
  }
  return snapshot;
}

/** A runtime at the snapshot's time, with its tables, queues and buckets, and no function. */
export async function restoreSnapshot(snapshot, folder) {
  const assembly = join(folder, 'Shop.json');
  const deploying = (Resources) => writeFileSync(assembly, JSON.stringify({ Resources }));
  deploying({});
  const { aws, runtime } = await startRuntime({ assembly });
  // A queue's age tells the monitor when its subscription began.
  await runtime.jump(snapshot.deployedAt - aws.now());
  deploying(snapshot.resources);
  await aws.update();
  await runtime.jump(snapshot.takenAt - aws.now());

  const { db, sqs, s3 } = clientsOf(aws);
  for (const [TableName, items] of Object.entries(snapshot.tables)) {
    for (const Item of items) await db.putItem({ TableName, Item });
  }
  for (const [Bucket, objects] of Object.entries(snapshot.buckets)) {
    for (const [Key, text] of Object.entries(objects)) {
      await s3.putObject({ Bucket, Key, Body: Buffer.from(text, 'base64') });
    }
  }
  for (const [QueueName, bodies] of Object.entries(snapshot.queues)) {
    const { QueueUrl } = await sqs.getQueueUrl({ QueueName });
    for (const MessageBody of bodies) await sqs.sendMessage({ QueueUrl, MessageBody });
  }
  return aws;
}
