import { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { describe, expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { startConsumerStack } from './running.js';
import { actionsOf, build, newApp, newFunction, statementsOf } from './support.js';

const newRole = (stack) => new Role(stack, 'Operator', { assumedBy: new AccountRootPrincipal() });
const consumerIn = (stack, bus) =>
  new Consumer(stack, 'Far', {
    subscription: subscriptions.first,
    bus,
    inbox: new Inbox(stack, 'Inbox'),
    handler: newFunction(stack),
  });

it('lets each of its functions use the key of its logs, through CloudWatch Logs alone', () => {
  const template = build((stack) => {
    const encryptionKey = new Key(stack, 'Key');
    return { outbox: { encryptionKey }, inbox: { encryptionKey } };
  }).template();
  for (const role of ['OutboxRelayRole', 'OutboxSweeperRole', 'OutboxHeartbeatRole', 'InboxMonitorRole']) {
    const { Action, Condition } = statementsOf(template, role).find((each) => each.Action.includes('kms:Encrypt'));
    expect(Action).toEqual(expect.arrayContaining(['kms:GenerateDataKey', 'kms:Decrypt', 'kms:DescribeKey']));
    expect(JSON.stringify(Condition.StringEquals['kms:ViaService'])).toContain('logs.');
  }
});

it.each(['outbox', 'consumer'])("gives an operator of the %s the bus's key, for that bus alone", (owner) => {
  const parts = build((stack) => ({ outbox: { bus: new EventBus(stack, 'Bus', { kmsKey: new Key(stack, 'Key') }) } }));
  parts[owner].grantOperate(newRole(parts.stack));
  const arnOf = (prefix) => ({ 'Fn::GetAtt': [expect.stringMatching(`^${prefix}`), 'Arn'] });
  expect(statementsOf(parts.template(), 'Operator').filter(({ Action }) => Action === 'kms:Decrypt')).toMatchObject([
    {
      Resource: arnOf('Key'),
      Condition: { StringEquals: { 'kms:EncryptionContext:aws:events:event-bus:arn': arnOf('Bus') } },
    },
  ]);
});

describe("a consumer's operator", () => {
  it('may run the commands that read the outbox, and may not publish', async () => {
    const { aws, admin, commit, seen } = await startConsumerStack();
    aws.faults.fail({ caller: 'events', action: 'SendMessage', times: 2 }, { error: 'AccessDenied', status: 403 });
    const { eventIds } = await commit(Changed.create({ id: 'a' }, { workflowId: 'w' }));
    await aws.settle();
    const subscription = 'plain';

    expect((await admin('status')).outboxes).toHaveLength(1);
    expect(JSON.stringify(await admin('show', eventIds[0]))).toContain('published');
    expect(await admin('timeline', { workflowId: 'w' })).toHaveLength(1);
    expect(JSON.stringify(await admin('verify', { subscription, graceSeconds: 0 }))).toContain(eventIds[0]);
    expect(await admin('replay', { subscription, workflowId: 'w' })).toMatchObject({ changed: 1 });
    await aws.settle();
    expect(await seen('plain', 'a')).toEqual(eventIds);
    expect((await admin('doctor')).ok).toBe(true);
    expect(aws.calls.filter(({ caller, error }) => caller === 'Test/Admin' && error)).toEqual([]);

    await expect(admin('replay', { toAll: true, workflowId: 'w' }).then(JSON.stringify, String)).resolves.toMatch(
      /Denied|not authorized/,
    );
  });

  it("may read an outbox in the bus's stack", () => {
    const { stack, outbox } = build();
    const other = new Stack(stack.node.root, 'Other');
    consumerIn(other, outbox.bus).grantOperate(newRole(other));
    const actions = actionsOf(Template.fromStack(other), 'Operator');
    expect(actions).toContain('dynamodb:Scan');
    expect(actions).not.toContain('events:PutEvents');
    expect(stack.dependencies).toEqual([]);
  });

  it.each([
    ['its own stack', (stack) => stack, true],
    ['a stack that depends on its own', (stack) => new Stack(stack.node.root, 'Other'), false],
  ])('reads an outbox made later only where that makes no cycle: %s', (_, stackOf, reads) => {
    const stack = new Stack(newApp(), 'S');
    const bus = new EventBus(stack, 'Bus');
    consumerIn(stack, bus).grantOperate(newRole(stack));
    new Outbox(stackOf(stack), 'Outbox', { bus });
    expect(JSON.stringify(statementsOf(Template.fromStack(stack), 'Operator')).includes('OutboxTable')).toBe(reads);
  });
});

describe('grantInspect', () => {
  const LOOKING = /:(BatchGetItem|Get(Item|QueueAttributes|EventSourceMapping)|Query|Scan|Describe\w+|List\w+)$/;

  it.each(['outbox', 'consumer'])('of the %s allows looking at both, and no change, receive or object', (owner) => {
    const parts = build(() => ({ outbox: { payloadBucket: true, archive: true } }));
    parts[owner].grantInspect(newRole(parts.stack));
    const actions = actionsOf(parts.template(), 'Operator');
    expect(actions).toEqual(expect.arrayContaining(['dynamodb:Scan', 'dynamodb:Query', 'sqs:GetQueueAttributes']));
    expect(actions.filter((action) => !LOOKING.test(action))).toEqual([]);
  });

  it('covers a consumer that is made later', () => {
    const stack = new Stack(newApp(), 'S');
    const outbox = new Outbox(stack, 'Outbox');
    outbox.grantInspect(newRole(stack));
    consumerIn(stack, outbox.bus);
    expect(actionsOf(Template.fromStack(stack), 'Operator')).toContain('sqs:GetQueueAttributes');
  });
});
