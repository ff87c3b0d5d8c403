import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { describe, expect, it, vi } from 'vitest';
import { createConsumer, isOutboxError, PermanentError } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import stored from '../release/format-1-jobs.json' with { type: 'json' };
import { Changed, subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, localConsumer, unique } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
const RUNNING = { status: 'running' };
const DONE = { status: 'done', result: { text: 'Dear all' } };
const jobOf = (options = {}) => ({
  start: vi.fn(() => ({ id: 'job_1' })),
  poll: vi.fn(() => RUNNING),
  everySeconds: 600,
  timeoutSeconds: 7200,
  ...options,
});

/** An event whose handler runs a job and passes on what it got, with the monitor that brings it back. */
function drafting(options = {}, after = (result, _tx) => result, settings = {}) {
  const job = jobOf(options);
  const got = [];
  const onError = vi.fn();
  const handle = async (tx) => got.push(await after(tx.job('draft', job), tx));
  const consumer = waitingConsumer(t, handle, { settings, onError });
  const event = envelopeOf(t, { id: unique() });
  return {
    ...consumer,
    job,
    got,
    onError,
    begin: (more?) => consumer.deliver(event, more),
    /** Lets time pass, and delivers what the monitor then sends. */
    async after(milliseconds) {
      for (const body of await consumer.monitor(milliseconds)) await consumer.deliver(body);
      return consumer.state(event);
    },
    reason: async () => (await consumer.stored(event)).lastError,
  };
}

it('starts once, waits in the inbox between polls with no alarm, and outlasts maxRetryTime', async () => {
  const run = drafting({ everySeconds: 43_200, timeoutSeconds: 5 * 86_400 }, undefined, { maxRetrySeconds: 3600 });
  expect([await run.begin(), await run.after(11 * HOUR), run.job.poll.mock.calls.length]).toEqual([[], 'waiting', 1]);
  expect(await run.reason()).toMatchObject({
    category: 'JOB_RUNNING',
    message: expect.stringMatching(/^The job draft is running. It began at .*, and times out at /),
  });
  expect([await run.after(HOUR), await run.after(12 * HOUR)]).toEqual(['waiting', 'waiting']);
  expect(Math.max(...run.metrics.map((values) => values.OldestWaitingAge ?? 0))).toBeLessThan(60);

  run.job.poll.mockReturnValue(DONE);
  expect([await run.after(12 * HOUR), run.got]).toEqual(['applied', [DONE.result]]);
  expect([run.job.start.mock.calls.length, run.job.poll.mock.calls, run.onError.mock.calls]).toEqual([
    1,
    Array(4).fill([{ id: 'job_1' }]),
    [],
  ]);
});

it('keeps its result for a handler that then fails, with the whole time for retries', async () => {
  const fail = vi.fn().mockRejectedValueOnce(new Error('a blip'));
  const afterwards = (job) => job.then((result) => Promise.resolve(fail()).then(() => result));
  const run = drafting({ everySeconds: 86_400, timeoutSeconds: 3 * 86_400 }, afterwards, { maxRetrySeconds: 3600 });
  await run.begin();
  run.job.poll.mockReturnValueOnce(DONE);
  expect([await run.after(DAY), await run.after(15 * MINUTE)]).toEqual(['waiting', 'applied']);
  expect([run.got, run.job.poll.mock.calls.length]).toEqual([[DONE.result], 2]);
});

it('recovers a start whose answer was lost as an effect does', async () => {
  const start = vi.fn(() => Promise.reject(new Error('socket hang up')));
  const run = drafting({ start, reconcile: () => ({ status: 'done', result: 'job_9' }), poll: vi.fn(() => DONE) });
  expect([await run.begin(), await run.begin({ attempt: 2 })]).toEqual([[0], []]);
  expect([start.mock.calls.length, run.job.poll.mock.calls]).toEqual([1, [['job_9']]]);
});

it('gives the handler a timeout, on time, and the same to a later delivery though the job has ended since', async () => {
  const fallback = vi.fn().mockRejectedValueOnce(new Error('a blip')).mockResolvedValue('template');
  const caught = (job) => job.catch((error) => (isOutboxError(error, 'JOB_TIMEOUT') ? fallback() : undefined));
  const run = drafting({ timeoutSeconds: 700 }, caught);
  await run.begin();
  await run.after(600_000);
  expect(fallback).not.toHaveBeenCalled();
  await run.after(100_000);
  run.job.poll.mockReturnValue(DONE);
  await run.begin();
  expect([run.got.at(-1), run.job.poll.mock.calls.length]).toEqual(['template', 3]);
});

it('fails for good on a timeout that is not caught, and polls again once it is given more time', async () => {
  const run = drafting({ timeoutSeconds: 600 });
  await run.begin();
  run.job.poll.mockRejectedValueOnce(new Error('The provider is down'));
  expect(await run.after(HOUR)).toBe('failure');
  expect(await run.reason()).toMatchObject({ category: 'JOB_TIMEOUT', permanent: true });
  Object.assign(run.job, { timeoutSeconds: 7200, poll: () => DONE });
  expect([await run.begin(), run.got, run.job.start.mock.calls.length]).toEqual([[], [DONE.result], 1]);
});

it('takes a result that it sees only after the timeout', async () => {
  const run = drafting();
  await run.begin();
  run.job.poll.mockReturnValue(DONE);
  expect(await run.after(5 * HOUR)).toBe('applied');
});

it.each([
  ['is running', () => RUNNING, 'JOB_RUNNING', false],
  ['throws', () => Promise.reject(new Error('down')), 'HANDLER_ERROR', false],
  ['throws a PermanentError', () => Promise.reject(new PermanentError('No such job.')), 'PERMANENT', true],
  ['gives no status', () => 'finished', 'INVALID_ARGUMENT', false],
  ['gives too much', () => ({ status: 'done', result: 'x'.repeat(65_535) }), 'LIMIT_EXCEEDED', true],
])('commits nothing, and runs no fallback, for a handler that catches all where poll %s', async (...row) => {
  const [, poll, category, permanent] = row;
  const refund = vi.fn();
  const run = drafting({ poll }, (job, tx) => job.catch(() => tx.effect('refund', { run: refund })).catch(() => {}));
  await run.begin();
  expect([await run.reason(), refund.mock.calls]).toMatchObject([{ category, permanent }, []]);
});

it('runs two jobs at once, and comes back for the sooner poll', async () => {
  const other = jobOf({ everySeconds: 120 });
  const run = drafting({}, (job, tx) => Promise.all([job, tx.job('image', other)]));
  await run.begin();
  other.poll.mockReturnValue(DONE);
  await run.after(2 * MINUTE);
  run.job.poll.mockReturnValue(DONE);
  expect([await run.after(10 * MINUTE), other.poll.mock.calls.length]).toEqual(['applied', 2]);
  expect([run.job.start.mock.calls.length, other.start.mock.calls.length]).toEqual([1, 1]);
});

it('is not started where nothing would bring its event back', async () => {
  vi.stubEnv('OUTBOX_CONSUMERS', '[]');
  const job = jobOf();
  const { deliver, logs } = localConsumer(t, subscriptions.plain, { 'thing.changed': (_, tx) => tx.job('draft', job) });
  await deliver(envelopeOf(t, { id: unique() }));
  expect([logs[0].category, job.start.mock.calls]).toEqual(['INVALID_CONFIG', []]);
});

it("reads jobs' ends and an event's roll as release 2.0 stored them", async () => {
  for (const Item of stored.inbox) await new DynamoDB(t.aws.clientConfig).putItem({ TableName: t.tables.inbox, Item });
  const place = { subscription: 'plain', inboxTableName: t.tables.inbox, queueUrl: t.queueUrl('plain') };
  vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([place]));
  const event = envelopeOf(
    t,
    { id: 'a' },
    { eventId: 'drafted', occurredAt: new Date(stored.writtenAt).toISOString() },
  );
  const job = jobOf({ timeoutSeconds: 600 });
  async function ends(...names) {
    const got = [];
    const handle = async (_event, tx) => {
      for (const name of names) got.push(await tx.job(name, job).catch(({ code }) => code));
    };
    const clock = { now: () => stored.writtenAt + HOUR };
    const { deliver } = localConsumer(t, subscriptions.plain, { 'thing.changed': handle }, { clock });
    await deliver(event, { context: lambdaContext(3000) });
    return got;
  }
  expect([await ends('write'), await ends('draft', 'image')]).toEqual([
    ['EFFECT_RENAMED'],
    ['Dear all', 'JOB_TIMEOUT'],
  ]);
  expect([job.start.mock.calls, job.poll.mock.calls]).toEqual([[], []]);
});

describe('under runHandler', () => {
  function rehearse(job, options?) {
    const handler = createConsumer(subscriptions.plain, {
      async 'thing.changed'(_event, tx) {
        const text = await tx.job('draft', job).catch((error) => error.code ?? error.message);
        tx.write({ Put: { TableName: 'Drafts', Item: { pk: 'd', text } } });
      },
    });
    return runHandler(handler, Changed.create({ id: 'a' }), options).then(({ writes }) => writes[0].Put.Item.text);
  }

  it.each([
    [{ effects: { draft: 'Dear all' } }, 'Dear all'],
    [{ timedOutJobs: ['draft'] }, 'JOB_TIMEOUT'],
    [{ failedEffects: { draft: new Error('refused') } }, 'refused'],
  ])('is stubbed by %o', async (options, text) => {
    const job = jobOf({ isDefiniteFailure: () => true });
    expect([await rehearse(job, options), job.start.mock.calls, job.poll.mock.calls]).toEqual([text, [], []]);
  });

  it('with no stub, is started and polled once', async () => {
    expect(await rehearse(jobOf({ poll: ({ id }) => ({ status: 'done', result: id }) }))).toBe('job_1');
    await expect(rehearse(jobOf())).rejects.toMatchObject({ code: 'JOB_RUNNING' });
  });

  it('is not started by history', async () => {
    await expect(rehearse(jobOf(), { backfill: true })).rejects.toThrow('--allow-effects');
  });

  it.each([
    [{ timeoutSeconds: undefined }, 'timeoutSeconds must be a whole number'],
    [{ timeoutSeconds: 1_209_601 }, '14 days'],
    [{ everySeconds: 0.5 }, 'everySeconds must be a whole number'],
    [{ poll: undefined }, 'a function as poll'],
    [{ run: () => {} }, 'no option "run"'],
  ])('refuses %o', (options, message) => expect(rehearse(jobOf(options))).rejects.toThrow(message));
});
