import { outboxValues } from '../../lib/cdk/outbox/props.js';
import { format, median, table } from './harness/figures.js';
import { lambdaPrice, PRICES } from './prices.js';

/** At this size Lambda gives a function one whole processor, and below it a share in proportion. */
const WHOLE_CPU_MB = 1769;
const RELAYS = ['relay1', 'relay100', 'relay', 'sweeper'];
const CONSUMERS = ['consumer1', 'consumer10', 'peer10', 'consumer100', 'peer100', 'inOrder', 'shuffled'];

/** What batching divides, in dollars a million events. Consumers are given the relay's default memory. */
export function invocationCost(speed) {
  const memoryMb = outboxValues({}).memorySize;
  const entries = [...RELAYS, ...CONSUMERS].map((name) => {
    const { label, rates, cpuMs, invocations, logBytes } = speed[name];
    const seconds = Math.max(1 / median(rates), (cpuMs / 1000) * (WHOLE_CPU_MB / memoryMb));
    // Lambda's poller receives and deletes at most ten messages a request.
    const polls = CONSUMERS.includes(name) ? 2 * Math.max(invocations, 1 / 10) : 0;
    const cost = {
      label,
      lambda: 1e6 * lambdaPrice({ invocations, seconds, memoryMb }),
      logs: 1e6 * logBytes * PRICES.logByte,
      polling: 1e6 * polls * PRICES.queueRequest,
    };
    return [name, { ...cost, total: cost.lambda + cost.logs + cost.polling }];
  });
  return Object.fromEntries(entries);
}

export function invocationCostTable(costs) {
  const rows = Object.values(costs).map(({ label, lambda, logs, polling, total }) => [
    label,
    ...[lambda, logs, polling, total].map((dollars) => format(dollars, 3)),
  ]);
  return table(['$ a million events', 'Lambda', 'Logs', 'SQS polling', 'Total'], rows);
}
