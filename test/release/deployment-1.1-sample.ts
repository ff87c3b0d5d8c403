import { App, Duration, Stack } from 'aws-cdk-lib';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import * as z from 'zod';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { synthesize } from '../../lib/cdk/template/synthesize.js';
import { defineSaga, defineSubscription } from '../../lib/index.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { Paid, STRIPE_SOURCE } from '../support/external-events.js';
import { statefulIn } from './stateful.js';

const saga = defineSaga({
  name: 'checkout',
  state: z.object({}),
  startedBy: [Changed],
  key: ({ data }) => data.id,
  timeouts: ['payment'],
});
const intake = defineSubscription({
  name: 'intake',
  storedAs: 'uploads',
  events: [Changed, Paid],
  where: { tenant: ['t7'] },
});

/** A stack with all that release 1.1.0 added. */
function sampleTemplate(outdir) {
  const app = new App({ outdir });
  const stack = new Stack(app, 'Pinned');
  const outbox = new Outbox(stack, 'Outbox', {
    payloadBucket: true,
    archive: true,
    preciseTimers: true,
    busName: 'pinned',
  });
  const shared = { bus: outbox.bus, inbox: new Inbox(stack, 'Inbox') };
  const fn = (id) =>
    new LambdaFunction(stack, id, { code: Code.fromInline('//'), handler: 'a.b', runtime: Runtime.NODEJS_24_X });
  new Consumer(stack, 'Saga', {
    ...shared,
    subscription: saga,
    handler: fn('SagaHandler'),
    outbox,
    maxAge: Duration.hours(1),
    maxRetryTime: Duration.hours(12),
  });
  new Consumer(stack, 'Intake', {
    ...shared,
    subscription: intake,
    handler: fn('IntakeHandler').addAlias('live'),
    bus: [outbox.bus, EventBus.fromEventBusName(stack, 'Partner', STRIPE_SOURCE)],
    detailPatterns: { 'payment_intent.succeeded': { livemode: [true] } },
    monitoring: 'none',
  });
  const grantee = new Role(stack, 'Task', { assumedBy: new AccountRootPrincipal() });
  const worker = { grantee, timeout: Duration.seconds(60) };
  const { environment } = new Consumer(stack, 'Worker', { ...shared, subscription: subscriptions.first, worker });
  fn('Container').addEnvironment('OUTBOX_CONSUMERS', environment.OUTBOX_CONSUMERS);
  return app.synth().stacks[0].template;
}

/** A value as text, with each reference replaced by its logical id, and any other function by its name. */
function textOf(value) {
  if (typeof value === 'string') return value;
  return (
    value['Fn::Join']?.[1].map(textOf).join('') ?? value.Ref ?? value['Fn::GetAtt']?.join('.') ?? Object.keys(value)[0]
  );
}

const parsed = (value) => JSON.parse(textOf(value));
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

/** By logical id, what `pick` finds in each resource's properties. */
const picked = ({ Resources }, pick) =>
  Object.fromEntries(
    Object.entries(mapValues(Resources, ({ Properties = {} }) => pick(Properties))).filter(([, found]) => found),
  );

/** What the constructs deploy, and tell functions and operators. */
export function deployedByConstructs(outdir) {
  const template = sampleTemplate(outdir);
  return {
    environments: picked(template, ({ Environment }) => Environment && mapValues(Environment.Variables, parsed)),
    monitorInputs: picked(template, ({ Targets }) => Targets?.[0].Input && parsed(Targets[0].Input)),
    outputs: mapValues(template.Outputs, ({ Value }) => parsed(Value)),
    resources: statefulIn(template),
  };
}

/** What `outbox template` deploys, and the names that a user's own template refers to. */
export function deployedByTemplates(outdir) {
  const config = {
    outbox: { payloadBucket: true, archive: true, preciseTimers: true },
    consumers: { first: { worker: true } },
    operatorRole: true,
  };
  const { outbox, consumers } = synthesize([saga, subscriptions.first], config, outdir);
  return mapValues({ outbox, consumers }, (template) => ({
    parameters: Object.keys(template.Parameters).sort(),
    outputs: Object.keys(template.Outputs).sort(),
    resources: statefulIn(template),
  }));
}
