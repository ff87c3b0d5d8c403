import { Stack } from 'aws-cdk-lib';
import { Dashboard, GraphWidget, type IMetric, MathExpression, TextWidget } from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { inboxDimensions, METRIC_NAMESPACE, type MetricName, outboxDimensions } from '../../deployment/metric-names.js';
import { depthOf, ownMetric, PERIOD } from './alarms.js';
import type { Queues } from './queues.js';

function heading(markdown: string): TextWidget {
  return new TextWidget({ markdown, width: 24, height: 1 });
}

function graph(title: string, left: IMetric[], right: IMetric[] = []): GraphWidget {
  return new GraphWidget({ title, left, right, width: 6, height: 6 });
}

/** Each row reads from left to right along an event's path: first the outbox's, then one for each consumer. */
export function createDashboard(scope: Construct, tableName: string, relay: IFunction): Dashboard {
  const metric = (name: MetricName, statistic: string): IMetric =>
    ownMetric(name, outboxDimensions(tableName), statistic);
  const dashboard = new Dashboard(scope, 'Dashboard');
  dashboard.addWidgets(heading(`## Outbox ${scope.node.path}`));
  dashboard.addWidgets(
    graph(
      '1. Table: waiting',
      [metric('PendingEvents', 'Maximum'), metric('ScheduledEvents', 'Maximum'), metric('ParkedEvents', 'Maximum')],
      [metric('OldestUnpublishedAge', 'Maximum')],
    ),
    graph(
      '2. Stream: lag',
      [relay.metric('IteratorAge', { statistic: 'Maximum', period: PERIOD })],
      [relay.metricErrors({ period: PERIOD })],
    ),
    graph('3. Relay and sweeper', [
      metric('PublishAttempts', 'Sum'),
      metric('PublishedEvents', 'Sum'),
      metric('PublishErrors', 'Sum'),
    ]),
    graph('4. Bus: latency', [metric('PublicationLatency', 'p99'), metric('HeartbeatLatency', 'Maximum')]),
  );
  return dashboard;
}

export function addConsumerRow(
  dashboard: Dashboard,
  consumer: Queues & Construct,
  subscription: string,
  inboxTableName: string,
): void {
  // The consumer's stack refers to the outbox's, so a reference back would be a cycle. A search needs none.
  const sameStack = Stack.of(consumer) === Stack.of(dashboard);
  const metric = (name: MetricName, statistic: string): IMetric => {
    if (sameStack) return ownMetric(name, inboxDimensions(inboxTableName, subscription), statistic);
    const search = `{${METRIC_NAMESPACE},Inbox,Subscription} Subscription="${subscription}" MetricName="${name}"`;
    return new MathExpression({ expression: `SEARCH('${search}', '${statistic}', 60)`, label: name, period: PERIOD });
  };
  const { queue, deadLetterQueue, deliveryDeadLetterQueue } = consumer;
  const queues = (): GraphWidget[] => [
    graph('5. Queue', [depthOf(queue)], [queue.metricApproximateAgeOfOldestMessage({ period: PERIOD })]),
  ];
  const deadLetters = (): IMetric[] => [
    depthOf(deadLetterQueue).with({ label: 'DeadLetters' }),
    depthOf(deliveryDeadLetterQueue).with({ label: 'DeliveryDeadLetters' }),
  ];
  dashboard.addWidgets(heading(`### Consumer \`${subscription}\``));
  dashboard.addWidgets(
    ...(sameStack ? queues() : []),
    graph(
      '6. Handler',
      (['Applied', 'Duplicates', 'Stale', 'Failures'] as const).map((name) => metric(name, 'Sum')),
      [metric('Lag', 'p99')],
    ),
    graph(
      '7. Inbox: held and waiting',
      [metric('HeldEvents', 'Maximum'), metric('WaitingEvents', 'Maximum')],
      [metric('OldestHeldAge', 'Maximum'), metric('OldestWaitingAge', 'Maximum')],
    ),
    graph(
      '8. Failed and recovered',
      [
        metric('FailedEvents', 'Maximum'),
        metric('UnknownEffects', 'Maximum'),
        metric('RecoveredEvents', 'Sum'),
        ...(sameStack ? deadLetters() : []),
      ],
      [metric('VerificationLag', 'Maximum')],
    ),
  );
}
