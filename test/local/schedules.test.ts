import { setTimeout as delay } from 'node:timers/promises';
import { Duration, aws_events as events, aws_events_targets as targets } from 'aws-cdk-lib';
import { afterEach, expect, test, vi } from 'vitest';
import { addFunction, MINUTE, start } from './support.js';

afterEach(() => vi.restoreAllMocks());

/** Makes real time pass, as it does on a starved machine, where the runtime's own clock makes no jump. */
function slowMachine() {
  const realNow = Date.now;
  let lost = 0;
  vi.spyOn(Date, 'now').mockImplementation(() => realNow() + lost);
  return (ms) => {
    lost += ms;
  };
}

function startEachMinute(handler) {
  const build = (stack) => {
    const job = addFunction(stack, 'Job');
    const target = (name) => new targets.LambdaFunction(job, { event: events.RuleTargetInput.fromObject({ name }) });
    new events.Rule(stack, 'Rule', {
      schedule: events.Schedule.rate(Duration.minutes(1)),
      targets: [target('a'), target('b')],
    });
  };
  return start(build, { functions: { 'S/Job': handler } });
}

test('a settle ends although each scheduled run takes longer than its period', async () => {
  const lose = slowMachine();
  const runs = [];
  const { aws } = await startEachMinute(async ({ name }) => {
    if (runs.push(name) < 10) lose(2 * MINUTE);
  });
  await aws.advanceTime(MINUTE);
  expect(runs).toEqual(['a', 'b']);
});

test('while a scheduled run is slow, each target waits once, and no other instance starts', async () => {
  const lose = slowMachine();
  const runs = [];
  let finish = () => {};
  const slow = new Promise((resolve) => {
    finish = resolve;
  });
  const { aws } = await startEachMinute(({ name }) => (runs.push(name) === 1 ? slow : undefined));
  for (let firings = 1; firings <= 4; firings++) {
    lose(MINUTE);
    while (aws.calls.length < 2 * firings) await delay(10);
  }
  expect(runs).toEqual(['a']);
  finish();
  await aws.settle();
  expect(runs).toEqual(['a', 'b', 'a']);
});
