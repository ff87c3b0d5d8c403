import { Duration } from 'aws-cdk-lib';
import { MathExpression, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { EventSourceMapping } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { inboxDimensions } from '../../deployment/metric-names.js';
import { type AlarmSpec, depthOf, lostWork, ownMetric, PERIOD, pollsOf, silentMinutes } from '../shared/alarms.js';
import { seconds } from '../shared/common-props.js';
import type { Queues } from '../shared/queues.js';

/** When a `Consumer`'s alarms fire. */
export interface ConsumerAlarmThresholds {
  /**
   * How many messages in either dead-letter queue fire its alarm.
   * @default 1
   */
  readonly deadLetters?: number;
  /**
   * How old the queue's oldest message may be, for 3 minutes.
   * @default 15 minutes
   */
  readonly queueAge?: Duration;
  /**
   * How long an event may wait for an earlier version.
   * @default 20 minutes
   */
  readonly heldAge?: Duration;
  /**
   * How long an event may go on failing.
   * @default 1 hour
   */
  readonly failureAge?: Duration;
  /**
   * How long an event may wait in the inbox for its next attempts.
   * @default 15 minutes
   */
  readonly waitingAge?: Duration;
  /**
   * How many effects may have an unknown outcome, for 3 minutes, before the alarm fires.
   * @default 1
   */
  readonly unknownEffects?: number;
  /**
   * How long the monitor, the mapping or the worker may be silent.
   * @default 10 minutes
   */
  readonly silence?: Duration;
}

export type ConsumerAlarmName =
  | 'deadLetters'
  | 'deliveryDeadLetters'
  | 'droppedEvents'
  | 'queueAge'
  | 'heldTooLong'
  | 'failingTooLong'
  | 'waitingTooLong'
  | 'unknownEffects'
  | 'lostWork'
  | 'monitorSilent'
  | 'mappingSilent';

interface Watched extends Queues {
  readonly subscription: string;
  readonly inboxTableName: string;
  /** None if a worker polls. */
  readonly mapping: EventSourceMapping | undefined;
  readonly ruleDimensions: readonly Record<string, string>[];
}

/** The queue and the delivery DLQ share a key, so one fault can shut EventBridge out of both. */
function droppedEvents(subscription: string, dimensionsMap?: Record<string, string>): AlarmSpec {
  return {
    metric: new Metric({
      namespace: 'AWS/Events',
      metricName: 'InvocationsFailedToBeSentToDlq',
      dimensionsMap,
      statistic: 'Sum',
      // A drop leaves nothing behind to count, so a long period keeps the alarm on while somebody looks.
      period: Duration.minutes(15),
    }),
    threshold: 1,
    periods: 1,
    meaning: 'EventBridge could reach neither the queue nor its DLQ, and dropped events. Fix their key, then repair.',
    command: `verify --subscription ${subscription}`,
  };
}

/** SQS counts every poll as one or the other, wherever the worker's own logs go. */
function receivesOf(queue: IQueue): MathExpression {
  return new MathExpression({
    expression: 'FILL(received, 0) + FILL(none, 0)',
    usingMetrics: { received: queue.metricNumberOfMessagesReceived(), none: queue.metricNumberOfEmptyReceives() },
    label: 'Receives',
    period: PERIOD,
  });
}

export function consumerAlarms(
  parts: Watched,
  thresholds: ConsumerAlarmThresholds = {},
): Record<ConsumerAlarmName, AlarmSpec> {
  const dimensions = inboxDimensions(parts.inboxTableName, parts.subscription);
  const [firstRule, ...otherRules] = parts.ruleDimensions;
  const silence = silentMinutes(thresholds.silence);
  const list = (what: string): string => `list ${what} --subscription ${parts.subscription}`;
  return {
    deadLetters: {
      metric: depthOf(parts.deadLetterQueue),
      threshold: thresholds.deadLetters ?? 1,
      periods: 1,
      meaning: 'The handler gave up on events. Fix the cause, then redrive or discard them.',
      command: `failures --subscription ${parts.subscription}`,
    },
    deliveryDeadLetters: {
      metric: depthOf(parts.deliveryDeadLetterQueue),
      threshold: thresholds.deadLetters ?? 1,
      periods: 1,
      meaning: "EventBridge could not put events in the queue. Fix the queue's policy, then redrive them.",
      command: list('dead-letters'),
    },
    droppedEvents: droppedEvents(parts.subscription, firstRule),
    ...Object.fromEntries(
      otherRules.map((rule, index) => [`droppedEvents${index + 2}`, droppedEvents(parts.subscription, rule)]),
    ),
    queueAge: {
      metric: parts.queue.metricApproximateAgeOfOldestMessage({ statistic: 'Maximum', period: PERIOD }),
      threshold: seconds(thresholds.queueAge, 900),
      periods: 3,
      meaning: 'Events wait too long in the queue: the consumer is paused, throttled or too slow.',
      command: 'status',
    },
    heldTooLong: {
      metric: ownMetric('OldestHeldAge', dimensions, 'Maximum'),
      threshold: seconds(thresholds.heldAge, 1200),
      periods: 1,
      meaning: 'An aggregate is waiting for an earlier version. Replay or redrive that version, or skip it.',
      command: list('held'),
    },
    failingTooLong: {
      metric: ownMetric('OldestFailureAge', dimensions, 'Maximum'),
      threshold: seconds(thresholds.failureAge, 3600),
      periods: 1,
      meaning: 'An event has failed and is still not applied, though its message may be gone. Retry or discard it.',
      command: list('failed'),
    },
    waitingTooLong: {
      metric: ownMetric('OldestWaitingAge', dimensions, 'Maximum'),
      threshold: seconds(thresholds.waitingAge, 900),
      periods: 1,
      meaning: 'Events are waiting to be tried again, as in an outage. They are applied once its cause is fixed.',
      command: list('waiting'),
    },
    unknownEffects: {
      metric: ownMetric('UnknownEffects', dimensions, 'Maximum'),
      threshold: thresholds.unknownEffects ?? 1,
      periods: 3,
      meaning: 'An outside effect may or may not have happened. Ask the provider about its key, then resolve it.',
      command: list('effects'),
    },
    lostWork: lostWork(dimensions, 'The handler'),
    monitorSilent: {
      metric: ownMetric('MonitorRuns', dimensions, 'Sum'),
      periods: silence,
      meaning:
        'The inbox monitor is not running, so waiting events are not sent, and the alarms on the inbox are blind.',
      command: 'doctor',
    },
    mappingSilent: {
      metric: parts.mapping ? pollsOf(parts.mapping) : receivesOf(parts.queue),
      periods: silence,
      meaning: parts.mapping
        ? 'Lambda is not polling the queue: the consumer is paused, or its mapping is broken.'
        : 'No worker is polling the queue: none is running, or each is stuck or denied. See their logs.',
      command: 'doctor',
    },
  };
}
