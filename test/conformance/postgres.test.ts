// The PostgreSQL inbox on a real server, with consumers that race and are killed.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { testPostgresInbox } from '../postgres/cases.js';
import { bundleInto } from '../support/bundles.js';
import { scratchFolder, useFixture } from '../support/fixture.js';
import { startPostgres } from './support/postgres.js';
import { isolated } from './support/tools.js';

const t = useFixture();
const db = testPostgresInbox(t, startPostgres);
const folder = bundleInto(scratchFolder(), { consumer: join(__dirname, 'support', 'postgres-consumer.ts') });
const patiently = (check) => vi.waitFor(check, { timeout: 60_000 });
const fresh = () => db.fresh({ occurredAt: new Date().toISOString() });
const markerOf = ({ source, eventId }) => t.get('inbox', `marker#plain#${source}#${eventId}`);

function start(name, event, stopsAt?) {
  const { endpoint, region, credentials } = t.aws.clientConfig;
  const clientConfig = { endpoint, region, credentials };
  const options = { inboxTableName: t.tables.inbox, queueUrl: t.queueUrl('plain'), clientConfig };
  const input = JSON.stringify({ config: db.pool.config, options, event, name, stopsAt });
  const child = fork(join(folder, 'consumer.mjs'), [input], { env: isolated(folder, {}), execArgv: [], silent: true });
  const points = {};
  child.on('message', ({ point, result }) => Object.assign(points, { [point]: result ?? true }));
  const exit = once(child, 'exit').then(([code]) => code);
  return { child, points, exit, reaches: (point) => patiently(() => expect(points[point]).toBeDefined()) };
}

const waitsForLock = () =>
  patiently(async () => expect((await db.pool.query('SELECT 1 FROM pg_locks WHERE NOT granted')).rows).toHaveLength(1));

it('lets one of two consumers with the same event do the work, and gives both its result', async () => {
  const event = fresh();
  const first = start('first', event, 'work');
  await first.reaches('work');
  const second = start('second', event);
  await waitsForLock();
  first.child.send('go on');
  expect([await first.exit, await second.exit, await db.notes(event)]).toEqual([0, 0, ['first']]);
  expect([first.points, second.points]).toEqual([{ work: true, between: 'first' }, { between: 'first' }]);
});

it('lets the second do the work if the first is killed in it', async () => {
  const event = fresh();
  const first = start('first', event, 'work');
  await first.reaches('work');
  const second = start('second', event);
  await waitsForLock();
  first.child.kill('SIGKILL');
  expect([await second.exit, await db.notes(event)]).toEqual([0, ['second']]);
});

it('repeats nothing after a kill between the two commits', async () => {
  const event = fresh();
  const first = start('first', event, 'between');
  await first.reaches('between');
  first.child.kill('SIGKILL');
  await first.exit;
  expect(await markerOf(event)).toBeUndefined();
  const second = start('second', event);
  expect([await second.exit, second.points, await db.notes(event)]).toEqual([0, { between: 'first' }, ['first']]);
  expect((await markerOf(event)).kind).toBe('marker');
});

it('fails the event, and not the process, when the server drops the connection', async () => {
  const event = fresh();
  const first = start('first', event, 'work');
  await first.reaches('work');
  await db.pool.query(
    "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE state = 'idle in transaction'",
  );
  first.child.send('go on');
  await first.exit;
  expect([(await markerOf(event)).kind, await db.notes(event)]).toEqual(['failure', []]);
});
