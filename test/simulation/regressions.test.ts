import { expect, test } from 'vitest';
import { DAY, SECOND } from '../../lib/base/time.js';
import { createConsumer } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { outputsOf } from './app/commands.js';
import { SimulatedConsumer } from './app/consumer.js';
import { OrderChanged, SOURCE } from './app/contracts.js';
import { Deployment } from './app/deployment.js';
import { toSdkError } from './aws/network.js';
import { START, World } from './core/world.js';

// A seed means another run after any change to the code, so each case is written out step by step.

/** The sequential consumer `timeline` on the simulation's services, with no faults and no checker. */
function setUp(handle = async (_tx) => {}) {
  const world = new World(1);
  const deployment = new Deployment(world);
  const timeline = new SimulatedConsumer(deployment, 'timeline');
  deployment.dynamo.watchers.length = 0;
  const clock = { now: () => world.now };
  const applied: number[] = [];
  /** The index does not list these keys yet. */
  const unlisted = new Set<string>();
  const requests = { before: async (_command) => {} };
  const clientOf = (service) => ({
    async send(command) {
      await requests.before(command);
      try {
        const output = await service.call(command.constructor.name.replace(/Command$/, ''), command.input);
        return { ...output, Items: output.Items?.filter((item) => !unlisted.has(item.pk.S)) };
      } catch (error) {
        throw toSdkError(error);
      }
    },
  });
  const clients = {
    dynamodb: clientOf(deployment.dynamo),
    sqs: clientOf(deployment.queues),
    lambda: clientOf(deployment.mappings),
  };
  const handler = createConsumer(
    timeline.record.subscription,
    {
      [OrderChanged.type]: async (event, tx) => {
        await handle(tx);
        applied.push(event.aggregate.version);
      },
    },
    { inboxTableName: 'inbox', queueUrl: timeline.queue.url, client: clients.dynamodb, sqsClient: clients.sqs, clock },
  );

  /** Sends these versions of one order, and hands the consumer all that its queue holds, once. */
  async function deliver(...versions: number[]) {
    for (const version of versions) {
      const aggregate = { type: 'order', id: 'a', version, previousVersion: version > 1 ? version - 1 : null };
      const contract = { format: 1, source: SOURCE, eventType: OrderChanged.type, schemaVersion: 1 };
      const detail = { ...contract, eventId: `v${version}`, occurredAt: new Date(START), aggregate, data: {} };
      timeline.queue.send(JSON.stringify({ detail }));
    }
    const Records = timeline.queue.visible().map(({ id, body }) => ({ messageId: id, receiptHandle: id, body }));
    timeline.queue.messages.clear();
    await handler({ Records }, { getRemainingTimeInMillis: () => 30 * SECOND });
  }

  const operator = createOperator({ outputs: outputsOf([timeline]), clients, clock });
  const order = { subscription: 'timeline', aggregate: { type: 'order', id: 'a' }, reason: 'test', force: true };
  return {
    ...{ applied, deliver, operator, timeline, clients, requests },
    skip: (toVersion?: number) => operator.skip({ ...order, toVersion }),
    unlist: (version: number) => unlisted.add(`held#timeline#${SOURCE}#order#a#${version - 1}`),
    listAll: () => unlisted.clear(),
    setTime: (elapsed: number) => Object.assign(world.scheduler, { now: START + elapsed }),
  };
}

test('a worker whose clock is behind does not repeat an effect after its window', async () => {
  let runs = 0;
  const run = () => Promise.reject(new Error(`lost response ${++runs}`));
  const { deliver, setTime } = setUp((tx) => tx.effect('charge', { run, repeatWithinSeconds: 60 }));
  await deliver(1);
  setTime(54 * SECOND);
  await deliver(1);
  expect(runs).toBe(2);

  // 61 seconds have passed, on a clock that is 4 seconds behind the first worker's.
  setTime(57 * SECOND);
  await deliver(1);
  expect(runs).toBe(2);
});

test('a skip that stops right before a held event sends it on, though the index does not list it yet', async () => {
  const { applied, deliver, skip, unlist } = setUp();
  await deliver(1, 3, 6);
  unlist(3);
  await skip(2);
  await deliver();
  expect(applied).toEqual([1, 3]);
});

test('a worker does not drain for an event that stays held, since its message would not go on after a crash', async () => {
  const { applied, deliver, skip, requests } = setUp();
  await deliver(1, 3);
  let held = false;
  requests.before = async ({ input }) => {
    held ||= input.TransactItems !== undefined;
    if (!held || !input.Key?.pk.S.startsWith('cursor#')) return;
    // The cursor moves just after the hold, and another message is responsible for version 3.
    requests.before = async () => {};
    await skip(2);
  };
  await deliver(6);
  expect(applied).toEqual([1]);
  await deliver();
  expect(applied).toEqual([1, 3]);
});

test('a held event that a skip passed can still be ended once it is older than the markers', async () => {
  const { applied, deliver, skip, unlist, listAll, setTime, operator, timeline } = setUp();
  await deliver(1, 3, 6);
  unlist(3);
  await skip();
  await deliver();
  listAll();
  setTime(46 * DAY);

  await skip();
  await deliver();
  await operator.redrive({ all: true, force: true });
  await deliver();
  expect(applied).toEqual([1, 6, 3]);
  expect(timeline.items('held')).toEqual([]);
});

test("a late copy of an audit entry's first write does not take its count away", async () => {
  const { deliver, skip, operator, clients, requests } = setUp();
  await deliver(1, 3);
  const writes = [];
  requests.before = async (command) => void (command.input.Item?.kind.S === 'audit' && writes.push(command));
  await skip();
  await clients.dynamodb.send(writes[0]).catch(() => {});
  expect((await operator.listPage('audit')).entries).toMatchObject([{ action: 'skip', changed: 1 }]);
});

test('a discard reports no change where the consumer got in first, and there was no dead letter to remove', async () => {
  let broken = true;
  const { applied, deliver, operator, requests } = setUp(async () => {
    if (broken) throw new Error('A bug in the handler');
  });
  await deliver(1);
  broken = false;
  // The first read finds the failure, and the second is the last look before the write.
  let reads = 0;
  requests.before = async ({ input }) => {
    if (input.Key?.pk.S === `marker#timeline#${SOURCE}#v1` && ++reads === 2) await deliver(1);
  };
  const report = await operator.discard({ all: true, subscription: 'timeline', reason: 'test' });
  expect(applied).toEqual([1]);
  expect(report).toMatchObject({ changed: 0, changes: [{ id: 'v1', advice: { code: 'settled-meanwhile' } }] });
});
