import { Duration, Stack } from 'aws-cdk-lib';
import type { Table } from 'aws-cdk-lib/aws-dynamodb';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import {
  EventSourceMapping,
  FilterCriteria,
  type Function as LambdaFunction,
  StartingPosition,
} from 'aws-cdk-lib/aws-lambda';
import type { CfnBucket, IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import {
  ARCHIVER_RECORD_AGE_SECONDS,
  ARCHIVER_TIMEOUT_SECONDS,
  ARCHIVER_VARIABLE,
  type ArchiveLocation,
  OBJECT_SUFFIX,
  REPAIR_SUFFIX,
} from '../../deployment/archive.js';
import { PAYLOAD_PREFIX, versioned } from '../../deployment/settings.js';
import { type AlarmSpec, mappingMetric, mappingMetrics, PERIOD, pollsOf, silentMinutes } from '../shared/alarms.js';
import { seconds } from '../shared/common-props.js';
import { createFunction } from '../shared/functions.js';
import type { Requirement } from '../shared/requirements.js';
import { grantStream } from '../shared/tables.js';
import type { OutboxAlarmThresholds } from './alarms.js';
import { createBucket, grantList, grantObjects } from './buckets.js';
import type { OutboxProps } from './props.js';

/** Lambda's largest batch and longest window, since S3 bills by the request. A batch also closes at 6 MB. */
const BATCH_SIZE = 10_000;
const WINDOW = Duration.minutes(5);

/** The parts of an `Outbox` that keep its history. */
export interface OutboxArchive {
  /** Holds every published event, as gzipped JSON lines. */
  readonly bucket: IBucket;
  /** What the archive's keys start with: nothing in a bucket of its own, and `outbox/TABLE/` in one of yours. */
  readonly prefix: string;
  /** Writes published events to the bucket. */
  readonly archiver: LambdaFunction;
  /** Feeds the table's stream to the archiver. */
  readonly mapping: EventSourceMapping;
}

export function locationOf({ bucket, prefix }: Pick<OutboxArchive, 'bucket' | 'prefix'>): ArchiveLocation {
  return { bucket: bucket.bucketName, prefix };
}

export function createArchive(scope: Construct, table: Table, props: OutboxProps): OutboxArchive | undefined {
  if (!props.archive) return undefined;
  const place =
    props.archive === true
      ? { bucket: createBucket(scope, 'Archive', props), prefix: '' }
      : { bucket: props.archive, prefix: `outbox/${table.tableName}/` };
  const archiver = createFunction(scope, 'Archiver', props, {
    name: 'archiver',
    description: "Writes published events from the outbox table's stream to S3",
    timeoutSeconds: ARCHIVER_TIMEOUT_SECONDS,
    memorySize: 512,
    environment: { [ARCHIVER_VARIABLE]: Stack.of(scope).toJsonString(versioned(locationOf(place))) },
  });
  grantStream(table, archiver);
  grantObjects(place.bucket, archiver, `${place.prefix}dt=*${OBJECT_SUFFIX}`, 's3:PutObject');
  const mapping = new EventSourceMapping(scope, 'ArchiveMapping', {
    target: archiver,
    eventSourceArn: table.tableStreamArn,
    startingPosition: StartingPosition.TRIM_HORIZON,
    filters: [
      FilterCriteria.filter({ dynamodb: { NewImage: { kind: { S: ['event'] }, status: { S: ['published'] } } } }),
    ],
    batchSize: BATCH_SIZE,
    maxBatchingWindow: WINDOW,
    // Retries have no limit but this age: what fails is S3 or a grant, and never one record.
    maxRecordAge: Duration.seconds(ARCHIVER_RECORD_AGE_SECONDS),
    metricsConfig: mappingMetrics(props),
  });
  return { ...place, archiver, mapping };
}

export function grantReadArchive({ bucket, prefix }: OutboxArchive, grantee: IGrantable): void {
  grantList(bucket, grantee);
  grantObjects(bucket, grantee, `${prefix}dt=*`, 's3:GetObject');
}

export function grantRepairArchive({ bucket, prefix }: OutboxArchive, grantee: IGrantable): void {
  grantObjects(bucket, grantee, `${prefix}dt=*${REPAIR_SUFFIX}`, 's3:PutObject');
}

export function grantRewriteArchive(archive: OutboxArchive, grantee: IGrantable): void {
  grantReadArchive(archive, grantee);
  grantObjects(archive.bucket, grantee, `${archive.prefix}dt=*`, 's3:PutObject');
}

/** The most days that a lifecycle rule of the bucket leaves a key that starts with `start`. An imported one does not say. */
function daysKept(bucket: IBucket, start: string): number {
  const { lifecycleConfiguration } = (bucket.node.defaultChild ?? {}) as Partial<CfnBucket>;
  const rules: CfnBucket.RuleProperty[] = Stack.of(bucket).resolve(lifecycleConfiguration)?.rules ?? [];
  const covering = rules.filter(
    ({ status, prefix = '', tagFilters }) =>
      status === 'Enabled' && !tagFilters && typeof prefix === 'string' && start.startsWith(prefix),
  );
  return Math.min(...covering.map((rule) => rule.expirationInDays ?? (rule.expirationDate ? 0 : Infinity)));
}

/** The archive holds only the reference to a large payload. */
export function payloadsOutliveArchive(archive?: OutboxArchive, payloadBucket?: IBucket): Requirement {
  const met =
    !archive || !payloadBucket || !(daysKept(payloadBucket, PAYLOAD_PREFIX) < daysKept(archive.bucket, archive.prefix));
  return [
    met,
    'A lifecycle rule of payloadBucket expires payloads while the archive still refers to them. Remove the rule, or ' +
      "expire the archive's objects no later.",
  ];
}

export function archiveAlarms(
  { archiver, mapping }: OutboxArchive,
  thresholds: OutboxAlarmThresholds = {},
): Record<string, AlarmSpec> {
  const repair = 'Once it runs again, repair the archive before the table lets those events go.';
  return {
    archiveLag: {
      metric: archiver.metric('IteratorAge', { statistic: 'Maximum', period: PERIOD }),
      threshold: seconds(thresholds.archiveLag, 1800) * 1000,
      periods: 1,
      meaning: 'The archiver is failing or behind the stream, and what it has not written in 23 hours is dropped.',
      command: 'doctor',
    },
    archiveDropped: {
      metric: mappingMetric(mapping, 'DroppedEventCount', 'Sum'),
      threshold: 1,
      periods: 1,
      meaning: `The archiver was too late for some events, so the archive has a gap. ${repair}`,
      command: 'verify --archive --repair',
    },
    archiverSilent: {
      metric: pollsOf(mapping),
      periods: silentMinutes(thresholds.silence),
      meaning: `Lambda is not polling the stream for the archiver, which leaves a gap after 23 hours. ${repair}`,
      command: 'verify --archive --repair',
    },
  };
}
