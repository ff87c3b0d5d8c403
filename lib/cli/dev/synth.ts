import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { setPriority } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { stripVTControlCharacters } from 'node:util';
import { OutboxError } from '../../base/errors.js';
import { offlineEnvironment } from '../../local/offline.js';
import { DEFAULT_ACCOUNT, DEFAULT_REGION } from '../../local/wire.js';
import { readJsonObject } from '../flags/outputs-file.js';
import type { Host, Terminal } from '../output/terminal.js';

export interface AppFlags {
  readonly app?: string;
  readonly context?: string[];
}

function readIfThere(path: string): Record<string, unknown> {
  return existsSync(path) ? readJsonObject(path, 'Correct it.') : {};
}

function contextEntry(pair: string): [string, string] {
  const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (!key) throw new OutboxError('INVALID_ARGUMENT', `--context needs KEY=VALUE, not ${pair}.`);
  return [key, value];
}

/** What the CDK CLI would give the app, with none of the user's AWS settings. */
function appEnvironment({ env, cwd }: Host, outdir: string, context: object): NodeJS.ProcessEnv {
  // The built file, since the app may run on plain Node.
  const recorder = join(dirname(require.resolve('dynamodb-outbox/package.json')), 'dist/lib/cli/dev/recorder.js');
  const kept = Object.entries(env).filter(([name]) => !name.startsWith('AWS_'));
  const path = kept.find(([name]) => name.toUpperCase() === 'PATH') ?? ['PATH', ''];
  return {
    ...Object.fromEntries(kept),
    ...offlineEnvironment(),
    [path[0]]: [join(cwd, 'node_modules', '.bin'), path[1]].join(delimiter),
    NODE_OPTIONS: `${env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(recorder)}`,
    CDK_OUTDIR: outdir,
    CDK_CONTEXT_JSON: JSON.stringify(context),
    CDK_DEFAULT_ACCOUNT: DEFAULT_ACCOUNT,
    CDK_DEFAULT_REGION: DEFAULT_REGION,
  };
}

async function run(terminal: Terminal, command: string, env: NodeJS.ProcessEnv): Promise<void> {
  const { cwd, stderr, signal } = terminal.host;
  terminal.tell(`Running ${command}`);
  const child = spawn(command, { shell: true, cwd, env, signal, stdio: ['ignore', 'pipe', 'pipe'] });
  for (const output of [child.stdout, child.stderr]) output.pipe(stderr, { end: false });
  const [code, killedBy] = await once(child, 'close');
  if (code !== 0)
    throw new OutboxError('INVALID_CONFIG', `${command} ended with ${code ?? killedBy}. Its output is above.`);
}

/** Leaves the processor to the app that is running, and keeps its output for the error's `stderr`. */
async function runQuietly(cwd: string, command: string, env: NodeJS.ProcessEnv, cancel: AbortSignal): Promise<void> {
  cancel.throwIfAborted();
  // In a process group of its own, so that cancelling reaches all that the shell starts.
  const detached = process.platform !== 'win32';
  const child = spawn(command, { shell: true, cwd, env, detached, stdio: ['ignore', 'pipe', 'pipe'] });
  const whileRunning = (act: (pid: number) => void): void => {
    try {
      if (child.pid) act(child.pid);
    } catch {
      // It has ended.
    }
  };
  const kill = (): void => whileRunning((pid) => process.kill(detached ? -pid : pid));
  whileRunning((pid) => setPriority(pid, 10));
  cancel.addEventListener('abort', kill);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  cancel.removeEventListener('abort', kill);
  if (code === 0) return;
  throw Object.assign(new Error(`${command} failed.`), { stderr: stripVTControlCharacters(stdout + stderr) });
}

/**
 * Runs the CDK app as `cdk synth` would, into `outdir`. Returns the folder of the assembly. With `cancel`, it runs in
 * the background and prints nothing.
 */
export async function synthesize(
  terminal: Terminal,
  flags: AppFlags,
  outdir: string,
  cancel?: AbortSignal,
): Promise<string> {
  const { cwd } = terminal.host;
  const settings = readIfThere(join(cwd, 'cdk.json'));
  const app = flags.app ?? settings.app;
  if (typeof app !== 'string' || app === '') {
    const message = `There is no cdk.json with an "app" in ${cwd}. Run this in the CDK app's folder, or pass --app.`;
    throw new OutboxError('INVALID_CONFIG', message);
  }
  if (existsSync(join(resolve(cwd, app), 'manifest.json'))) return resolve(cwd, app);

  const env = appEnvironment(terminal.host, outdir, {
    ...readIfThere(join(cwd, 'cdk.context.json')),
    ...(settings.context as object | undefined),
    ...Object.fromEntries((flags.context ?? []).map(contextEntry)),
  });
  for (const command of [settings.build, app]) {
    if (typeof command === 'string')
      await (cancel ? runQuietly(cwd, command, env, cancel) : run(terminal, command, env));
  }
  if (existsSync(join(outdir, 'manifest.json'))) return outdir;
  throw new OutboxError('INVALID_CONFIG', `${app} wrote no assembly. Its App must not set an outdir of its own.`);
}
