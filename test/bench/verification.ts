import { unmarshall } from '@aws-sdk/util-dynamodb';
import { MINUTE, SECOND } from '../../lib/base/time.js';
import { DEFAULTS } from '../../lib/deployment/settings.js';
import { toItem } from '../../lib/store/dynamo/table.js';
import { firstRecord } from '../../lib/store/inbox/subscription-record.js';
import { built } from './harness/bundles.js';
import { format, sum, table } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { startMonitorServer } from './harness/monitor-server.js';
import { callsOf, MONITOR, PRODUCER, SWEEPER } from './harness/stack.js';
import { order } from './harness/workload.js';

const PER_SECOND = 3000;
const WAITING = 20_000;
const BACKLOG = 100_000;
/** Assumed: how far out of order a standard queue and its consumers take messages. */
const DISORDER = 1000;
const HEALTHY_EVENTS = 200;
const TIMEOUT_MS = 50 * SECOND;

/** One run of the shipped monitor, for a subscription whose checkpoint is at the start of the server's log. */
async function runMonitor(server, instance, { where, ...world }) {
  const since = Date.now() - 10 * MINUTE;
  const queueUrl = `${server.endpoint}/000000000000/queue`;
  const routing = { types: { shop: ['placed'] }, where };
  const { markerRetentionSeconds, eventRetentionSeconds } = DEFAULTS;
  const first = firstRecord(
    { routing, markerRetentionSeconds, queue: { url: queueUrl, createdAt: 0 } },
    undefined,
    since,
  );
  const checkpoints = [{ outbox: 'outbox', since, verifiedUntil: since, readUntil: since, spans: [] }];
  const stored = {
    ...first,
    pk: 'subscription#sub',
    revision: 1,
    routings: JSON.stringify(first.routings),
    checkpoints,
  };
  const healthy = { logged: 0, waiting: 0, queued: 0, isMarked: () => true, tenantOf: () => 'ours' };
  Object.assign(server.state, {
    ...healthy,
    ...world,
    since,
    perSecond: PER_SECOND,
    record: toItem('subscription', stored),
  });
  const outboxes = [{ tableName: 'outbox', eventRetentionSeconds }];
  const verification = { routing, markerRetentionSeconds, outboxes, deliveryDeadLetterQueueUrl: `${queueUrl}-letters` };
  const input = { subscription: 'sub', inboxTableName: 'inbox', queueUrl, verification };
  const { ms } = await instance.run({ invocations: [input], timeoutMs: TIMEOUT_MS });
  const { readUntil } = unmarshall(server.state.record).checkpoints[0];
  const verified = Math.min(server.state.logged, ((readUntil - since) / SECOND) * PER_SECOND);
  return { seconds: ms / SECOND, verified, ...server.totals() };
}

export async function measureMonitorRuns() {
  const server = await startMonitorServer();
  const instance = await startInstance(server, built('lambdas/inbox-monitor'), 'handler');
  const run = (world) => runMonitor(server, instance, world);
  const isOurs = (n) => n % 10 === 0;
  const logged = 60 * PER_SECOND;
  try {
    return {
      plain: await run({ logged }),
      narrowed: await run({
        logged,
        where: { tenant: ['ours'] },
        isMarked: isOurs,
        tenantOf: (n) => (isOurs(n) ? 'ours' : 'theirs'),
      }),
      waiting: await run({ waiting: WAITING }),
      backlog: await run({
        logged: BACKLOG + 10_000,
        queued: BACKLOG,
        isMarked: (n) => n + ((n * 7919) % DISORDER) < 10_000,
      }),
    };
  } finally {
    await instance.stop();
    server.stop();
  }
}

/** On the embedded runtime, with every schedule running. */
export async function measureRecovery(aws) {
  for (const path of [SWEEPER, MONITOR]) aws.faults.startSchedule(path);
  const applied = () => sum(aws.metrics({ name: 'Applied' }).map(({ value }) => value));
  const emit = () => aws.invoke(PRODUCER, { order: order(400) });
  const pass = async (minutes, step = MINUTE) => {
    const calls = await callsOf(aws, () => aws.advanceTime(minutes * MINUTE, { step }));
    return calls.filter(({ caller }) => caller === MONITOR);
  };
  await pass(4);
  for (let n = 0; n < HEALTHY_EVENTS; n++) await emit();
  await aws.settle();
  const healthy = await pass(12);
  // The log names no aggregate, so the sequential subscription must look at these events too. The other two do not.
  const lookupUnits = (isPlain) =>
    sum(
      healthy
        .filter(
          ({ action, input }) => action === 'BatchGetItem' && JSON.stringify(input).includes('#unordered#') === isPlain,
        )
        .map(({ readUnits }) => readUnits),
    ) / HEALTHY_EVENTS;

  // One a minute, so that each meets the monitor's rounds at another point.
  aws.faults.fail({ caller: 'events', action: 'SendMessage', times: Infinity }, { error: 'AccessDenied', status: 403 });
  const lostAt = [];
  let slowest = 0;
  for (let minute = 0; minute < 30 && applied() < HEALTHY_EVENTS + 4; minute++) {
    const oldest = lostAt[applied() - HEALTHY_EVENTS] ?? aws.now();
    if (minute < 4) await emit().then(() => lostAt.push(aws.now()));
    await pass(1);
    slowest = Math.max(slowest, aws.now() - oldest);
  }
  return {
    healthySends: healthy.filter(({ action }) => action.startsWith('SendMessage')).length,
    lookupUnits: lookupUnits(true),
    sequentialLookupUnits: lookupUnits(false),
    recoveryMinutes: slowest / MINUTE,
  };
}

/** Each headline figure, and the most that it may be. A run has 39 seconds for new work. */
export function monitorFigures({ plain, waiting, backlog }) {
  return {
    backlogExtraMessagesPercent: [(100 * backlog.takenForLost) / BACKLOG, 1],
    // The other third of a run is for counting each span again.
    secondsToVerifyAMinute: [(plain.seconds * 60 * PER_SECOND) / plain.verified, 26],
    secondsToSendWaiting: [(waiting.seconds * WAITING) / waiting.sent, 39],
  };
}

export function recoveryFigures({ recoveryMinutes, healthySends, lookupUnits, sequentialLookupUnits }) {
  return {
    recoveryMinutes: [recoveryMinutes, 15],
    healthySendsByMonitor: [healthySends, 0],
    verificationReadUnitsPerEvent: [Math.max(lookupUnits, sequentialLookupUnits), 1],
  };
}

export function monitorTable({ plain, narrowed, waiting, backlog }) {
  const rate = (name, count, { seconds }) => [name, `${format(count)} in ${format(seconds, 1)} s`];
  return table(
    ['One run of the monitor', 'Result'],
    [
      rate('Verifies a minute of 3,000 events a second', plain.verified, plain),
      rate('The same, with a `where` that takes a tenth', narrowed.verified, narrowed),
      rate('Sends waiting events', waiting.sent, waiting),
      ['Takes for lost, in a backlog of 100,000', format(backlog.takenForLost)],
    ],
  );
}

export function recoveryTable({ recoveryMinutes, healthySends, lookupUnits, sequentialLookupUnits }) {
  return table(
    ['Verification', 'Result'],
    [
      ['Sent in a healthy stack', format(healthySends)],
      ["Read units for an event's marker", format(lookupUnits, 2)],
      ['And for a sequential subscription, of an event that is not its own', format(sequentialLookupUnits, 2)],
      ['Minutes until a lost event is applied, at worst', format(recoveryMinutes, 1)],
    ],
  );
}
