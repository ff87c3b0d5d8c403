import { DeleteCommand } from '@aws-sdk/lib-dynamodb';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createSystem } from '../../lib/base/time.js';
import { RetryLaterError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { cliOf } from '../cli/support.js';
import { Changed } from '../support/contracts.js';
import { envelopeOf, lambdaContext, unique } from '../support/deliveries.js';
import { MINUTE, useFixture } from '../support/fixture.js';
import { released } from '../support/released.js';
import { waitingConsumer } from '../support/waiting.js';
import { collect, hurriedSqs } from './stack.js';

const t = useFixture();
afterEach(async () => {
  vi.unstubAllEnvs();
  await t.db.send(new DeleteCommand({ TableName: t.tables.domain, Key: { pk: 'healed' } }));
});

const settings = () => ({
  outputs: t.aws.outputs,
  clientConfig: t.aws.clientConfig,
  clients: { sqs: hurriedSqs(t.aws) },
  clock: { now: t.aws.now },
  actor: 'ada',
});
const heal = () => t.put('domain', { pk: 'healed' });
const old = (path) => require(released(`dist/lib/${path}.js`));

/** An event that the deployed consumer `plain` puts off for ten minutes each time, until `heal`. */
async function waitingEvent() {
  const id = unique();
  const { eventIds } = await t.commit(Changed.create({ id, fail: 'later' }));
  await t.aws.settle();
  return { eventId: eventIds[0], applied: () => t.aws.settle().then(() => t.seen('plain', id)) };
}

it('shows a waiting event apart from failed ones, and retry sends it at once', async () => {
  const cli = cliOf({ aws: t.aws, clock: { now: t.aws.now } });
  const operator = createOperator(settings());
  const { eventId, applied } = await waitingEvent();
  expect(await operator.status()).toMatchObject({
    subscriptions: [{ waiting: 1, failed: 0, inFlight: 0 }],
    problems: [],
  });
  const [entry] = await collect(operator.list('waiting', { category: 'RETRY_LATER' }));
  const minutesTo = (time) => Math.round((Date.parse(time) - Date.parse(entry.since)) / MINUTE);
  expect([entry.eventId, minutesTo(entry.dueAt), minutesTo(entry.until)]).toEqual([eventId, 10, 1440]);
  expect(await collect(operator.list('waiting', { category: 'TIMEOUT' }))).toEqual([]);
  expect((await cli(`show ${eventId}`)).stdout).toMatch(/plain +waiting .*RETRY_LATER: The thing is busy/);
  expect(await cli('verify')).toMatchObject({ code: 1, stdout: expect.stringContaining(`waiting  plain  ${eventId}`) });

  expect(await operator.retry({ all: true, only: 'failed' })).toMatchObject({ changed: 0 });
  expect(await operator.retry({ all: true })).toMatchObject({ changed: 1 });
  await t.aws.settle();
  expect(await collect(operator.list('waiting'))).toMatchObject([{ since: entry.since, failures: 2 }]);
  await heal();
  expect(await operator.retry({ ids: [eventId] })).toMatchObject({ changed: 1, refused: 0 });
  expect(await applied()).toEqual([eventId]);
});

it('discards a waiting event only by name, or when waiting ones are asked for', async () => {
  const operator = createOperator(settings());
  const [{ eventId }] = [await waitingEvent(), await waitingEvent()];
  const changed = [];
  for (const aim of [{ all: true }, { ids: [eventId] }, { all: true, only: 'waiting' }]) {
    changed.push((await operator.discard({ ...aim, reason: 'test' })).changed);
  }
  expect([changed, await collect(operator.list('waiting'))]).toEqual([[0, 1, 1], []]);
});

describe('the released', () => {
  it('command shows a waiting event as failed, and retries it by its id', async () => {
    const operator = old('operator/index').createOperator(settings());
    const { eventId, applied } = await waitingEvent();
    expect((await operator.status()).problems).toEqual([]);
    expect((await operator.show(eventId)).deliveries).toMatchObject([{ state: 'failed' }]);
    expect((await operator.verify({ graceSeconds: 0 })).findings).toMatchObject([{ eventId, state: 'failed' }]);
    await heal();
    await operator.retry({ ids: [eventId] });
    expect(await applied()).toEqual([eventId]);
  });

  it('monitor leaves a waiting event as it is, for the new one to send', async () => {
    const c = waitingConsumer(t, () => Promise.reject(new RetryLaterError('No.', { afterSeconds: 60 })));
    await c.deliver(envelopeOf(t, { id: unique() }));
    await c.pass(MINUTE);
    const link = old('store/table').createDynamoLink({ clientConfig: t.aws.clientConfig }, createSystem(c.clock));
    const emit = vi.fn();
    await old('consumer/monitor').createInboxMonitor(link, emit)({ format: 1, ...c.place }, lambdaContext());
    expect([emit.mock.calls[0][1].MonitorRuns, (await c.monitor()).length]).toEqual([1, 1]);
  });

  it("consumer, under the new construct's settings, takes a waiting event back into the queue, and applies it", async () => {
    const c = waitingConsumer(t, () => Promise.reject(new Error('503')), { settings: { maxRetrySeconds: 600 } });
    const event = envelopeOf(t, { id: unique() });
    await c.deliver(event, { attempt: 3 });
    const [body] = await c.monitor(MINUTE);
    const handle = vi.fn().mockRejectedValueOnce(new Error('503'));
    const logger = { debug() {}, warn() {}, error() {} };
    const older = old('index').createConsumer(
      c.subscription,
      { 'thing.changed': handle },
      { clientConfig: t.aws.clientConfig, logger },
    );
    const Records = [{ messageId: 'm', receiptHandle: 'none', body, attributes: { ApproximateReceiveCount: '1' } }];
    const failures = async () => (await older({ Records }, lambdaContext())).batchItemFailures.length;
    expect([await failures(), await c.state(event), await c.monitor(20 * MINUTE)]).toEqual([1, 'failure', []]);
    // Its failure has started the time again, so the new consumer does not give up at once.
    expect([await c.deliver(body), await c.state(event)]).toEqual([[], 'waiting']);
    expect([await failures(), await c.state(event)]).toEqual([0, 'applied']);
  });

  it("construct's settings keep an event of the new consumer in the queue, since its monitor sends nothing", async () => {
    const pinned = require('../release/deployment-1.json').environment.OUTBOX_CONSUMERS;
    const c = waitingConsumer(t, () => Promise.reject(new RetryLaterError('No.', { afterSeconds: 600 })));
    const [entry] = JSON.parse(pinned);
    vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([{ ...entry, ...c.place }]));
    const event = envelopeOf(t, { id: unique() });
    expect([await c.deliver(event), c.queue.backoffs, await c.state(event)]).toEqual([[0], [600], 'failure']);
  });
});
