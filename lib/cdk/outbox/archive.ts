import { Stack } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { CfnBucket, IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { SECOND } from '../../base/time.js';
import {
  ARCHIVER_VARIABLE,
  type ArchiveLocation,
  type ArchiverSettings,
  OBJECT_SUFFIX,
  REPAIR_SUFFIX,
} from '../../deployment/archive.js';
import { outboxDimensions } from '../../deployment/metric-names.js';
import { PAYLOAD_PREFIX, versioned } from '../../deployment/settings.js';
import { OPEN_INDEX } from '../../store/dynamo/schema.js';
import { ARCHIVE_RECORD_KEY } from '../../store/outbox/archive-record.js';
import { HOLD_MS } from '../../store/outbox/holding.js';
import { type AlarmSpec, ownMetric, silentMinutes } from '../shared/alarms.js';
import { seconds } from '../shared/common-props.js';
import { createFunction } from '../shared/functions.js';
import { allowIf } from '../shared/grants.js';
import type { Requirement } from '../shared/requirements.js';
import { grantTable, originOf } from '../shared/tables.js';
import type { OutboxAlarmThresholds } from './alarms.js';
import { createBucket, grantList, grantObjects } from './buckets.js';
import type { OutboxProps } from './props.js';

/** The parts of an `Outbox` that keep its history. */
export interface OutboxArchive {
  /** Holds every published event, as gzipped JSON lines. */
  readonly bucket: IBucket;
  /** What the archive's keys start with: nothing in a bucket of its own, and `outbox/TABLE/` in one of yours. */
  readonly prefix: string;
  /** Runs each minute, and copies published events to the bucket. */
  readonly archiver: LambdaFunction;
}

export function locationOf({ bucket, prefix }: Pick<OutboxArchive, 'bucket' | 'prefix'>): ArchiveLocation {
  return { bucket: bucket.bucketName, prefix };
}

export function createArchive(scope: Construct, table: ITable, props: OutboxProps): OutboxArchive | undefined {
  if (!props.archive) return undefined;
  const place =
    props.archive === true
      ? { bucket: createBucket(scope, 'Archive', props), prefix: '' }
      : { bucket: props.archive, prefix: props.archivePrefix ?? `outbox/${table.tableName}/` };
  const settings: ArchiverSettings = {
    ...locationOf(place),
    tableName: table.tableName,
    tableOrigin: originOf(props),
    monitoring: props.monitoring,
  };
  const archiver = createFunction(scope, 'Archiver', props, {
    name: 'archiver',
    description: 'Copies published events from the outbox table to S3',
    // Erasure counts on this.
    timeoutSeconds: HOLD_MS / SECOND,
    memorySize: 1024,
    environment: { [ARCHIVER_VARIABLE]: Stack.of(scope).toJsonString(versioned(settings)) },
  });
  grantTable(table, archiver, ['GetItem', 'BatchGetItem', 'Scan', 'DescribeTable'], [OPEN_INDEX]);
  allowIf(archiver, ['dynamodb:PutItem'], table.tableArn, {
    'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': [ARCHIVE_RECORD_KEY] },
  });
  grantObjects(place.bucket, archiver, `${place.prefix}dt=*${OBJECT_SUFFIX}`, 's3:PutObject');
  return { ...place, archiver };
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

export function archiveAlarms(tableName: string, thresholds: OutboxAlarmThresholds = {}): Record<string, AlarmSpec> {
  return {
    archiveLag: {
      id: 'ArchiveBehind',
      metric: ownMetric('ArchiveLag', outboxDimensions(tableName), 'Maximum'),
      threshold: seconds(thresholds.archiveLag, 1800),
      orSilent: true,
      periods: silentMinutes(thresholds.silence),
      meaning:
        'The archiver is failing, behind or not running. It catches up by itself, while the table has the events.',
      command: 'doctor',
    },
  };
}
