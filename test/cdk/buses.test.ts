import { CfnParameter, Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { expect, it } from 'vitest';
import { Consumer } from '../../lib/cdk/index.js';
import { defineSubscription } from '../../lib/index.js';
import { readStacks } from '../../lib/local/cloudformation/assembly.js';
import { Deployment } from '../../lib/local/cloudformation/deployment.js';
import { OPTION_ADVICE } from '../../lib/local/inert.js';
import { Changed } from '../support/contracts.js';
import { Paid, STRIPE_SOURCE, Uploaded } from '../support/external-events.js';
import { build, newApp, newFunction, properties, statementsOf } from './support.js';

const subscription = defineSubscription({ name: 'intake', events: [Uploaded, Paid, Changed] });
const named = (stack, name, id = name) => EventBus.fromEventBusName(stack, id.replaceAll('/', ''), name);
const withProps = (propsOf, stack?) => build((made) => ({ consumer: { subscription, ...propsOf(made) } }), stack);

it('makes a rule and a grant for each bus, watches its drops, and admits each to its queues', () => {
  const { stack, consumer, template } = withProps((stack) => ({
    bus: [named(stack, 'orders'), named(stack, 'default'), named(stack, STRIPE_SOURCE)],
  }));
  consumer.grantInspect(new Role(stack, 'Viewer', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') }));
  const made = template();
  const rules = Object.entries(made.findResources('AWS::Events::Rule')).filter(([id]) => id.startsWith('PlainRule'));
  expect(rules.map(([, rule]) => rule.Properties.EventBusName)).toEqual(['orders', 'default', STRIPE_SOURCE]);
  expect(rules[0][0]).toBe(
    Object.keys(build().template().findResources('AWS::Events::Rule')).find((id) => id.startsWith('PlainRule')),
  );
  expect(consumer.busRules).toHaveLength(3);

  const drops = properties(made, 'AWS::CloudWatch::Alarm')
    .flatMap(({ Metrics = [] }) => Metrics.flatMap(({ MetricStat }) => MetricStat?.Metric ?? []))
    .filter(({ MetricName }) => MetricName === 'InvocationsFailedToBeSentToDlq');
  expect(drops).toHaveLength(3);
  expect(JSON.stringify(properties(made, 'AWS::SQS::QueuePolicy'))).toContain(`rule/${STRIPE_SOURCE}/*`);
  expect(JSON.stringify(statementsOf(made, 'Viewer'))).toContain(`event-bus/${STRIPE_SOURCE}`);
  Annotations.fromStack(stack).hasNoWarning('*', Match.stringLikeRegexp('arrive on'));
});

it('watches the drops of a rule on any bus, whether it is named at synthesis or at the deploy', () => {
  const names = ['orders', 'default', STRIPE_SOURCE];
  const byParameter = (stack, index) =>
    named(stack, new CfnParameter(stack, `Name${index}`).valueAsString, `Bus${index}`);
  const { stack } = withProps((made) => ({
    bus: names.flatMap((name, index) => [named(made, name), byParameter(made, index)]),
  }));
  const values = Object.fromEntries(names.map((name, index) => [`Name${index}`, name]));
  const options = { values, advice: OPTION_ADVICE, ignoreResourceTypes: [], urls: new Map(), customResults: new Map() };
  const deployment = new Deployment(readStacks([stack.node.root.synth().directory]), options);

  const { Metrics } = deployment.find('S/Plain/Alarms/Delivery').properties;
  const watched = Metrics.map(({ MetricStat }) => MetricStat?.Metric.Dimensions);
  const rules = deployment.ofType('AWS::Events::Rule').filter(({ path }) => path.startsWith('S/Plain/Rule'));
  expect(rules).toHaveLength(6);
  for (const {
    name,
    properties: { EventBusName },
  } of rules) {
    const ofBus = EventBusName === 'default' ? [] : [{ Name: 'EventBusName', Value: EventBusName }];
    expect(watched).toContainEqual([...ofBus, { Name: 'RuleName', Value: name }]);
  }
});

it("gives each other account's bus a forwarding bus of its own name", () => {
  const foreign = (stack, account) =>
    EventBus.fromEventBusArn(stack, account, `arn:aws:events:eu-west-1:${account}:event-bus/b`);
  const { template } = withProps(
    (stack) => ({ bus: [foreign(stack, '222222222222'), foreign(stack, '333333333333')], forwardingBusName: 'in' }),
    new Stack(newApp(), 'S', { env: { account: '111111111111', region: 'eu-west-1' } }),
  );
  expect(properties(template(), 'AWS::Events::EventBus').map(({ Name }) => Name)).toEqual([
    expect.any(String),
    { Ref: expect.stringMatching(/^InboxMonitor/) },
    'in',
    'in-2',
  ]);
});

it('warns when no bus is one that an external event arrives on', () => {
  const annotations = Annotations.fromStack(withProps(() => ({})).stack);
  annotations.hasWarning('*', Match.stringLikeRegexp('aws.s3 arrive on the default bus'));
  annotations.hasWarning('*', Match.stringLikeRegexp("stripe.com/ arrive on the partner's own bus"));
});

it.each([
  ['no bus', () => ({ bus: [] }), 'an event bus'],
  ['a name for a bus', (stack) => ({ bus: [named(stack, 'a'), 'default'] }), 'an event bus'],
  ['one bus twice', (stack) => ({ bus: [named(stack, 'a'), named(stack, 'a', 'again')] }), 'lists one bus twice'],
  ['a pattern for its own event', () => ({ detailPatterns: { 'thing.changed': { a: ['b'] } } }), 'use where'],
  [
    'a pattern with a bare value',
    () => ({ detailPatterns: { 'Object Created': { bucket: { name: 'b' } } } }),
    'array of values',
  ],
])('refuses %s', (_, propsOf, message) => {
  expect(() => withProps(propsOf).template()).toThrow(message);
});

it('refuses a stored name that another subscription of the inbox has', () => {
  const { stack, outbox, inbox, template } = build();
  const renamed = defineSubscription({ name: 'other', storedAs: 'plain', events: [Changed] });
  new Consumer(stack, 'Other', {
    subscription: renamed,
    bus: outbox.bus,
    inbox,
    handler: newFunction(stack, 'Second'),
  });
  expect(template).toThrow('Two consumers have the subscription name plain');
});
