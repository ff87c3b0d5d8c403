import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { format, table } from './harness/figures.js';
import { atMost } from './targets.js';

const ROWS = {
  idleHour: 'An idle hour, by minutes',
  idleDays: '14 idle days, by hours',
  events: '2,000 events, from commit to marker',
  help: '`outbox --help`',
  emptyNode: 'An empty Node process',
};

async function secondsOf(folder) {
  const { stdout } = await promisify(execFile)(process.execPath, ['test/bench/harness/local-loop.mjs', folder]);
  return JSON.parse(stdout);
}

/** A test loop on the embedded runtime, and the command's start. `other` is the folder of another release, built. */
export async function measureLocal(other) {
  return { own: await secondsOf('.'), other: other && (await secondsOf(other)) };
}

export function localTable({ own, other }) {
  const rows = Object.entries(ROWS).map(([key, work]) => [
    work,
    ...(other ? [own[key], other[key], own[key] / other[key]] : [own[key]]).map((value) => format(value, 2)),
  ]);
  return table(['Work', 'Seconds', ...(other ? ['The other release', 'Ratio'] : [])], rows);
}

export const localTargets = ({ own }) => ({ helpVsEmptyNode: atMost(2, own.help / own.emptyNode) });
