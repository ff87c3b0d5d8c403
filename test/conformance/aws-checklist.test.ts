// What `npm run test:aws` checks, on the embedded runtime: its stack, its roles and its waits, on a clock that jumps.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { MINUTE } from '../../lib/base/time.js';
import { startLocal } from '../../lib/local/index.js';
import { CHECKS, runChecks } from '../aws/checks.js';
import { synthesize } from '../aws/stack.js';
import { createSystem } from '../aws/system.js';
import { createEngine } from './support/engine.js';

const home = mkdtempSync(join(tmpdir(), 'outbox-conformance-'));
const target = { stackName: 'outbox-test-1a2b3c', account: '111122223333', region: 'eu-west-1' };
const at = (path: string): string => `${target.stackName}/${path}`;
let aws: Awaited<ReturnType<typeof startLocal>>;
let system: ReturnType<typeof createSystem>;

beforeAll(async () => {
  const { directory, types } = synthesize(target, home);
  aws = await startLocal({ assembly: directory, conflicts: true });
  const started = aws.now();
  let firing = [];

  // The runtime has no CloudWatch API, no warm-up and no alarm actions. These lines stand in for them.
  async function sleep(milliseconds: number): Promise<void> {
    await aws.advanceTime(milliseconds, { step: 2 * MINUTE });
    if (aws.now() - started < 20 * MINUTE) return;
    const before = firing;
    firing = aws.alarms().flatMap(({ name, state }) => (state === 'ALARM' ? [name] : []));
    for (const AlarmName of firing.filter((name) => !before.includes(name))) {
      await engine.sns.publish({ TopicArn: aws.resource(at('Alarms')).arn, Message: JSON.stringify({ AlarmName }) });
    }
  }

  const engine = createEngine({ ...target, clientConfig: aws.clientConfig, wait: sleep });
  const alarmCount = types.filter((type) => type === 'AWS::CloudWatch::Alarm').length;
  system = createSystem({
    engine,
    clock: { now: aws.now, sleep },
    alarms: async () => aws.alarms(),
    alarmCount,
    stackName: target.stackName,
    clientConfig: aws.clientConfig,
    redeploy: (changes) => aws.update(synthesize({ ...target, ...changes }, home).directory),
    load: 12,
  });
});

afterEach(() => aws.faults.clear());

afterAll(async () => {
  await aws?.stop();
  rmSync(home, { recursive: true, force: true });
});

async function results(checks, { signal = new AbortController().signal, ...changes } = {}) {
  const all = [];
  for await (const result of runChecks({ ...system, ...changes }, signal, checks)) all.push(result);
  return all;
}

const step = (start: string) => CHECKS.find(({ name }) => name.startsWith(start));
/** One try in place of minutes of them. */
const impatient = { within: (_minutes, check) => aws.settle().then(check) };

it('passes every step and case', async () => {
  const all = await results(CHECKS);
  expect(all.filter(({ outcome }) => outcome !== 'passed')).toEqual([]);
  expect(all).toHaveLength(CHECKS.length);
});

it('fails on an alarm that is not OK, is missing, or fired earlier', async () => {
  const detailWith = async (changes) =>
    (await results([step('Metrics reach')], { ...impatient, ...changes }))[0].detail;
  // The lost event of the test above has fired an alarm.
  const [first, ...others] = aws.alarms().map((alarm) => ({ ...alarm, state: 'OK' }));
  const silent = { name: 'Silent', state: 'INSUFFICIENT_DATA' };
  expect(await detailWith({ alarms: async () => [silent, ...others] })).toBe('Silent is INSUFFICIENT_DATA.');
  expect(await detailWith({ alarms: async () => [] })).toMatch(/has 0 of the \d+ alarms/);
  const fired = { alarms: async () => [first, ...others], notices: async () => [first.name] };
  expect(await detailWith(fired)).toBe(`These fired: ${first.name}`);
});

it('fails on an event that is not applied, and leaves what needs it unchecked', async () => {
  aws.faults.stopMapping(at('FirstHandler'));
  expect(await results([step('An event committed'), step('`doctor`'), step('A large')], impatient)).toMatchObject([
    { outcome: 'failed', detail: 'first has not applied the event.' },
    { outcome: 'failed', detail: expect.stringContaining('first: ') },
    { outcome: 'not checked', detail: 'It needs the first event to have been applied' },
  ]);
});
