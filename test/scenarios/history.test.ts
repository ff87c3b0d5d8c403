// Each goes through the constructs, the package's own functions and the command. Time passes in jumps, so a schedule
// runs once for each jump and not once for each minute.
import { expect, it } from 'vitest';
import { ARCHIVER, startStack, thing } from '../archive/stack.js';
import { Changed } from '../support/contracts.js';
import { DAY, HOUR, MINUTE } from '../support/fixture.js';

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

it('gives a read model that is added after 100 days the same state as one that was always there', async () => {
  const { aws, emit, deploy, outbox, operator, seen, items, commit } = await startStack({ consumers: ['first'] });
  const things = ['a', 'b', 'c', 'd'];
  let version = 0;
  const next = () => {
    version++;
    return things.map((id) => thing(id, version));
  };
  for (let day = 0; day < 100; day += 10) {
    await emit(...next(), ...next());
    await aws.advanceTime(10 * DAY);
  }
  // The archiver has not written these when the backfill begins.
  await commit(...next());
  await aws.advanceTime(MINUTE);
  expect((await items('outbox', 'event')).length).toBeLessThan(20);

  await deploy({ consumers: ['first', 'rebuilt'] });
  await commit(...next());
  // From its sixth batch on, nothing that the command sends arrives, not even the note that it has stopped.
  const death = aws.faults.fail({ action: 'SendMessageBatch', skip: 5, times: Infinity });
  const lastWords = aws.faults.fail({
    action: 'PutItem',
    where: ({ Item }) => Item.state?.S === 'stopped',
    times: Infinity,
  });
  const backfill = 'backfill --to rebuilt --max-queue-depth 16 --yes';
  expect((await outbox(backfill)).code).toBe(2);
  expect([death.hits > 0, lastWords.hits > 0]).toEqual([true, true]);
  aws.faults.clear();
  // Whether it last waited for room depends on how fast the consumer was.
  const state = expect.stringMatching(/^(running|waiting)$/);
  expect(await operator().backfills()).toMatchObject([{ subscription: 'rebuilt', state, sent: 40 }]);

  await emit(...next());
  expect(await operator().backfills()).toMatchObject([{ state: 'stopped' }]);
  const [resumed] = await Promise.all([outbox(backfill), commit(...next())]);
  expect(resumed).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Sent 4[48] events .* after 40 in earlier runs/),
  });
  await emit(...next());

  for (const id of things) {
    expect(await seen('first', id)).toEqual(upTo(version));
    expect(await seen('rebuilt', id)).toEqual(upTo(version));
  }
  const [progress] = await operator().backfills();
  expect(progress).toMatchObject({ state: 'done', objectsRead: progress.objects });
  expect((await outbox('status')).code).toBe(0);
});

it('charges nothing when a consumer that charges cards is backfilled by mistake, however it is then retried', async () => {
  const { aws, emit, deploy, outbox, items, depth } = await startStack();
  await emit(Changed.create({ id: 'old' }));
  await aws.advanceTime(60 * DAY);
  await emit(Changed.create({ id: 'recent' }));
  await deploy({ consumers: ['charging'] });
  await emit(Changed.create({ id: 'live' }));

  expect((await outbox('backfill --to charging --yes')).stdout).toMatch(/^Sent 2 events/);
  for (const retry of [
    'redrive --all --yes',
    'redrive --all --force --yes',
    'redrive --all --from failures --yes',
    'retry --all --force --yes',
    'verify --repair --since 90d --yes',
    'replay --to charging --yes',
  ]) {
    await aws.advanceTime(MINUTE);
    const { stdout } = await outbox(retry);
    expect(stdout, retry).toContain('sent to the queue');
  }
  await aws.advanceTime(MINUTE);
  const charged = async () => (await items('domain')).filter(({ pk }) => pk.startsWith('charged#'));
  expect(await charged()).toEqual([{ pk: 'charged#live', times: 1 }]);
  expect((await outbox('list failed')).stdout).toContain('is history');

  expect((await outbox('discard --all --subscription charging --reason mistake --yes')).code).toBe(0);
  await aws.advanceTime(MINUTE);
  expect([await charged(), await depth('charging', 'DeadLetterQueue')]).toEqual([
    [{ pk: 'charged#live', times: 1 }],
    0,
  ]);
});

it('raises an alarm while the archiver is down for two days, and leaves no gap once it runs again', async () => {
  const { aws, emit, outbox, archived } = await startStack();
  const alarms = () => aws.alarms().filter(({ path, state }) => /archive/i.test(path) && state === 'ALARM');
  const ids = await emit(thing('a', 1));
  await aws.advanceTime(30 * MINUTE, { step: MINUTE });
  expect(alarms()).toEqual([]);

  aws.faults.stopSchedule(ARCHIVER);
  for (const version of [2, 3, 4, 5]) {
    ids.push(...(await emit(thing('a', version))));
    await aws.advanceTime(12 * HOUR);
  }
  expect(alarms()).toMatchObject([{ description: expect.stringContaining('catches up by itself') }]);
  for (const command of ['doctor', 'status']) {
    expect(await outbox(command)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('The archiver is behind'),
    });
  }

  aws.faults.startSchedule(ARCHIVER);
  await aws.advanceTime(6 * MINUTE);
  expect(await outbox('verify --archive')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Nothing is missing.'),
  });
  expect((await archived()).map(({ eventId }) => eventId).sort()).toEqual(ids.sort());
  expect(await outbox('doctor')).toMatchObject({ code: 0, stdout: expect.stringContaining('was last written at') });
});

it('raises an alarm when the archiver keeps failing, and gives no event up', async () => {
  const { aws, emit, outbox, archived } = await startStack();
  const alarms = () =>
    aws.alarms().flatMap(({ path, state }) => (state === 'ALARM' && /ArchiveBehind$/.exec(path)?.[0]) || []);
  const outage = aws.faults.fail({ action: 'PutObject', times: Infinity }, { error: 'AccessDenied', status: 403 });
  await emit(thing('a', 1));
  await aws.advanceTime(20 * MINUTE);
  expect(alarms()).toEqual([]);
  await aws.advanceTime(10 * MINUTE);
  expect(alarms()).toEqual(['ArchiveBehind']);
  await aws.advanceTime(23 * HOUR);
  expect(alarms()).toEqual(['ArchiveBehind']);

  outage.clear();
  await aws.advanceTime(2 * MINUTE, { step: MINUTE });
  expect([alarms(), (await archived()).length]).toEqual([[], 1]);
  expect((await outbox('verify --archive')).code).toBe(0);
});

it("erases one person from every table and object, keeps others' events whole, and goes on in order", async () => {
  const stack = await startStack({ consumers: ['first', 'charging'] });
  const { aws, emit, outbox, everything, archived, seen, put, objects, deploy } = stack;
  const SECRET = 'ada@example.com';
  const large = (text) => `${text} ${'x'.repeat(70_000)}`;
  // Applied, in S3, failed, and held behind the failure.
  await emit(thing('ada', 1, { body: SECRET }), thing('bob', 1, { body: 'bob@example.com' }));
  await emit(thing('ada', 2, { body: large(SECRET) }), thing('bob', 2, { body: large('bob@example.com') }));
  await emit(thing('ada', 3, { body: SECRET, fail: 'hard' }), thing('ada', 4, { body: SECRET }));
  await aws.advanceTime(DAY);
  const others = async () => [
    (await archived()).filter(({ aggregate }) => aggregate.id === 'bob'),
    (await stack.items('outbox', 'event')).filter(({ aggregateKey }) => aggregateKey === 'thing#bob'),
    Object.values(await objects('Payloads')).filter((text) => text.includes('bob@')),
  ];
  const before = await others();
  expect(before.map(({ length }) => length)).toEqual([2, 2, 1]);

  const erase = 'erase --aggregate thing/ada --reason "Request 4711"';
  const stored = await everything();
  const planned = JSON.parse((await outbox(`${erase} --dry-run --json`)).stdout);
  expect(new Set(planned.changes.map(({ advice }) => advice.copy))).toEqual(
    new Set(['table', 'archive', 'failure', 'held', 'effect', 'payload']),
  );
  expect((await outbox(erase, { typed: 'n\n' })).code).toBe(1);
  expect(await everything()).toContain(SECRET);
  expect((await everything()).split(SECRET).length).toBe(stored.split(SECRET).length);

  const { code, stdout } = await outbox(erase, { typed: 'y\n' });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/0 refused.\n.*\nGone by .*dead-letter queues/)]);
  await put('domain', { pk: 'healed' });
  await aws.advanceTime(MINUTE);
  // The dead letters still had the payload, and are now duplicates.
  await outbox('redrive --all --yes');
  await emit(thing('ada', 5), thing('ada', 6));
  expect(await everything()).not.toContain(SECRET);
  expect(await others()).toEqual(before);
  expect(await seen('first', 'ada')).toEqual([1, 2, 5, 6]);
  expect((await outbox('list audit')).stdout).toMatch(/erase .*Request 4711/);

  await deploy({ consumers: ['first', 'charging', 'rebuilt'] });
  await outbox('backfill --to rebuilt --yes');
  await aws.advanceTime(MINUTE);
  expect([await seen('rebuilt', 'ada'), await seen('rebuilt', 'bob')]).toEqual([
    [5, 6],
    [1, 2],
  ]);
});
