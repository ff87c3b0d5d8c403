import { Duration, Stack } from 'aws-cdk-lib';
import {
  Alarm,
  type CfnAlarm,
  ComparisonOperator,
  type MathExpression,
  Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { OutboxError } from '../../base/errors.js';
import { METRIC_NAMESPACE, type MetricName } from '../../deployment/metric-names.js';
import { isMonitored } from '../../deployment/settings.js';
import type { CommonProps } from './common-props.js';

export const PERIOD = Duration.minutes(1);

/** For the rest of a deploy, and for a new mapping to start polling. */
const STARTUP_MINUTES = 10;
const LONGEST_WARM_UP_MINUTES = 2880;

export function ownMetric(metricName: MetricName, dimensionsMap: Record<string, string>, statistic: string): Metric {
  return new Metric({ namespace: METRIC_NAMESPACE, metricName, dimensionsMap, statistic, period: PERIOD });
}

/** What SQS moves to a DLQ does not count as sent, so only the depth shows it. */
export function depthOf(queue: IQueue): Metric {
  return queue.metricApproximateNumberOfMessagesVisible({ statistic: 'Maximum', period: PERIOD });
}

export interface AlarmSpec {
  /** Of its construct, if that is not its name. Only a new alarm warms up, so one that turns to silence needs a new id. */
  readonly id?: string;
  readonly metric: Metric | MathExpression;
  /** The alarm fires at or above this. Without one, it fires when the metric is silent. */
  readonly threshold?: number;
  /** It fires on silence as well as at the threshold. */
  readonly orSilent?: boolean;
  /** For how many of the metric's periods in a row. */
  readonly periods: number;
  readonly meaning: string;
  /** The arguments of the `outbox` command to run. */
  readonly command: string;
}

/** A loss leaves nothing behind to count, so a long period keeps the alarm on while somebody looks. */
export function lostWork(dimensions: Record<string, string>, culprit: string): AlarmSpec {
  return {
    metric: ownMetric('LostWork', dimensions, 'Sum').with({ period: Duration.minutes(15) }),
    threshold: 1,
    periods: 1,
    meaning: `${culprit} used tx after its commit, and that work was lost. Its log has the event ids under LOST_WORK.`,
    command: 'show EVENT_ID',
  };
}

/** A new alarm counts the time before its metric existed as silence, and would page on the first deploy. */
function warmUp(alarm: Alarm, windowMinutes: number): void {
  // An override, since the oldest CDK that is supported does not have the property.
  (alarm.node.defaultChild as CfnAlarm).addPropertyOverride('WarmUpConfiguration', {
    WarmUpPeriodDurationInMinutes: Math.min(windowMinutes + STARTUP_MINUTES, LONGEST_WARM_UP_MINUTES),
  });
}

/** It lists as empty. Its type promises each alarm, so asking for one explains itself instead of giving undefined. */
function noAlarms<Name extends string>(owner: Construct, names: string[]): Record<Name, Alarm> {
  const refuse = (name: string) => (): never => {
    throw new OutboxError('INVALID_CONFIG', `${owner.node.path} has no ${name} alarm, since its monitoring is 'none'.`);
  };
  const getters = Object.fromEntries(names.map((name) => [name, { get: refuse(name) }]));
  return Object.defineProperties({} as Record<Name, Alarm>, getters);
}

/** Every alarm is made here, so that `monitoring: 'none'` waives them all. */
export function createAlarms<Name extends string>(
  owner: Construct,
  specs: Record<Name, AlarmSpec>,
  props: CommonProps,
): Record<Name, Alarm> {
  if (!isMonitored(props)) return noAlarms(owner, Object.keys(specs));
  const actions = props.alarmActions ?? [];
  const scope = new Construct(owner, 'Alarms');
  const entries = Object.entries<AlarmSpec>(specs).map(([name, spec]) => {
    const { metric, threshold, periods, meaning, command } = spec;
    const onSilence = threshold === undefined || spec.orSilent;
    const alarm = new Alarm(scope, spec.id ?? name.charAt(0).toUpperCase() + name.slice(1), {
      metric,
      threshold: threshold ?? 1,
      evaluationPeriods: periods,
      comparisonOperator:
        threshold === undefined
          ? ComparisonOperator.LESS_THAN_THRESHOLD
          : ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
      treatMissingData: onSilence ? TreatMissingData.BREACHING : TreatMissingData.NOT_BREACHING,
      alarmDescription: `${owner.node.path}: ${meaning} Run: npx outbox ${command} --stack ${Stack.of(owner).stackName}`,
    });
    if (onSilence) warmUp(alarm, periods * metric.period.toMinutes());
    if (actions.length > 0) alarm.addAlarmAction(...actions);
    return [name, alarm];
  });
  return Object.fromEntries(entries);
}

/** Whole minutes of silence, as an alarm counts them. */
export function silentMinutes(silence: Duration | undefined): number {
  return Math.max(1, Math.ceil((silence?.toSeconds() ?? 600) / 60));
}
