import { cpus } from 'node:os';
import { eventCostTables } from './event-cost.js';
import { growthOf, growthTable } from './growth.js';
import { median } from './harness/figures.js';
import { historyTable, missedInHistory } from './history.js';
import { hotItemTable } from './hot-item.js';
import { idleCostTable } from './idle-cost.js';
import { invocationCost, invocationCostTable } from './invocation-cost.js';
import { localTable } from './local.js';
import { memoryTable } from './memory.js';
import { outageTable } from './outages.js';
import { sagaTables } from './sagas.js';
import { coldStartTable, speedTable } from './speed.js';
import { headlines, targetTable } from './targets.js';
import { timerTable } from './timers.js';
import { verificationTable } from './verification.js';

const machine = () => `${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`;

const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));

/** The tables of docs/performance.md, in its order. */
export function textReport(results) {
  const { speed, coldStarts, growth, memory, eventCost, idleCost } = results;
  return [
    machine(),
    targetTable(headlines(results)),
    speedTable(speed),
    coldStartTable(coldStarts),
    growthTable(growth),
    memoryTable(memory),
    hotItemTable(results.hotItem),
    timerTable(results.timers),
    localTable(results.local),
    outageTable(results.outages),
    verificationTable(results.verification),
    historyTable(results.history),
    sagaTables(results.sagas),
    ...eventCostTables(eventCost),
    invocationCostTable(invocationCost(speed)),
    idleCostTable(idleCost, results.unmonitoredCost),
  ].join('\n\n');
}

export function jsonReport(results) {
  const { speed, growth, memory, eventCost, idleCost } = results;
  const figures = headlines(results);
  const report = {
    ...mapValues(figures, ({ samples }) => median(samples)),
    spread: mapValues(figures, ({ samples }) => [Math.min(...samples), Math.max(...samples)]),
    missed: [
      ...Object.keys(figures).filter((key) => !figures[key].target.isMet(median(figures[key].samples))),
      ...missedInHistory(results.history),
    ],
    history: results.history,
    hotItem: results.hotItem,
    timers: results.timers,
    local: results.local.own,
    outages: results.outages,
    verification: results.verification,
    sagas: results.sagas,
    eventsPerSecond: mapValues(speed, ({ rates }) => median(rates)),
    eventsPerSecondInNewProcess: mapValues(speed, ({ firstRate }) => firstRate),
    requestsPerEvent: mapValues(speed, ({ requests }) => median(requests)),
    growth: mapValues(growth, growthOf),
    peakMegabytes: mapValues(memory, ({ megabytes }) => megabytes),
    eventDollarsPerMillion: mapValues(eventCost.features, ({ dollars }) => dollars),
    invocationDollarsPerMillion: mapValues(invocationCost(speed), ({ total }) => total),
    idleDollarsPerMonth: mapValues(idleCost, ({ Total }) => Total),
    machine: machine(),
  };
  return JSON.stringify(report, (_key, value) => (typeof value === 'number' ? Number(value.toPrecision(4)) : value));
}
