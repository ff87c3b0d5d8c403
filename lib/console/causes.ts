import type { FailureGroup, Status } from '../operator/index.js';
import type { FailureGroups } from '../operator/look/failure-groups.js';
import type { Problem, Symptom } from '../operator/look/problems.js';
import type { FailureCause } from './protocol.js';

// The status says that a subscription has failures, and not why. One error may be behind those of several
// subscriptions, and one subscription may have several errors.

function isOfFailures({ advice }: Symptom): boolean {
  return ['dead-letters', 'failing-too-long', 'waiting-too-long'].includes(advice.code) && advice.hasFailures !== false;
}

/** The subscriptions whose failures need a person, and have no other cause that the status knows. */
export function failingIn({ problems }: Status): string[] {
  return [...new Set(problems.filter(isOfFailures).map(({ where }) => where))];
}

const isAskedFor = ({ category }: FailureGroup): boolean => category === 'RETRY_LATER';

function needsPerson(group: FailureGroup, all: readonly FailureGroup[], { problems }: Status): boolean {
  const { subscription, category, count, waiting } = group;
  const codes = problems
    .flatMap((problem) => [problem, ...problem.symptoms])
    .flatMap(({ where, advice }) => (where === subscription ? advice.code : []));
  if (category === 'EFFECT_UNKNOWN' && codes.includes('effects-unknown')) return false;
  if (count > waiting) return true;
  // The status does not say which wait is too long. One that the handler asked for is blamed only if there is no other.
  const hasOtherWait = all.some((each) => each.subscription === subscription && each.waiting > 0 && !isAskedFor(each));
  return codes.includes('waiting-too-long') && !(isAskedFor(group) && hasOtherWait);
}

function sizeOf({ count = Number.MAX_SAFE_INTEGER, symptoms }: Problem | FailureCause): number {
  return Math.max(count, ...symptoms.map((symptom) => symptom.count ?? 0));
}

/** `samples` has the groups of the subscriptions that are failing. One that has none keeps its problem. */
export function causesOf(status: Status, samples: readonly FailureGroups[]): (Problem | FailureCause)[] {
  const groups = samples.flatMap((each) => each.groups).filter((group, _, all) => needsPerson(group, all, status));
  const replaced = status.problems.filter(
    (problem) => isOfFailures(problem) && groups.some(({ subscription }) => subscription === problem.where),
  );
  const unplaced = new Set(replaced);
  const causes = new Map<string, FailureCause>();
  for (const group of groups.sort((a, b) => b.count - a.count)) {
    const { subscription, category, errorClass, frame, message, correction } = group;
    // With no place in the code, only the message tells two errors apart.
    const key = JSON.stringify([category, errorClass, frame ?? message, correction]);
    const known = causes.get(key);
    // What follows from a subscription's failures goes with the largest of them.
    const following = replaced.filter((problem) => problem.where === subscription && unplaced.delete(problem));
    causes.set(key, {
      groups: known ? [...known.groups, group] : [group],
      count: (known?.count ?? 0) + group.count,
      partial: known?.partial || samples.some(({ partial }) => partial.includes(subscription)),
      symptoms: [
        ...(known?.symptoms ?? []),
        ...following.flatMap(({ symptoms }) => symptoms.filter((symptom) => !isOfFailures(symptom))),
      ],
    });
  }
  const others = status.problems.filter((problem) => !replaced.includes(problem));
  return [...others, ...causes.values()].sort((a, b) => sizeOf(b) - sizeOf(a));
}
