import { once } from 'node:events';
import { createServer } from 'node:http';
import { SQSClient } from '@aws-sdk/client-sqs';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { createSystem, NO_DEADLINE } from '../../lib/base/time.js';
import { createConsumer } from '../../lib/index.js';
import { createSqsLink, sendMessage } from '../../lib/transport/queue.js';
import { subscriptions } from '../support/contracts.js';
import { lambdaContext } from '../support/deliveries.js';

afterEach(() => vi.unstubAllEnvs());

it("fails a batch from another subscription's queue, where one function serves both", async () => {
  const deployed = ['plain', 'other'].map((name) => ({
    subscription: name,
    inboxTableName: 'I',
    queueUrl: `1/${name}`,
  }));
  vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify(deployed));
  const handler = createConsumer(subscriptions.plain, { 'thing.changed': () => {} });
  const Records = [{ messageId: 'm', body: '{}', eventSourceARN: 'arn:aws:sqs:us-east-1:1:other' }];
  await expect(handler({ Records }, lambdaContext())).rejects.toThrow('of plain was given messages of other');
});

it.each([
  ['its own client', (clientConfig) => ({ clientConfig })],
  ["the user's client", (clientConfig) => ({ client: new SQSClient(clientConfig) })],
])("sends held events through %s without the header that Lambda's loop detection counts by", async (_name, options) => {
  vi.stubEnv('AWS_LAMBDA_FUNCTION_NAME', 'consumer');
  vi.stubEnv('_X_AMZN_TRACE_ID', 'Root=1-00000000-000000000000000000000000;Lineage=1:00000000:15');
  const traces = [];
  const server = createServer((request, response) => {
    traces.push(request.headers['x-amzn-trace-id']);
    response.writeHead(400).end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  const link = createSqsLink(options({ endpoint }), createSystem());
  await sendMessage({ url: `${endpoint}/1/queue`, link, deadline: NO_DEADLINE }, 'held').catch(() => {});
  expect(traces).toEqual([undefined]);
});
