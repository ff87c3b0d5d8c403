import { expect, it } from 'vitest';
import { Turn, Turns } from '../../lib/consumer/commit/turns.js';

function setUp() {
  const timers = new Set();
  const turns = new Turns({
    now: () => 0,
    setTimer(callback, delay) {
      const timer = { callback, delay };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  });
  const take = (...items) => {
    const turn = new Turn();
    turns.take(turn, items);
    return turn;
  };
  return { turns, timers, take, holding: (...all) => all.map((turn) => turn.heldSince !== undefined) };
}

it('lets parties with no item in common go at once, and sets no timer', () => {
  const { take, holding, timers } = setUp();
  expect([holding(take('a'), take('b')), timers.size]).toEqual([[true, true], 0]);
});

it('does not deadlock parties that want the same items in another order', () => {
  const { take, holding, turns } = setUp();
  const all = [take('a'), take('a', 'b'), take('b', 'a')];
  turns.release(all[0]);
  expect(holding(...all)).toEqual([false, true, false]);
  turns.release(all[1]);
  expect(holding(...all)).toEqual([false, false, true]);
});

it("ends a turn after a second if another waits, and ignores the loser's release", () => {
  const { take, holding, turns, timers } = setUp();
  const all = [take('a'), take('a'), take('a')];
  const [timer] = timers;
  expect(timer.delay).toBe(1000);
  timer.callback();
  turns.release(all[0]);
  expect(holding(...all)).toEqual([false, true, false]);
});
