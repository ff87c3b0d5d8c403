import { InvalidArgumentError, Option, program } from 'commander';
import { offlineEnvironment } from '../../lib/local/offline.js';
import { measureEventCost } from './event-cost.js';
import { measureReadGrowth, measureTaskGrowth } from './growth.js';
import { startServer } from './harness/server.js';
import { withStack } from './harness/stack.js';
import { historyTable, measureHistory } from './history.js';
import { hotItemTable, measureHotItem } from './hot-item.js';
import { idleCostTable, measureIdleCost, measureUnmonitoredCost } from './idle-cost.js';
import { localTable, measureLocal } from './local.js';
import { measureMemory } from './memory.js';
import { measureOutages, outageTable } from './outages.js';
import { profileTables } from './profile.js';
import { jsonReport, textReport } from './report.js';
import { measureSagas, sagaTables } from './sagas.js';
import { measureColdStarts, measureSpeed, speedTable } from './speed.js';
import { SPEED_CASES } from './speed-cases.js';
import { measureTimers, timerTable } from './timers.js';
import { measureVerification, verificationTable } from './verification.js';

function parseCount(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

function step(name, measure) {
  console.error(`Measuring ${name}`);
  return measure();
}

async function measureAll(server, rounds) {
  const speed = await step('speed', () => measureSpeed(server, rounds));
  const coldStarts = await step('cold starts', () => measureColdStarts(server));
  const memory = await step('memory', () => measureMemory(server));
  const tasks = await step('growth', () => measureTaskGrowth(server));
  const history = await step('history', measureHistory);
  const timers = await step('timers', measureTimers);
  const local = await step('the test loop', measureLocal);
  // It mostly waits for its one item, so it runs beside the steps that count and do not time.
  const contending = step('a hot item', () => measureHotItem(server));
  const reads = await withStack(measureReadGrowth);
  const costs = await step('cost', () =>
    withStack(async (aws, stack) => ({
      eventCost: await measureEventCost(aws),
      idleCost: await measureIdleCost(aws, stack),
    })),
  );
  const unmonitoredCost = await step('cost without monitoring', measureUnmonitoredCost);
  const outages = await step('outages', measureOutages);
  const hotItem = await contending;
  const sagas = await step('sagas', measureSagas);
  const verification = await step('verification', measureVerification);
  return {
    verification,
    sagas,
    speed,
    coldStarts,
    memory,
    hotItem,
    timers,
    local,
    outages,
    history,
    growth: { ...reads, ...tasks },
    ...costs,
    unmonitoredCost,
  };
}

async function report(
  server,
  { json, rounds, only, profile, sagas, outages, history, hotItem, timers, local, ...chosen },
) {
  if (local) return localTable(await measureLocal(local === true ? undefined : local));
  if (hotItem) return hotItemTable(await measureHotItem(server, hotItem));
  if (timers) return timerTable(await measureTimers());
  if (chosen.verification) return verificationTable(await measureVerification());
  if (chosen.idle) return idleCostTable(await withStack(measureIdleCost), await measureUnmonitoredCost());
  if (sagas) return sagaTables(await measureSagas());
  if (outages) return outageTable(await measureOutages());
  if (history) return historyTable(await measureHistory());
  if (profile) return (await profileTables(server, SPEED_CASES[profile])).join('\n\n');
  if (!only) return (json ? jsonReport : textReport)(await measureAll(server, rounds));
  const cases = Object.fromEntries(only.map((name) => [name, SPEED_CASES[name]]));
  return speedTable(await measureSpeed(server, rounds, [cases]));
}

const names = Object.keys(SPEED_CASES);
void program
  .name('npm run bench --')
  .option('--json', 'print one line of JSON')
  .option('--rounds <count>', 'how often each case is timed', parseCount, 9)
  .addOption(new Option('--only <cases...>', 'time just these cases').choices(names).conflicts('json'))
  .addOption(new Option('--profile <case>', 'profile one case').choices(names).conflicts(['json', 'only']))
  .addOption(
    new Option('--history', 'measure just the archive, backfill and erasure').conflicts(['json', 'only', 'profile']),
  )
  .addOption(new Option('--outages', 'run just the two outages').conflicts(['json', 'only', 'profile', 'history']))
  .addOption(
    new Option('--hot-item <events>', 'run just the hot item').argParser(parseCount).conflicts(['json', 'only']),
  )
  .addOption(new Option('--timers', 'run just the timers').conflicts(['json', 'only', 'hotItem']))
  .addOption(new Option('--local [folder]', 'time just the test loop, and that of another release').conflicts('json'))
  .addOption(new Option('--sagas', 'measure just sagas').conflicts(['json', 'only', 'profile', 'history', 'outages']))
  .addOption(new Option('--verification', 'measure just the monitor').conflicts(['json', 'only']))
  .addOption(new Option('--idle', 'price just an idle stack').conflicts(['json', 'only']))
  .action(async (options) => {
    Object.assign(process.env, offlineEnvironment());
    const server = await startServer();
    console.log(await report(server, options).finally(server.stop));
  })
  .parseAsync();
