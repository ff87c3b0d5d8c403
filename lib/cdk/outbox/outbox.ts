import { Duration, Resource, Stack } from 'aws-cdk-lib';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import { type ITable, StreamViewType } from 'aws-cdk-lib/aws-dynamodb';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import {
  EventSourceMapping,
  FilterCriteria,
  type Function as LambdaFunction,
  StartingPosition,
} from 'aws-cdk-lib/aws-lambda';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { OUTPUT_FORMAT, type Route } from '../../deployment/outputs.js';
import {
  isMonitored,
  PAYLOAD_PREFIX,
  RELAY_VARIABLE,
  type RelaySettings,
  versioned,
  WRITER_VARIABLE,
  type WriterSettings,
} from '../../deployment/settings.js';
import { HEARTBEAT_TYPE, OWN_SOURCE } from '../../events/heartbeat.js';
import { joinKey } from '../../store/dynamo/keys.js';
import { OPEN_INDEX, OUTBOX_INDEXES } from '../../store/dynamo/schema.js';
import { createAlarms } from '../shared/alarms.js';
import { type BusConsumer, joinAsOutbox, membersOf } from '../shared/bus-members.js';
import { createBus, sameRegion } from '../shared/buses.js';
import { addConsumerRow, createDashboard } from '../shared/dashboard.js';
import { createFunction } from '../shared/functions.js';
import { allow, allowIf, grantWiring } from '../shared/grants.js';
import { checkProps } from '../shared/prop-kinds.js';
import { requireAtSynth } from '../shared/requirements.js';
import { everyMinute, ruleOn } from '../shared/rules.js';
import { addSettings, describeForOperator, functionBehind } from '../shared/settings.js';
import {
  createTable,
  grantEraseTable,
  grantFindOldTable,
  grantRecognise,
  grantStream,
  grantTable,
  originOf,
} from '../shared/tables.js';
import { type OutboxAlarmName, outboxAlarms } from './alarms.js';
import {
  archiveAlarms,
  createArchive,
  grantReadArchive,
  grantRepairArchive,
  grantRewriteArchive,
  locationOf,
  type OutboxArchive,
  payloadsOutliveArchive,
} from './archive.js';
import { createBucket, grantList, grantObjects } from './buckets.js';
import { OUTBOX_KINDS } from './kinds.js';
import { type OutboxProps, type OutboxValues, outboxRequirements, outboxValues } from './props.js';
import { ImportedOutbox, type OutboxAttributes, type OutboxSource } from './source.js';
import { createTimers, type OutboxTimers, timerAlarms } from './timers.js';

/**
 * A table for events, and all that publishes them to an EventBridge bus: the relay on the table's stream, the sweeper
 * that retries, a heartbeat, alarms and a dashboard.
 *
 * Do not rename or move it once it is deployed. CloudFormation would make a new, empty table, unless you give it its `table`.
 *
 * @example
 * ```ts
 * import type { Stack } from 'aws-cdk-lib';
 * import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
 * import { Outbox } from 'dynamodb-outbox/cdk';
 *
 * declare const stack: Stack;
 * declare const placeOrder: LambdaFunction;
 *
 * const outbox = new Outbox(stack, 'Outbox');
 * outbox.grantWrite(placeOrder); // createOutbox() now works in that function
 * ```
 */
export class Outbox extends Construct implements OutboxSource {
  /** An outbox of another app or account, for a `Consumer`'s `outboxes`. Its table is in its stack's `Descriptor` output. */
  static fromAttributes(scope: Construct, id: string, attributes: OutboxAttributes): OutboxSource {
    return new ImportedOutbox(scope, id, attributes);
  }

  /** Holds the events, idempotency receipts and aggregates' versions. */
  readonly table: ITable;
  /** The bus that events are published to. Pass it to each `Consumer`. */
  readonly bus: IEventBus;
  /** Holds large payloads, if the `payloadBucket` prop is set. */
  readonly payloadBucket?: IBucket;
  /** Keeps every published event in S3, if the `archive` prop is set. Its alarm is among `alarms`. */
  readonly archive?: OutboxArchive;
  /** Publishes scheduled events on the second, if the `preciseTimers` prop is set. Its alarm is among `alarms`. */
  readonly timers?: OutboxTimers;
  /** Publishes new events as the table's stream delivers them. */
  readonly relay: LambdaFunction;
  /** Runs each minute, and publishes scheduled events and those that the relay did not. */
  readonly sweeper: LambdaFunction;
  /** Feeds the table's stream to the relay. */
  readonly mapping: EventSourceMapping;
  /** The alarms, by name. Each one's description gives the command to run. Empty under `monitoring: 'none'`. */
  readonly alarms: Readonly<Record<OutboxAlarmName, Alarm>>;
  /** Shows this outbox and the consumers of its bus, unless it was turned off. */
  readonly dashboard?: Dashboard;
  /** How long a published event is kept. */
  readonly eventRetentionSeconds: number;
  private readonly values: OutboxValues;
  private readonly monitoring: OutboxProps['monitoring'];
  private readonly compress: boolean;
  private readonly isGiven: boolean;
  private readonly rules: Route[];
  private readonly operators: IGrantable[] = [];
  private readonly inspectors: IGrantable[] = [];
  private readonly lookers = new Set<IGrantable>();
  private readonly erasers: IGrantable[] = [];
  private readonly readers = new Set<IGrantable>();

  constructor(scope: Construct, id: string, props: OutboxProps = {}) {
    super(scope, id);
    checkProps(this.node.path, props, OUTBOX_KINDS);
    this.values = outboxValues(props);
    this.eventRetentionSeconds = this.values.eventRetentionSeconds;
    this.monitoring = props.monitoring;
    this.compress = props.compress ?? true;
    this.table = createTable(this, 'outbox', props, OUTBOX_INDEXES, StreamViewType.NEW_IMAGE);
    this.isGiven = props.table !== undefined;
    this.bus = props.bus ?? createBus(this, 'busName', props.busName);
    this.payloadBucket = props.payloadBucket === true ? createBucket(this, 'Payloads', props) : props.payloadBucket;
    requireAtSynth(this, () => [
      ...outboxRequirements(props, this.values),
      sameRegion(this, this.bus),
      payloadsOutliveArchive(this.archive, this.payloadBucket),
    ]);

    const { tableName } = this.table;
    const tableOrigin = originOf(props);
    const busArn = this.bus.eventBusArn;
    const {
      leaseSeconds,
      eventRetentionSeconds,
      maxPublishAttempts,
      maxPublishSeconds,
      maxPublishesPerSweep,
      memorySize,
    } = this.values;
    const settings: RelaySettings = {
      tableName,
      tableOrigin,
      busArn,
      leaseSeconds,
      eventRetentionSeconds,
      maxPublishAttempts,
      maxPublishSeconds,
      maxPublishesPerSweep,
      compress: this.compress,
      monitoring: props.monitoring,
    };
    const environment = { [RELAY_VARIABLE]: Stack.of(this).toJsonString(versioned(settings)) };

    this.relay = createFunction(this, 'Relay', props, {
      name: props.preciseTimers ? 'precise-timers' : 'relay',
      description: "Publishes new events from the outbox table's stream",
      timeoutSeconds: this.values.relayTimeoutSeconds,
      memorySize,
      environment,
    });
    this.sweeper = createFunction(this, 'Sweeper', props, {
      name: props.preciseTimers ? 'precise-timers' : 'sweeper',
      description: 'Publishes scheduled events, and those that the relay did not',
      timeoutSeconds: this.values.sweeperTimeoutSeconds,
      memorySize,
      environment,
    });
    if (props.preciseTimers)
      this.timers = createTimers(this, props, this.values, environment, [this.relay, this.sweeper]);
    for (const publisher of this.timers ? [this.relay, this.timers.publisher] : [this.relay]) {
      grantTable(this.table, publisher, ['UpdateItem', 'BatchWriteItem']);
      if (this.isGiven) grantRecognise(this.table, publisher);
      allow(publisher, ['events:PutEvents'], busArn);
      // The sweeper vouches for the log, so it is the last publisher to get new code.
      this.sweeper.node.defaultChild?.node.addDependency(publisher.node.defaultChild as Construct);
    }
    grantTable(
      this.table,
      this.sweeper,
      ['UpdateItem', 'BatchWriteItem', 'GetItem', 'BatchGetItem', 'PutItem', 'Scan', 'DescribeTable'],
      [OPEN_INDEX],
    );
    // To move a recurring schedule on.
    if (this.timers) grantTable(this.table, this.timers.publisher, ['BatchGetItem', 'PutItem']);
    allow(this.sweeper, ['events:PutEvents', 'events:DescribeEventBus'], busArn);
    this.mapping = this.createMapping(props);
    this.rules = [everyMinute(this, 'Schedule', this.sweeper), ...this.createHeartbeat(props, environment)];

    this.archive = createArchive(this, this.table, props);
    if (this.archive) this.rules.push(everyMinute(this, 'ArchiveSchedule', this.archive.archiver));

    const watched = { tableName, busName: this.bus.eventBusName, relay: this.relay };
    const ofArchive = this.archive && archiveAlarms(tableName, props.alarmThresholds);
    const ofTimers = this.timers && timerAlarms(this.timers);
    this.alarms = createAlarms(
      this,
      { ...outboxAlarms(watched, props.alarmThresholds), ...ofArchive, ...ofTimers },
      props,
    );
    const hasDashboard = isMonitored(props) && props.dashboard !== false;
    this.dashboard = hasDashboard ? createDashboard(this, tableName, this.relay) : undefined;
    describeForOperator(this, {
      dynamodbOutbox: OUTPUT_FORMAT,
      kind: 'outbox',
      path: this.node.path,
      tableName,
      tableOrigin,
      busArn,
      mappingId: this.mapping.eventSourceMappingId,
      rules: this.rules,
      eventRetentionSeconds,
      leaseSeconds,
      receiptRetentionSeconds: this.values.receiptRetentionSeconds,
      payloadBucket: this.payloadBucket?.bucketName,
      archive: this.archive && locationOf(this.archive),
      timers: this.timers && { mappingId: this.timers.mapping.eventSourceMappingId },
    });
    joinAsOutbox(this.bus, {
      source: this,
      connect: (consumer) => this.connect(consumer),
      grantReadFor: (consumer, operator) => this.grantReadFor(consumer, operator),
      grantInspectFor: (consumer, inspector) => this.grantInspectFor(consumer, inspector),
    });
  }

  /**
   * Lets `grantee` commit events. A function of this app, or the one behind an alias or a version, also gets the
   * settings that `createOutbox()` reads. Any other grantee must pass `tableName` to it.
   */
  grantWrite(grantee: IGrantable): Grant {
    const fn = functionBehind(grantee);
    if (fn) {
      const { leaseSeconds, eventRetentionSeconds, receiptRetentionSeconds, payloadThresholdBytes } = this.values;
      const settings: WriterSettings = {
        name: this.node.id,
        tableName: this.table.tableName,
        // A writer to the construct's own table makes no request for this.
        tableOrigin: this.isGiven ? 'given' : undefined,
        payloadBucket: this.payloadBucket?.bucketName,
        monitoring: this.monitoring,
        compress: this.compress,
        ...{ leaseSeconds, eventRetentionSeconds, receiptRetentionSeconds, payloadThresholdBytes },
      };
      addSettings(fn, WRITER_VARIABLE, this, settings);
      // A writer must not store a format before every publisher can read it.
      fn.node.defaultChild?.node.addDependency(this.sweeper.node.defaultChild as Construct);
    }
    this.grantPayloads(grantee, 's3:PutObject');
    return grantTable(this.table, grantee, [
      'GetItem',
      'PutItem',
      'UpdateItem',
      ...(this.isGiven ? ['DescribeTable'] : []),
    ]);
  }

  /** Lets `grantee` read large payloads. A `Consumer` that is given this outbox's bus gets this by itself. */
  grantReadPayloads(grantee: IGrantable): void {
    this.grantPayloads(grantee, 's3:GetObject');
  }

  /**
   * Lets `grantee` look at this outbox, and at the consumers of its bus in the same stack, as a read-only console does.
   * It can change nothing, and read neither the payload bucket nor the archive. Payloads in the tables are readable.
   */
  grantInspect(grantee: IGrantable): void {
    this.grantLook(grantee);
    this.inspectors.push(grantee);
    for (const consumer of membersOf(this.bus).consumers) this.share(consumer, 'grantInspect', [grantee]);
  }

  /** Lets `grantee` run every `outbox` command but `erase` on this outbox, and on the consumers of its bus in the same stack. */
  grantOperate(grantee: IGrantable): void {
    this.grantRead(grantee);
    grantTable(this.table, grantee, ['PutItem', 'UpdateItem']);
    allow(grantee, ['events:PutEvents'], this.bus.eventBusArn);
    if (this.isGiven) grantFindOldTable(this.table, grantee);
    if (this.archive) grantRepairArchive(this.archive, grantee);
    this.operators.push(grantee);
    for (const consumer of membersOf(this.bus).consumers) this.share(consumer, 'grantOperate', [grantee]);
  }

  /**
   * Lets `grantee` run `outbox erase` on this outbox, its archive and its payloads, and on the consumers of its bus in
   * the same stack. That destroys data, so `grantOperate` does not include it.
   */
  grantErase(grantee: IGrantable): void {
    grantEraseTable(this.table, grantee);
    this.grantPayloads(grantee, 's3:GetObject', 's3:PutObject', 's3:DeleteObject');
    if (this.payloadBucket) grantList(this.payloadBucket, grantee);
    if (this.archive) grantRewriteArchive(this.archive, grantee);
    this.erasers.push(grantee);
    for (const consumer of membersOf(this.bus).consumers) this.share(consumer, 'grantErase', [grantee]);
  }

  private connect(consumer: BusConsumer): void {
    this.grantReadPayloads(consumer.handler);
    consumer.offer(this, this.mayGrantFor(consumer.construct));
    this.share(consumer, 'grantInspect', this.inspectors);
    this.share(consumer, 'grantOperate', this.operators);
    this.share(consumer, 'grantErase', this.erasers);
    for (const inspector of consumer.inspectors) this.grantInspectFor(consumer.construct, inspector);
    for (const operator of consumer.operators) this.grantReadFor(consumer.construct, operator);
    if (this.dashboard && isMonitored(consumer))
      addConsumerRow(this.dashboard, consumer.construct, consumer.subscription, consumer.inboxTableName);
  }

  /** A grant to another stack's consumer could make the two stacks depend on each other. */
  private share(
    { construct }: BusConsumer,
    grant: 'grantInspect' | 'grantOperate' | 'grantErase',
    grantees: readonly IGrantable[],
  ): void {
    if (Stack.of(construct) !== Stack.of(this)) return;
    for (const grantee of grantees) construct[grant](grantee);
  }

  /** A consumer's stack already depends on the stack that made its bus. */
  private mayGrantFor(consumer: Construct): boolean {
    const madeBus = Resource.isOwnedResource(this.bus) && Stack.of(this.bus) === Stack.of(this);
    return madeBus || Stack.of(consumer) === Stack.of(this);
  }

  private grantInspectFor(consumer: Construct, inspector: IGrantable): void {
    if (this.mayGrantFor(consumer)) this.grantLook(inspector);
  }

  private grantReadFor(consumer: Construct, operator: IGrantable): void {
    if (this.readers.has(operator) || !this.mayGrantFor(consumer)) return;
    this.grantRead(operator);
    // `doctor` sends a heartbeat.
    allowIf(operator, ['dynamodb:PutItem'], this.table.tableArn, {
      'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [joinKey('heartbeat', '*')] },
    });
  }

  /** What the commands that only look need. It is recorded, so that a bus's many consumers do not each repeat it. */
  private grantLook(grantee: IGrantable): void {
    if (this.lookers.has(grantee)) return;
    const { table, mapping, bus, rules, archive, timers } = this;
    this.lookers.add(grantee);
    grantTable(table, grantee, ['GetItem', 'BatchGetItem', 'Scan'], OUTBOX_INDEXES);
    grantWiring(grantee, { tableArn: table.tableArn, mapping, bus, rules });
    if (timers) allow(grantee, ['lambda:GetEventSourceMapping'], timers.mapping.eventSourceMappingArn);
    if (archive) grantList(archive.bucket, grantee);
  }

  /** Looking, and the objects that hold payloads. */
  private grantRead(operator: IGrantable): void {
    this.readers.add(operator);
    this.grantLook(operator);
    this.grantReadPayloads(operator);
    if (this.archive) grantReadArchive(this.archive, operator);
  }

  private grantPayloads(grantee: IGrantable, ...actions: string[]): void {
    if (this.payloadBucket) grantObjects(this.payloadBucket, grantee, `${PAYLOAD_PREFIX}*`, ...actions);
  }

  private createMapping(props: OutboxProps): EventSourceMapping {
    const inserts = (image: object) => FilterCriteria.filter({ eventName: ['INSERT'], dynamodb: { NewImage: image } });
    grantStream(this.table, this.relay);
    return new EventSourceMapping(this, 'Mapping', {
      target: this.relay,
      eventSourceArn: this.table.tableStreamArn,
      // LATEST can miss what is written while a new mapping starts.
      startingPosition: StartingPosition.TRIM_HORIZON,
      filters: [
        inserts({ kind: { S: ['event'] }, status: { S: this.timers ? ['pending', 'scheduled'] : ['pending'] } }),
        inserts({ kind: { S: ['heartbeat'] } }),
        ...(this.timers ? [FilterCriteria.filter({ dynamodb: { NewImage: { kind: { S: ['schedule'] } } } })] : []),
      ],
      batchSize: this.values.batchSize,
      parallelizationFactor: props.parallelizationFactor,
      reportBatchItemFailures: true,
      // A record that the mapping gives up on is still pending in the table, so no failure destination is needed.
      bisectBatchOnError: true,
      retryAttempts: 3,
      maxRecordAge: Duration.hours(1),
    });
  }

  private createHeartbeat(props: OutboxProps, environment: Record<string, string>): Route[] {
    const receiver = createFunction(this, 'Heartbeat', props, {
      name: 'heartbeat',
      description: "Receives the outbox's heartbeat from the bus",
      timeoutSeconds: 10,
      memorySize: 256,
      environment,
    });
    grantTable(this.table, receiver, ['UpdateItem']);
    const pattern = {
      source: [OWN_SOURCE],
      'detail-type': [HEARTBEAT_TYPE],
      detail: { tableName: [this.table.tableName] },
    };
    const { rule, forwards } = ruleOn(this, 'HeartbeatRule', this.bus, pattern, props);
    rule.addTarget(new targets.LambdaFunction(receiver, { maxEventAge: Duration.minutes(1) }));
    return [...forwards, { arn: rule.ruleArn, targetArn: receiver.functionArn }];
  }
}
