import pLimit from 'p-limit';
import { SECOND, type System } from '../../base/time.js';

/** Gives a function that lets up to `perSecond` callers go on in a second, and has the others wait their turn. */
export function createPace(system: System, perSecond: number): () => Promise<void> {
  const inTurn = pLimit(1);
  let since = -Infinity;
  let used = 0;
  return () =>
    inTurn(async () => {
      const left = Math.min(SECOND, since + SECOND - system.now());
      if (left > 0 && used++ < perSecond) return;
      if (left > 0) await system.sleep(left);
      [since, used] = [system.now(), 1];
    });
}
