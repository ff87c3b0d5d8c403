import { Duration, Stack } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IEventBus, Rule } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import { EventSourceMapping, type Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { OUTPUT_FORMAT, type Route } from '../../deployment/outputs.js';
import { CONSUMER_VARIABLE, type MonitorSettings } from '../../deployment/settings.js';
import type { WorkerSettings } from '../../deployment/worker.js';
import { eventPattern, routingOf } from '../../events/routing.js';
import { isSaga, type Subscription, storedNameOf } from '../../events/subscription.js';
import { ATTENTION_INDEX } from '../../store/dynamo/schema.js';
import { askedFor } from '../../store/inbox/subscription-record.js';
import { createAlarms } from '../shared/alarms.js';
import { joinAsConsumer, outboxesOn } from '../shared/bus-members.js';
import type { CommonProps } from '../shared/common-props.js';
import { allow, grantBus, grantWiring } from '../shared/grants.js';
import { checkProps } from '../shared/prop-kinds.js';
import { createQueues, reachableByEventBridge } from '../shared/queues.js';
import { requireAtSynth } from '../shared/requirements.js';
import { addSettings, describeForOperator, functionBehind } from '../shared/settings.js';
import { grantTable } from '../shared/tables.js';
import { type ConsumerAlarmName, consumerAlarms, monitorThresholds } from './alarms.js';
import type { Inbox } from './inbox.js';
import { fitsInRule } from './monitor-schedule.js';
import { CONSUMER_KINDS, type ConsumerProps, checkParts, consumerRequirements, consumerValues } from './props.js';
import { busesOf, consumerRouting, createRules, routingRequirements } from './routing.js';
import { grantReadSagas, sagaOf, sagaRequirements, withTimeouts } from './sagas.js';
import { Sources } from './sources.js';
import { hostOf, thresholdsOf, workerRequirements } from './worker.js';

/**
 * Delivers a subscription's events from one or more buses to your function. It makes a rule on each, a queue, two dead-letter queues and
 * alarms, and gives the function its mapping, grants and settings. Grant the function your own tables yourself.
 *
 * The inbox's monitor compares the outboxes' logs with what the handler has applied, and recovers any event that was lost.
 *
 * @example
 * ```ts
 * import type { Stack } from 'aws-cdk-lib';
 * import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
 * import type { Subscription } from 'dynamodb-outbox';
 * import { Consumer, Inbox, Outbox } from 'dynamodb-outbox/cdk';
 *
 * declare const stack: Stack;
 * declare const revenue: Subscription; // from defineSubscription
 * declare const handler: LambdaFunction; // its code exports createConsumer(revenue, ...)
 *
 * const { bus } = new Outbox(stack, 'Outbox');
 * const inbox = new Inbox(stack, 'Inbox');
 * new Consumer(stack, 'Revenue', { subscription: revenue, bus, inbox, handler });
 * ```
 */
export class Consumer extends Construct {
  /** Matches the subscription's events, and sends them to the queue. With several buses, it is the first one's. */
  readonly rule: Rule;
  /** The rule for each bus, in their order. */
  readonly busRules: readonly Rule[];
  /** Holds events until the handler has dealt with them. */
  readonly queue: Queue;
  /** Holds the messages that the handler gave up on. `outbox redrive` or the SQS console sends them back. */
  readonly deadLetterQueue: Queue;
  /** Holds the events that EventBridge could not put in the queue. The monitor sends them on. */
  readonly deliveryDeadLetterQueue: Queue;
  /** Feeds the queue to the handler. `outbox pause` disables it. With a `worker` there is none. */
  readonly mapping?: EventSourceMapping;
  /**
   * The variables for a `worker`'s container. Consumers that have one grantee share them, so read them after making
   * the last. Empty with a `handler`, which is given its own.
   */
  readonly environment: Readonly<Record<string, string>>;
  /** The alarms, by name. Each one's description gives the command to run. Empty under `monitoring: 'none'`. */
  readonly alarms: Readonly<Record<ConsumerAlarmName, Alarm>>;
  private readonly subscription: Subscription;
  private readonly inbox: Inbox;
  private readonly emitsTo?: ITable;
  private readonly correctorArn?: string;
  private readonly buses: readonly IEventBus[];
  private readonly rules: Route[];
  private readonly operators: IGrantable[] = [];
  private readonly inspectors: IGrantable[] = [];

  constructor(scope: Construct, id: string, given: ConsumerProps) {
    super(scope, id);
    checkProps(this.node.path, given, CONSUMER_KINDS);
    const props = withTimeouts(this, given);
    const { subscription, inbox } = props;
    const host = props.worker && hostOf(this, props);
    const handler = host ?? props.handler;
    checkParts(this, props, handler);
    const common: CommonProps = {
      encryptionKey: props.encryptionKey ?? inbox.common.encryptionKey,
      alarmActions: props.alarmActions ?? inbox.common.alarmActions,
      removalPolicy: props.removalPolicy ?? inbox.common.removalPolicy,
      monitoring: props.monitoring ?? inbox.common.monitoring,
    };
    const values = consumerValues(props);
    const { maxReceiveCount, maxRetrySeconds, timeoutSeconds, batchSize } = values;
    const buses = busesOf(props);
    const routing = consumerRouting(props);
    const pattern = eventPattern(routing);
    const names = { subscription: storedNameOf(subscription), inboxTableName: inbox.table.tableName };
    const { tableOrigin } = inbox;
    const shared = { ...names, tableOrigin, monitoring: common.monitoring };
    const saga = sagaOf(props);
    this.subscription = subscription;
    this.inbox = inbox;
    this.emitsTo = props.outbox?.table;
    this.correctorArn = saga ? undefined : props.handler?.functionArn;
    this.buses = buses;
    inbox.subscriptions.push(names.subscription);

    const queues = createQueues(this, common, values);
    this.queue = queues.queue;
    this.deadLetterQueue = queues.deadLetterQueue;
    this.deliveryDeadLetterQueue = queues.deliveryDeadLetterQueue;
    const { busRules, routes } = createRules(this, props, pattern, queues, common.encryptionKey);
    this.busRules = busRules.map(({ rule }) => rule);
    this.rule = this.busRules[0] as Rule;
    inbox.monitorGrants.useQueues(queues, common.encryptionKey);

    const worker = host && { timeoutSeconds, batchSize };
    const timeouts = saga && props.outbox !== undefined;
    this.equipHandler(props, handler, { ...shared, timeouts, maxReceiveCount, maxRetrySeconds, worker });
    this.environment = host?.environment ?? {};
    const mapping =
      props.handler &&
      new EventSourceMapping(this, 'Mapping', {
        target: props.handler,
        eventSourceArn: this.queue.queueArn,
        batchSize,
        maxBatchingWindow: values.windowSeconds > 0 ? Duration.seconds(values.windowSeconds) : undefined,
        maxConcurrency: values.maxConcurrency,
        // Without this, Lambda would delete the messages that the handler reports as failed.
        reportBatchItemFailures: true,
      });
    this.mapping = mapping;

    const sources = new Sources(this, props, routing, buses);
    const { operators, inspectors } = this;
    const member = { construct: this, handler, operators, inspectors, offer: sources.offer.bind(sources), ...shared };
    const busArns = buses.map(({ eventBusArn }) => eventBusArn);
    const monitored: MonitorSettings = {
      ...shared,
      queueUrl: this.queue.queueUrl,
      mappingId: mapping?.eventSourceMappingId,
      saga: saga && true,
      thresholds: monitorThresholds(props.alarmThresholds, saga?.maxAgeSeconds),
      verification: {
        routing: askedFor(routing, busArns),
        markerRetentionSeconds: inbox.markerRetentionSeconds,
        outboxes: sources.outboxes,
        deliveryDeadLetterQueueUrl: this.deliveryDeadLetterQueue.queueUrl,
      },
    };
    const schedule = inbox.monitorSchedule.add(this, monitored);
    // The monitor dates a routing from when it is first given it, which must not be before the rules have it.
    schedule.rule.node.addDependency(...this.busRules);
    const rules = [...routes, inbox.monitorSchedule.tick];
    this.rules = [...rules, schedule.route];
    for (const bus of buses) joinAsConsumer(bus, member);

    const unverifiedRules = sources.isWhole ? [] : busRules.flatMap(({ dimensions }) => dimensions);
    const specs = consumerAlarms({ ...queues, ...names, unverifiedRules }, thresholdsOf(props));
    this.alarms = createAlarms(this, specs, common);
    requireAtSynth(this, () => [
      ...consumerRequirements(props, values, pattern),
      ...workerRequirements(props),
      ...sagaRequirements(props),
      reachableByEventBridge(queues),
      ...routingRequirements(this, props),
      ...sources.requirements(),
      fitsInRule(monitored),
    ]);
    describeForOperator(this, {
      dynamodbOutbox: OUTPUT_FORMAT,
      kind: 'consumer',
      path: this.node.path,
      ...names,
      tableOrigin,
      name: subscription.name === names.subscription ? undefined : subscription.name,
      ...routing,
      busArn: busArns[0] as string,
      busArns: buses.length > 1 ? busArns : undefined,
      mappingId: mapping?.eventSourceMappingId,
      saga,
      rules,
      monitorRule: schedule.route,
      markerRetentionSeconds: inbox.markerRetentionSeconds,
      queueUrl: this.queue.queueUrl,
      deadLetterQueueUrl: this.deadLetterQueue.queueUrl,
      deliveryDeadLetterQueueUrl: this.deliveryDeadLetterQueue.queueUrl,
      outboxTables: sources.tableNames,
      emitsTo: this.emitsTo?.tableName,
    });
  }

  /**
   * Lets `grantee` look at this consumer, and at the outboxes of its bus that are in this stack or the bus's. It can
   * change nothing, receive no message and read no bucket's objects. Payloads that are in the tables are readable.
   */
  grantInspect(grantee: IGrantable): void {
    this.grantLook(grantee);
    const queues = [this.queue, this.deadLetterQueue, this.deliveryDeadLetterQueue];
    allow(grantee, ['sqs:GetQueueAttributes'], ...queues.map(({ queueArn }) => queueArn));
    this.inspectors.push(grantee);
    for (const outbox of outboxesOn(this.buses)) outbox.grantInspectFor(this, grantee);
  }

  /**
   * Lets `grantee` run every `outbox` command but `erase` on this consumer, and redrive its dead-letter queue in the console.
   *
   * `status`, `show`, `verify` and `replay` read the outbox, so this includes reading every event and payload of the
   * bus's outboxes that are in this stack or the bus's. It does not allow changing or publishing those events.
   */
  grantOperate(grantee: IGrantable): void {
    this.grantLook(grantee, 'BatchGetItem', 'PutItem', 'Scan');
    this.inbox.grantRecover(grantee, this.emitsTo);
    this.inbox.grantRetire(grantee);
    this.operators.push(grantee);
    for (const outbox of outboxesOn(this.buses)) outbox.grantReadFor(this, grantee);
    if (this.mapping) allow(grantee, ['lambda:UpdateEventSourceMapping'], this.mapping.eventSourceMappingArn);
    // `reprocess` asks the function for its corrections. Whoever can send to its queue can have it run anyway.
    if (this.correctorArn) allow(grantee, ['lambda:InvokeFunction'], this.correctorArn);
    this.queue.grantSendMessages(grantee);
    this.deadLetterQueue.grantConsumeMessages(grantee);
    this.deliveryDeadLetterQueue.grantConsumeMessages(grantee);
    const redrive = [
      'StartMessageMoveTask',
      'CancelMessageMoveTask',
      'ListMessageMoveTasks',
      'ListDeadLetterSourceQueues',
    ];
    allow(
      grantee,
      redrive.map((action) => `sqs:${action}`),
      this.deadLetterQueue.queueArn,
    );
  }

  /** Lets `grantee` run `outbox erase` on this consumer's inbox. That destroys data, so `grantOperate` leaves it out. */
  grantErase(grantee: IGrantable): void {
    this.inbox.grantErase(grantee);
    allow(grantee, ['cloudformation:DescribeStacks'], Stack.of(this).stackId);
  }

  /** Lets `grantee` call `readSaga` for this consumer's sagas, and gives a function its settings. It can read no other item. */
  grantReadSagas(grantee: IGrantable): void {
    grantReadSagas(this, this.subscription, this.inbox.table, grantee);
  }

  private grantLook(grantee: IGrantable, ...alsoOnInbox: string[]): void {
    const { mapping, rules } = this;
    const [bus, ...otherBuses] = this.buses as [IEventBus];
    const { table } = this.inbox;
    grantTable(table, grantee, ['GetItem', ...alsoOnInbox], [ATTENTION_INDEX]);
    grantWiring(grantee, { stack: Stack.of(this), tableArn: table.tableArn, mapping, bus, rules });
    for (const other of otherBuses) grantBus(grantee, other);
  }

  private equipHandler(
    { subscription, inbox, outbox }: ConsumerProps,
    handler: IGrantable,
    known: Pick<WorkerSettings, 'subscription' | 'inboxTableName'> & Partial<WorkerSettings>,
  ): void {
    const sequential = subscription.ordering?.mode === 'sequential';
    const actions = ['GetItem', 'BatchGetItem', 'PutItem', 'UpdateItem', 'ConditionCheckItem', 'DescribeTable'];
    grantTable(inbox.table, handler, sequential ? [...actions, 'DeleteItem'] : actions);
    this.queue.grantConsumeMessages(handler);
    // It hands held events back to its own queue, and wakes the next correction, or a saga's early events.
    if (subscription.ordering || isSaga(subscription)) this.queue.grantSendMessages(handler);
    outbox?.grantWrite(handler);
    const settings: WorkerSettings = {
      ...known,
      markerRetentionSeconds: inbox.markerRetentionSeconds,
      queueUrl: this.queue.queueUrl,
      outboxTableName: outbox?.table.tableName,
      types: sequential ? routingOf(subscription).types : undefined,
    };
    addSettings(functionBehind(handler) as LambdaFunction, CONSUMER_VARIABLE, this, settings);
  }
}
