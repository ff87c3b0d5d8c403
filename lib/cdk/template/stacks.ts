import { Aws, CfnOutput, type Stack } from 'aws-cdk-lib';
import { CfnAlarm, type IAlarmAction } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { AccountRootPrincipal, ManagedPolicy, Role } from 'aws-cdk-lib/aws-iam';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { once } from '../../base/once.js';
import type { Subscription } from '../../events/subscription.js';
import type { Consumer } from '../consumer/consumer.js';
import { Inbox } from '../consumer/inbox.js';
import { Host } from '../consumer/worker.js';
import { Outbox } from '../outbox/outbox.js';
import type { OutboxProps } from '../outbox/props.js';
import { removeRenameGuard } from '../shared/rename-guard.js';
import { addConsumer, outputSettings, pascalCase } from './consumers.js';
import { misconfigured, type TemplateProps } from './props.js';

/** It makes the topic when the first alarm asks, so there is none without monitoring or with actions of the user's. */
function notifyTopic(stack: Stack): IAlarmAction {
  const action = once(() => {
    const topic = new Topic(stack, 'AlarmTopic');
    new CfnOutput(stack, 'AlarmTopicArn', {
      description: 'Subscribe to it, or no alarm tells anyone',
      value: topic.topicArn,
    });
    return new SnsAction(topic);
  });
  return { bind: (scope, alarm) => action().bind(scope, alarm) };
}

function addOutbox(stack: Stack, given: OutboxProps, alarmActions: IAlarmAction[]): Outbox {
  // The CDK's name for a bus would be the same in every copy of the template.
  const busName = given.bus ? undefined : Aws.STACK_NAME;
  const outbox = new Outbox(stack, 'Outbox', { busName, alarmActions, ...given });
  removeRenameGuard(outbox);
  const policy = new ManagedPolicy(stack, 'WriterPolicy');
  const writer = new Host(stack, 'Writer', policy.grantPrincipal);
  outbox.grantWrite(writer);
  outputSettings(stack, '', writer);
  const value = policy.managedPolicyArn;
  new CfnOutput(stack, 'WriterPolicyArn', { description: 'For the role of whatever commits events', value });
  new CfnOutput(stack, 'BusArn', { description: 'Where events are published', value: outbox.bus.eventBusArn });
  return outbox;
}

function addOperatorRole(stack: Stack, parts: readonly (Outbox | Consumer)[]): void {
  const role = new Role(stack, 'OperatorRole', { assumedBy: new AccountRootPrincipal() });
  for (const part of parts) part.grantOperate(role);
  new CfnOutput(stack, 'OperatorRoleArn', { description: 'May run the outbox command', value: role.roleArn });
}

function checkNames(subscriptions: readonly Subscription[]): void {
  const seen = new Map<string, string>();
  for (const { name } of subscriptions) {
    const other = seen.get(pascalCase(name));
    if (other) throw misconfigured(`${other} and ${name} would have the same names in the template. Rename one.`);
    seen.set(pascalCase(name), name);
  }
}

/** A stack's name is known only at the deploy, and each alarm's description ends in it. */
function nameStackInAlarms(stack: Stack): void {
  for (const alarm of stack.node.findAll().filter((construct) => construct instanceof CfnAlarm)) {
    alarm.alarmDescription = alarm.alarmDescription?.replace(`--stack ${stack.stackName}`, `--stack ${Aws.STACK_NAME}`);
  }
}

/**
 * Fills two stacks, since a function needs its settings before a mapping can name it. The first has the tables and
 * gives the settings. The second, made only for subscriptions, has the queues and takes the functions.
 */
export function fillStacks(
  outboxStack: Stack,
  makeConsumersStack: () => Stack,
  subscriptions: readonly Subscription[],
  props: TemplateProps,
): void {
  checkNames(subscriptions);
  const alarmActions = [notifyTopic(outboxStack)];
  const outbox = props.outbox === false ? undefined : addOutbox(outboxStack, props.outbox ?? {}, alarmActions);
  const parts: (Outbox | Consumer)[] = outbox ? [outbox] : [];
  const stack = subscriptions.length > 0 ? makeConsumersStack() : outboxStack;
  if (subscriptions.length > 0) {
    const inbox = new Inbox(outboxStack, 'Inbox', { alarmActions, ...props.inbox });
    removeRenameGuard(inbox);
    const around = { outboxStack, stack, outbox, inbox };
    const given = new Map(Object.entries(props.consumers ?? {}));
    for (const each of subscriptions) parts.push(addConsumer(each, given.get(each.name) ?? {}, around));
    // With this, the second stack's name is all that the `outbox` command needs.
    const described = outbox?.node.findChild('Descriptor') as CfnOutput | undefined;
    if (described)
      new CfnOutput(stack, 'OutboxDescriptor', { description: described.description, value: described.value });
  }
  if (props.operatorRole) addOperatorRole(stack, parts);
  for (const each of new Set([outboxStack, stack])) nameStackInAlarms(each);
}
