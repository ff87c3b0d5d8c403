import { expect, it } from 'vitest';
import { every } from '../../lib/index.js';
import { Noted } from '../support/contracts.js';
import { SECOND, SWEEPER, useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: [], outbox: () => ({ preciseTimers: true }) });

it.each([
  ['the relay announces', 20, (faults) => faults.stopSchedule(SWEEPER)],
  ['a sweep announces', 200, () => {}],
])('sends times on the second that %s', async (id, seconds, prepare) => {
  prepare(t.aws.faults);
  const repeat = every({ minutes: 1 }, { from: new Date(t.aws.now() + seconds * SECOND) });
  await t.writer().commit({ schedule: [{ key: 'tick', event: Noted.create({ id }), repeat }] });
  await t.aws.advanceTime((seconds - 5) * SECOND);
  await t.aws.advanceTime(70 * SECOND, { step: SECOND });
  const events = t.published().filter(({ data }) => data.id === id);
  const lateness = events.map(({ occurredAt, availableAt }) => Date.parse(occurredAt) - Date.parse(availableAt));
  expect(lateness.map((late) => late >= 0 && late < 10 * SECOND)).toEqual([true, true]);
});
