// release-1.1.json is all that a stack of that release held, in the middle of its work. Never edit it.
// This release is deployed over it, and the tests follow one another as the hours after that deploy do.
import { gunzipSync } from 'node:zlib';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { beforeAll, expect, it } from 'vitest';
import { createOperator } from '../../../lib/operator/index.js';
import { collect, hurriedSqs } from '../../operator/stack.js';
import { HOUR, MINUTE, scratchFolder } from '../../support/fixture.js';
import stored from './release-1.1.json' with { type: 'json' };
import { restoreSnapshot } from './snapshot.js';
import { synthShop } from './stack.js';

const [DOMAIN, OUTBOX] = ['Domain', 'Outbox'].map((id) => Object.keys(stored.tables).find((name) => name.includes(id)));
const ALL_DONE = {
  problems: [],
  movesByItself: { scheduled: 0, pending: 0, waiting: 0, held: 0 },
  needsPerson: { parked: 0, failed: 0, undelivered: 0, unknownEffects: 0 },
};
let [aws, operator, before] = [];

const scan = async (TableName) =>
  (await DynamoDBDocument.from(new DynamoDB(aws.clientConfig)).scan({ TableName })).Items;

/** What the handlers have written and the provider has been asked. Each key has a list, so a repeat shows. */
const books = async () =>
  Object.fromEntries((await scan(DOMAIN)).filter(({ seen }) => seen).map(({ pk, seen }) => [pk, seen]));

/** The entries that differ from the last time that this was asked. */
async function news() {
  const [earlier, now] = [before, await books()];
  before = now;
  return Object.fromEntries(Object.entries(now).filter(([key, seen]) => `${seen}` !== `${earlier[key]}`));
}

const applied = (...ids) => Object.fromEntries(ids.map((id) => [`plain#${id}`, ['applied']]));
const closed = (id) => ({ ...applied(id), [`latecomer#${id}`]: ['live'] });
const firing = () => aws.alarms().flatMap(({ path, state }) => (state === 'ALARM' ? [path] : []));

beforeAll(async () => {
  aws = await restoreSnapshot(stored, scratchFolder());
  const Item = { pk: { S: 'healed' } };
  await new DynamoDB(aws.clientConfig).putItem({ TableName: DOMAIN, Item });
  before = await books();
  await aws.update(synthShop(scratchFolder()));
  const clock = { now: aws.now, sleep: () => aws.settle() };
  operator = createOperator({
    stacks: ['Shop'],
    clientConfig: aws.clientConfig,
    clients: { sqs: hurriedSqs(aws) },
    clock,
  });
  return () => aws.stop();
});

it('finishes what was pending, queued, waiting or in doubt, with no operator', async () => {
  const [key] = before['provider#in-doubt'];
  await aws.advanceTime(40 * MINUTE, { step: 5 * MINUTE });
  expect(await news()).toEqual({
    ...applied('pending', 'unmarked', 'soon', 'queued', 'undelivered', 'waiting', 'shipped-queued', 'b1', 'b2', 'b3'),
    'ordered#b': [1, 2, 3],
    'plain#large': [1500],
    'plain#half-done': ['receipt of half-done'],
    'plain#in-doubt': ['receipt of in-doubt'],
    'provider#in-doubt': [key, key],
    ...closed('open paid, placed 1'),
    ...closed('early paid, placed 1'),
    'latecomer#over paid, placed 1': ['history'],
  });
  // The payment that came before its order may be tried once more before that is published.
  expect(aws.errors().filter(({ eventId }) => eventId !== 'Paid-early')).toEqual([]);
});

it('shows what needed a person, and finishes it once that person has acted', async () => {
  const idsOf = async (kind) => (await collect(operator.list(kind))).map(({ eventId }) => eventId).sort();
  expect(await idsOf('parked')).toEqual(['Changed-a2']);
  expect(await idsOf('held')).toEqual(['Changed-a3']);
  expect(await idsOf('failed')).toEqual(['Changed-failed', 'MailDue-unknown', 'shipped-failed']);
  expect(await idsOf('effects')).toEqual(['MailDue-unknown']);

  await operator.resolveEffects({ all: true, outcome: 'done', result: 'found', reason: 'The provider has it' });
  await operator.retry({ all: true });
  await aws.advanceTime(5 * MINUTE);
  expect(await news()).toEqual({
    ...applied('failed', 'shipped-failed', 'a2'),
    'ordered#a': [1, 2, 3],
    'plain#unknown': ['found'],
  });
});

it('knows an old idempotency key, and goes on from an old version', async () => {
  expect(await aws.invoke('Shop/Producer', { id: 'done' })).toMatchObject({ duplicate: true });
  const options = { aggregate: { type: 'thing', id: 'a', version: 'next' } };
  expect(await aws.invoke('Shop/Producer', { id: 'a4', options })).toMatchObject({ versions: [4] });
  await aws.settle();
  expect(await news()).toEqual({ ...applied('a4'), 'ordered#a': [1, 2, 3, 4] });
});

it('runs a timeout and a scheduled event at their times, and not before', async () => {
  await aws.advanceTime(stored.takenAt + 2 * HOUR - 5 * MINUTE - aws.now());
  expect(await news()).toEqual({});
  await aws.advanceTime(10 * MINUTE);
  expect(await news()).toEqual(closed('unpaid timed out, placed 1'));
  await aws.advanceTime(30 * MINUTE);
  expect(await news()).toEqual(applied('later'));
});

it('ends with nothing open, no alarm, and every event accounted for and archived', async () => {
  await aws.advanceTime(40 * MINUTE, { step: 5 * MINUTE });
  expect(await operator.status()).toMatchObject(ALL_DONE);
  expect(firing()).toEqual([]);
  expect(await operator.verify({ since: stored.takenAt })).toMatchObject({ ok: true });

  const s3 = new S3({ ...aws.clientConfig, forcePathStyle: true });
  const Bucket = aws.resource('Shop/Outbox/Archive').name;
  const archived = new Set();
  for (const { Key } of (await s3.listObjectsV2({ Bucket })).Contents) {
    const lines = gunzipSync(await (await s3.getObject({ Bucket, Key })).Body.transformToByteArray());
    for (const line of `${lines}`.trim().split('\n')) archived.add(`event#${JSON.parse(line).eventId}`);
  }
  const published = (await scan(OUTBOX)).filter(({ status }) => status === 'published');
  expect(archived).toEqual(new Set(published.map(({ pk }) => pk)));
});

it('applies nothing again when all of it is replayed', async () => {
  const { changed } = await operator.replay({ since: stored.deployedAt, toAll: true });
  expect(changed).toBeGreaterThan(30);
  await aws.advanceTime(5 * MINUTE);
  expect(await news()).toEqual({});
  expect(await operator.status()).toMatchObject(ALL_DONE);
});
