import type { Duration } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { outboxDimensions } from '../../deployment/metric-names.js';
import { type AlarmSpec, lostWork, ownMetric, PERIOD, silentMinutes } from '../shared/alarms.js';
import { seconds } from '../shared/common-props.js';

/** When an `Outbox`'s alarms fire. */
export interface OutboxAlarmThresholds {
  /**
   * How far the relay may be behind the stream, for 3 minutes.
   * @default 1 minute
   */
  readonly iteratorAge?: Duration;
  /**
   * How long an event may wait to be published, for 3 minutes.
   * @default 5 minutes
   */
  readonly oldestUnpublishedAge?: Duration;
  /**
   * How many parked events fire the alarm.
   * @default 1
   */
  readonly parkedEvents?: number;
  /**
   * How long the sweeper, the archiver or the heartbeat may be silent.
   * @default 10 minutes
   */
  readonly silence?: Duration;
  /**
   * How far the archiver may be behind, for as long as `silence`. A healthy one is up to 6 minutes behind.
   * @default 30 minutes
   */
  readonly archiveLag?: Duration;
}

export type OutboxAlarmName =
  'iteratorAge' | 'oldestUnpublished' | 'parkedEvents' | 'sweeperSilent' | 'heartbeat' | 'lostWork';

export function outboxAlarms(
  parts: { tableName: string; busName: string; relay: IFunction },
  thresholds: OutboxAlarmThresholds = {},
): Record<OutboxAlarmName, AlarmSpec> {
  const dimensions = outboxDimensions(parts.tableName);
  const silence = silentMinutes(thresholds.silence);
  return {
    iteratorAge: {
      metric: parts.relay.metric('IteratorAge', { statistic: 'Maximum', period: PERIOD }),
      threshold: seconds(thresholds.iteratorAge, 60) * 1000,
      periods: 3,
      meaning:
        'The relay is behind the stream, so events are late. The sweeper publishes what the relay has not reached.',
      command: 'status',
    },
    oldestUnpublished: {
      metric: ownMetric('OldestUnpublishedAge', dimensions, 'Maximum'),
      threshold: seconds(thresholds.oldestUnpublishedAge, 300),
      periods: 3,
      meaning: 'Committed events are not reaching the bus. They are kept and retried, and each shows its last error.',
      command: 'list pending',
    },
    parkedEvents: {
      metric: ownMetric('ParkedEvents', dimensions, 'Maximum'),
      threshold: thresholds.parkedEvents ?? 1,
      periods: 1,
      meaning: 'Events could not be published, and wait for someone to retry or discard them.',
      command: 'list parked',
    },
    sweeperSilent: {
      metric: ownMetric('Sweeps', dimensions, 'Sum'),
      periods: silence,
      meaning:
        'No sweep has finished, so nothing retries or publishes scheduled events, and the age and parked alarms are blind.',
      command: 'doctor',
    },
    heartbeat: {
      metric: ownMetric('HeartbeatLatency', dimensions, 'SampleCount'),
      periods: silence,
      meaning: `The way to the bus is broken: the relay's mapping, the relay, or the bus ${parts.busName} itself.`,
      command: 'doctor',
    },
    lostWork: lostWork(dimensions, 'A transact function'),
  };
}
