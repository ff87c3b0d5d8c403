import { vi } from 'vitest';
import { createSystem } from '../../lib/base/time.js';
import { createInboxMonitor } from '../../lib/monitor/monitor.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { subscriptions } from './contracts.js';
import { lambdaContext, localConsumer, unique } from './deliveries.js';

/**
 * A consumer with a construct's settings and its monitor, both in the test's process and on a clock that only `pass`
 * moves. What they send goes to `queue.sent`.
 */
export function waitingConsumer(t, handle, { kind = 'plain', settings = {}, ...options } = {}) {
  const subscription = { ...subscriptions[kind], name: `s${unique()}` };
  // A queue of its own, since a second name on one queue is a rename.
  const queueUrl = `${t.queueUrl('plain')}-${subscription.name}`;
  const place = { subscription: subscription.name, inboxTableName: t.tables.inbox, queueUrl };
  vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([{ ...place, maxReceiveCount: 9, ...settings }]));
  let now = t.aws.now();
  const pass = async (milliseconds) => {
    now += milliseconds;
  };
  const clock = { now: () => now, sleep: pass };
  const queue = { sent: [], delays: [], backoffs: [], depth: 0, state: 'Enabled', down: false };
  async function send({ input }) {
    const entries = input.Entries ?? [input];
    const bodies = entries.flatMap(({ MessageBody }) => MessageBody ?? []);
    if (bodies.length > 0 && queue.down) throw Object.assign(new Error('no'), { name: 'AccessDenied' });
    queue.sent.push(...bodies);
    if (input.DelaySeconds) queue.delays.push(input.DelaySeconds);
    queue.backoffs.push(...entries.flatMap(({ VisibilityTimeout }) => VisibilityTimeout ?? []));
    return { Attributes: { ApproximateNumberOfMessages: `${queue.depth}` }, State: queue.state, Successful: entries };
  }
  const handlers = { 'thing.changed': (event, tx) => handle(tx, event) };
  const consumer = localConsumer(t, subscription, handlers, { clock, queueUrl, sqsClient: { send }, ...options });

  const system = createSystem(clock);
  const link = () => ({ client: { send }, own: true, timeoutMs: 3000, system });
  const dynamo = createDynamoLink({ clientConfig: t.aws.clientConfig }, system);
  const note = (message) => consumer.logs.push({ message });
  const logger = { error: note, warn: note };
  const metrics = [];
  const run = createInboxMonitor({ dynamo, sqs: link, lambda: link, logger }, (_, values) => metrics.push(values));
  /** Lets time pass, runs the monitor, and gives the messages that it sent. */
  async function monitor(after = 0, more = {}) {
    await pass(after);
    await run({ ...place, mappingId: 'mapping', ...more }, lambdaContext(50_000));
    return queue.sent.splice(0);
  }
  const state = async (event) => {
    const item = await consumer.stored(event);
    return item?.outcome ?? item?.attentionKey.split('#')[1];
  };
  return { ...consumer, subscription, place, clock, queue, metrics, pass, monitor, state };
}
