import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { describe, expect, test } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { ruleAddressOf } from '../../lib/transport/wiring.js';
import { cliOf } from '../cli/support.js';
import { Changed, Echoed } from '../support/contracts.js';
import { DAY } from '../support/fixture.js';
import { collect, intercepted, startStack, thing } from './stack.js';

const DENIED = { error: 'AccessDeniedException', status: 403 };

describe('a bus that other outboxes may share', () => {
  /** An operator to whom the bus also shows a copy of its outbox's rules, for the table `Elsewhere`, on a second page. */
  function onSharedBus({ aws, settings, tables }) {
    const eventBridge = intercepted(new EventBridgeClient(aws.clientConfig), async (action, input, send) => {
      if (action !== 'ListRules') return send();
      const page = await send({ EventBusName: input.EventBusName });
      if (!input.NextToken) return { ...page, NextToken: 'more' };
      return JSON.parse(JSON.stringify(page).replaceAll(tables.outbox, 'Elsewhere'));
    });
    return createOperator({ ...settings, clients: { ...settings.clients, eventBridge } });
  }

  test('verify, timeline and replay do not vouch for a source that no outbox in view has', async () => {
    const stack = await startStack();
    const operator = onSharedBus(stack);
    const advice = { code: 'other-outboxes', tables: ['Elsewhere'], sources: [Changed.source] };
    const subscription = 'plain';

    expect(await operator.verify({ subscription })).toMatchObject({ ok: false, omissions: [{ advice }] });
    expect((await operator.timelinePage({ subscription, workflowId: 'w' })).omissions).toMatchObject([
      { advice, needsAttention: true },
    ]);
    expect(await operator.replay({ subscription })).toMatchObject({ refused: 1, changes: [{ advice }] });

    // One event accounts for its source, even where the filters leave it out.
    await stack.emit(thing('a', 1));
    expect(await operator.verify({ subscription, workflowId: 'w' })).toMatchObject({
      ok: true,
      omissions: [{ advice: { sources: [] }, needsAttention: false }],
    });
  });

  test('a quiet source passes and is named, but only if the bus can be searched for other outboxes', async () => {
    const stack = await startStack();
    const verify = () => cliOf(stack)('verify --subscription plain');

    expect(await verify()).toMatchObject({ code: 0, stdout: expect.stringMatching(/test\.things.*no other outbox/) });
    stack.aws.faults.fail({ action: 'ListRules', times: Infinity }, DENIED);
    expect(await verify()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/test\.things.*ListRules.*--stack/),
    });
    expect(await stack.operator.replay({ subscription: 'plain' })).toMatchObject({ refused: 1 });

    // One event accounts for its source, even where the filters leave it out.
    await stack.emit(thing('a', 1));
    expect(await stack.operator.verify({ subscription: 'plain', workflowId: 'w' })).toMatchObject({
      ok: true,
      omissions: [],
    });
  });
});

test('verify names the time before which the outbox keeps nothing', async () => {
  const { aws, operator, emit } = await startStack();
  await emit(thing('a', 1), Echoed.create({ id: 'b' }));
  const { omissions } = await operator.verify({ subscription: 'plain', since: aws.now() - 20 * DAY });
  expect(omissions).toMatchObject([{ advice: { code: 'events-expired' }, needsAttention: false }]);
});

test('each part that status cannot read is a problem, and hides no other', async () => {
  const stack = await startStack();
  const { aws, operator, park, tables } = stack;
  await park(thing('a', 1));
  const parts = {
    mapping: { action: 'GetEventSourceMapping' },
    inbox: { action: 'Query', where: ({ TableName }) => TableName === tables.inbox },
    queue: { action: 'GetQueueAttributes', where: ({ QueueUrl }) => QueueUrl === stack.queueUrl('plain') },
  };
  for (const [part, match] of Object.entries(parts)) {
    const fault = aws.faults.fail({ ...match, times: Infinity }, DENIED);
    const { problems } = await operator.status({ subscription: 'plain' });
    const { code, stdout } = await cliOf(stack)('status --subscription plain');
    fault.clear();
    expect(problems.slice(-2).map(({ advice }) => advice)).toMatchObject([
      { code: 'part-unreadable', part, cause: { code: 'access-denied' } },
      { code: 'events-parked' },
    ]);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/^plain .*(\?|Unknown)/m)]);
  }
});

test('a denied inbox is named by show, verify and the lists, which still give the rest', async () => {
  const stack = await startStack();
  const { aws, operator, poison } = stack;
  const [id] = await poison('a');
  const where = (input) => /"(marker#)?first#/.test(JSON.stringify(input));
  for (const action of ['GetItem', 'BatchGetItem', 'Query'])
    aws.faults.fail({ action, where, times: Infinity }, DENIED);
  const omissions = [{ where: 'first', advice: { part: 'inbox' }, needsAttention: true }];
  const plain = { subscription: 'plain', eventId: id };

  expect(await operator.show(id)).toMatchObject({ deliveries: [{}, { state: 'failed' }], omissions });
  expect(await operator.listPage('failed')).toMatchObject({ entries: [plain], omissions });
  const { ok, findings, omissions: left } = await operator.verify({ source: Changed.source });
  expect([ok, findings, left]).toMatchObject([false, [plain], omissions]);
  await expect(collect(operator.list('failed'))).rejects.toThrow('first: Its inbox could not be read');
  for (const line of [`show ${id}`, 'list failed']) {
    expect(await cliOf(stack)(line)).toMatchObject({ code: 1, stdout: expect.stringMatching(/plain.*first: Its/s) });
  }
});

test.each([
  ['rule/shared/Forward', 'event-bus/shared'],
  ['rule/Forward', 'event-bus/default'],
])("the rule %s is looked for in its own account's %s", (rule, bus) => {
  const prefix = 'arn:aws:events:eu-west-1:222222222222';
  expect(ruleAddressOf(`${prefix}:${rule}`)).toEqual({ name: 'Forward', busArn: `${prefix}:${bus}` });
});
