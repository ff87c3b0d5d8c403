import { CfnParameter, Duration, NestedStack, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { describe, expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { defineSubscription } from '../../lib/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { Changed } from '../support/contracts.js';
import { Uploaded } from '../support/external-events.js';
import { MINUTE } from '../support/fixture.js';
import { build, newApp, newFunction, properties } from './support.js';

const UNVERIFIED = Match.stringLikeRegexp('Nothing verifies');

function consume(stack, name, props) {
  const subscription = defineSubscription({ name, events: [Changed] });
  return new Consumer(stack, name, { subscription, handler: newFunction(stack, `${name}Handler`), ...props });
}

const stacksOf = (app, ...names) => names.map((name) => new Stack(app, name));
const policiesOfMonitor = (stack) =>
  properties(Template.fromStack(stack), 'AWS::IAM::Policy').filter(({ Roles }) =>
    /MonitorRole/.test(JSON.stringify(Roles)),
  );
const reads = (stack) =>
  policiesOfMonitor(stack)
    .filter(({ PolicyName }) => PolicyName.startsWith('MonitorReads'))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
const inputOf = (stack) =>
  JSON.stringify(
    properties(Template.fromStack(stack), 'AWS::Events::Rule').flatMap(({ Targets }) => Targets[0].Input ?? []),
  );

it('fits 24 consumers and their functions in a stack, with six alarms each and one schedule for all', () => {
  const stack = new Stack(newApp(), 'S');
  const shared = { bus: new Outbox(stack, 'Outbox').bus, inbox: new Inbox(stack, 'Inbox') };
  const consumers = Array.from({ length: 24 }, (_, n) => consume(stack, `c${n}`, shared));
  const template = Template.fromStack(stack);
  // The CDK may add a log group for each function.
  expect(Object.keys(template.toJSON().Resources).length + 24).toBeLessThanOrEqual(500);
  expect(Object.keys(consumers[0].alarms)).toHaveLength(6);
  expect(properties(template, 'AWS::Events::Rule').filter((rule) => rule.ScheduleExpression)).toHaveLength(2);
  expect(reads(stack).map(({ Action }) => Action)).toEqual([
    ['dynamodb:GetItem', 'dynamodb:BatchGetItem'],
    'dynamodb:Query',
  ]);
});

describe('across stacks', () => {
  it.each([
    ["the outbox's stack depends on the inbox's", (outbox, inbox) => outbox.node.addDependency(inbox)],
    ["the inbox's stack depends on the outbox's", (outbox, inbox) => inbox.node.addDependency(outbox)],
  ])('makes no cycle where %s', (_name, depend) => {
    const [producer, state, team] = stacksOf(newApp(), 'Producer', 'State', 'Team');
    depend(producer, state);
    const { bus } = new Outbox(producer, 'Outbox', { encryptionKey: new Key(producer, 'Key') });
    consume(team, 'c', { bus, inbox: new Inbox(state, 'Inbox') });
    expect([reads(producer), reads(state)]).toEqual([[], []]);
    expect(reads(team).at(-1)).toMatchObject({
      Action: 'kms:Decrypt',
      Resource: { 'Fn::ImportValue': expect.any(String) },
    });
  });

  it('makes no cycle with a nested stack that has the outbox and a consumer', () => {
    const parent = new Stack(newApp(), 'Parent');
    const nested = new NestedStack(parent, 'Nested');
    const shared = { bus: new Outbox(nested, 'Outbox').bus, inbox: new Inbox(parent, 'Inbox') };
    consume(nested, 'inner', shared);
    consume(parent, 'outer', shared);
    expect([inputOf(parent), inputOf(nested)]).toEqual(Array(2).fill(expect.stringContaining('OutboxTable')));
  });

  it("stops adding to the monitor's policies after a few stacks, and still verifies the last", async () => {
    const app = newApp();
    const [producer, state] = stacksOf(app, 'Producer', 'State');
    const shared = { bus: new Outbox(producer, 'Outbox').bus, inbox: new Inbox(state, 'Inbox') };
    const teams = stacksOf(app, ...Array.from({ length: 11 }, (_, n) => `Team${n}`));
    for (const [n, team] of teams.entries()) consume(team, `c${n}`, shared);
    const policies = [state, ...teams].flatMap(policiesOfMonitor);
    expect([policies.length, new Set(policies.map(({ PolicyName }) => PolicyName)).size]).toEqual([10, 10]);
    expect(state.dependencies).toEqual([]);

    const aws = await startLocal({ app, stacks: ['Producer', 'State', 'Team10'] });
    try {
      await aws.advanceTime(10 * MINUTE, { step: 5 * MINUTE });
      const queries = aws.calls.filter(
        ({ caller, input }) => caller === 'State/Inbox/Monitor' && input.IndexName === 'open',
      );
      expect([queries.length > 0, queries.filter(({ error }) => error)]).toEqual([true, []]);
    } finally {
      await aws.stop();
    }
  });
});

describe('its sources', () => {
  it('include an outbox that is made after the consumer', () => {
    const stack = new Stack(newApp(), 'S');
    const bus = new EventBus(stack, 'Bus');
    consume(stack, 'c', { bus, inbox: new Inbox(stack, 'Inbox') });
    new Outbox(stack, 'Later', { bus });
    expect(inputOf(stack)).toContain('LaterTable');
    expect(JSON.stringify(Template.fromStack(stack).findOutputs('*'))).toMatch(/outboxTables.{1,20}LaterTable/);
    Annotations.fromStack(stack).hasNoWarning('*', UNVERIFIED);
  });

  it("leave out a third stack's outbox, and name it, until it is listed", () => {
    const synth = (propsOf) => {
      const [core, producer, team] = stacksOf(newApp(), 'Core', 'Producer', 'Team');
      const bus = new EventBus(core, 'Bus');
      consume(team, 'c', { bus, inbox: new Inbox(team, 'Inbox'), ...propsOf(new Outbox(producer, 'Outbox', { bus })) });
      return team;
    };
    const unlisted = synth(() => ({}));
    Annotations.fromStack(unlisted).hasWarning('*', Match.stringLikeRegexp('Nothing verifies.*Producer/Outbox'));
    expect(unlisted.dependencies.map(({ stackName }) => stackName)).toEqual(['Core']);
    Annotations.fromStack(synth(() => ({ outboxes: [] }))).hasNoWarning('*', UNVERIFIED);
    expect(inputOf(synth((outbox) => ({ outboxes: [outbox] })))).toContain('OutboxTable');
  });

  it('are watched for drops only if an outbox cannot give every event back', () => {
    const watchesDrops = (propsOf) => JSON.stringify(build(propsOf).template()).includes('FailedToBeSentToDlq');
    const subscription = defineSubscription({ name: 'mixed', events: [Changed, Uploaded] });
    const imported = (stack) => ({ consumer: { bus: EventBus.fromEventBusName(stack, 'Theirs', 'theirs') } });
    expect([() => ({}), () => ({ consumer: { subscription } }), imported].map(watchesDrops)).toEqual([
      false,
      true,
      true,
    ]);
    Annotations.fromStack(build(imported).stack).hasWarning(
      '*',
      Match.stringLikeRegexp('Nothing verifies.*test.things'),
    );
    const { stack } = build(() => ({ consumer: { subscription } }));
    Annotations.fromStack(stack).hasInfo('*', Match.stringLikeRegexp('aws.s3 come from no outbox'));
  });
});

it('watches the drops of every rule, with a second alarm if one cannot take them all', () => {
  const { consumer, template } = build((stack) => ({
    consumer: { bus: Array.from({ length: 11 }, (_, n) => EventBus.fromEventBusName(stack, `Bus${n}`, `bus${n}`)) },
  }));
  expect(Object.keys(consumer.alarms).slice(-2)).toEqual(['delivery', 'delivery2']);
  expect(JSON.stringify(template()).match(/FailedToBeSentToDlq/g)).toHaveLength(11);
});

describe('Outbox.fromAttributes', () => {
  const FOREIGN = 'arn:aws:dynamodb:eu-west-1:222222222222:table/theirs';
  const importing = (attributesOf) =>
    build(
      (stack) => ({ consumer: { outboxes: [Outbox.fromAttributes(stack, 'Theirs', attributesOf(stack))] } }),
      new Stack(newApp(), 'S', { env: { account: '111111111111', region: 'eu-west-1' } }),
    );

  it.each([
    ['a name', () => ({ tableName: 'theirs' }), 'table/theirs/index/open'],
    ["another account's ARN", () => ({ tableArn: FOREIGN }), `${FOREIGN}/index/open`],
    ['a parameter', (stack) => ({ tableName: new CfnParameter(stack, 'TheirTable').valueAsString }), 'TheirTable'],
  ])('takes %s', (_name, attributesOf, granted) => {
    const { stack } = importing(attributesOf);
    expect(JSON.stringify(reads(stack))).toContain(granted);
    expect(inputOf(stack)).toMatch(/theirs|TheirTable/);
  });

  it.each([
    [{}, 'either tableName or tableArn'],
    [{ tableArn: 'theirs' }, "a DynamoDB table's ARN"],
    [{ tableArn: FOREIGN.replace('eu-west-1', 'us-east-1') }, 'a table in eu-west-1'],
    [{ tableName: 'theirs', eventRetention: Duration.days(60) }, '60 days of replay'],
  ])('refuses %o', (attributes, message) => {
    expect(() => importing(() => attributes).template()).toThrow(message);
  });

  it('is asked for in place of a name', () => {
    expect(() => build(() => ({ consumer: { outboxes: ['theirs'] } }))).toThrow('Outbox.fromAttributes');
  });
});
