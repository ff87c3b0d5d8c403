import { Duration } from 'aws-cdk-lib';
import { MathExpression, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import { chunk } from '../../base/batches.js';
import { inboxDimensions } from '../../deployment/metric-names.js';
import type { MonitorThresholds } from '../../deployment/settings.js';
import { type AlarmSpec, depthOf, lostWork, ownMetric, PERIOD, silentMinutes } from '../shared/alarms.js';
import { seconds } from '../shared/common-props.js';
import type { Queues } from '../shared/queues.js';

/** When a `Consumer`'s alarms fire. */
export interface ConsumerAlarmThresholds {
  /**
   * How many messages in the dead-letter queue fire its alarm.
   * @default 1
   */
  readonly deadLetters?: number;
  /**
   * How old the queue's oldest message may be, for 3 minutes.
   * @default - 15 minutes, and for a worker whose timeout is longer, that timeout more
   */
  readonly queueAge?: Duration;
  /**
   * How long an event may be held for an earlier version, before `stuck` fires.
   * @default 20 minutes
   */
  readonly heldAge?: Duration;
  /**
   * How long an event may go on failing, before `stuck` fires.
   * @default 1 hour
   */
  readonly failureAge?: Duration;
  /**
   * How long an event may wait in the inbox for its next attempts, before `stuck` fires.
   * @default 15 minutes
   */
  readonly waitingAge?: Duration;
  /**
   * How many effects may have an unknown outcome, for 3 minutes, before the alarm fires.
   * @default 1
   */
  readonly unknownEffects?: number;
  /**
   * How far verification may be behind the present, before `delivery` fires. It is 5 to 10 minutes behind when all is well.
   * @default 1 hour
   */
  readonly verificationLag?: Duration;
  /**
   * How long the monitor may be silent, before `stuck` fires. That alarm also takes this long to end.
   * @default 10 minutes
   */
  readonly silence?: Duration;
}

export type ConsumerAlarmName = 'deadLetters' | 'unknownEffects' | 'queueAge' | 'lostWork' | 'stuck' | 'delivery';

interface Watched extends Queues {
  readonly subscription: string;
  readonly inboxTableName: string;
  /** The rules that may drop an event which no outbox can give back. */
  readonly unverifiedRules: readonly Record<string, string>[];
}

/** A recovery or a drop leaves nothing behind to count, so a long period keeps the alarm on while somebody looks. */
const DELIVERY_PERIOD = Duration.minutes(15);
const METRICS_IN_AN_ALARM = 10;

/** The thresholds that the monitor itself applies. */
export function monitorThresholds(given: ConsumerAlarmThresholds = {}, sagaAge?: number): MonitorThresholds {
  return {
    heldAge: seconds(given.heldAge, 1200),
    failureAge: seconds(given.failureAge, 3600),
    waitingAge: seconds(given.waitingAge, 900),
    verificationLag: seconds(given.verificationLag, 3600),
    sagaAge,
  };
}

function sumOf(metrics: readonly Metric[]): Metric | MathExpression {
  if (metrics.length === 1) return metrics[0] as Metric;
  const usingMetrics = Object.fromEntries(metrics.map((metric, index) => [`m${index + 1}`, metric]));
  const expression = `SUM([${Object.keys(usingMetrics).join(', ')}])`;
  return new MathExpression({ expression, usingMetrics, label: 'Delivery problems', period: DELIVERY_PERIOD });
}

/** One alarm, unless there are too many rules for it. The rest are then `delivery2` and so on. */
function deliveryAlarms(
  dimensions: Record<string, string>,
  { unverifiedRules }: Watched,
): Record<'delivery', AlarmSpec> {
  const period = DELIVERY_PERIOD;
  const drops = { namespace: 'AWS/Events', metricName: 'InvocationsFailedToBeSentToDlq', statistic: 'Sum', period };
  const metrics = [
    ownMetric('DeliveryProblems', dimensions, 'Sum').with({ period }),
    ...unverifiedRules.map((dimensionsMap) => new Metric({ ...drops, dimensionsMap })),
  ];
  const alarms = chunk(metrics, METRICS_IN_AN_ALARM).map((some, index) => [
    index === 0 ? 'delivery' : `delivery${index + 1}`,
    {
      metric: sumOf(some),
      threshold: 1,
      periods: 1,
      meaning: 'Events were lost on their way and had to be recovered, cannot be verified, or were dropped.',
      command: 'doctor',
    },
  ]);
  return Object.fromEntries(alarms);
}

export function consumerAlarms(
  parts: Watched,
  thresholds: ConsumerAlarmThresholds = {},
): Record<ConsumerAlarmName, AlarmSpec> {
  const dimensions = inboxDimensions(parts.inboxTableName, parts.subscription);
  const narrowed = (command: string): string => `${command} --subscription ${parts.subscription}`;
  // One long period, since several short ones in a row would add their time to every threshold.
  const silence = Duration.minutes(silentMinutes(thresholds.silence));
  return {
    deadLetters: {
      metric: depthOf(parts.deadLetterQueue),
      threshold: thresholds.deadLetters ?? 1,
      periods: 1,
      meaning: 'The handler gave up on events. Fix the cause, then redrive or discard them.',
      command: narrowed('failures'),
    },
    unknownEffects: {
      metric: ownMetric('UnknownEffects', dimensions, 'Maximum'),
      threshold: thresholds.unknownEffects ?? 1,
      periods: 3,
      meaning: 'An outside effect may or may not have happened. Ask the provider about its key, then resolve it.',
      command: narrowed('list effects'),
    },
    queueAge: {
      metric: parts.queue.metricApproximateAgeOfOldestMessage({ statistic: 'Maximum', period: PERIOD }),
      threshold: seconds(thresholds.queueAge, 900),
      periods: 3,
      meaning: 'Events wait too long in the queue: the consumer is paused, not polling, throttled or too slow.',
      command: 'status',
    },
    lostWork: lostWork(dimensions, 'The handler'),
    stuck: {
      metric: ownMetric('StuckStates', dimensions, 'Maximum').with({ period: silence }),
      threshold: 1,
      orSilent: true,
      periods: 1,
      meaning: 'An event is held, failing or waiting, or a saga is open, for too long. Or the monitor is not running.',
      command: 'status',
    },
    ...deliveryAlarms(dimensions, parts),
  };
}
