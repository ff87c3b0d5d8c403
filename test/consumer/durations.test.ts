import { expect, it } from 'vitest';
import { EffectDurations } from '../../lib/consumer/effects/durations.js';

it("allows for an effect's slow calls, takes a new one to be as slow, and remembers 100 names", () => {
  const durations = new EffectDurations();
  const needed = (...names) => names.map((name) => Math.round(durations.neededMs(name)));
  durations.add('slow', 2000);
  durations.add('slow', 0);
  durations.add('quick', 0);
  expect(needed('slow', 'quick', 'new')).toEqual([2700, 900, 2700]);
  for (let name = 0; name < 99; name++) durations.add(`${name}`, 0);
  expect(needed('slow', 'quick')).toEqual([1000, 900]);
});
