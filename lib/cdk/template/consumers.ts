import { ArnFormat, CfnOutput, CfnParameter, Duration, Fn, type Stack } from 'aws-cdk-lib';
import { EventBus, type IEventBus } from 'aws-cdk-lib/aws-events';
import { ManagedPolicy, Role } from 'aws-cdk-lib/aws-iam';
import {
  type CfnEventSourceMapping,
  type EventSourceMapping,
  Function as LambdaFunction,
} from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { isExternal } from '../../events/arrivals.js';
import { isSaga, type Subscription, storedNameOf } from '../../events/subscription.js';
import { Consumer } from '../consumer/consumer.js';
import type { Inbox } from '../consumer/inbox.js';
import { Host } from '../consumer/worker.js';
import type { Outbox } from '../outbox/outbox.js';
import { settingsOf } from '../shared/settings.js';
import { misconfigured, type TemplateConsumerProps } from './props.js';

export interface Surroundings {
  readonly outboxStack: Stack;
  readonly stack: Stack;
  readonly outbox: Outbox | undefined;
  readonly inbox: Inbox;
}

/** As CloudFormation allows a name: `eu-billing` becomes `EuBilling`. */
export function pascalCase(name: string): string {
  return name.replace(/(?:^|[^A-Za-z0-9]+)([A-Za-z0-9]?)/g, (_match, first: string) => first.toUpperCase());
}

/** An output for each variable that the constructs have set: `OUTBOX_WRITERS` gives `<owner>WriterSettings`. */
export function outputSettings(
  stack: Stack,
  owner: string,
  { environment }: Pick<Host, 'environment'>,
  valueFor = (variable: string) => environment[variable] as string,
): void {
  for (const variable of Object.keys(environment)) {
    const kind = pascalCase(variable.replace(/^OUTBOX_|S$/g, '').toLowerCase());
    const description = `For the environment variable ${variable}`;
    new CfnOutput(stack, `${owner}${kind}Settings`, { description, value: valueFor(variable) });
  }
}

/** The outbox's bus always comes first, so that its rule stays the same one as the subscription grows. */
function busesFor({ name, events }: Subscription, around: Surroundings, others: readonly IEventBus[]): IEventBus[] {
  const { stack, outbox } = around;
  const fromAws = events.some((event) => isExternal(event) && /^aws\.(?!partner)/.test(event.source));
  const buses = [...(outbox ? [outbox.bus] : []), ...others];
  if (fromAws && !buses.some((bus) => bus.eventBusName === 'default')) {
    buses.push(EventBus.fromEventBusName(stack, `${pascalCase(name)}DefaultBus`, 'default'));
  }
  if (buses.length > 0) return buses;
  throw misconfigured(`${name} has no bus to receive from. Set consumers.${name}.otherBuses.`);
}

/** A policy needs an ARN, and `target` may be a name. Joined to itself, either form has the name as its second part. */
function functionArnOf(stack: Stack, target: string): string {
  const resourceName = Fn.select(1, Fn.split(':function:', Fn.join(':function:', [target, target])));
  return stack.formatArn({
    service: 'lambda',
    resource: 'function',
    resourceName,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
}

/** The user's function, which takes grants and settings as one of the app's own would. */
function standIn(scope: Construct, id: string, functionArn: string, policy: ManagedPolicy, timeout: Duration) {
  const host = new Host(scope, `${id}Host`, policy.grantPrincipal);
  const imported = LambdaFunction.fromFunctionAttributes(host, 'Function', { functionArn, skipPermissions: true });
  const { grantPrincipal, environment, addEnvironment } = host;
  return Object.assign(
    imported as LambdaFunction,
    { grantPrincipal, addEnvironment, timeout },
    { environment },
  ) as object as LambdaFunction;
}

/** In the inbox's stack, since a function needs its settings before the consumers' stack can be deployed. */
function addReadPolicy(stack: Stack, id: string, consumer: Consumer): void {
  const policy = new ManagedPolicy(stack, `${id}ReadPolicy`);
  const reader = new Host(stack, `${id}Reader`, policy.grantPrincipal);
  consumer.grantReadSagas(reader);
  outputSettings(stack, `${id}Reader`, reader);
  const description = 'For the role of whatever calls readSaga';
  new CfnOutput(stack, `${id}ReadPolicyArn`, { description, value: policy.managedPolicyArn });
}

export function addConsumer(subscription: Subscription, given: TemplateConsumerProps, around: Surroundings): Consumer {
  const { readPolicy, ...rest } = given;
  const consumer = createConsumer(subscription, rest, around);
  if (readPolicy) addReadPolicy(around.outboxStack, pascalCase(subscription.name), consumer);
  return consumer;
}

function createConsumer(subscription: Subscription, given: TemplateConsumerProps, around: Surroundings): Consumer {
  const { stack, outboxStack, inbox } = around;
  const { name } = subscription;
  const { timeout = Duration.seconds(30), emits = isSaga(subscription), worker, otherBuses = [], ...rest } = given;
  if (emits && !around.outbox) {
    const fix = `If it emits none and sets no timeout, set consumers.${name}.emits to false.`;
    throw misconfigured(`${name} emits events, so outbox cannot be false. ${fix}`);
  }
  const id = pascalCase(name);
  const parameter = (suffix: string, description: string, allowedPattern: string): string =>
    new CfnParameter(stack, `${id}${suffix}`, { description, allowedPattern }).valueAsString;

  const role = parameter('Role', `The name, not the ARN, of the role that handles ${name}`, '[\\w+=,.@-]{1,64}');
  const policy = new ManagedPolicy(stack, `${id}Policy`, { roles: [Role.fromRoleName(stack, `${id}Grantee`, role)] });
  const outbox = emits ? around.outbox : undefined;
  const shared = { subscription, bus: busesFor(subscription, around, otherBuses), inbox, outbox };
  // A renamed subscription keeps its queues.
  const constructId = pascalCase(storedNameOf(subscription));
  if (worker) {
    const consumer = new Consumer(stack, constructId, { ...shared, ...rest, worker: { grantee: policy, timeout } });
    outputSettings(stack, id, consumer);
    return consumer;
  }

  const target = parameter(
    'Function',
    `The name or ARN of the function or alias that handles ${name}, with a timeout of at most ${timeout.toSeconds()} seconds`,
    '[\\w:$.-]+',
  );
  const handler = standIn(stack, id, functionArnOf(stack, target), policy, timeout);
  const consumer = new Consumer(stack, constructId, { ...shared, ...rest, handler });
  // The CDK would cut the name out of an ARN, and so lose an alias.
  const mapping = consumer.mapping as EventSourceMapping;
  (mapping.node.defaultChild as CfnEventSourceMapping).addPropertyOverride('FunctionName', target);
  // Lambda refuses a mapping whose function cannot yet read the queue.
  mapping.node.addDependency(policy);
  // The function needs these before its queue exists. It takes the queue's URL from its records instead.
  outputSettings(outboxStack, id, handler as object as Host, (variable) =>
    outboxStack.toJsonString(
      [...settingsOf(handler, variable).values()].map((entry) => ({ ...entry, queueUrl: undefined })),
    ),
  );
  return consumer;
}
