// What only a real deploy can show.
import pLimit from 'p-limit';
import { MINUTE, SECOND } from '../../lib/base/time.js';
import { key } from '../support/requests.js';
import { times } from '../support/times.js';
import { erasure, FEATURE_STEPS, lostEvent, pauseHolds } from './features.js';
import { restore } from './restore.js';
import { appliedOnce, check, commitOne, delivery, type Step, seconds } from './steps.js';

/** The alarms on silence warm up for 20 minutes. */
const WARM_UP_MS = 22 * MINUTE;
const LARGE_PAYLOAD = 300_000;
const DELAY_MS = 30 * SECOND;
const THINGS = 20;
const WRITERS = 4;

function checkVerified({ ok, findings, omissions }): void {
  const states = findings.map(({ subscription = 'the archive', state = 'missing' }) => `${state} at ${subscription}`);
  check(ok, `verify found: ${[...new Set(states), ...omissions.map(({ detail }) => detail)].join('; ')}`);
}

const doctor: Step = {
  name: '`doctor` passes under a role that has only `grantOperate`',
  async run({ within, operate }) {
    // A mapping can take minutes to start.
    let report = await operate('doctor');
    return within(5, async () => {
      if (!report.ok) report = await operate('doctor');
      const failed = report.checks.filter(({ ok }) => !ok);
      check(report.ok, failed.map(({ where, detail }) => `${where}: ${detail}`).join(' '));
      return `${report.checks.length} checks`;
    });
  },
};

/** What the stack must do in its first minutes. The cases run next, while the alarms warm up. */
export const FIRST_STEPS: Step[] = [delivery, doctor];

const duplicates: Step = {
  name: 'A repeated commit runs once, and a replayed event is applied once',
  needs: delivery,
  async run(system) {
    const commit = () => system.commit({ data: { id: 'twice' }, idempotencyKey: 'twice' });
    const [first, second] = [await commit(), await commit()];
    check(second.duplicate && second.eventIds[0] === first.eventIds[0], 'The repeat was not taken for a duplicate.');
    await appliedOnce(system, first.eventIds[0]);
    await system.within(2, async () => {
      const { changed } = await system.operate('replay', { ids: first.eventIds, toAll: true });
      check(changed === 1, 'replay sent nothing.');
    });
    // SQS's counts can be a minute behind.
    await system.clock.sleep(MINUTE);
    await system.within(5, async () => {
      const [{ queued, inFlight, deadLetters }] = (await system.operate('status', { subscription: 'plain' }))
        .subscriptions;
      check(queued + inFlight + deadLetters === 0, 'The replayed event is still in a queue.');
    });
    await appliedOnce(system, first.eventIds[0]);
  },
};

const payload: Step = {
  name: 'A large payload goes through S3',
  needs: delivery,
  async run(system) {
    const eventId = await commitOne(system, { id: 'large', body: 'x'.repeat(LARGE_PAYLOAD) });
    const { characters } = await appliedOnce(system, eventId);
    check(characters === LARGE_PAYLOAD, `The handler got ${characters} of ${LARGE_PAYLOAD} characters.`);
    check((await system.engine.s3.listObjectsV2({ Bucket: 'payloads' })).Contents?.length, 'The bucket is empty.');
  },
};

const schedule: Step = {
  name: 'A scheduled event is applied, and not before its time',
  needs: delivery,
  async run(system) {
    const { afterMs } = await appliedOnce(system, await commitOne(system, { id: 'later' }, { delayMs: DELAY_MS }));
    check(afterMs >= DELAY_MS - SECOND, `It came ${seconds(DELAY_MS - afterMs)} early.`);
    return `${seconds(Math.max(0, afterMs - DELAY_MS))} late`;
  },
};

const external: Step = {
  name: "S3's own event reaches a consumer through the default bus",
  needs: delivery,
  async run(system) {
    await system.engine.s3.putObject({ Bucket: 'watched', Key: 'uploaded', Body: 'text' });
    await appliedOnce(system, 'uploaded');
  },
};

const retry: Step = {
  name: "Lambda's poller delivers a failed event again",
  needs: delivery,
  async run(system) {
    const { afterMs } = await appliedOnce(system, await commitOne(system, { id: 'flaky', fail: 'soft' }));
    return `after ${seconds(afterMs)}`;
  },
};

const load: Step = {
  name: 'Commits that race are each applied once, in version order, and counted on one item',
  needs: delivery,
  async run(system) {
    const total = async () => (await system.read('total')).applied;
    const before = await total();
    const limit = pLimit(WRITERS);
    // Neighbours share a thing, so that they race for its next version.
    const things = times(system.load, (n) => `thing-${Math.floor(n / 2) % THINGS}`);
    const commits = things.map((id) => limit(() => commitOne(system, { id }, { versioned: true })));
    const ids = await Promise.all(commits).finally(limit.clearQueue);
    const keys = ids.flatMap((id) => [`plain#${id}`, `first#${id}`]);
    const applied = await system.within(15, async () => {
      const items = await system.applied();
      const missing = keys.filter((pk) => !items.has(pk)).length;
      check(missing === 0, `${missing} of ${keys.length} deliveries are not applied.`);
      return items;
    });
    check(
      keys.every((pk) => applied.get(pk).applied === 1),
      'An event was applied twice.',
    );
    const counted = (await total()) - before;
    check(counted === ids.length, `${ids.length} events were counted as ${counted}.`);
    for (const id of new Set(things)) {
      const versions = (await system.read(`order#${id}`)).seen.join();
      const expected = things.filter((each) => each === id).map((_, n) => n + 1);
      check(versions === expected.join(), `Versions were applied as ${versions}.`);
    }
    const latencies = ids.map((id) => applied.get(`plain#${id}`).afterMs).sort((a, b) => a - b);
    const percentile = (share: number) => seconds(latencies[Math.ceil(share * latencies.length) - 1]);
    return `${ids.length} events; from commit to handler, median ${percentile(0.5)} and p99 ${percentile(0.99)}`;
  },
};

const quiet: Step = {
  name: 'Metrics reach their alarms: each is `OK` once it has warmed up, and none fired before',
  async run({ clock, deployedAt, within, alarms, alarmCount, notices }) {
    await clock.sleep(Math.max(0, deployedAt + WARM_UP_MS - clock.now()));
    await within(5, async () => {
      const all = await alarms();
      check(all.length === alarmCount, `CloudWatch has ${all.length} of the ${alarmCount} alarms.`);
      const others = all.filter(({ state }) => state !== 'OK');
      check(others.length === 0, others.map(({ name, state }) => `${name} is ${state}.`).join(' '));
    });
    const fired = await notices();
    check(fired.length === 0, `These fired: ${fired.join(', ')}`);
    return `${alarmCount} alarms`;
  },
};

const deadLetter: Step = {
  name: 'A `PermanentError` is dead-lettered, its alarm tells a topic, and `redrive` applies it and ends the alarm',
  needs: delivery,
  async run(system) {
    const { within, operate, alarms, notices, engine } = system;
    const isItsAlarm = (name: string) => name.includes('PlainAlarmsDeadLetters');
    const eventId = await commitOne(system, { id: 'broken', fail: 'hard' });
    await within(15, async () => check((await notices()).some(isItsAlarm), 'The deadLetters alarm has told nobody.'));
    check(!(await system.read(`plain#${eventId}`)), 'The event was applied though its handler threw.');
    await engine.ddb.putItem({ TableName: 'Applied', Item: key('healed') });
    const { changed, refused } = await operate('redrive', { all: true, subscription: 'plain' });
    check(changed > 0 && refused === 0, `redrive changed ${changed} and refused ${refused}.`);
    await appliedOnce(system, eventId);
    await within(15, async () => {
      const { state } = (await alarms()).find(({ name }) => isItsAlarm(name));
      check(state === 'OK', `The deadLetters alarm is still ${state}.`);
    });
  },
};

const verify: Step = {
  name: '`verify` finds nothing, and `status` has no problem',
  needs: delivery,
  run: ({ within, operate }) =>
    within(3, async () => {
      const report = await operate('verify', { graceSeconds: 0 });
      checkVerified(report);
      check(
        report.subscriptions.every(({ counts }) => counts.done > 0),
        'verify compared nothing.',
      );
      const { problems } = await operate('status');
      check(problems.length === 0, problems.map(({ problem }) => problem).join(' '));
    }),
};

const archive: Step = {
  name: 'The archive has every published event',
  needs: delivery,
  // The archiver is up to six minutes behind.
  run: ({ within, operate }) =>
    within(12, async () => {
      const report = await operate('verifyArchive', { graceSeconds: 0 });
      checkVerified(report);
      const { archived } = report.archives[0].counts;
      check(archived > 0, 'verify compared nothing.');
      return `${archived} events`;
    }),
};

export const LATER_STEPS: Step[] = [
  duplicates,
  payload,
  schedule,
  external,
  retry,
  load,
  ...FEATURE_STEPS,
  quiet,
  deadLetter,
  lostEvent,
  pauseHolds,
  verify,
  archive,
  erasure,
  restore,
];

/** What no run checks, and why. */
export const BY_HAND = {
  "Another account's bus": 'It needs a second account',
  "A partner's bus, such as Stripe's, and its rule's metrics": 'It needs an account with the partner',
  'Your own alarm actions reach a person': 'The alarms here tell a queue',
  'The dashboard has data': 'It takes a look, and the stack is gone',
  'Your peak load: throughput, throttling, index lag and cost': 'The load here is small, to keep the cost low',
  'Athena reads the archive': 'It needs a workgroup and a catalog',
  '`grantErase` allows an erasure': "It takes minutes, so it runs with the caller's own rights",
  'A table that went back in time, and another Region': 'Only an inbox is restored, as it last stood',
  'The other alarms fire': 'Only `deadLetters` and `delivery` are made to',
  'Jobs, workers, backfill and the console': 'The stack does not use them',
};
