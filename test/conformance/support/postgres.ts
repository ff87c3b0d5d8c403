import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, cpSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Pool } from 'pg';
import { vi } from 'vitest';
import { isolated, POSTGRES, run } from './tools.js';

const NOBODY = { uid: 65534, gid: 65534 };

/** Starts a PostgreSQL that listens only on a socket in its own folder. Gives a pool, whose `end` stops the server. */
export async function startPostgres() {
  const home = mkdtempSync(join(tmpdir(), 'outbox-postgres-'));
  const options = { cwd: home, env: isolated(home, {}) };
  let prefix = POSTGRES;
  // PostgreSQL will not run as root, and another user may not be able to read the checkout.
  if (process.getuid() === 0) {
    prefix = join(home, 'program');
    cpSync(realpathSync(POSTGRES), prefix, { recursive: true, verbatimSymlinks: true });
    chownSync(home, NOBODY.uid, NOBODY.gid);
    Object.assign(options, NOBODY);
  }
  const data = join(home, 'data');
  await run(join(prefix, 'bin', 'initdb'), ['-D', data, '-U', 'test', '-A', 'trust', '-E', 'UTF8', '-N'], options);
  const flags = ['-D', data, '-h', '', '-k', home, '-F'];
  const server = spawn(join(prefix, 'bin', 'postgres'), flags, { ...options, stdio: 'ignore' });
  const ended = once(server, 'exit');

  const config = { host: home, port: 5432, user: 'test', database: 'postgres' };
  const pool = new Pool(config).on('error', () => {});
  await vi.waitFor(() => pool.query('SELECT 1'), { timeout: 60_000, interval: 100 });
  return {
    config,
    connect: () => pool.connect(),
    query: (text, values?) => pool.query(text, values),
    async end() {
      await pool.end();
      server.kill('SIGINT');
      await ended;
      rmSync(home, { recursive: true, force: true });
    },
  };
}
