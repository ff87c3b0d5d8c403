import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createOutbox } from 'dynamodb-outbox';
import { createOperator } from 'dynamodb-outbox/operator';
import { runHandler } from 'dynamodb-outbox/testing';
import { chunk } from '../../lib/base/batches.js';
import { HOUR, MINUTE } from '../../lib/base/time.js';
import { writeOutputsFile } from '../../lib/cli/flags/outputs-file.js';
import { startConsole } from '../../lib/console/server.js';
import { times } from '../support/times.js';
import { unordered } from './functions/consumers.js';
import { EVENTS } from './functions/contracts.js';
import { format, table } from './harness/figures.js';
import { withFolder } from './harness/folder.js';
import { callsOf, MONITOR, SWEEPER, withStack } from './harness/stack.js';
import { order } from './harness/workload.js';

/** How many events there are. All are of one workflow, and every second one has failed. */
const SIZES = [10, 1000];
const HANDLER = 'Bench/unorderedHandler';
const BINARY = join(__dirname, '..', '..', 'dist', 'bin', 'outbox.js');
const subscription = 'unordered';
const workflowId = 'all';
/** The cap on the rate would otherwise be all that is measured. */
const FAST = { ratePerSecond: 1_000_000 };
const FAST_FLAGS = `--yes --rate ${FAST.ratePerSecond}`;

/** Each is a command, and the operator's call that does the same. The console has the operations that have a `route`. */
const operationsOn = (id) => [
  { name: 'status', command: 'status', call: ['status'], route: 'overview' },
  { name: 'failures', command: 'failures', call: ['failureGroups', {}], route: 'job' },
  { name: 'list', command: 'list failed --limit 100', call: ['listPage', 'failed', { limit: 100 }], route: 'read' },
  { name: 'show', command: `show ${id}`, call: ['show', id], route: 'read' },
  {
    name: 'timeline',
    command: `timeline --workflow ${workflowId} --limit 100`,
    call: ['timelinePage', { workflowId, limit: 100 }],
    route: 'read',
  },
  { name: 'causes', command: `causes ${id}`, call: ['causation', id], route: 'read' },
  { name: 'verify', command: 'verify', call: ['verify', {}], route: 'job' },
  { name: 'doctor', command: 'doctor --no-heartbeat', call: ['doctor', { heartbeat: false }], route: 'job' },
  {
    name: 'discard --dry-run',
    command: 'discard --all --reason bench --dry-run',
    call: ['discard', { all: true, reason: 'bench', dryRun: true }],
    route: 'job',
  },
  {
    name: 'erase --dry-run',
    command: `erase --workflow ${workflowId} --reason bench --dry-run`,
    call: ['erase', { workflowIds: [workflowId], reason: 'bench', dryRun: true }],
  },
  { name: 'retry', command: `retry --all ${FAST_FLAGS}`, call: ['retry', { all: true, ...FAST }], route: 'job' },
  { name: 'replay', command: `replay --to ${subscription} ${FAST_FLAGS}`, call: ['replay', { subscription, ...FAST }] },
];

async function millisecondsOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A command that finds failed events exits with 1. It has worked if it printed its result. */
async function runCommand(file, { command }) {
  const args = [BINARY, ...command.split(' '), '--json', '--outputs', file];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { maxBuffer: Infinity }).catch(
    (error) => error,
  );
  assert.ok(stdout && !JSON.parse(stdout).error, `outbox ${command} failed: ${stdout}${stderr}`);
}

async function askConsole(url, { route, call: [operation, ...args] }) {
  const { origin, hash } = new URL(url);
  const headers = { authorization: `Bearer ${hash.split('=')[1]}`, origin, 'content-type': 'application/json' };
  async function ask(path, body?) {
    const response = await fetch(`${origin}/api/${path}`, { headers, ...(body && { method: 'POST', body }) });
    const answer = await response.json();
    assert.ok(!answer.fault, `The console's ${operation} failed: ${answer.fault?.message}`);
    return answer;
  }
  if (route === 'overview') return ask('overview?fresh');
  if (route === 'read') return ask(`read/${operation}?args=${encodeURIComponent(JSON.stringify(args))}`);
  const { id } = await ask('jobs', JSON.stringify({ operation, options: args[0] }));
  while ((await ask(`jobs/${id}`)).state === 'running') await sleep(10);
}

async function measureOperations(aws, id, folder) {
  const now = () => aws.now();
  const operator = createOperator({ outputs: aws.outputs, clientConfig: aws.clientConfig, clock: { now } });
  const file = join(folder, 'outputs.json');
  writeOutputsFile(file, aws.outputs, aws.clientConfig, aws.now() - Date.now());
  const { url, stop } = await startConsole({ operator: () => operator, allowChanges: true, local: true, now });
  /** The consumer is stopped meanwhile. What was sent to it then fails again, so each interface finds the same work. */
  async function time(work) {
    aws.faults.stopMapping(HANDLER);
    let ms = 0;
    const calls = await callsOf(aws, async () => {
      ms = await millisecondsOf(work);
    });
    aws.faults.startMapping(HANDLER);
    await aws.settle();
    return { ms, requests: calls.filter(({ caller }) => !caller).length };
  }
  const rows = {};
  try {
    for (const operation of operationsOn(id)) {
      const [method, ...args] = operation.call;
      const { ms: library, requests } = await time(() => operator[method](...args));
      const { ms: command } = await time(() => runCommand(file, operation));
      const api = operation.route && (await time(() => askConsole(url, operation))).ms;
      rows[`\`${operation.name}\``] = { library, command, api, requests };
    }
  } finally {
    await stop();
  }
  return rows;
}

async function measureSize(aws, size) {
  const tableName = aws.resource('Bench/Outbox/Table').name;
  const outbox = createOutbox({ tableName, clientConfig: aws.clientConfig, clock: { now: () => aws.now() } });
  const events = times(size, (index) =>
    EVENTS.unordered.create({ ...order(), details: { fails: index % 2 === 0 } }, { workflowId }),
  );
  const ids = [];
  const rehearsed = await millisecondsOf(async () => {
    for (const event of events) await runHandler(unordered, event);
  });
  const delivered = await millisecondsOf(async () => {
    for (const some of chunk(events, 50)) ids.push(...(await outbox.commit({ events: some })).eventIds);
    await aws.settle();
  });
  for (const path of [SWEEPER, MONITOR]) aws.faults.startSchedule(path);
  const waited = await millisecondsOf(() => aws.advanceTime(HOUR, { step: 10 * MINUTE }));
  for (const path of [SWEEPER, MONITOR]) aws.faults.stopSchedule(path);
  return {
    '`runHandler` on each': { library: rehearsed },
    'Commit, publish and consume': { runtime: delivered },
    'An hour passes, in six steps': { runtime: waited },
    ...(await withFolder((folder) => measureOperations(aws, ids[0], folder))),
  };
}

/** Each operation through each interface that has it. The times include the embedded runtime's own work. */
export async function measureInterfaces() {
  const sizes = [];
  for (const size of SIZES) sizes.push(await withStack((aws) => measureSize(aws, size)));
  return sizes;
}

const COLUMNS = {
  library: 'Library',
  command: 'Command',
  api: "Console's API",
  runtime: 'Local runtime',
  requests: 'Requests',
};

export function interfaceTable(sizes) {
  const cell = (name, column) =>
    sizes[0][name][column] === undefined ? '' : sizes.map((rows) => format(rows[name][column])).join(' / ');
  const rows = Object.keys(sizes[0]).map((name) => [name, ...Object.keys(COLUMNS).map((column) => cell(name, column))]);
  return table(
    [`Milliseconds, with ${SIZES.map((size) => format(size)).join(' / ')} events`, ...Object.values(COLUMNS)],
    rows,
  );
}
