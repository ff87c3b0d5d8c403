import { expect, it } from 'vitest';
import { startStack, thing } from '../archive/stack.js';
import { DAY, MINUTE } from '../support/fixture.js';

it('delivers, recovers, shows, archives and erases an event that is stored compressed', async () => {
  const { aws, emit, get, seen, outbox, operator, archived, everything } = await startStack({ consumers: ['first'] });
  const body = 'ada@example.com '.repeat(500);
  const [delivered] = await emit(thing('a', 1, { body }));
  const stored = await get('outbox', `event#${delivered}`);
  expect([stored.format, stored.envelope.length < 1000, await seen('first', 'a')]).toEqual([2, true, [1]]);

  const broken = aws.faults.fail({ caller: 'events', times: Infinity }, { error: 'AccessDenied', status: 403 });
  const [lost] = await emit(thing('a', 2, { body }));
  broken.clear();
  await aws.advanceTime(10 * MINUTE, { step: 2 * MINUTE });
  expect(await seen('first', 'a')).toEqual([1, 2]);
  expect(await outbox(`show ${lost} --payload`)).toMatchObject({ code: 0, stdout: expect.stringContaining(body) });
  expect(await archived()).toMatchObject([{ data: { body } }, { data: { body } }]);

  await aws.advanceTime(DAY);
  expect(await operator().erase({ ids: [delivered, lost], reason: 'asked' })).toMatchObject({ refused: 0 });
  expect(await everything()).not.toContain('ada@');
});
