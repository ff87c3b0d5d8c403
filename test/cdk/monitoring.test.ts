import { describe, expect, it } from 'vitest';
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

  it('refuses any other value, on each construct', () => {
    const off = { monitoring: 'off' };
    const { template } = build(() => ({ outbox: off, inbox: off, consumer: off }));
    for (const id of ['Outbox', 'Inbox', 'Plain']) expect(template).toThrow(`[S/${id}] monitoring is off`);
  });
});
