import { again, retry } from '../../base/retry.js';
import { SECOND } from '../../base/time.js';
import type { Session } from './session.js';

const ATTEMPTS_A_SECOND = 5;

/** Asks `isDone` until it says yes, for about `seconds`. */
export function waitUntil({ system }: Session, seconds: number, isDone: () => Promise<boolean>): Promise<boolean> {
  // The attempts end a wait on a test's clock, which may stand still.
  const maxAttempts = (seconds + 1) * ATTEMPTS_A_SECOND;
  const budget = { system, deadline: { at: system.now() + seconds * SECOND }, maxAttempts };
  return retry<boolean>(budget, async () => (await isDone()) || again(() => false));
}
