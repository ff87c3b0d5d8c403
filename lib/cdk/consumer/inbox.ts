import { type Duration, Stack } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { OUTPUT_FORMAT } from '../../deployment/outputs.js';
import { DEFAULTS, type TableSettings } from '../../deployment/settings.js';
import { joinKey } from '../../store/dynamo/keys.js';
import { ATTENTION_INDEX, INBOX_INDEXES } from '../../store/dynamo/schema.js';
import { type CommonProps, seconds } from '../shared/common-props.js';
import { createFunction, OWN_FUNCTION_KINDS, type OwnFunctionProps } from '../shared/functions.js';
import { allow, allowIf } from '../shared/grants.js';
import { checkProps, DURATION, type Kinds } from '../shared/prop-kinds.js';
import { requireAtSynth } from '../shared/requirements.js';
import { describeForOperator } from '../shared/settings.js';
import { createTable, grantEraseTable, grantFindOldTable, grantTable, originOf, TABLE } from '../shared/tables.js';
import { MonitorGrants } from './monitor-grants.js';
import { MonitorSchedule } from './monitor-schedule.js';

/** Props for `Inbox`. Its consumers inherit those that they also have. */
export interface InboxProps extends OwnFunctionProps {
  /**
   * How long it is remembered that an event was applied, or an effect done. It must outlast every way in which the
   * event can arrive again.
   * @default 45 days
   */
  readonly markerRetention?: Duration;
  /**
   * A table that was restored from an inbox's, or that has the same key and index. Nothing is applied from a restored one
   * until `outbox recover`.
   * @default - a new table
   */
  readonly table?: ITable;
}

export const INBOX_KINDS: Kinds<InboxProps> = { ...OWN_FUNCTION_KINDS, markerRetention: DURATION, table: TABLE };

/**
 * The table in which consumers record the events that they have applied, so that a duplicate does nothing. Consumers
 * can share one if their subscriptions' names differ.
 *
 * Do not rename or move it once it is deployed. CloudFormation would make a new, empty table, unless you give it its `table`.
 *
 * @example
 * ```ts
 * import { Duration, type Stack } from 'aws-cdk-lib';
 * import { Inbox } from 'dynamodb-outbox/cdk';
 *
 * declare const stack: Stack;
 *
 * new Inbox(stack, 'Inbox', { markerRetention: Duration.days(90) });
 * ```
 */
export class Inbox extends Construct {
  /** Holds the markers of applied events, and failures, cursors, held events and effects. */
  readonly table: ITable;
  /** Runs each minute for each consumer. It recovers lost events, sends waiting ones again, and measures what is not settled. */
  readonly monitor: LambdaFunction;
  /** @internal */
  readonly monitorGrants: MonitorGrants;
  /** @internal */
  readonly monitorSchedule: MonitorSchedule;
  /** @internal */
  readonly tableOrigin: TableSettings['tableOrigin'];
  /** @internal */
  readonly markerRetentionSeconds: number;
  /**
   * What its consumers inherit.
   * @internal
   */
  readonly common: CommonProps;
  /** @internal */
  readonly subscriptions: string[] = [];

  constructor(scope: Construct, id: string, props: InboxProps = {}) {
    super(scope, id);
    checkProps(this.node.path, props, INBOX_KINDS);
    this.common = props;
    this.markerRetentionSeconds = seconds(props.markerRetention, DEFAULTS.markerRetentionSeconds);
    this.table = createTable(this, 'inbox', props, INBOX_INDEXES);
    this.tableOrigin = originOf(props);
    this.monitor = createFunction(this, 'Monitor', props, {
      name: 'inbox-monitor',
      description: 'Recovers lost events, sends waiting ones again, and measures what is not settled',
      timeoutSeconds: 50,
      // A whole core, for a run that sends 20,000 events.
      memorySize: 1769,
    });
    this.monitorGrants = new MonitorGrants(this.monitor, this.table, props.encryptionKey);
    this.monitorSchedule = new MonitorSchedule(this, this.monitor);
    const { tableName } = this.table;
    describeForOperator(this, { dynamodbOutbox: OUTPUT_FORMAT, kind: 'inbox', path: this.node.path, tableName });
    requireAtSynth(this, () =>
      this.subscriptions.map((name, index) => [
        this.subscriptions.indexOf(name) === index,
        `Two consumers have the subscription name ${name}, as name or storedAs, so each would drop what the other applied. Rename one.`,
      ]),
    );
  }

  /** Lets `grantee` run `outbox retire` on this inbox, with or without consumers. A consumer's `grantOperate` includes it. */
  grantRetire(grantee: IGrantable): void {
    grantTable(this.table, grantee, ['GetItem', 'PutItem'], [ATTENTION_INDEX]);
    allowIf(grantee, ['dynamodb:DeleteItem'], this.table.tableArn, {
      'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [joinKey('held', '*')] },
    });
    allow(grantee, ['cloudformation:DescribeStacks'], Stack.of(this).stackId);
  }

  /** Lets `grantee` run `outbox erase` on this inbox, with or without consumers. A consumer's `grantErase` includes it. */
  grantErase(grantee: IGrantable): void {
    grantEraseTable(this.table, grantee);
  }

  /**
   * What `outbox recover` needs beyond the rest of a consumer's `grantOperate`. It looks in `emitsTo` for what was emitted.
   * @internal
   */
  grantRecover(grantee: IGrantable, emitsTo?: ITable): void {
    if (this.tableOrigin !== 'given') return;
    grantFindOldTable(this.table, grantee);
    if (emitsTo) grantTable(emitsTo, grantee, ['Scan']);
    allowIf(grantee, ['dynamodb:UpdateItem'], this.table.tableArn, {
      'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [joinKey('marker', '*')] },
    });
  }
}
