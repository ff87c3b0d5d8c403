import { expect, it } from 'vitest';
import { MINUTE } from '../../lib/base/time.js';
import { eventPattern } from '../../lib/events/routing.js';
import { createOperator } from '../../lib/operator/index.js';
import { recordIn } from './records.js';
import { event, useScenes } from './scene.js';

const setScene = useScenes();

const SOUND = { State: 'Enabled', FunctionResponseTypes: ['ReportBatchItemFailures'] };

async function failedChecks(scene, kind, mapping = {}) {
  const lambda = { send: async () => ({ ...SOUND, ...mapping }) };
  const operator = createOperator({ ...scene.settings, clients: { ...scene.settings.clients, lambda } });
  const { checks, omissions } = await operator.doctor({ heartbeat: false });
  expect(omissions.map(({ advice }) => advice.code)).toContain('no-heartbeat');
  return checks.filter(({ check, ok }) => check === kind && !ok).map(({ detail }) => detail);
}

it('names what a faulty mapping feeds, and says what to do', async () => {
  const scene = await setScene({}, { timers: { mappingId: 'timers' } });
  expect(await failedChecks(scene, 'mapping')).toEqual([]);
  expect(await failedChecks(scene, 'mapping', { State: 'Disabled' })).toEqual([
    'The mapping of the relay is disabled. Run: aws lambda update-event-source-mapping --uuid mapping --enabled',
    'The mapping of the timers is disabled. Run: aws lambda update-event-source-mapping --uuid timers --enabled',
    'The mapping of sub is disabled. Run: outbox resume sub',
  ]);
  for (const [mapping, words] of [
    [{ State: 'Disabling' }, /relay is Disabling\. Check again/],
    [{ State: 'Missing' }, /relay has been deleted\. Restore it/],
    [{ FunctionResponseTypes: [] }, /relay ignores .* --function-response-types/],
    [{ LastProcessingResult: 'PROBLEM: denied' }, /relay reports "PROBLEM: denied"\. Read/],
  ]) {
    expect((await failedChecks(scene, 'mapping', mapping))[0]).toMatch(words);
  }
});

it('names the subscription whose rule has drifted, and says what to do', async () => {
  const scene = await setScene({
    rules: [{ arn: 'arn:aws:events:eu-west-1:111122223333:rule/bus/R', targetArn: 'queue' }],
  });
  const sound = { State: 'ENABLED', EventPattern: JSON.stringify(eventPattern(scene.consumer)) };
  const check = async (rule, Arn = 'queue') => {
    scene.intercept('DescribeRule', () => ({ ...sound, ...rule }));
    if (!rule.State) scene.intercept('ListTargetsByRule', () => ({ Targets: [{ Arn }] }));
    return (await failedChecks(scene, 'rule')).join();
  };
  expect(await check({})).toBe('');
  expect(await check({ State: 'DISABLED' })).toMatch(/^The rule R of sub is disabled\. Enable it/);
  expect(await check({}, 'other')).toMatch(/of sub has lost its target queue\. Restore it/);
  expect(await check({ EventPattern: '{}' })).toMatch(/of sub has another pattern .* Restore it/);
});

it('finds a table that expires nothing, a queue with no redrive policy, and an event that no sweep has tried', async () => {
  const scene = await setScene();
  await scene.stored(event('e', { ago: 2 * MINUTE }), { status: 'pending' });
  expect(await failedChecks(scene, 'sweeper')).toEqual([]);
  await scene.clock.sleep(2 * MINUTE);
  expect(await failedChecks(scene, 'sweeper')).toEqual([expect.stringContaining("Read the sweeper's log")]);
  expect(await failedChecks(scene, 'queues')).toEqual([expect.stringContaining('Restore its redrive policy')]);
  const answer = (AttributeName) => () => ({ TimeToLiveDescription: { TimeToLiveStatus: 'ENABLED', AttributeName } });
  for (const name of ['expiresAt', 'ttl']) scene.intercept('DescribeTimeToLive', answer(name));
  expect(await failedChecks(scene, 'ttl')).toEqual([expect.stringContaining('Enable TTL')]);
});

it('finds a monitor that has stopped, and its rule disabled', async () => {
  const monitorRule = { arn: 'arn:aws:events:eu-west-1:111122223333:rule/inbox/M', targetArn: 'monitor' };
  const scene = await setScene({ monitorRule, outboxTables: [] });
  await recordIn(scene);
  scene.intercept('DescribeRule', () => ({ State: 'DISABLED' }));
  expect(await failedChecks(scene, 'rule')).toEqual([expect.stringContaining('The rule M of sub is disabled')]);
  expect(await failedChecks(scene, 'monitor')).toEqual([]);
  await scene.clock.sleep(15 * MINUTE);
  expect(await failedChecks(scene, 'monitor')).toEqual([expect.stringContaining("Read the monitor's log")]);
});
