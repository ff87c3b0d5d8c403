// Copied into a fresh `cdk init` app, beside the README's files, and run by that app's jest.
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { createOutbox } from 'dynamodb-outbox';
import { Outbox } from 'dynamodb-outbox/cdk';
import { createOperator } from 'dynamodb-outbox/operator';
import { runHandler, startLocal } from 'dynamodb-outbox/testing';
import { handler } from '../src/add-revenue';
import { OrderPlaced } from '../src/contracts';

const order = { orderId: '1', totalMinor: 500 };

test('runs a handler', async () => {
  process.env.TABLE = 'Shop';
  expect((await runHandler(handler, OrderPlaced.create(order))).increments).toHaveLength(1);
});

test('synthesizes, and stores a large payload', async () => {
  const app = new App();
  const stack = new Stack(app, 'Large');
  new Outbox(stack, 'Outbox', { payloadBucket: true });
  Template.fromStack(stack).resourceCountIs('AWS::Lambda::Function', 3);
  const aws = await startLocal({ app });
  try {
    const names = {
      tableName: aws.resource('Large/Outbox/Table').name,
      payloadBucket: aws.resource('Large/Outbox/Payloads').name,
    };
    await createOutbox({ ...names, clientConfig: aws.clientConfig }).commit({
      events: [OrderPlaced.create({ ...order, orderId: 'x'.repeat(70_000) })],
    });
    await aws.settle();
    expect(aws.events[0].detail.dataRef.bytes).toBeGreaterThan(70_000);
  } finally {
    await aws.stop();
  }
}, 120_000);

test('runs the stack end to end', async () => {
  const aws = await startLocal({ assembly: 'cdk.out' });
  try {
    await aws.invoke('Shop/PlaceOrder', order);
    await aws.settle();
    const operator = createOperator({ outputs: aws.outputs, clientConfig: aws.clientConfig });
    expect(JSON.stringify(await operator.show(aws.events[0].detail.eventId))).toContain('applied');
  } finally {
    await aws.stop();
  }
}, 120_000);
