import { coldTable, coldTargets, measureCold } from './cold.js';
import { eventCostTables, eventCostTargets, measureEventCost } from './event-cost.js';
import { growthTable, measureReadGrowth, measureTaskGrowth } from './growth.js';
import { withStack } from './harness/stack.js';
import { historyTable, historyTargets, measureHistory } from './history.js';
import { hotItemTable, hotItemTargets, measureHotItem } from './hot-item.js';
import { idleCostTable, idleCostTargets, measureIdleCost, measureUnmonitoredCost } from './idle-cost.js';
import { interfaceTable, measureInterfaces } from './interfaces.js';
import { invocationCost, invocationCostTable } from './invocation-cost.js';
import { localTable, localTargets, measureLocal } from './local.js';
import { measureMemory, memoryTable, memoryTargets } from './memory.js';
import { measureOutages, outageFigures, outageTable } from './outages.js';
import { measureSagas, sagaFigures, sagaTables } from './sagas.js';
import { measureSchedules, scheduleTable, scheduleTargets } from './schedules.js';
import { measureSpeed, speedTable, speedTargets } from './speed.js';
import { eachAtMost } from './targets.js';
import { measureTimers, timerTable, timerTargets } from './timers.js';
import {
  measureMonitorRuns,
  measureRecovery,
  monitorFigures,
  monitorTable,
  recoveryFigures,
  recoveryTable,
} from './verification.js';

async function measureCost() {
  const monitored = await withStack(async (aws, stack) => ({
    event: await measureEventCost(aws),
    idle: await measureIdleCost(aws, stack),
  }));
  return { ...monitored, unmonitored: await measureUnmonitoredCost() };
}

/** Each needs the machine to itself. */
export const TIMED = {
  speed: {
    measure: ({ server, rounds }) => measureSpeed(server, rounds),
    tables: (speed) => [speedTable(speed), invocationCostTable(invocationCost(speed))],
    targets: speedTargets,
  },
  cold: { measure: ({ server }) => measureCold(server), tables: coldTable, targets: coldTargets },
  interfaces: { measure: measureInterfaces, tables: interfaceTable },
  local: { measure: ({ release }) => measureLocal(release), tables: localTable, targets: localTargets },
  growth: { measure: ({ server }) => measureTaskGrowth(server), tables: growthTable },
  history: { measure: measureHistory, tables: historyTable, targets: historyTargets },
  monitor: { measure: measureMonitorRuns, tables: monitorTable, targets: (runs) => eachAtMost(monitorFigures(runs)) },
  schedules: { measure: measureSchedules, tables: scheduleTable, targets: scheduleTargets },
  timers: { measure: measureTimers, tables: timerTable, targets: timerTargets },
};

/** What these find does not depend on what else the machine does. */
export const COUNTED = {
  cost: {
    measure: measureCost,
    tables: ({ event, idle, unmonitored }) => [...eventCostTables(event), idleCostTable(idle, unmonitored)],
    targets: ({ event, idle, unmonitored }) => ({ ...eventCostTargets(event), ...idleCostTargets(idle, unmonitored) }),
  },
  reads: { measure: () => withStack(measureReadGrowth), tables: growthTable },
  memory: { measure: ({ server }) => measureMemory(server), tables: memoryTable, targets: memoryTargets },
  'hot-item': { measure: ({ server }) => measureHotItem(server), tables: hotItemTable, targets: hotItemTargets },
  outages: { measure: measureOutages, tables: outageTable, targets: (runs) => eachAtMost(outageFigures(runs)) },
  recovery: {
    measure: () => withStack(measureRecovery),
    tables: recoveryTable,
    targets: (counts) => eachAtMost(recoveryFigures(counts)),
  },
  sagas: { measure: measureSagas, tables: sagaTables, targets: (counts) => eachAtMost(sagaFigures(counts)) },
};
