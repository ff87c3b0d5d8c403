import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { Lambda } from '@aws-sdk/client-lambda';
import { S3 } from '@aws-sdk/client-s3';
import { SQS } from '@aws-sdk/client-sqs';
import { App, Duration, aws_dynamodb as dynamodb, aws_lambda as lambda, Stack } from 'aws-cdk-lib';
import { onTestFinished } from 'vitest';
import { startLocal } from '../../lib/local/index.js';

export { entry, key, put, rejection } from '../support/requests.js';

// CDK's own template checks take seconds to load, and some of these templates are wrong on purpose.
process.env.CDK_VALIDATION = 'false';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'outbox-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** An app with one stack, `S`, that `build` fills. */
export function appWith(build) {
  const app = new App({ outdir: temporaryFolder() });
  build(new Stack(app, 'S'));
  return app;
}

/** Runs the app until the test ends. The clients make one attempt, so that each fault shows. */
export async function start(build, options = {}) {
  const aws = await startLocal({ app: appWith(build), ...options });
  onTestFinished(() => aws.stop());
  const config = { ...aws.clientConfig, maxAttempts: 1 };
  const sqs = new SQS(config);
  return {
    aws,
    sqs,
    ddb: new DynamoDB(config),
    bus: new EventBridge(config),
    s3: new S3(config),
    functions: new Lambda(config),
    send: (path, MessageBody, more = {}) => sqs.sendMessage({ QueueUrl: aws.resource(path).url, MessageBody, ...more }),
    receive: async (path) => {
      const all = { MessageSystemAttributeNames: ['All'], MessageAttributeNames: ['All'], MaxNumberOfMessages: 10 };
      return (await sqs.receiveMessage({ QueueUrl: aws.resource(path).url, ...all })).Messages ?? [];
    },
    /** The events that a function made by `addFunction` has been invoked with. */
    seen: (path) =>
      aws
        .logs(path)
        .filter((line) => line.startsWith('event '))
        .map((line) => JSON.parse(line.slice('event '.length))),
  };
}

/** A function that logs its event and then runs `body`. */
export function addFunction(scope, id, body = '', props = {}) {
  return new lambda.Function(scope, id, {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    timeout: Duration.seconds(30),
    code: lambda.Code.fromInline(
      `exports.handler = async (event, context) => { console.log('event ' + JSON.stringify(event)); ${body} };`,
    ),
    ...props,
  });
}

/** A function body that makes the SDK call that its event describes. */
export const CALL_SDK = `
  const sdk = require('@aws-sdk/client-' + event.client.toLowerCase());
  const { $metadata, Body, ...output } = await new sdk[event.client]({ maxAttempts: 1 })[event.method](event.input);
  return output;`;

export function addTable(scope, id = 'Table', props = {}) {
  return new dynamodb.Table(scope, id, {
    tableName: id,
    partitionKey: { name: 'pk', type: dynamodb.AttributeType.STRING },
    billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
    ...props,
  });
}
