import { gzipSync } from 'node:zlib';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, it } from 'vitest';
import { Changed, Noted } from '../support/contracts.js';
import { DAY, instantClock, MINUTE } from '../support/fixture.js';
import { ARCHIVER, startStack, thing } from './stack.js';

it('sends what matches, once, from the archive and the table, and names what it cannot read', async () => {
  const { aws, emit, deploy, outbox, operator, seen, objects, putObject, bucket, depth, get } = await startStack();
  const [expired] = await emit(thing('a', 1, { body: 'x'.repeat(70_000) }), thing('b', 1), Noted.create({ id: 'a' }));
  await aws.advanceTime(20 * DAY);
  await emit(thing('a', 2));
  aws.faults.stopSchedule(ARCHIVER);
  await emit(thing('a', 3));
  const [[key, text]] = Object.entries(await objects());
  const beside = (name) => key.replace(/[^/]+$/, name);
  await putObject(beside('999999-retried.jsonl.gz'), gzipSync(text));
  await deploy({ consumers: ['plain', 'any'] });
  await aws.advanceTime(3 * MINUTE);

  const count = async (filter = {}) =>
    (await operator().backfill({ subscription: 'plain', dryRun: true, ...filter })).changed;
  expect([
    await count(),
    await count({ aggregate: { type: 'thing', id: 'b' } }),
    await count({ since: aws.now() - DAY }),
  ]).toEqual([4, 1, 2]);
  expect([
    await depth('plain'),
    (await get('inbox', 'subscription#plain'))?.usedBefore,
    await operator().backfills(),
  ]).toEqual([0, undefined, []]);
  expect(await outbox('backfill --to any --yes')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("start: 'first'"),
  });
  expect(await outbox('backfill --to plain')).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });

  expect(await outbox(`show ${expired}`)).toMatchObject({ code: 2, stderr: expect.stringContaining('archive') });
  expect((await outbox(`show ${expired} --archive`)).stderr).toContain('--since');
  const shown = JSON.parse((await outbox(`show ${expired} --archive --since 30d --payload --json`)).stdout);
  expect([shown.stored.archived, shown.payload.body.length]).toEqual([true, 70_000]);
  const timeline = async (since) =>
    JSON.parse((await outbox(`timeline --aggregate thing/a --since ${since} --json`)).stdout);
  expect((await timeline('30d')).map(({ aggregate, archived }) => [aggregate.version, archived])).toEqual([
    [1, true],
    [2, undefined],
    [3, undefined],
  ]);
  expect(await timeline('10d')).toHaveLength(2);

  // With no more rights than grantOperate gives.
  const asOperator = (operation, options) => aws.invoke('Test/Operator', { operation, options });
  expect(await asOperator('backfill', { subscription: 'plain' })).toMatchObject({ changed: 4, refused: 0 });
  expect(await asOperator('verifyArchive', { repair: true, graceSeconds: 0 })).toMatchObject({
    ok: true,
    repair: { changed: 1 },
  });
  expect(await asOperator('archiveStatus')).toMatchObject([{ location: `s3://${bucket()}/`, days: 2 }]);

  // A day after the birth, at which a backfill stops reading.
  await putObject('dt=2999-01-01/later.jsonl.gz', gzipSync(''));
  const damaged = {
    'notes.txt': 'hello',
    [beside('cut.jsonl.gz')]: gzipSync(text).subarray(0, 40),
    [beside('lines.jsonl.gz')]: gzipSync('{"a":1}\n'),
  };
  for (const [name, body] of Object.entries(damaged)) await putObject(name, body);
  for (const command of ['backfill --to plain --yes', 'verify --archive', 'erase nobody --reason r --yes']) {
    const { code, stdout } = await outbox(command);
    expect([command, code]).toEqual([command, 1]);
    for (const name of Object.keys(damaged)) expect(stdout).toContain(`s3://${bucket()}/${name}`);
  }
  expect(await outbox('timeline --aggregate thing/a --since 30d')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('cut.jsonl.gz'),
  });
  await aws.settle();
  expect((await seen('plain', 'a')).sort()).toEqual([1, 2, 3]);
});

it('sends an event from just before the birth, though its mark is late or another record of it is later', async () => {
  const { aws, emit, deploy, operator, event, put, putObject, seen } = await startStack();
  aws.faults.stopSchedule(ARCHIVER);
  const names = ['marked-late', 'archived-later', 'fast-clock'];
  const ids = await emit(...names.map((name) => thing(name, 1)));
  const [markedLate, archivedLater, fastClock] = await Promise.all(ids.map(event));
  await deploy({ consumers: ['plain'] });
  const after = aws.now() + 2000;
  await put('outbox', { ...markedLate, publishedAt: after });
  await put('outbox', { ...fastClock, availableAt: after + 4 * MINUTE });
  const line = { ...JSON.parse(archivedLater.envelope), publishedAt: new Date(after) };
  await putObject(`dt=${line.occurredAt.slice(0, 10)}/second.jsonl.gz`, gzipSync(JSON.stringify(line)));

  const { now, sleep } = instantClock(aws);
  const markAt = now() + MINUTE;
  const clock = {
    now,
    async sleep(milliseconds) {
      await sleep(milliseconds);
      if (now() >= markAt) await put('outbox', markedLate);
    },
  };
  const states = new Set();
  const onProgress = ({ state }) => states.add(state);
  await operator({ clock }).backfill({ subscription: 'plain', onProgress });
  await aws.settle();
  expect(await Promise.all(names.map((name) => seen('plain', name)))).toEqual([[1], [1], [1]]);
  expect([...states]).toEqual(['starting', 'running', 'done']);
});

it('waits for a deep queue, leaves live events alone, and stops when asked', async () => {
  const { aws, emit, deploy, operator, depth, items } = await startStack({ archive: false });
  await emit(...Array.from({ length: 12 }, (_, index) => Changed.create({ id: `old${index}` })));
  await deploy({ archive: false, consumers: ['charging'] });
  const paused = aws.faults.stopMapping('Test/chargingHandler');
  await emit(Changed.create({ id: 'live' }));

  const stop = new AbortController();
  const options = { subscription: 'charging', maxQueueDepth: 8 };
  const onProgress = ({ state }) => state === 'waiting' && stop.abort();
  const stopped = await operator().backfill({ ...options, signal: stop.signal, onProgress });
  expect(stopped).toMatchObject({ interrupted: true, changed: 4, progress: { state: 'stopped' } });
  expect(await depth('charging')).toBe(5);
  paused.clear();
  const resumed = await operator().backfill(options);
  expect(resumed).toMatchObject({ resumed: true, changed: 8, progress: { state: 'done', sent: 12 } });
  expect(resumed.omissions.map(({ advice }) => advice.code)).toEqual(['no-archive', 'live-since']);
  await aws.advanceTime(MINUTE);
  const charged = async () => (await items('domain')).filter(({ pk }) => pk.startsWith('charged#'));
  expect(await charged()).toEqual([{ pk: 'charged#live', times: 1 }]);

  await operator().backfill({ ...options, allowEffects: true });
  await aws.advanceTime(MINUTE);
  expect((await charged()).map(({ times }) => times)).toEqual(Array(13).fill(1));
});

it('needs force once the inbox may have forgotten, or where the name is older than its queue', async () => {
  const { aws, emit, deploy, outbox, seen } = await startStack({ consumers: ['charging'] });
  await emit(Changed.create({ id: 'a' }));
  await aws.advanceTime(MINUTE);
  await deploy({ consumers: ['charging', 'plain'] });
  expect((await outbox('backfill --to plain --yes')).code).toBe(0);
  await aws.advanceTime(20 * DAY);

  // Both get new queues. `charging` has no record, as under 1.1, and only the archive shows what it applied.
  await deploy({ consumers: ['charging', 'plain'], moved: true });
  const TableName = aws.resource('Test/Inbox/Table').name;
  await new DynamoDB(aws.clientConfig).deleteItem({ TableName, Key: { pk: { S: 'subscription#charging' } } });
  const refused = (words) => ({ code: 2, stderr: expect.stringMatching(new RegExp(`${words}.*--force`)) });
  expect(await outbox('backfill --to charging --yes')).toMatchObject(refused('older than its queue'));
  expect((await outbox('backfill --to plain --yes')).code).toBe(0);
  await aws.advanceTime(26 * DAY);
  expect(await outbox('backfill --to charging --yes')).toMatchObject(refused('older than its queue'));
  expect(await outbox('backfill --to plain --yes')).toMatchObject(refused('may have forgotten'));
  expect(await seen('plain', 'a')).toHaveLength(1);

  expect((await outbox('backfill --to plain --force --yes')).code).toBe(0);
  await aws.settle();
  expect(await seen('plain', 'a')).toHaveLength(2);
});

it('keeps the place of a restart, though the run before it goes on to its end', async () => {
  const { aws, emit, deploy, operator } = await startStack({ archive: false });
  await emit(...Array.from({ length: 6 }, (_, index) => Changed.create({ id: `old${index}` })));
  await deploy({ archive: false, consumers: ['charging'] });
  await aws.advanceTime(10 * MINUTE);
  const options = { subscription: 'charging', maxQueueDepth: 4 };
  const held = aws.faults.hold({ action: 'SendMessageBatch', skip: 1 });
  const earlier = operator().backfill(options);
  await held.reached;

  // As after a purge of the queue, from a machine whose clock is behind.
  const clock = { now: () => aws.now() - MINUTE, sleep: () => Promise.resolve() };
  await operator({ clock }).backfill({ ...options, restart: true, signal: AbortSignal.abort() });
  held.release();
  expect(await earlier).toMatchObject({ progress: { state: 'done', sent: 6 } });
  expect(await operator().backfills()).toMatchObject([{ state: 'stopped', sent: 0 }]);
  expect(await operator().backfill(options)).toMatchObject({ resumed: true, changed: 6 });
});

it('a replay or a repair sends history as history, and runs its effects only if they are allowed', async () => {
  const { aws, emit, deploy, outbox, items } = await startStack({ archive: false });
  const [a, b, c] = await emit(...['a', 'b', 'c'].map((id) => Changed.create({ id })));
  await aws.advanceTime(MINUTE);
  await deploy({ archive: false, consumers: ['charging'] });
  await aws.advanceTime(2 * MINUTE);
  async function charged(...commands) {
    for (const command of commands) await outbox(command);
    await aws.settle();
    return (await items('domain')).flatMap(({ pk }) => /^charged#(.*)/.exec(pk)?.[1] ?? []).sort();
  }
  const repair = 'verify --repair --since 1d --grace 0s --yes';
  expect(await charged(`replay ${a} --to charging`, `replay ${b} --to-all`, repair)).toEqual([]);
  expect((await items('inbox')).filter(({ kind }) => kind === 'failure')).toHaveLength(3);
  expect(await charged(`replay ${a} --to charging --allow-effects`)).toEqual(['a']);
  expect(await charged(`replay ${c} --to-all --allow-effects`)).toEqual(['a', 'c']);
  expect(await charged(`${repair} --allow-effects`)).toEqual(['a', 'b', 'c']);
});

it('sends an archived event as it was published', async () => {
  const { aws, operator, putObject, calls } = await startStack({ consumers: ['plain'] });
  const occurredAt = new Date(aws.now() - 30 * DAY).toISOString();
  const fields = { format: 1, source: Changed.source, eventType: Changed.type, schemaVersion: 1, eventId: 'wide' };
  const members = `${JSON.stringify({ ...fields, occurredAt }).slice(0, -1)},"data":{"id":"a","n":731204655120987141}`;
  await putObject(
    `dt=${occurredAt.slice(0, 10)}/imported.jsonl.gz`,
    gzipSync(`${members},"publishedAt":"${occurredAt}"}`),
  );
  await aws.advanceTime(3 * MINUTE);
  await operator().backfill({ subscription: 'plain' });
  expect(calls('SendMessageBatch').at(-1).input.Entries[0].MessageBody).toContain(`${members}}`);
});
