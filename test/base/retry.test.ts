import { expect, it } from 'vitest';
import { again, againOrThrow, retry } from '../../lib/base/retry.js';
import { createSystem } from '../../lib/base/time.js';

async function run(budget, attempt) {
  let now = 0;
  const pauses = [];
  const sleep = async (delay) => {
    now += delay;
    pauses.push(delay);
  };
  const system = createSystem({ now: () => now, sleep, random: () => 1 });
  const result = await retry({ deadline: { at: Infinity }, system, ...budget }, async (n) => attempt(n)).catch(
    (e) => e,
  );
  return { result, pauses };
}

it('doubles the pause up to a cap until an attempt gives a result', async () => {
  const outcome = await run({}, (n) => (n < 8 ? againOrThrow('no') : 'yes'));
  expect(outcome).toEqual({ result: 'yes', pauses: [20, 40, 80, 160, 320, 500, 500] });
});

it.each([
  ['at the last attempt', { maxAttempts: 3 }, {}, [20, 40]],
  ['before a pause that would pass the deadline', { deadline: { at: 140 } }, {}, [20, 40]],
  ['before a pause that would use the reserve', { deadline: { at: 140 } }, { reserveMs: 100 }, [20]],
  ['once aborted', { deadline: { at: Infinity, signal: AbortSignal.abort() } }, {}, []],
])('gives up %s', async (_, budget, pause, pauses) => {
  expect(await run(budget, (n) => again(() => n, pause))).toEqual({ result: pauses.length + 1, pauses });
});

it('skips the pause when asked to, and never retries what is thrown', async () => {
  const attempt = (n) => (n === 1 ? againOrThrow('first', { immediately: true }) : Promise.reject('second'));
  expect(await run({}, attempt)).toEqual({ result: 'second', pauses: [] });
});
