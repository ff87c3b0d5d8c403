import { spawnSync } from 'node:child_process';
import { createInterface } from 'node:readline';
import { isoTime, MINUTE } from '../../base/time.js';
import { parseDuration } from '../flags/values.js';
import type { Host } from '../output/terminal.js';
import type { Printer } from './printer.js';

export const PROMPT_HELP = 'Type "retry" to try failed events again now, or "advance 15m" to move time forward.';

/** A jump fires each schedule once, so a long one is made in this many steps. */
const MAX_STEPS = 20;

export interface Controls {
  /** Returns how many it sent again. */
  retry(): Promise<number>;
  advance(ms: number, step: number): Promise<void>;
}

/** The shell stops a background job that reads the terminal. */
function inBackground({ stdin }: Host): boolean {
  if (!stdin.isTTY) return false;
  const { stdout, status } = spawnSync('ps', ['-o', 'stat=', '-p', String(process.pid)], { encoding: 'utf8' });
  return status === 0 && !stdout.includes('+');
}

async function obey(line: string, controls: Controls, printer: Printer): Promise<void> {
  const [command, ...words] = line.trim().toLowerCase().split(/\s+/);
  if (command === 'retry' && words.length === 0) {
    const count = await controls.retry();
    printer.notice('retry', count > 0 ? `Trying ${count} again.` : 'Nothing has failed.');
  } else if (command === 'advance') {
    const ms = parseDuration(words.join(''));
    await controls.advance(ms, Math.max(MINUTE, ms / MAX_STEPS));
    printer.notice('advance', `The time is now ${isoTime(printer.now())}.`);
  } else if (command) {
    printer.notice('help', PROMPT_HELP);
  }
}

/** Takes commands from standard input, one at a time, until it ends or `dev` stops. */
export async function prompt(host: Host, controls: Controls, printer: Printer): Promise<void> {
  if (inBackground(host)) return;
  for await (const line of createInterface({ input: host.stdin, signal: host.signal })) {
    await obey(line, controls, printer).catch((error) => printer.notice('problem', error.message));
  }
}
