import { CfnParameter, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { build, newApp } from './support.js';

it.each([
  [Outbox, { preciseTimers: 'false' }, 'S/X.preciseTimers must be true or false, and is the text "false".'],
  [Outbox, { dashboard: 0 }, 'dashboard must be true or false, and is 0.'],
  [Outbox, { archive: 'my-bucket' }, 'archive must be a bucket, or true or false'],
  [Outbox, { lease: 60 }, 'lease must be a Duration'],
  [Outbox, { memorySize: '1024' }, 'memorySize must be a number'],
  [
    Outbox,
    { alarmThresholds: { parkedEvents: 0 } },
    'alarmThresholds.parkedEvents must be a whole number of 1 or more',
  ],
  [Outbox, { encryptonKey: {} }, 'S/X has no option "encryptonKey". Use encryptionKey,'],
  [Inbox, { logRetention: 31 }, 'logRetention must be one of the RetentionDays'],
  [Inbox, { removalPolicy: RemovalPolicy.SNAPSHOT }, 'removalPolicy must be RemovalPolicy.RETAIN,'],
  [Inbox, { alarmActions: ['arn'] }, 'alarmActions must be a list, each an alarm action'],
  [Inbox, { monitoring: 'off' }, "monitoring must be 'full' or 'none'"],
  [Consumer, { alarmThresholds: { queueage: Duration.hours(1) } }, 'alarmThresholds has no option "queueage"'],
  [Consumer, { worker: { timout: Duration.hours(1) } }, 'worker has no option "timout"'],
  [Consumer, { outbox: 'Outbox' }, 'outbox must be an Outbox'],
])('refuses a prop of the wrong name or kind: %#', (Made, props, message) => {
  expect(() => new Made(new Stack(newApp(), 'S'), 'X', props)).toThrow(message);
});

it('takes undefined, and values that only the deploy knows', () => {
  const { template } = build((stack) => {
    const size = new CfnParameter(stack, 'Size', { type: 'Number' }).valueAsNumber;
    return { outbox: { archive: undefined, batchSize: size, logRetention: size }, consumer: { maxConcurrency: size } };
  });
  template().hasResourceProperties('AWS::Lambda::EventSourceMapping', { BatchSize: { Ref: 'Size' } });
});
