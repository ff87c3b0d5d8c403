import { checkCounts, checkKeys } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { checkName } from '../../events/fields.js';
import { LIMITS } from '../../events/limits.js';
import type { Effect, Job } from '../handler/handlers.js';
import { storedNameOfEffect } from './key.js';

const RECOVERY = ['reconcile', 'isDefiniteFailure'] as const;
/** As for `maxRetryTime`. An event that waited much longer could outlive the record of its job's start. */
const LONGEST_JOB_SECONDS = 1_209_600;

function refuse(message: string): never {
  throw new OutboxError('INVALID_ARGUMENT', message);
}

/** A mistake that is found only after the call has been made would leave its outcome unknown. */
function checkCall<Given extends Omit<Effect<unknown>, 'run'>>(
  method: string,
  name: string,
  given: Given,
  functions: readonly (keyof Given & string)[],
  counts: readonly string[] = [],
): void {
  checkName(name, `${method} name`, LIMITS.idBytes);
  checkKeys(
    given,
    [...functions, ...counts, ...RECOVERY, 'repeatWithinSeconds', 'storedAs'],
    method,
    'INVALID_ARGUMENT',
  );
  for (const key of [...functions, ...RECOVERY.filter((each) => given[each] !== undefined)]) {
    if (typeof given[key] !== 'function') refuse(`${method} needs a function as ${key}.`);
  }
  checkCounts({ repeatWithinSeconds: given.repeatWithinSeconds }, 'INVALID_ARGUMENT');
  if (given.storedAs !== undefined) checkName(given.storedAs, 'storedAs', LIMITS.idBytes);
}

export function checkEffect(name: string, effect: Effect<unknown>): void {
  checkCall('tx.effect', name, effect, ['run']);
}

export function checkJob(name: string, job: Job<unknown, unknown>): void {
  checkCall('tx.job', name, job, ['start', 'poll'], ['everySeconds', 'timeoutSeconds']);
  const { everySeconds, timeoutSeconds = 0 } = job;
  checkCounts({ everySeconds, timeoutSeconds }, 'INVALID_ARGUMENT');
  if (timeoutSeconds > LONGEST_JOB_SECONDS)
    refuse(`timeoutSeconds must be at most ${LONGEST_JOB_SECONDS}, or 14 days.`);
}

/** Adds a call's stored name to `used`, and returns it. A second call would silently get the first one's result. */
export function claimName(name: string, given: { readonly storedAs?: string }, used: Set<string>): string {
  const storedName = storedNameOfEffect(name, given);
  if (used.has(storedName)) refuse(`The effect ${storedName} was already used for this event. Give each its own name.`);
  used.add(storedName);
  return storedName;
}
