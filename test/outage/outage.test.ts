import { expect, it } from 'vitest';
import * as constructs from '../../lib/cdk/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { runOutage } from './outage.js';

const ours = { constructs, startLocal };

it('rides out an outage that outlasts nine deliveries, with an alarm and no operator', async () => {
  const result = await runOutage(ours, { handler: 'plain', events: 3, minutes: 24 });
  expect(result).toMatchObject({ applied: 3, deadLetters: 0 });
  expect(result.alarmMinutes).toBeGreaterThan(14);
  expect(result.alarmMinutes).toBeLessThanOrEqual(20);
  expect(result.recoveryMinutes).toBeLessThanOrEqual(17);
});

it('leaves a person only the first runs and the probes of an effect that cannot be repeated', async () => {
  const result = await runOutage(ours, { handler: 'unrepeatable', events: 100, minutes: 4 });
  expect(result.unknownEffects).toBeLessThanOrEqual(20 * result.instances);
  expect(result.applied).toBeGreaterThanOrEqual(60);
  expect([result.applied + result.unknownEffects, result.deadLetters]).toEqual([100, result.unknownEffects]);
});
