import type { Duration } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { CLOCK_SKEW_MS } from '../../base/time.js';
import { DEFAULTS } from '../../deployment/settings.js';
import { LIMITS } from '../../events/limits.js';
import { seconds } from '../shared/common-props.js';
import type { OwnFunctionProps } from '../shared/functions.js';
import { inRange, type Requirement } from '../shared/requirements.js';
import type { OutboxAlarmThresholds } from './alarms.js';

/** Props for `Outbox`. Synthesis lists every value that is out of bounds. */
export interface OutboxProps extends OwnFunctionProps {
  /**
   * A table that was restored from an outbox's, or that has the same key and indexes. It needs a stream of new images.
   * Nothing is committed to a restored one, or published from it, until `outbox recover`.
   * @default - a new table
   */
  readonly table?: ITable;
  /**
   * The bus to publish to. It may be another stack's or another account's.
   * @default - a new bus
   */
  readonly bus?: IEventBus;
  /**
   * The name of the new bus. Set it if you deploy this stack twice to one account and region. Changing it replaces
   * the bus and every rule on it.
   * @default - a name made from the construct's path, which leaves out `stackName`
   */
  readonly busName?: string;
  /**
   * Where `bus` is another account's, the name of the bus that is made here to receive from it. Set it if you deploy
   * this stack twice to one account and region. Changing it replaces that bus and its rule.
   * @default - a name made from the construct's path, which leaves out `stackName`
   */
  readonly forwardingBusName?: string;
  /**
   * Where large payloads go: a bucket of yours, or `true` for a new one.
   * @default - none, so an event must fit in an item
   */
  readonly payloadBucket?: IBucket | true;
  /**
   * Writers store an envelope compressed when that saves a write unit. What is published and archived is the same.
   * Turn it off if code of yours reads the table's items or its stream.
   * @default true
   */
  readonly compress?: boolean;
  /**
   * Keeps every published event in S3, for `outbox backfill` and for queries: in a bucket of yours, or with `true` in a
   * new one. It starts with the events that the table has.
   * @default - none, so an event is gone after `eventRetention`
   */
  readonly archive?: IBucket | boolean;
  /**
   * What the archive's keys start with in a bucket of yours. With `table` it is required, since a restored table has
   * another name, and its history must stay in one place.
   * @default 'outbox/TABLE/'
   */
  readonly archivePrefix?: string;
  /**
   * Publishes a scheduled event within about two seconds of its time, through a delayed SQS message. It adds a queue
   * and a function.
   * @default false, so a scheduled event waits for the next sweep, up to a minute
   */
  readonly preciseTimers?: boolean;
  /**
   * The size above which a payload goes to the bucket.
   * @default 65536
   */
  readonly payloadThresholdBytes?: number;
  /**
   * How long an event can be replayed after it is published. At least 2 days.
   * @default 14 days
   */
  readonly eventRetention?: Duration;
  /**
   * How long an idempotency key is remembered. At least 1 hour.
   * @default 14 days
   */
  readonly receiptRetention?: Duration;
  /**
   * How long the relay or a sweeper has an event to itself. At least 5 seconds more than either one's timeout.
   * @default 60 seconds
   */
  readonly lease?: Duration;
  /**
   * How often an event may fail while the bus takes others, before it parks.
   * @default 10
   */
  readonly maxPublishAttempts?: number;
  /**
   * How long an event may go on failing, for any reason, before it parks. At least 10 minutes.
   * @default 3 days
   */
  readonly maxPublishTime?: Duration;
  /**
   * The most events that one sweep publishes. The rest wait for the next, a minute later.
   * @default 30000
   */
  readonly maxPublishesPerSweep?: number;
  /**
   * The most stream records that the relay takes at once. It never waits for a batch to fill.
   * @default 1000
   */
  readonly batchSize?: number;
  /**
   * How many relays read each shard of the stream.
   * @default 1
   */
  readonly parallelizationFactor?: number;
  /**
   * The memory of the relay and of the sweeper, in MB. At least 256.
   * @default 1024
   */
  readonly memorySize?: number;
  /**
   * The timeout of the relay's function. At least 15 seconds.
   * @default 30 seconds
   */
  readonly relayTimeout?: Duration;
  /**
   * The timeout of the sweeper's function. At least 15 seconds.
   * @default 55 seconds
   */
  readonly sweeperTimeout?: Duration;
  /**
   * When the alarms fire.
   * @default - each threshold's own default
   */
  readonly alarmThresholds?: OutboxAlarmThresholds;
  /**
   * Whether to make a CloudWatch dashboard for this outbox and the consumers of its bus.
   * @default true, unless `monitoring` is `'none'`
   */
  readonly dashboard?: boolean;
}

export function outboxValues(props: OutboxProps) {
  return {
    leaseSeconds: seconds(props.lease, DEFAULTS.leaseSeconds),
    eventRetentionSeconds: seconds(props.eventRetention, DEFAULTS.eventRetentionSeconds),
    receiptRetentionSeconds: seconds(props.receiptRetention, DEFAULTS.receiptRetentionSeconds),
    payloadThresholdBytes: props.payloadThresholdBytes ?? DEFAULTS.payloadThresholdBytes,
    maxPublishAttempts: props.maxPublishAttempts ?? DEFAULTS.maxPublishAttempts,
    maxPublishSeconds: seconds(props.maxPublishTime, DEFAULTS.maxPublishSeconds),
    maxPublishesPerSweep: props.maxPublishesPerSweep ?? DEFAULTS.maxPublishesPerSweep,
    relayTimeoutSeconds: seconds(props.relayTimeout, 30),
    sweeperTimeoutSeconds: seconds(props.sweeperTimeout, 55),
    batchSize: props.batchSize ?? 1000,
    memorySize: props.memorySize ?? 1024,
  };
}

export type OutboxValues = ReturnType<typeof outboxValues>;

export function outboxRequirements(props: OutboxProps, values: OutboxValues): Requirement[] {
  const shortestLease = Math.max(values.relayTimeoutSeconds, values.sweeperTimeoutSeconds) + CLOCK_SKEW_MS / 1000;
  return [
    [!(props.bus && props.busName), 'busName names a new bus, so it cannot go with bus. Leave one out.'],
    [
      typeof props.archive === 'object' ? !props.table || !!props.archivePrefix : !props.archivePrefix,
      "archivePrefix goes with a bucket of yours as archive, and table then needs it. After a restore, give 'outbox/OLD_TABLE/'.",
    ],
    [props.archivePrefix?.endsWith('/') ?? true, 'archivePrefix must end in a slash.'],
    inRange(
      'lease, in seconds,',
      values.leaseSeconds,
      shortestLease,
      Infinity,
      "it must outlast the relay's and the sweeper's timeouts",
    ),
    inRange('relayTimeout, in seconds,', values.relayTimeoutSeconds, 15, 900),
    inRange('sweeperTimeout, in seconds,', values.sweeperTimeoutSeconds, 15, 900),
    inRange(
      'eventRetention, in seconds,',
      values.eventRetentionSeconds,
      172_800,
      Infinity,
      "events must outlive the stream's day and the bus's, to be replayed",
    ),
    inRange(
      'receiptRetention, in seconds,',
      values.receiptRetentionSeconds,
      3600,
      Infinity,
      "a key must outlive its caller's retries",
    ),
    inRange(
      'maxPublishTime, in seconds,',
      values.maxPublishSeconds,
      600,
      Infinity,
      'a short outage would park every event',
    ),
    inRange('maxPublishAttempts', values.maxPublishAttempts, 1, Infinity),
    inRange('maxPublishesPerSweep', values.maxPublishesPerSweep, 1, Infinity),
    inRange('payloadThresholdBytes', values.payloadThresholdBytes, 1, LIMITS.envelopeBytes),
    inRange('batchSize', values.batchSize, 1, 10_000),
    inRange('memorySize', values.memorySize, 256, 10_240),
  ];
}
