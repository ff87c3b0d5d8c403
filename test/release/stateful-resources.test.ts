// stateful-resources.json is what releases deployed. A change to it would replace a user's table, queue, bucket or bus.
import { App, Duration, Stack } from 'aws-cdk-lib';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { synthesize } from '../../lib/cdk/template/synthesize.js';
import { defineSaga, defineSubscription } from '../../lib/index.js';
import { newFunction } from '../cdk/support.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { Paid, STRIPE_SOURCE } from '../support/external-events.js';
import { scratchFolder } from '../support/fixture.js';
import { statefulIn } from './stateful.js';
import released from './stateful-resources.json' with { type: 'json' };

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

function features() {
  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Pinned');
  const outbox = new Outbox(stack, 'Outbox', {
    payloadBucket: true,
    archive: true,
    preciseTimers: true,
    busName: 'pinned',
  });
  const shared = { bus: outbox.bus, inbox: new Inbox(stack, 'Inbox') };
  new Consumer(stack, 'Saga', {
    ...shared,
    subscription: saga,
    handler: newFunction(stack, 'SagaHandler'),
    outbox,
    maxAge: Duration.hours(1),
    maxRetryTime: Duration.hours(12),
  });
  new Consumer(stack, 'Intake', {
    ...shared,
    subscription: intake,
    handler: newFunction(stack, 'IntakeHandler').addAlias('live'),
    bus: [outbox.bus, EventBus.fromEventBusName(stack, 'Partner', STRIPE_SOURCE)],
    detailPatterns: { 'payment_intent.succeeded': { livemode: [true] } },
    monitoring: 'none',
  });
  const grantee = new Role(stack, 'Task', { assumedBy: new AccountRootPrincipal() });
  const worker = { grantee, timeout: Duration.seconds(60) };
  new Consumer(stack, 'Worker', { ...shared, subscription: subscriptions.first, worker });
  return app.synth().stacks[0].template;
}

function defaults() {
  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Pinned');
  const { bus } = new Outbox(stack, 'Outbox', { payloadBucket: true });
  const handler = newFunction(stack, 'Handler');
  new Consumer(stack, 'Consumer', {
    subscription: subscriptions.first,
    bus,
    inbox: new Inbox(stack, 'Inbox'),
    handler,
  });
  return app.synth().stacks[0].template;
}

/** A release may add a resource, but not a property that would replace one. */
function expectKept(template, name) {
  const resources = statefulIn(template);
  for (const [id, resource] of Object.entries(released[name])) expect(resources[id], id).toEqual(resource);
}

it('keeps the stateful resources of the constructs, by default and with every feature', () => {
  expectKept(defaults(), 'defaults');
  expectKept(features(), 'features');
});

it('keeps those of outbox template', () => {
  const config = {
    outbox: { payloadBucket: true, archive: true, preciseTimers: true },
    consumers: { first: { worker: true } },
    operatorRole: true,
  };
  const { outbox, consumers } = synthesize([saga, subscriptions.first], config, scratchFolder());
  expectKept(outbox, 'outboxTemplate');
  expectKept(consumers, 'consumersTemplate');
});
