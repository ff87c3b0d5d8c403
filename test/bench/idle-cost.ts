import { CfnAlarm, CfnDashboard } from 'aws-cdk-lib/aws-cloudwatch';
import { CfnEventSourceMapping, CfnFunction } from 'aws-cdk-lib/aws-lambda';
import { MINUTE } from '../../lib/base/time.js';
import { METRIC_NAMESPACE } from '../../lib/deployment/metric-names.js';
import { SUBSCRIPTIONS } from './functions/contracts.js';
import { format, median, sum, table } from './harness/figures.js';
import { callsOf, MONITOR, SWEEPER, withStack } from './harness/stack.js';
import { lambdaPrice, PRICES, priceOf } from './prices.js';
import { atMost } from './targets.js';

/** Two of the monitor's rounds. */
const MINUTES = 8;
const MINUTES_A_MONTH = 730 * 60;
/** Assumed: Lambda keeps five long polls of 20 seconds open on a queue. */
const EMPTY_POLLS_A_MINUTE = 15;

/** The monitor runs once for each consumer, so one consumer bears a share of it, and all of its inbox's ticks. */
const OWNERS = {
  outbox: { id: 'Outbox', runsIn: 'Outbox', share: 1, queues: 0, ticks: 0 },
  consumer: { id: 'unordered', runsIn: 'Inbox', share: 1 / Object.keys(SUBSCRIPTIONS).length, queues: 1, ticks: 1 },
};

function resourcesIn(stack, id, type) {
  const all = stack.node.findChild(id).node.findAll();
  return all.filter((each) => each instanceof type);
}

/** The package's own metrics and those that a mapping opts into. AWS's other metrics are free. */
function billedMetrics(aws, stack, id, since) {
  const [mapping] = resourcesIn(stack, id, CfnEventSourceMapping);
  const mappingId = aws.resource(mapping.node.scope.node.path).name;
  const isOwn = ({ namespace, dimensions }) =>
    namespace === METRIC_NAMESPACE
      ? (dimensions.Subscription ?? 'Outbox') === id
      : dimensions.EventSourceMappingUUID === mappingId;
  const recent = aws.metrics().filter((point) => point.timestamp >= since && isOwn(point));
  return new Set(recent.map(({ name }) => name)).size;
}

function functionCost(aws, resource, since) {
  const { path } = resource.node.scope.node;
  const dimensions = { FunctionName: aws.resource(path).name };
  const runs = aws.metrics({ name: 'Duration', dimensions }).filter(({ timestamp }) => timestamp >= since);
  if (runs.length === 0) return 0;
  const seconds = (runs.length * median(runs.map(({ value }) => value))) / 1000;
  return lambdaPrice({ invocations: runs.length, seconds, memoryMb: resource.memorySize });
}

/** Dollars a month with no events. Run it after some traffic, to count the metrics that traffic adds. */
export async function measureIdleCost(aws, stack) {
  aws.faults.startSchedule(MONITOR);
  await aws.advanceTime(8 * MINUTE, { step: 4 * MINUTE });
  const since = aws.now();
  const logBytes = (id) =>
    sum(resourcesIn(stack, id, CfnFunction).map(({ node }) => aws.logs(node.scope.node.path).join('\n').length));
  const logBytesBefore = { Outbox: logBytes('Outbox'), Inbox: logBytes('Inbox') };
  const calls = await callsOf(aws, async () => {
    for (let minute = 0; minute < MINUTES; minute++) {
      await aws.invoke(SWEEPER);
      await aws.advanceTime(MINUTE);
    }
  });

  const entries = Object.entries(OWNERS).map(([name, { id, runsIn, share, queues, ticks }]) => {
    const monthly = (dollars) => (dollars * share * MINUTES_A_MONTH) / MINUTES;
    const ownCalls = calls.filter(({ caller }) => caller?.startsWith(`Bench/${runsIn}/`));
    const functions = resourcesIn(stack, runsIn, CfnFunction).map((resource) => functionCost(aws, resource, since));
    const idleMetrics = billedMetrics(aws, stack, id, since);
    const lines = {
      Alarms: resourcesIn(stack, id, CfnAlarm).length * PRICES.alarmMonth,
      Metrics: idleMetrics * PRICES.metricMonth,
      Dashboard: resourcesIn(stack, id, CfnDashboard).length * PRICES.dashboardMonth,
      'DynamoDB and the bus': monthly(sum(ownCalls.map(priceOf))) + ticks * MINUTES_A_MONTH * PRICES.busEvent,
      'Lambda and logs': monthly(sum(functions) + (logBytes(runsIn) - logBytesBefore[runsIn]) * PRICES.logByte),
      'Empty polls of SQS': queues * EMPTY_POLLS_A_MINUTE * MINUTES_A_MONTH * PRICES.queueRequest,
    };
    const busyMetrics = (billedMetrics(aws, stack, id, 0) - idleMetrics) * PRICES.metricMonth;
    return [name, { ...lines, Total: sum(Object.values(lines)), 'Metrics that steady traffic adds': busyMetrics }];
  });
  return Object.fromEntries(entries);
}

/** The same month for a preview stage. */
export function measureUnmonitoredCost() {
  const props = { monitoring: 'none' };
  return withStack(measureIdleCost, props);
}

export function idleCostTable(monitored, unmonitored) {
  const columns = [monitored, unmonitored].flatMap(({ outbox, consumer }) => [outbox, consumer]);
  const rows = Object.keys(monitored.outbox).map((line) => [line, ...columns.map((costs) => format(costs[line], 2))]);
  const owners = ['An `Outbox`', 'Each `Consumer`'];
  return table(['$ a month', ...owners, ...owners.map((owner) => `${owner}, \`monitoring: 'none'\``)], rows);
}

export const idleCostTargets = (monitored, unmonitored) => ({
  idleConsumerDollarsPerMonth: atMost(2.5, monitored.consumer.Total),
  unmonitoredDollarsPerMonth: atMost(2, unmonitored.outbox.Total + unmonitored.consumer.Total),
});
