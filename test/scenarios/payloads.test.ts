import { ListObjectsV2Command, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { isOutboxError } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';
import { MINUTE, useFixture } from '../support/fixture.js';

const t = useFixture({ outbox: () => ({ payloadBucket: true }) });
const bucket = () => t.aws.resource('Test/Outbox/Payloads').name;
const echoOf = (id) => t.published('thing.echoed').find((event) => event.causationId === id);

it('every payload that is accepted reaches a deployed consumer equal', async () => {
  const anything = fc.anything({
    withDate: true,
    withMap: true,
    withBigInt: true,
    withSparseArray: true,
    stringUnit: 'binary',
    maxDepth: 3,
  });
  const bodies = fc.sample(fc.oneof(anything, fc.jsonValue({ stringUnit: 'binary', maxDepth: 3 })), {
    seed: 20_261_225,
    numRuns: 400,
  });
  const accepted = new Map();
  for (const body of [...bodies, '😀\u0000\u2028"\\', JSON.parse('{"__proto__":{"a":1}}'), 2 ** 62, 5e-324]) {
    const event = Changed.create({ id: 'property', echo: true, body });
    await t.commit(event).then(
      () => accepted.set(event.eventId, body),
      (error) => expect(isOutboxError(error, 'INVALID_EVENT') && error.path).toMatch(/^events\[0\]\.data\.body/),
    );
  }
  await t.aws.settle();
  expect(accepted.size).toBeGreaterThan(100);
  for (const [eventId, body] of accepted) expect(echoOf(eventId).data.body).toEqual(body);
});

it('delivers the largest payload that one item holds, and keeps it through a failure', async () => {
  const event = Changed.create({ id: 'largest', fail: 'soft', body: '"'.repeat(200_500) });
  t.aws.faults.failEntries({ action: 'PutEvents', times: 3 }, () => 'InternalFailure');
  await t.commit(event);
  await t.aws.advanceTime(2 * MINUTE);
  expect((await t.event(event.eventId)).envelope.length).toBeGreaterThan(401_000);
  expect((await t.get('inbox', `marker#plain#test.things#${event.eventId}`)).envelope.length).toBeGreaterThan(401_000);
  await t.put('domain', { pk: 'healed' });
  await t.aws.advanceTime(MINUTE);
  expect(await t.seen('plain', 'largest')).toEqual([event.eventId]);
});

it('sends a large payload through S3 by its hash, with no change to the handler', async () => {
  const event = Changed.create({ id: 'large', echo: true, body: 'é'.repeat(1_000_000) });
  await t.writer({ payloadBucket: bucket() }).commit({ events: [event] });
  await t.aws.settle();

  const { data, dataRef } = t.published().find(({ eventId }) => eventId === event.eventId);
  expect([data, dataRef.uri]).toEqual([
    undefined,
    expect.stringMatching(`^s3://${bucket()}/payloads/[0-9a-f]{32}/${dataRef.sha256}.json$`),
  ]);
  expect(echoOf(event.eventId).dataRef.bytes).toBe(
    Buffer.byteLength(JSON.stringify({ id: 'large', body: event.data.body })),
  );
  const { Contents } = await new S3Client(t.aws.clientConfig).send(new ListObjectsV2Command({ Bucket: bucket() }));
  expect(Contents).toHaveLength(2);
});

it('dead-letters an event whose payload was changed in S3', async () => {
  const event = Changed.create({ id: 'changed', body: 'x'.repeat(70_000) });
  t.aws.faults.stopMapping('Test/plainHandler');
  await t.writer({ payloadBucket: bucket() }).commit({ events: [event] });
  const { uri } = JSON.parse((await t.event(event.eventId)).envelope).dataRef;
  await new S3Client(t.aws.clientConfig).send(
    new PutObjectCommand({ Bucket: bucket(), Key: new URL(uri).pathname.slice(1), Body: '{"id":"changed"}' }),
  );
  t.aws.faults.clear();
  await t.aws.settle();
  expect(await t.seen('plain', 'changed')).toEqual([]);
  expect((await t.get('inbox', `marker#plain#test.things#${event.eventId}`)).lastError.category).toBe('HASH_MISMATCH');
  expect(await t.depth('plain', 'DeadLetterQueue')).toBe(1);
});

it('commits nothing if the payload cannot be stored', async () => {
  const event = Changed.create({ id: 'unstored', body: 'x'.repeat(70_000) });
  t.aws.faults.fail({ action: 'PutObject', times: Infinity });
  await expect(t.writer({ payloadBucket: bucket() }).commit({ events: [event] })).rejects.toThrow(
    /Nothing was committed/,
  );
  expect(await t.event(event.eventId)).toBeUndefined();
});
