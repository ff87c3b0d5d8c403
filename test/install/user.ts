// A new user, in an empty folder outside the checkout, who installs from the registry.
import { exec, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, expect, inject, onTestFinished, vi } from 'vitest';

export const tarball = inject('tarball');
export const source = process.env.OUTBOX_INSTALL_FROM === 'git' ? `git+${pathToFileURL(resolve('.'))}` : tarball;

/** Puts the package under test where a page's command names a tarball. */
export const withSource = (script) => script.replace(/\/path\/to\/\S+/, source);

const scratch = mkdtempSync(join(tmpdir(), 'outbox-install-'));
// An install is many thousands of files, so each test file deletes its own while the others run.
afterAll(() => promisify(execFile)('rm', ['-rf', scratch]));

export const emptyFolder = () => mkdtempSync(join(scratch, 'folder-'));

// Without what `npm run` adds, which would lead a child back to the checkout's own tools.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(package|config_local)|INIT_CWD|NODE_PATH|VITEST|POWERTOOLS)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
};

/** Gives what a script printed, and fails the test if any of its commands fails. */
export async function sh(cwd, script, more = {}) {
  const run = promisify(exec)(`set -e\n${script}`, { cwd, env: { ...env, ...more }, shell: 'bash' });
  const { stdout, stderr } = await run.catch((error) => expect.unreachable(`${error.message}\n${error.stdout}`));
  return stdout + stderr;
}

export function write(folder, name, content) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content);
}

/** Leaves a command running, as in a terminal of its own. */
export function startInTerminal(cwd, command, more = {}) {
  const child = spawn(command, { cwd, env: { ...env, ...more }, shell: 'bash', detached: true });
  const closed = once(child, 'close');
  let running = true;
  void closed.then(() => {
    running = false;
  });
  // A terminal signals the whole process group.
  const signal = (name) => running && process.kill(-child.pid, name);
  onTestFinished(() => void signal('SIGKILL'));
  const terminal = {
    printed: '',
    type: (text) => child.stdin.write(text),
    /** Waits until `check` stops throwing, or the command has ended. */
    async until(check) {
      await vi.waitFor(() => running && check(), { timeout: 180_000, interval: 100 });
      check();
    },
    /** Presses Ctrl-C, and gives the exit code. */
    async interrupt() {
      signal('SIGINT');
      return (await closed)[0];
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      terminal.printed += text;
    });
  }
  return terminal;
}
