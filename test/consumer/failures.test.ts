import { StartMessageMoveTaskCommand } from '@aws-sdk/client-sqs';
import * as v from 'valibot';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { defineEvent, defineSubscription, PermanentError } from '../../lib/index.js';
import { Changed, source, subscriptions } from '../support/contracts.js';
import { envelopeOf, lastBackoffs, localConsumer } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, SWEEPER, useFixture } from '../support/fixture.js';

const t = useFixture({ fresh: true });
// The relay never fails here, so the sweeper would only cost each jump its queries.
beforeEach(() => void t.aws.faults.stopSchedule(SWEEPER));
const SECRET = 'card-4242-4242';
const failureOf = ({ eventId }) => t.get('inbox', `marker#plain#${source}#${eventId}`);
const deadLetters = () => t.depth('plain', 'DeadLetterQueue');

describe('a deployed consumer', () => {
  it('dead-letters a schema violation with no time passing, and logs no payload', async () => {
    const event = envelopeOf(t, { id: 'a', fail: SECRET });
    await t.send('plain', event);
    await t.aws.settle();
    expect(await deadLetters()).toBe(1);
    const failure = await failureOf(event);
    expect(failure).toMatchObject({
      kind: 'failure',
      failures: 1,
      lastError: { category: 'INVALID_EVENT', permanent: true },
    });
    expect(JSON.parse(failure.envelope)).toEqual(event);

    const logs = t.aws.logs('Test/plainHandler');
    expect(logs.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({
        level: 'ERROR',
        eventId: event.eventId,
        subscription: 'plain',
        attempt: 1,
        category: 'INVALID_EVENT',
      }),
    );
    expect(logs.join() + failure.lastError.message).not.toContain(SECRET);
  });

  it('applies an event once DynamoDB recovers, after a backoff', async () => {
    const outage = t.aws.faults.fail(
      { service: 'dynamodb', caller: 'Test/plainHandler', times: Infinity },
      { error: 'ResourceNotFoundException', status: 400 },
    );
    const { eventIds } = await t.commit(Changed.create({ id: 'a' }));
    await t.aws.settle();
    expect(lastBackoffs(t)[0]).toBeLessThanOrEqual(5);
    await t.aws.advanceTime(5000);
    expect(lastBackoffs(t)[0]).toBeGreaterThanOrEqual(5);
    outage.clear();
    await t.aws.advanceTime(10_000);
    expect([await t.seen('plain', 'a'), await deadLetters()]).toEqual([eventIds, 0]);
  });

  it('retries for a day, keeps the failure beyond the DLQ, and stores no text of a foreign error', async () => {
    const event = Changed.create({ id: 'a', fail: 'soft', body: SECRET });
    await t.commit(event);
    await t.aws.advanceTime(2 * MINUTE, { step: 20_000 });
    await t.aws.advanceTime(23 * HOUR, { step: 12 * HOUR });
    expect(await deadLetters()).toBe(0);
    await t.aws.advanceTime(2 * HOUR, { step: HOUR });
    expect(await deadLetters()).toBe(1);
    await t.aws.advanceTime(60 * DAY);
    expect(await deadLetters()).toBe(0);
    expect(await failureOf(event)).toMatchObject({
      lastError: { category: 'HANDLER_ERROR', message: 'Error', expired: true },
    });
    expect(t.aws.logs().join()).not.toContain(SECRET);
  });

  it("lets the console's redrive apply what failed permanently", async () => {
    const event = Changed.create({ id: 'a', fail: 'hard' });
    await t.commit(event);
    await t.aws.settle();
    expect((await failureOf(event)).lastError).toMatchObject({
      category: 'PERMANENT',
      message: 'The thing is broken.',
    });
    await t.put('domain', { pk: 'healed' });
    await t.sqs.send(new StartMessageMoveTaskCommand({ SourceArn: t.aws.resource('Test/plain/DeadLetterQueue').arn }));
    await t.aws.settle();
    expect([await t.seen('plain', 'a'), (await failureOf(event)).kind]).toEqual([[event.eventId], 'marker']);
  });

  it('fails a message that is not ours alone', async () => {
    t.aws.faults.stopMapping('Test/plainHandler');
    const good = envelopeOf(t, { id: 'a' }, { addedLater: true, workflowId: null });
    for (const message of [`not JSON ${SECRET}`, 'null', '{"detail":{}}', { ...good, eventId: '' }, good])
      await t.send('plain', message);
    t.aws.faults.clear();
    await t.aws.settle();
    expect([await t.seen('plain', 'a'), await deadLetters()]).toEqual([[good.eventId], 4]);
    expect(t.aws.logs().join()).not.toContain(SECRET);
  });

  it.each([
    [{ schemaVersion: 3 }, /cannot read schema version 3 of thing.changed/],
    [{ eventType: 'thing.new' }, /unknown type thing.new/],
  ])('retries %j, and then dead-letters it with the reason', async (fields, reason) => {
    const event = envelopeOf(t, { id: 'a' }, fields);
    await t.send('plain', event);
    await t.aws.settle();
    expect(await deadLetters()).toBe(0);
    await t.aws.advanceTime(26 * HOUR, { step: 13 * HOUR });
    expect([await deadLetters(), (await failureOf(event)).lastError.message]).toEqual([
      1,
      expect.stringMatching(reason),
    ]);
  });
});

describe('schemas', () => {
  const define = (schemaVersion, schema, previous?) =>
    defineEvent({ source, type: 'thing.changed', schemaVersion, schema, previous });
  const V1 = define(1, z.object({ pounds: z.number() }));
  const V2 = define(2, v.object({ pence: v.pipe(v.number(), v.integer()) }), {
    event: V1,
    upcast: ({ pounds }) => ({ pence: pounds * 100 }),
  });
  const V3 = define(3, z.object({ minor: z.int(), currency: z.string() }), {
    event: V2,
    upcast: ({ pence }) => ({ minor: pence, currency: 'GBP' }),
  });
  const stored = (schemaVersion, data) => envelopeOf(t, data, { schemaVersion });

  it('upcasts through every version, each checked by its own schema', async () => {
    const got = [];
    const { deliver, logs } = localConsumer(t, defineSubscription({ name: 'v3', events: [V3] }), {
      'thing.changed': (event) => got.push(event),
    });
    expect(
      await deliver([stored(1, { pounds: 2 }), stored(1, { pounds: 0.001 }), stored(2, { pence: SECRET })]),
    ).toEqual([1, 2]);
    expect(got).toMatchObject([{ schemaVersion: 3, data: { minor: 200, currency: 'GBP' } }]);
    expect(JSON.stringify(logs)).toMatch(/data.pence breaks the schema of thing.changed@2.*Correct the upcast/);
    expect(JSON.stringify(logs)).not.toContain(SECRET);
  });

  it('gives each version to the nearest handler', async () => {
    const handlers = { 'thing.changed@2': vi.fn(), 'thing.changed@3': vi.fn() };
    const { deliver } = localConsumer(t, defineSubscription({ name: 'split', events: [V3, V2] }), handlers);
    await deliver([stored(1, { pounds: 1 }), stored(2, { pence: 1 }), stored(3, { minor: 1, currency: 'EUR' })]);
    expect(Object.values(handlers).map((handler) => handler.mock.calls.length)).toEqual([2, 1]);
  });
});

it('takes payload values out of a permanent reason, and hands the error to onError', async () => {
  const onError = vi.fn();
  const handle = ({ data }) => Promise.reject(new PermanentError(`Declined ${data.body.card}.`));
  const { deliver, stored } = localConsumer(t, subscriptions.plain, { 'thing.changed': handle }, { onError });
  const event = envelopeOf(t, { id: 'a', body: { card: SECRET } });
  await deliver(event);
  expect((await stored(event)).lastError.message).toBe('Declined [payload].');
  expect(onError.mock.calls[0][0].cause.message).toContain(SECRET);
});

it('leaves an inbox item or a message of a newer format untouched, and reports it', async () => {
  const { deliver, logs, stored } = localConsumer(t, subscriptions.plain, { 'thing.changed': () => {} });
  const event = envelopeOf(t, { id: 'a' });
  const newer = { pk: `marker#plain#${source}#${event.eventId}`, kind: 'failure', format: 2 };
  await t.put('inbox', newer);
  expect(await deliver([event, { ...event, format: 2 }])).toEqual([0, 1]);
  expect(await stored(event)).toEqual(newer);
  expect(logs.slice(0, 2).map((line) => line.category)).toEqual(['UNSUPPORTED_FORMAT', 'UNSUPPORTED_FORMAT']);
  expect(Math.min(...lastBackoffs(t))).toBeGreaterThan(0);
});

it('warns of each backoff that SQS refuses within a batch that it answers', async () => {
  const { deliver, logs } = localConsumer(t, subscriptions.plain, {
    'thing.changed': () => Promise.reject(new Error()),
  });
  // These messages never were in the queue, so SQS does not know their receipt handles.
  expect(await deliver([envelopeOf(t, { id: 'a' }), envelopeOf(t, { id: 'b' })])).toEqual([0, 1]);
  expect(logs.at(-1).reason).toMatch(/did not set the visibility of 2 of 2 messages/);
});
