import { isRecord } from '../../base/checks.js';
import { mapAll } from '../session/pages.js';
import { feeds } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { listPage } from './lists.js';
import type { Problem, Symptom } from './problems.js';

/** How many entries of a list are read to tell what is behind it. */
const SAMPLE = { limit: 20 };

const STOPPED = ['consumer-paused', 'consumer-not-polling'];
const FAILING = ['dead-letters', 'failing-too-long'];
const STALLED = ['monitor-silent', 'verification-behind', 'waiting-too-long', 'held-too-long', 'events-unpublished'];

/** What a held aggregate's gap, or an error's category, points to. */
const POINTS_TO: Readonly<Record<string, readonly string[]>> = {
  'gap-parked': ['events-parked'],
  'gap-pending': ['events-unpublished'],
  'gap-failed': FAILING,
  'gap-waiting': ['waiting-too-long'],
  'gap-not-seen': ['undelivered', 'bus-missing', ...STOPPED],
  EFFECT_UNKNOWN: ['effects-unknown'],
};

/** The kinds of gap or of error in a sample of one list. None if it cannot be read, since `status` must still answer. */
async function kindsIn(session: Session, kind: 'held' | 'failed' | 'waiting'): Promise<string[]> {
  const { entries } = await listPage(session, kind, SAMPLE).catch(() => ({ entries: [] }));
  return [
    ...new Set(entries.map((entry) => ('gap' in entry ? entry.gap.advice.code : (entry.lastError?.category ?? '')))),
  ];
}

/** The symptom that explains another at one subscription. A sample must agree on it. */
async function causeAt(
  session: Session,
  consumer: Consumer,
  symptom: Symptom,
  all: readonly Symptom[],
): Promise<Symptom | undefined> {
  const places = [consumer, ...session.outboxes.filter((outbox) => feeds(outbox, consumer))].map(({ label }) => label);
  const nearby = all.filter((each) => each !== symptom && places.includes(each.where));
  const among = (codes: readonly string[] = []) => nearby.find(({ advice }) => codes.includes(advice.code));
  async function bySample(kind: Parameters<typeof kindsIn>[1]): Promise<Symptom | undefined> {
    if (nearby.length === 0) return undefined;
    const [only, other] = await kindsIn({ ...session, consumers: [consumer] }, kind);
    return only === undefined || other !== undefined ? undefined : among(POINTS_TO[only]);
  }
  // `outbox failures` tells the causes of failed and waiting events apart, so together they are one problem.
  const hasFailures = (each: Symptom): boolean => each.advice.hasFailures !== false;
  const failing = nearby.find((each) => FAILING.includes(each.advice.code) && hasFailures(each));
  switch (symptom.advice.code) {
    case 'dead-letters':
      return hasFailures(symptom) ? bySample('failed') : undefined;
    case 'failing-too-long':
      return failing ?? bySample('failed');
    case 'waiting-too-long':
      return among([...STOPPED, 'monitor-silent']) ?? (await bySample('waiting')) ?? failing;
    case 'held-too-long':
      return bySample('held');
    case 'verification-behind':
      return among(STOPPED);
    default:
      return undefined;
  }
}

/** Parts that cannot be read for one reason, such as a missing grant, are one problem. */
function firstUnread(symptom: Symptom, all: readonly Symptom[]): Symptom | undefined {
  const reasonOf = ({ advice }: Symptom) => (isRecord(advice.cause) ? advice.cause.code : undefined);
  const first = reasonOf(symptom) === undefined ? undefined : all.find((each) => reasonOf(each) === reasonOf(symptom));
  return first === symptom ? undefined : first;
}

/** A table that awaits its recovery stops whatever would have moved by itself. */
function awaitedBy(symptom: Symptom, all: readonly Symptom[]): Symptom | undefined {
  if (!STALLED.includes(symptom.advice.code)) return undefined;
  return all.find(
    ({ advice, where }) => advice.code === 'table-awaits-recovery' && where.split(', ').includes(symptom.where),
  );
}

/** One problem for each cause, with the symptoms that follow from it. The largest comes first. */
export async function problemsOf(session: Session, all: readonly Symptom[]): Promise<Problem[]> {
  const found = await mapAll(all, async (symptom) => {
    const consumer = session.consumers.find(({ label }) => label === symptom.where);
    return [
      symptom,
      awaitedBy(symptom, all) ??
        firstUnread(symptom, all) ??
        (consumer && (await causeAt(session, consumer, symptom, all))),
    ] as const;
  });
  const causes = new Map(found);
  const rootOf = (symptom: Symptom): Symptom => {
    const cause = causes.get(symptom);
    return cause ? rootOf(cause) : symptom;
  };
  const problems = all
    .filter((symptom) => !causes.get(symptom))
    .map((root) => ({ ...root, symptoms: all.filter((each) => each !== root && rootOf(each) === root) }));
  // Symptoms may count the same events, so the largest stands for them all.
  const sizeOf = ({ count = Number.MAX_SAFE_INTEGER, symptoms }: Problem): number =>
    Math.max(count, ...symptoms.map((symptom) => symptom.count ?? 0));
  return problems.sort((a, b) => sizeOf(b) - sizeOf(a));
}
