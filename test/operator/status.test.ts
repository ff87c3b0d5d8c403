import { describe, expect, it } from 'vitest';
import { DAY, HOUR, isoTime, MINUTE, SECOND } from '../../lib/base/time.js';
import { printStatus } from '../../lib/cli/output/status.js';
import { Terminal } from '../../lib/cli/output/terminal.js';
import { createOperator } from '../../lib/operator/index.js';
import { DENIED, recordIn } from './records.js';
import { event, SEQUENTIAL, times, useScenes, version } from './scene.js';

const setScene = useScenes();

/** With a mapping in the given state. */
async function polled(routing = {}, State = 'Enabled') {
  const scene = await setScene(routing);
  const clients = {
    ...scene.settings.clients,
    lambda: { send: async ({ input }) => ({ State: input.UUID === 'sub' ? State : 'Enabled' }) },
  };
  const status = (consumer = {}, options = {}) => {
    const parts = [scene.outbox, { ...scene.consumer, mappingId: 'sub', ...consumer }];
    const outputs = { Scene: { ...parts.map((part) => JSON.stringify(part)) } };
    return createOperator({ ...scene.settings, outputs, clients }).status(options);
  };
  return { ...scene, status, ago: (ms) => scene.clock.now() - ms };
}

const rowsOf = ({ problems }) =>
  problems.map((each) => [each, ...each.symptoms].map(({ advice }) => advice.code).join(' > '));
const codesOf = ({ omissions }) => omissions.map(({ advice }) => advice.code);

function printed(status) {
  let text = '';
  printStatus(new Terminal({ stdout: { write: (line) => (text += line) } }), status, '');
  return text;
}

it('counts both families, and names each problem from its threshold on', async () => {
  const scene = await polled(SEQUENTIAL);
  const short = (ms) => scene.ago(ms - SECOND);
  await scene.failure(event('failed'), { since: short(HOUR) });
  await scene.held(version('a', 2), { since: short(20 * MINUTE) });
  await scene.stored(event('pending'), { status: 'pending', availableAt: short(5 * MINUTE) });
  await scene.stored(event('later', { ago: -HOUR }), { status: 'scheduled' });
  await scene.effect('k', event('other'), { since: scene.ago(-SECOND) });
  expect(await scene.status()).toMatchObject({
    movesByItself: { scheduled: 1, pending: 1, waiting: 0, held: 1 },
    needsPerson: { parked: 0, failed: 1, undelivered: 0, unknownEffects: 0 },
    problems: [],
  });
  await scene.clock.sleep(SECOND);
  const codes = ['effects-unknown', 'events-unpublished', 'failing-too-long', 'held-too-long'];
  expect(rowsOf(await scene.status()).sort()).toEqual(codes);
});

it('gives no count for a part that it could not read, and one problem for one reason', async () => {
  const scene = await polled();
  scene.aws.faults.fail({ action: 'GetQueueAttributes', times: Infinity }, DENIED);
  const status = await scene.status();
  const [{ queued, inFlight, deadLetters, failed }] = status.subscriptions;
  expect([queued, inFlight, deadLetters, status.needsPerson.undelivered, failed]).toEqual([
    ...times(4, () => undefined),
    0,
  ]);
  expect(rowsOf(status)).toEqual(['part-unreadable > part-unreadable > part-unreadable']);
  expect(printed(status)).toMatch(/^sub +\? +\? +0 +0 +0 +\? +\? +0 /m);
});

it('says where it stopped counting', async () => {
  const scene = await polled();
  await scene.failure(event('e'));
  const status = await scene.status({}, { countLimit: 8 });
  expect([status.subscriptions[0].partial, codesOf(status)]).toEqual([true, expect.arrayContaining(['count-partial'])]);
});

describe('one row for each cause', () => {
  const old = (scene) => ({ since: scene.ago(2 * HOUR) });

  it('puts dead letters, old failures and what is held behind them in one, the largest first', async () => {
    const scene = await polled(SEQUENTIAL);
    await scene.stored(version('a', 1));
    await scene.failure(version('a', 1), old(scene));
    await scene.letter('handler', version('a', 1));
    await Promise.all([2, 3, 4].map((n) => scene.held(version('a', n), old(scene))));
    await Promise.all(times(2, (n) => scene.stored(event(`p${n}`), { status: 'parked' })));
    await scene.letter('delivery', event('undelivered'));
    const rows = ['dead-letters > failing-too-long > held-too-long', 'events-parked', 'undelivered'];
    expect(rowsOf(await scene.status())).toEqual(rows);
  });

  it('blames an unknown effect for the failures, unless one has another cause', async () => {
    const scene = await polled();
    await scene.effect('k', event('e1'));
    await scene.failure(event('e1'), { ...old(scene), error: { category: 'EFFECT_UNKNOWN' } });
    await scene.letter('handler', event('e1'));
    expect(rowsOf(await scene.status())).toEqual(['effects-unknown > dead-letters > failing-too-long']);
    await scene.failure(event('e2'));
    expect(rowsOf(await scene.status())).toEqual(['dead-letters > failing-too-long', 'effects-unknown']);
  });

  it('blames a parked version for what is held, and a pause for what waits', async () => {
    const scene = await polled(SEQUENTIAL, 'Disabled');
    await scene.stored(version('a', 1), { status: 'parked' });
    await Promise.all([2, 3].map((n) => scene.held(version('a', n), old(scene))));
    await scene.waiting(event('w'));
    await scene.clock.sleep(HOUR);
    expect(rowsOf(await scene.status())).toEqual([
      'events-parked > held-too-long',
      'consumer-paused > waiting-too-long',
    ]);
  });
});

describe('verification', () => {
  async function verified(routing = {}, fields = {}) {
    const scene = await polled(routing);
    const outboxTables = [scene.outbox.tableName];
    const until = scene.ago(5 * MINUTE);
    const checkpoint = {
      outbox: outboxTables[0],
      since: scene.ago(7 * DAY),
      verifiedUntil: until,
      readUntil: until,
      spans: [],
    };
    await recordIn(scene, { checkpoints: [checkpoint], ...fields });
    return { ...scene, until: isoTime(until), status: (consumer = {}) => scene.status({ outboxTables, ...consumer }) };
  }

  it('says until when all is accounted for, and what was recovered in the last day', async () => {
    const at = Date.now() - HOUR;
    const scene = await verified(
      {},
      {
        recoveries: [
          { at: at - DAY, count: 9 },
          { at: at - HOUR, count: 2 },
          { at, count: 1 },
        ],
      },
    );
    const status = await scene.status();
    expect(status).toMatchObject({
      verifiedUntil: scene.until,
      subscriptions: [
        { verifiedUntil: scene.until, unverifiedSources: [], recovered: 3, lastRecoveredAt: isoTime(at) },
      ],
      problems: [],
      omissions: [],
    });
    expect(printed(status)).toContain('Every event up to');
  });

  it('names the sources, outboxes and spans that nothing verifies', async () => {
    const routing = {
      types: { shop: ['placed'], 'aws.s3': ['Created'] },
      external: [{ source: 'aws.s3', type: 'Created' }],
    };
    const span = {
      since: Date.now() - 3 * HOUR,
      until: Date.now() - 2 * HOUR,
      reason: 'not-logged',
      foundAt: Date.now(),
    };
    const scene = await verified(routing, { unverified: [span] });
    const Rules = [{ EventPattern: '{"source":["dynamodb-outbox"],"detail":{"tableName":["theirs"]}}' }];
    scene.intercept('ListRules', () => ({ Rules }));
    const status = await scene.status();
    expect(status.subscriptions).toMatchObject([{ unverifiedSources: ['aws.s3'], unverifiedOutboxes: ['theirs'] }]);
    expect(codesOf(status)).toEqual(['sources-unverified', 'outboxes-unverified', 'span-unverified']);
    expect(printed(status)).toMatch(/\(in part\).*Every other event up to/s);
  });

  it('names the time before it began, as after an upgrade, and a log that it cannot rely on', async () => {
    const [since, readUntil] = [Date.now() - DAY, Date.now()];
    const checkpoints = [{ outbox: 'theirs', since, verifiedUntil: since, readUntil, spans: [] }];
    const status = await (await verified({}, { checkpoints })).status();
    expect([status.verifiedUntil, codesOf(status)]).toEqual([isoTime(since), ['earlier-unverified', 'log-incomplete']]);
  });

  it.each([
    ['deployed-too-old', { outboxTables: undefined }, ['shop']],
    ['no-outbox-verified', { outboxTables: [] }, ['shop']],
    ['only-external', { types: { s3: ['a'] }, external: [{ source: 's3', type: 'a' }] }, ['s3']],
  ])('gives no time, and the reason %s', async (code, consumer, unverifiedSources) => {
    const status = await (await verified()).status(consumer);
    const [subscription] = status.subscriptions;
    expect([status.verifiedUntil, subscription.verifiedUntil]).toEqual([undefined, undefined]);
    expect(subscription).toMatchObject({ notVerified: { advice: { code } }, unverifiedSources });
    expect(printed(status)).not.toContain('accounted for');
  });

  it('has a problem once the monitor is silent or behind, and none just after a deploy', async () => {
    const fresh = await polled();
    const status = () => fresh.status({ outboxTables: [fresh.outbox.tableName] });
    expect([codesOf(await status()), rowsOf(await status())]).toEqual([['not-yet-verified'], []]);
    await fresh.clock.sleep(16 * MINUTE);
    expect(rowsOf(await status())).toEqual(['monitor-silent']);

    const behind = await verified({}, { seenAt: Date.now() + HOUR });
    await behind.clock.sleep(HOUR);
    expect(rowsOf(await behind.status())).toEqual(['verification-behind']);
    await behind.clock.sleep(HOUR);
    expect(rowsOf(await behind.status())).toEqual(['monitor-silent']);
  });
});
