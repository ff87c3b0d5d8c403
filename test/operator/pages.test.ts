import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect, test } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { cliOf } from '../cli/support.js';
import { Changed, Noted } from '../support/contracts.js';
import { DAY } from '../support/fixture.js';
import { collect, startStack, thing } from './stack.js';

async function allPages(read, between = async (_entries) => {}) {
  const pages = [];
  let pageToken: string;
  do {
    const { entries, nextPageToken } = await read(pageToken);
    pages.push(entries);
    await between(entries);
    pageToken = nextPageToken;
  } while (pageToken);
  return pages;
}

test('pages give each entry once and in order, also when many have the same time', async () => {
  const { aws, operator, emit, list } = await startStack();
  const start = aws.now() + DAY;
  await emit(
    ...Array.from({ length: 80 }, (_, index) =>
      Noted.create({ id: 'a' }, { availableAt: new Date(start + (index % 2)), workflowId: 'w' }),
    ),
  );

  const pages = await allPages((pageToken) => operator.listPage('scheduled', { limit: 16, pageToken }));
  expect(pages.map(({ length }) => length)).toEqual([16, 16, 16, 16, 16]);
  expect(pages.flat()).toEqual(await list('scheduled'));
  const timeline = await allPages((pageToken) => operator.timelinePage({ workflowId: 'w', limit: 33, pageToken }));
  expect(timeline.flat()).toEqual(await collect(operator.timeline({ workflowId: 'w' })));
});

test('an entry that the index shows at its old place and its new one is listed once', async () => {
  const { aws, emit } = await startStack();
  await emit(Noted.create({ id: 'a' }, { availableAt: new Date(aws.now() + DAY) }));
  const real = new DynamoDBClient(aws.clientConfig);
  async function send(command) {
    const answer = await real.send(command);
    return { ...answer, Items: answer.Items?.flatMap((item) => [{ ...item, dueAt: { N: '1' } }, item]) };
  }
  const operator = createOperator({
    outputs: aws.outputs,
    clientConfig: aws.clientConfig,
    clients: { dynamodb: { send } },
  });
  expect((await operator.listPage('scheduled')).entries).toHaveLength(1);
});

test('a token crosses subscriptions and outlives its entry, and each call has its own actor', async () => {
  const { operator, poison, list } = await startStack();
  await poison('a', 'b', 'c');
  const failed = await list('failed');
  const discard = async (entries) => {
    for (const { eventId, subscription } of entries.slice(-1)) {
      await operator.discard({ ids: [eventId], subscription, reason: 'test', actor: `for ${subscription}` });
    }
  };

  const pages = await allPages((pageToken) => operator.listPage('failed', { limit: 2, pageToken }), discard);
  expect(pages.flat()).toEqual(failed);
  const audit = await allPages((pageToken) => operator.listPage('audit', { limit: 1, pageToken }));
  expect(audit.flat().map(({ actor }) => actor)).toEqual(['for plain', 'for plain', 'for first']);
  expect(audit[0][0].target).not.toContain('for plain');
  await expect(operator.retry({ all: true, actor: '' })).rejects.toThrow('actor must be');
});

test('the command goes on from the token that it printed, and refuses any other', async () => {
  const stack = await startStack();
  const cli = cliOf(stack);
  const ids = await stack.park(thing('a', 1), thing('b', 1), Changed.create({ id: 'c' }));

  const first = await cli('list parked --limit 2 --json');
  const [, token] = /--page-token (\S+)/.exec(first.stderr);
  const rest = await cli(`list parked --json --page-token ${token}`);
  const listed = [first, rest].flatMap(({ stdout }) => JSON.parse(stdout).map(({ eventId }) => eventId));
  expect([listed.sort(), rest.stderr]).toEqual([ids.toSorted(), '']);
  for (const line of [`pending --page-token ${token}`, `parked --page-token ${token.slice(0, -4)}`]) {
    expect(await cli(`list ${line}`)).toMatchObject({ code: 2, stderr: expect.stringContaining('not from this list') });
  }
  expect((await cli(`list dead-letters --page-token ${token}`)).stderr).toContain('cannot resume');
  await expect(stack.operator.listPage('parked', { limit: 1001 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
});
