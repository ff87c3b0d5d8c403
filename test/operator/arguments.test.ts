import { expect, it } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { startCli, words } from '../cli/support.js';

const wiring = { dynamodbOutbox: 1, busArn: 'bus', mappingId: 'm', rules: [] };
const outbox = { ...wiring, kind: 'outbox', path: 'App/Orders', tableName: 'orders', leaseSeconds: 60 };
const consumer = (path, subscription, fields = {}) => ({
  ...{ ...wiring, kind: 'consumer', path, subscription, inboxTableName: 'inbox', types: { shop: ['placed'] } },
  ...fields,
});

/** Its clients have nothing to give. */
function operatorOf(...parts) {
  const requests = [];
  const client = { send: async (command) => requests.push(command) && { Items: [] } };
  const clients = { dynamodb: client, sqs: client, eventBridge: client, lambda: client, s3: client };
  const outputs = { App: { other: 'text', ...parts.map((part) => JSON.stringify(part)) } };
  return { operator: createOperator({ outputs, clients }), requests };
}

const firstOf = (result) => (result.next ? result.next() : result);

it('refuses an option that an operation does not take, before any request', async () => {
  const { operator, requests } = operatorOf(outbox, consumer('App/A', 'a'));
  const first = { list: ['held'], listPage: ['held'], show: ['e'], causation: ['e'], showEffect: ['k'] };
  for (const name of Object.keys(operator).filter((each) => each !== 'topology')) {
    await expect(firstOf(operator[name](...(first[name] ?? []), { dryrun: true })), name).rejects.toThrow('dryrun');
  }
  expect(requests).toEqual([]);
});

it.each([
  ['verify', { source: 1 }],
  ['verify', { subscription: 'x'.repeat(1025) }],
  ['verify', { signal: {} }],
  ['verify', { onFinding: 1 }],
  ['verify', { dryRun: 'false' }],
  ['verify', { actor: '' }],
  ['verify', { ratePerSecond: 0.5 }],
  ['verify', { since: '2027' }],
  ['verify', { until: new Date(Number.NaN) }],
  ['verify', { since: 2, until: 1 }],
  ['status', { countLimit: 0 }],
  ['doctor', { timeoutSeconds: 3601 }],
  ['doctor', { heartbeat: 'no' }],
  ['timelinePage', {}],
  ['timelinePage', { aggregate: { type: 'order' } }],
  ['list', 'none', {}],
  ['list', 'held', { types: ['a'] }],
  ['list', 'held', { status: 'open' }],
  ['listPage', 'dead-letters'],
  ['listPage', 'failed', { group: 'x' }],
  ['listPage', 'held', { limit: 1001 }],
  ['show', ''],
])('refuses %s(%j, %j) before any request', async (name, ...args) => {
  const { operator, requests } = operatorOf(outbox, consumer('App/A', 'a'));
  const code = expect.stringMatching(/INVALID_ARGUMENT|LIMIT/);
  await expect(firstOf(operator[name](...args))).rejects.toMatchObject({ code });
  expect(requests).toEqual([]);
});

it.each([
  {},
  { stacks: 'App' },
  { stacks: [''] },
  { outputs: [] },
  { stack: 'App' },
  { stacks: ['App'], clients: { sns: {} } },
  { stacks: ['App'], clients: { sqs: { region: 'eu-west-1' } } },
  { stacks: ['App'], clientConfig: 'eu-west-1' },
  { stacks: ['App'], clientConfig: { send: true } },
  { stacks: ['App'], clock: { now: 0 } },
])('refuses createOperator(%j)', (options) =>
  expect(() => createOperator(options)).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG' })),
);

it('takes a subscription by its name, its stored name or its path, and refuses a name that two have', async () => {
  const twins = [consumer('App/A', 'twin'), consumer('Zed/A', 'twin', { busArn: 'other', mappingId: 'n' })];
  const { operator } = operatorOf(outbox, consumer('App/B', 'stored', { name: 'renamed' }), ...twins);
  const inScope = async (scope) => (await operator.status(scope)).subscriptions.map(({ subscription }) => subscription);
  for (const subscription of ['stored', 'renamed', 'App/B'])
    expect(await inScope({ subscription })).toEqual(['renamed']);
  expect(await inScope({ outbox: 'Orders', subscription: 'twin' })).toEqual(['App/A']);
  await expect(inScope({ subscription: 'twin' })).rejects.toThrow('Give one of the paths App/A, Zed/A');
  await expect(inScope({ subscription: 'none' })).rejects.toThrow('These stacks have: App/A, renamed, Zed/A');
});

it('tells a stack that is too old to deploy, and one that has nothing that it is the wrong one', async () => {
  await expect(operatorOf({ ...outbox, leaseSeconds: undefined }).operator.status()).rejects.toThrow(
    'Deploy its stack',
  );
  await expect(operatorOf().operator.status()).rejects.toThrow('no Outbox or Consumer');
});

it.each([
  ['discard --all --subscription a --subscription b --reason r', '--subscription is given twice'],
  ['effect resolve k --done --reason r --result {"id":731204655120987141}', 'would get rounded'],
  ['verify --since=1h --since 2h', '--since is given twice'],
  ['saga end k --subscription a --reason r --reason s', '--reason is given twice'],
  ['dev --value a=1 --value a=2', 'a has been given another value'],
  ['verify --type a --type b --since 1h --since 1h --json --json', 'Say where the outbox is'],
])('outbox %s: %s', async (line, message) => {
  expect(await startCli(words(line)).ended).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
