import { describe, expect, it } from 'vitest';
import { METRIC_NAMESPACE } from '../../lib/deployment/metric-names.js';
import { Changed } from '../support/contracts.js';
import { MINUTE } from '../support/fixture.js';
import { startConsumerStack } from './running.js';
import { build, properties } from './support.js';

const none = { monitoring: 'none' };
const isMonitoring = ({ Type }) => Type.startsWith('AWS::CloudWatch::');

describe('the template', () => {
  it('loses all of CloudWatch and the billed metrics of mappings, and no other resource', () => {
    const full = Object.entries(build().template().toJSON().Resources);
    const template = build(() => ({ outbox: { ...none, dashboard: true }, inbox: none })).template();
    const others = full.filter(([, resource]) => !isMonitoring(resource)).map(([id]) => id);
    expect(Object.keys(template.toJSON().Resources)).toEqual(others);
    expect(JSON.stringify(template)).not.toContain('MetricsConfig');
  });

  it("follows a consumer's own choice before its inbox's", () => {
    const watched = build(() => ({ outbox: none, inbox: none, consumer: { monitoring: 'full' } }));
    expect(Object.keys(watched.consumer.alarms)).toContain('deadLetters');
    const { consumer, template } = build(() => ({ consumer: none }));
    expect(Object.values(consumer.alarms)).toEqual([]);
    expect(() => consumer.alarms.deadLetters).toThrow(
      "S/Plain has no deadLetters alarm, since its monitoring is 'none'",
    );
    expect(JSON.stringify(properties(template(), 'AWS::CloudWatch::Dashboard'))).not.toContain('### Consumer');
  });
});

it('delivers new and scheduled events with no metric, and status and doctor find nothing wrong', async () => {
  const { aws, admin, commit, items, seen } = await startConsumerStack(none);
  const later = Changed.create({ id: 'a' }, { availableAt: new Date(aws.now() + MINUTE) });
  const { eventIds } = await commit(Changed.create({ id: 'a' }), later);
  await aws.advanceTime(3 * MINUTE, { step: MINUTE });
  expect(await seen('plain', 'a')).toEqual(eventIds);
  expect(await items('outbox', 'log')).toMatchObject([{ gaps: [] }]);
  const FunctionName = aws.resource('Test/Inbox/Monitor').name;
  expect(aws.metrics({ name: 'Invocations', dimensions: { FunctionName } })).not.toEqual([]);

  expect((await admin('status')).problems).toEqual([]);
  expect((await admin('doctor')).checks.filter(({ ok }) => !ok)).toEqual([]);
  expect(aws.metrics().filter(({ namespace }) => namespace === METRIC_NAMESPACE)).toEqual([]);
  // The consumer and the monitor both claim a new queue, and one comes second.
  expect(aws.calls.filter(({ error, input }) => error && input.Item?.kind.S !== 'queue')).toEqual([]);
});
