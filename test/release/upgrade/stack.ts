import { join } from 'node:path';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Consumer, Inbox, Outbox } from '../../../lib/cdk/index.js';
import { bundleInto } from '../../support/bundles.js';
import { subscriptions } from './app.js';

/** Synthesizes the stack `Shop` under `folder`, and gives its assembly. */
export function synthShop(folder, names = Object.keys(subscriptions)) {
  const code = bundleInto(join(folder, 'code'), { index: join(__dirname, 'handlers.ts') });
  const app = new App({ outdir: join(folder, 'cdk.out') });
  const stack = new Stack(app, 'Shop');
  const outbox = new Outbox(stack, 'Outbox', {
    payloadBucket: true,
    payloadThresholdBytes: 1000,
    archive: true,
    preciseTimers: true,
  });
  const inbox = new Inbox(stack, 'Inbox');
  const domain = new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  function newFunction(id, environment = {}) {
    const handler = new LambdaFunction(stack, id, {
      code: Code.fromAsset(code),
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
      timeout: Duration.seconds(20),
      environment: { ...environment, TABLE_NAME: domain.tableName },
    });
    domain.grantReadWriteData(handler);
    return handler;
  }
  outbox.grantWrite(newFunction('Producer'));
  for (const name of names) {
    const handler = newFunction(`${name}Handler`, { SUBSCRIPTION: name });
    new Consumer(stack, name, { subscription: subscriptions[name], bus: outbox.bus, inbox, outbox, handler });
  }
  return app.synth().directory;
}
