// deployment-1.json is what the constructs of release 1.0.0 told functions and operators. It never changes.
import { Code } from 'aws-cdk-lib/aws-lambda';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { handler as monitor } from '../../lambdas/inbox-monitor.js';
import * as constructs from '../../lib/cdk/index.js';
import { parseDescriptors } from '../../lib/deployment/outputs.js';
import * as current from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { relayFromEnvironment } from '../../lib/relay/environment.js';
import { startLocal } from '../../lib/testing/index.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { MINUTE, scratchFolder } from '../support/fixture.js';
import { released } from '../support/released.js';
import pinned from './deployment-1.json' with { type: 'json' };
import { sampleApp, writtenBy } from './deployment-sample.js';

const context = { getRemainingTimeInMillis: () => 30_000 };
const parsed = (value) =>
  typeof value === 'string'
    ? JSON.parse(value)
    : Object.fromEntries(Object.entries(value).map(([name, each]) => [name, parsed(each)]));

afterEach(() => vi.unstubAllEnvs());

it('writes every pinned setting and output as the release did', () => {
  expect(writtenBy(require(released('dist/lib/cdk/index.js')), scratchFolder())).toEqual(pinned);
  const written = parsed(writtenBy(constructs, scratchFolder()));
  expect(written).toMatchObject(parsed(pinned));
  const settings = [...Object.values(written.environment), written.monitorInput].flat();
  expect(settings.map(({ format }) => format)).toEqual([1, 1, 1, 1]);
});

it("reads the release's relay settings and outputs whole, among outputs that are not its own", () => {
  vi.stubEnv('OUTBOX_RELAY', pinned.environment.OUTBOX_RELAY);
  expect(relayFromEnvironment().settings).toMatchObject(parsed(pinned.environment.OUTBOX_RELAY));
  const outputs = Object.values(pinned.outputs);
  expect(parseDescriptors(['https://a.example', '{}', 'null', ...outputs])).toMatchObject(outputs.map(parsed));
});

it.each([
  ['released', 'current'],
  ['current', 'released'],
])('%s constructs work with %s functions and operator', async (deployer, user) => {
  const load = (which, path, ours) => (which === 'current' ? ours : require(released(`dist/lib/${path}`)));
  const code = Code.fromInline('exports.handler = async () => process.env');
  const aws = await startLocal({ app: sampleApp(load(deployer, 'cdk/index.js', constructs), scratchFolder(), code) });
  try {
    const environment = await aws.invoke('Pinned/Handler');
    for (const name of ['OUTBOX_WRITERS', 'OUTBOX_CONSUMERS']) vi.stubEnv(name, environment[name]);
    const { clientConfig, outputs } = aws;
    const clock = { now: () => aws.now() };
    const { createConsumer, createOutbox } = load(user, 'index.js', current);
    const aggregate = { type: 'thing', id: 'a', version: 1 };
    await createOutbox({ clientConfig, clock }).commit({ events: [Changed.create({ id: 'a' }, { aggregate })] });
    await aws.advanceTime(MINUTE);

    const apply = vi.fn((_event, tx) => void tx.emit(Changed.create({ id: 'b' })));
    const consumer = createConsumer(subscriptions.first, { 'thing.changed': apply }, { clientConfig, clock });
    const body = JSON.stringify(aws.events.find((event) => event.source === Changed.source));
    const Records = [{ messageId: 'm', body, attributes: { ApproximateReceiveCount: '1' } }];
    for (const _ of ['first', 'again']) expect(await consumer({ Records }, context)).toEqual({ batchItemFailures: [] });
    await aws.settle();
    expect(apply).toHaveBeenCalledOnce();
    expect(aws.events.filter((event) => event.source === Changed.source)).toHaveLength(2);

    const operator = load(user, 'operator/index.js', { createOperator }).createOperator({
      outputs,
      clientConfig,
      clock,
    });
    expect(await operator.status()).toMatchObject({
      outboxes: [{ outbox: 'Pinned/Outbox' }],
      subscriptions: [{ subscription: 'first' }],
      problems: [],
    });
  } finally {
    await aws.stop();
  }
});

describe('what a newer release wrote', () => {
  const readers = {
    OUTBOX_WRITERS: () => current.createOutbox().commit({ events: [Changed.create({ id: 'a' })] }),
    OUTBOX_CONSUMERS: () =>
      current.createConsumer(subscriptions.first, { 'thing.changed'() {} })({ Records: [] }, context),
    OUTBOX_RELAY: relayFromEnvironment,
  };
  const refusal = (what) => ({
    code: 'UNSUPPORTED_FORMAT',
    message: expect.stringMatching(`${what} has format 2.*Upgrade dynamodb-outbox`),
  });

  it.each(Object.entries(readers))('is refused in %s, as is anything but settings', async (variable, read) => {
    vi.stubEnv(variable, pinned.environment[variable].replace('{', '{"format":2,'));
    await expect(async () => read()).rejects.toMatchObject(refusal(variable));
    for (const text of ['{', 'null', '[7]']) {
      vi.stubEnv(variable, text);
      await expect(async () => read()).rejects.toThrow('Leave it to the constructs');
    }
  });

  it("is refused in the monitor's input and in an output", async () => {
    await expect(monitor({ ...parsed(pinned.monitorInput), format: 2 }, context)).rejects.toMatchObject(
      refusal('input'),
    );
    const outputs = { Pinned: { Descriptor: '{"dynamodbOutbox":2}' } };
    await expect(createOperator({ outputs }).status()).rejects.toMatchObject(refusal('output'));
  });
});
