// A change to stateful-resources.txt would replace a user's table, queue, bucket or bus on their next deploy.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { subscriptions } from '../support/contracts.js';
import { scratchFolder } from '../support/fixture.js';
import { statefulIn } from './stateful.js';

it('keeps the logical ids and the replacement-causing properties of stateful resources', () => {
  const stack = new Stack(new App({ outdir: scratchFolder() }), 'Pinned');
  const outbox = new Outbox(stack, 'Outbox', { payloadBucket: true });
  const handler = new LambdaFunction(stack, 'Handler', {
    code: Code.fromInline('//'),
    handler: 'index.handler',
    runtime: Runtime.NODEJS_24_X,
  });
  new Consumer(stack, 'Consumer', {
    subscription: subscriptions.first,
    bus: outbox.bus,
    inbox: new Inbox(stack, 'Inbox'),
    handler,
  });

  const released = JSON.parse(readFileSync(join(__dirname, 'stateful-resources.txt'), 'utf8'));
  expect(statefulIn(Template.fromStack(stack).toJSON())).toEqual(released);
});
