import { createHash } from 'node:crypto';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { S3 } from '@aws-sdk/client-s3';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { afterEach, describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { defineEvent, defineExternalEvent, defineSubscription, RetryLaterError } from '../../lib/index.js';
import { source } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique, versionOf } from '../support/deliveries.js';
import { MINUTE, useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
afterEach(() => vi.unstubAllEnvs());

const IDS = ['731204655120987141', '731204655120987173'];
/** The message of an envelope, with `literal` in place of the text RAW. */
const withRaw = (envelope, literal) => JSON.stringify({ detail: envelope }).replace('"RAW"', literal);

describe("a partner's 64-bit id", () => {
  function webhooks(id) {
    const schema = z.object({ id });
    const Hook = defineExternalEvent({ source: 'shop', type: 'hook', schema, id: ({ detail }) => detail.id });
    const seen = [];
    const subscription = defineSubscription({ name: unique(), events: [Hook] });
    const consumer = localConsumer(t, subscription, { hook: ({ eventId, data }) => seen.push([eventId, data.id]) });
    const heading = { source: 'shop', 'detail-type': 'hook', time: new Date(t.aws.now()).toISOString() };
    const bodies = IDS.map((each) =>
      withRaw({ id: 'RAW' }, each).replace('{', `${JSON.stringify({ id: each, ...heading }).slice(0, -1)},`),
    );
    return { ...consumer, seen, bodies };
  }

  it.each([
    ['a string', z.coerce.string(), String],
    ['a bigint', z.coerce.bigint(), BigInt],
  ])('reaches its handler exactly as %s, and can be its identity', async (_name, id, convert) => {
    const { deliver, bodies, seen } = webhooks(id);
    expect([await deliver(bodies), seen]).toEqual([[], IDS.map((each) => [each, convert(each)])]);
  });

  it('fails by name where the schema expects a number', async () => {
    const { deliver, bodies, seen, stored } = webhooks(z.number());
    expect([await deliver(bodies), seen]).toEqual([[0, 1], []]);
    const { lastError, envelope } = await stored({ source: 'shop', eventId: IDS[0] });
    expect(lastError).toMatchObject({
      permanent: true,
      message: expect.stringMatching(/^data\.id .*z\.coerce\.string/),
    });
    expect(JSON.parse(envelope).data).toEqual({ id: IDS[0] });
  });
});

describe.each([
  ['a wide number', IDS[0], IDS[0]],
  ['a number beyond the largest', '1e999', '1e999'],
  ['characters that SQS takes only as escapes', '"\\uffff\\ufffe\\ud800"', '\uffff\ufffe\ud800'],
  ['a key named __proto__', '{"__proto__":{"a":1}}', JSON.parse('{"__proto__":{"a":1}}')],
])('%s', (_name, literal, expected) => {
  it('is the same after a hold and a wait, in a message that SQS takes', async () => {
    const bodies = [];
    const handle = (tx, { data, aggregate }) => {
      if (aggregate.version === 1) return;
      bodies.push(JSON.stringify(data.body));
      if (tx.attempt === 1) throw new RetryLaterError('Not yet.', { afterSeconds: 60 });
    };
    const c = waitingConsumer(t, handle, { kind: 'first' });
    const id = unique();
    await c.deliver(withRaw(versionOf(t, id, 2, { data: { body: 'RAW' } }), literal));
    await c.deliver(versionOf(t, id, 1));
    const [MessageBody] = await c.monitor(MINUTE);
    await t.sqs.send(new SendMessageCommand({ QueueUrl: t.queueUrl('plain', 'DeadLetterQueue'), MessageBody }));
    expect([await c.deliver(MessageBody), bodies]).toEqual([
      [],
      [expected, expected].map((each) => JSON.stringify(each)),
    ]);
  });
});

it('keeps a wide number from the bus to a deployed consumer, and in what that emits', async () => {
  const event = envelopeOf(t, { id: unique(), echo: true, body: 'RAW' });
  const Detail = JSON.stringify(event).replace('"RAW"', IDS[0]);
  const EventBusName = t.aws.resource('Test/Outbox/Bus').name;
  const Entries = [{ EventBusName, Source: source, DetailType: event.eventType, Detail }];
  await new EventBridge(t.aws.clientConfig).putEvents({ Entries });
  await t.aws.settle();
  expect(t.published('thing.echoed').map(({ data }) => data.body)).toEqual([IDS[0]]);
});

describe('a payload in S3', () => {
  async function deliverObject(content) {
    const bodies = [];
    const [s3Client, Bucket] = [new S3({ ...t.aws.clientConfig, forcePathStyle: true }), unique()];
    await s3Client.createBucket({ Bucket });
    await s3Client.putObject({ Bucket, Key: 'key', Body: content });
    const c = waitingConsumer(t, (_tx, { data }) => bodies.push(data.body), { s3Client });
    const sha256 = createHash('sha256').update(content).digest('hex');
    const event = envelopeOf(t, undefined, { dataRef: { uri: `s3://${Bucket}/key`, sha256, bytes: content.length } });
    await c.deliver(event);
    return bodies[0] ?? (await c.stored(event)).lastError.message;
  }

  it.each([
    ['keeps a wide number', Buffer.from(`{"id":"a","body":${IDS[0]}}`), IDS[0]],
    ['may begin with a byte order mark', Buffer.from('\ufeff{"id":"a","body":"é"}\r\n'), 'é'],
    ['is refused in another encoding', Buffer.from('{"id":"a","body":"é"}', 'latin1'), 'dataRef is not UTF-8'],
    ['is refused if it is no JSON', Buffer.from('{'), 'dataRef is not JSON'],
  ])('%s', async (_name, content, expected) => {
    expect(await deliverObject(content)).toContain(expected);
  });
});

it("gives no event what a handler put into another's default", async () => {
  const schema = z.object({ options: z.object({ tags: z.array(z.string()) }).default({ tags: [] }) });
  const events = [defineEvent({ source, type: 'thing.changed', schemaVersion: 1, schema })];
  const counts = [];
  const { deliver } = localConsumer(t, defineSubscription({ name: unique(), events }), {
    'thing.changed': ({ data, eventId }) => counts.push(data.options.tags.push(eventId)),
  });
  await deliver([envelopeOf(t, {}), envelopeOf(t, {})]);
  expect(counts).toEqual([1, 1]);
});
