import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { onTestFinished } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { bundleInto } from '../support/bundles.js';
import { subscriptions } from '../support/contracts.js';
import { scratchFolder, startFixture } from '../support/fixture.js';
import { newApp, newFunction } from './support.js';

/** Runs the consumer `plain` behind an alias. `admin` runs an operation with only that consumer's `grantOperate`. */
export async function startConsumerStack(props = {}) {
  const outdir = bundleInto(scratchFolder(), {
    things: join(__dirname, '../support/handlers.ts'),
    admin: join(__dirname, '../operator/handlers.ts'),
  });
  const code = Code.fromAsset(outdir);

  const app = newApp();
  const stack = new Stack(app, 'Test');
  const { bus } = new Outbox(stack, 'Outbox', props);
  const inbox = new Inbox(stack, 'Inbox', props);
  const domain = new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  const environment = { SUBSCRIPTION: 'plain', TABLE_NAME: domain.tableName };
  const handler = newFunction(stack, 'Handler', { code, handler: 'things.handler', environment }).addAlias('live');
  domain.grantReadWriteData(handler);
  const consumer = new Consumer(stack, 'plain', { subscription: subscriptions.plain, bus, inbox, handler });
  consumer.grantOperate(newFunction(stack, 'Admin', { code, handler: 'admin.adminHandler' }));

  const fixture = await startFixture(app.synth().directory);
  onTestFinished(() => fixture.aws.stop());
  return { ...fixture, admin: (operation, ...args) => fixture.aws.invoke('Test/Admin', { operation, args }) };
}
