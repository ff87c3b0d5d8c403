import { Duration, Stack, Validations } from 'aws-cdk-lib';
import { EventSourceMapping, type Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { versioned } from '../../deployment/settings.js';
import { RELAY_REACH_SECONDS, TIMERS_VARIABLE } from '../../deployment/timers.js';
import { type AlarmSpec, PERIOD } from '../shared/alarms.js';
import { createFunction } from '../shared/functions.js';
import { allow } from '../shared/grants.js';
import type { OutboxProps, OutboxValues } from './props.js';

/** By then a sweep has long since published the event. */
const RETENTION = Duration.hours(1);

/** The parts of an `Outbox` that publish scheduled events on the second. */
export interface OutboxTimers {
  /** Holds a delayed message for each event that is due soon. It holds no payloads. */
  readonly queue: Queue;
  /** Publishes an event when its message arrives. */
  readonly publisher: LambdaFunction;
  /** Feeds the queue to the publisher. */
  readonly mapping: EventSourceMapping;
}

/** `announcers` must run the bundle `precise-timers`. The caller lets the publisher use the table and the bus. */
export function createTimers(
  scope: Construct,
  props: OutboxProps,
  { relayTimeoutSeconds, memorySize }: OutboxValues,
  environment: Record<string, string>,
  announcers: readonly LambdaFunction[],
): OutboxTimers {
  const { encryptionKey } = props;
  const queue = new Queue(scope, 'TimerQueue', {
    retentionPeriod: RETENTION,
    visibilityTimeout: Duration.seconds(6 * relayTimeoutSeconds),
    encryption: encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
    encryptionMasterKey: encryptionKey,
    enforceSSL: true,
  });
  Validations.of(queue).acknowledge({
    id: 'AwsSolutions-SQS3',
    reason: 'A message only prompts a claim. Its event stays in the table, and a sweep publishes it.',
  });
  const publisher = createFunction(scope, 'Timer', props, {
    name: 'precise-timers',
    handler: 'timer',
    description: 'Publishes scheduled events as they come due',
    timeoutSeconds: relayTimeoutSeconds,
    memorySize,
    environment,
  });
  const settings = Stack.of(scope).toJsonString(versioned({ queueUrl: queue.queueUrl }));
  for (const fn of [publisher, ...announcers]) fn.addEnvironment(TIMERS_VARIABLE, settings);
  for (const fn of announcers) {
    allow(fn, ['sqs:SendMessage'], queue.queueArn);
    encryptionKey?.grant(fn, 'kms:Decrypt', 'kms:GenerateDataKey');
  }
  queue.grantConsumeMessages(publisher);
  const mapping = new EventSourceMapping(scope, 'TimerMapping', {
    target: publisher,
    eventSourceArn: queue.queueArn,
    batchSize: 10,
    reportBatchItemFailures: true,
  });
  return { queue, publisher, mapping };
}

export function timerAlarms({ queue }: OutboxTimers): Record<string, AlarmSpec> {
  return {
    timersLate: {
      metric: queue.metricApproximateAgeOfOldestMessage({ statistic: 'Maximum', period: PERIOD }),
      // A message's age may include its delay.
      threshold: RELAY_REACH_SECONDS + 120,
      periods: 3,
      meaning: 'The queue of timers is not being worked off, so scheduled events wait up to a minute for a sweep.',
      command: 'doctor',
    },
  };
}
