import { App, Duration, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { subscriptions } from '../support/contracts.js';
import { scratchFolder } from '../support/fixture.js';

export const newApp = () => new App({ outdir: scratchFolder() });
export const newFunction = (stack, id = 'Handler', props = {}) =>
  new LambdaFunction(stack, id, {
    code: Code.fromInline('exports.handler = async () => process.env'),
    handler: 'index.handler',
    runtime: Runtime.NODEJS_24_X,
    timeout: Duration.seconds(10),
    ...props,
  });

export function build(propsOf = () => ({}), stack = new Stack(newApp(), 'S')) {
  const props = propsOf(stack);
  const outbox = new Outbox(stack, 'Outbox', props.outbox);
  const inbox = new Inbox(stack, 'Inbox', props.inbox);
  const handler = newFunction(stack, 'Handler', props.handler);
  const consumer = new Consumer(stack, 'Plain', {
    subscription: subscriptions.plain,
    bus: outbox.bus,
    inbox,
    handler,
    ...props.consumer,
  });
  return { stack, outbox, inbox, consumer, handler, template: () => Template.fromStack(stack) };
}

export const resources = (template, type) => Object.values(template.findResources(type));
export const properties = (template, type) => resources(template, type).map((resource) => resource.Properties);
export function statementsOf(template, rolePrefix) {
  const policies = Object.entries(template.findResources('AWS::IAM::Policy'));
  return policies.find(([id]) => id.startsWith(rolePrefix))[1].Properties.PolicyDocument.Statement;
}

export const actionsOf = (template, rolePrefix) =>
  [...new Set(statementsOf(template, rolePrefix).flatMap((statement) => statement.Action))].sort();
