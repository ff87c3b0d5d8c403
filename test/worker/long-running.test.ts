// Hours pass on fake timers here, so the queue is a stand-in that keeps SQS's rules for visibility.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { HOUR, MINUTE } from '../../lib/base/time.js';
import { KEEP_CALL } from '../../lib/consumer/effects/keeper.js';
import { startWorker } from '../../lib/worker/index.js';

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const pass = (milliseconds) => vi.advanceTimersByTimeAsync(milliseconds);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A worker on a queue that holds one message. */
async function start(handler, { visibility = 900, ...options } = {}) {
  const queue = { receives: 0, receivedAt: 0, visibleAt: 0, deleted: false, down: false };
  const denied = () => Promise.reject(Object.assign(new Error('no'), { name: 'AccessDenied' }));
  async function send({ input: { AttributeNames, WaitTimeSeconds, Entries } }) {
    if (AttributeNames) return { Attributes: { QueueArn: 'arn:aws:sqs:r:1:q', VisibilityTimeout: `${visibility}` } };
    if (queue.down) return denied();
    const now = Date.now();
    if (WaitTimeSeconds) {
      if (queue.deleted || queue.visibleAt > now) return sleep(WaitTimeSeconds * 1000).then(() => ({}));
      Object.assign(queue, { receives: queue.receives + 1, receivedAt: now, visibleAt: now + visibility * 1000 });
      return { Messages: [{ MessageId: 'm', ReceiptHandle: 'r', Body: '{}' }] };
    }
    const until = now + Entries[0].VisibilityTimeout * 1000;
    if (until > queue.receivedAt + 12 * HOUR) return { Failed: [{ Code: 'InvalidParameterValue' }] };
    Object.assign(queue, Number.isNaN(until) ? { deleted: true } : { visibleAt: until });
    return {};
  }
  const logger = { warn: vi.fn(), error: vi.fn() };
  const given = { queueUrl: 'q', timeoutSeconds: 39_600, concurrentBatches: 2, stopSignals: [], ...options };
  const worker = await startWorker(handler, { sqsClient: { send }, logger, ...given });
  return { worker, queue, logger };
}

const taking = (milliseconds) => () => sleep(milliseconds).then(() => ({ batchItemFailures: [] }));

/** A handler that fails its message once, and leaves a call running for this long. */
function leavingCall(milliseconds) {
  const lease = { until: 0, fails: false };
  const handler = vi.fn(taking(0)).mockImplementationOnce(async (_event, context) => {
    lease.until = Date.now() + context.getRemainingTimeInMillis();
    context[KEEP_CALL]({
      messageId: 'm',
      ended: sleep(milliseconds),
      leaseLeftMs: () => lease.until - Date.now(),
      renew: async (more) => {
        if (lease.fails) throw new Error('DynamoDB is down');
        return Object.assign(lease, { until: Date.now() + more });
      },
    });
    return { batchItemFailures: [{ itemIdentifier: 'm' }] };
  });
  return { handler, lease };
}

test('a handler may run for hours, and its message is never hidden for more than 15 minutes ahead', async () => {
  const { worker, queue, logger } = await start(taking(10.5 * HOUR), { concurrentBatches: 1, visibility: 7200 });
  for (let hour = 1; hour <= 10; hour++) {
    await pass(HOUR);
    expect(queue.visibleAt - Date.now()).toSatisfy((left) => left > 5 * MINUTE && left <= 15 * MINUTE);
  }
  expect(worker.health()).toMatchObject({ healthy: true, batches: 1 });
  await pass(30 * MINUTE);
  expect([queue, worker.health(), logger.warn.mock.calls]).toMatchObject([
    { receives: 1, deleted: true },
    { healthy: true, batches: 0 },
    [],
  ]);
});

test('a short batch costs no renewal', async () => {
  const { queue } = await start(taking(29_000), { timeoutSeconds: 30, visibility: 180 });
  await pass(5 * MINUTE);
  expect([queue.deleted, queue.visibleAt - queue.receivedAt]).toEqual([true, 180_000]);
});

test('a call that outlives its batch keeps its lease through a blip, and its message until it ends', async () => {
  const { handler, lease } = leavingCall(10 * MINUTE);
  const { queue } = await start(handler, { timeoutSeconds: 10, visibility: 60 });
  for (let seconds = 0; seconds < 595; seconds += 5) {
    lease.fails = seconds >= 100 && seconds < 125;
    await pass(5000);
    expect([queue.receives, lease.until > Date.now()]).toEqual([1, true]);
  }
  await pass(15_000);
  const last = lease.until;
  await pass(2 * MINUTE);
  expect([queue, lease.until]).toMatchObject([{ receives: 2, deleted: true }, last]);
});

test('a call that hangs makes it unhealthy, asks SQS for no more than 12 hours, and holds up a stop briefly', async () => {
  const { worker, queue, logger } = await start(leavingCall(48 * HOUR).handler, { concurrentBatches: 1 });
  await pass(14 * MINUTE);
  expect(worker.health().healthy).toBe(true);
  await pass(2 * MINUTE);
  expect(worker.health()).toMatchObject({ healthy: false, problem: 'call-hangs' });
  await pass(12 * HOUR);
  expect([queue.receives, logger.warn.mock.calls]).toEqual([2, []]);

  const stopped = vi.fn();
  void worker.stop().then(stopped);
  await pass(15_000);
  expect(stopped).not.toHaveBeenCalled();
  await pass(15_000);
  expect(stopped).toHaveBeenCalled();
});

test('health says whether it still polls', async () => {
  const { worker, queue } = await start(taking(0));
  await pass(MINUTE);
  expect(Date.now() - Date.parse(worker.health().lastPollAt)).toBeLessThanOrEqual(5000);
  queue.down = true;
  await pass(MINUTE);
  expect(worker.health().healthy).toBe(true);
  await pass(2 * MINUTE);
  expect(worker.health()).toMatchObject({ healthy: false, problem: 'not-polling' });
  queue.down = false;
  await pass(10_000);
  expect(worker.health().healthy).toBe(true);
  void worker.stop();
  await pass(0);
  expect(worker.health()).toMatchObject({ healthy: false, problem: 'stopped' });
});

test('refuses a queue whose visibility is too short to renew', () =>
  expect(start(taking(0), { visibility: 29 })).rejects.toThrow(/hides a message for 29 seconds/));
