import { checkKeys, isRecord } from '../../base/checks.js';
import { badArgument } from '../session/arguments.js';
import type { Session } from '../session/session.js';
import type { ChangeOptions } from './change-run.js';
import { type ChangeSession, Pass } from './pass.js';

/** None of them widens what was counted. */
const ANSWER_KEYS = ['reason', 'ratePerSecond', 'force', 'allowEffects', 'allowEmits'];

/**
 * Runs an operation that changes things. With `confirm`, it first counts by a dry run and asks, and the run then takes
 * only what was counted. `keys` are the options that the operation accepts.
 */
export async function countAndRun<Options extends ChangeOptions<Result>, Result>(
  session: Session,
  keys: readonly string[],
  given: Options,
  operation: (session: ChangeSession, options: Options) => Promise<Result>,
): Promise<Result> {
  async function perform(pass: Pass, options: Options): Promise<Result> {
    try {
      return await operation({ ...session, pass }, options);
    } catch (error) {
      await pass.onError?.(error);
      throw error;
    }
  }

  const { confirm, onCount, dryRun, reason = 'A count', signal } = given;
  for (const [name, callback] of Object.entries({ confirm, onCount })) {
    if (callback !== undefined && typeof callback !== 'function') throw badArgument(`${name} must be a function.`);
  }
  if (!confirm || dryRun) return perform(new Pass(), given);

  const counting = new Pass('counting');
  const count = await perform(counting, { ...given, reason, dryRun: true, onChange: onCount });
  const answer = !signal?.aborted && (await confirm(count));
  if (answer !== true && !isRecord(answer)) return count;
  const amended = answer === true ? {} : answer;
  const allowed = ANSWER_KEYS.filter((key) => keys.includes(key));
  checkKeys(amended, allowed, 'The answer of confirm', 'INVALID_ARGUMENT');
  const added = Object.fromEntries(Object.entries(amended).filter(([, value]) => value !== undefined));
  // The count has told of each finding.
  return perform(new Pass(counting), { ...given, ...added, onFinding: undefined });
}
