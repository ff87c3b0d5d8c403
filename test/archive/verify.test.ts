import { expect, it } from 'vitest';
import { MINUTE } from '../support/fixture.js';
import { ARCHIVER, startStack, thing } from './stack.js';

it('calls an archive whole only when it has compared every event, and none is missing', async () => {
  const { aws, emit, operator, event, put, archived } = await startStack();
  const [kept] = await emit(thing('a', 1));
  aws.faults.stopSchedule(ARCHIVER);
  const [lost] = await emit(thing('a', 2));
  const verify = (options = {}) => operator().verifyArchive(options);
  const counted = (ok, counts) => ({ ok, archives: [{ counts }] });

  expect(await verify()).toMatchObject(counted(true, { archived: 1, inFlight: 1, missing: 0 }));
  await aws.advanceTime(10 * MINUTE);
  expect(await verify()).toMatchObject({
    ...counted(false, { inFlight: 0, missing: 1 }),
    findings: [{ eventId: lost }],
  });
  expect([(await verify({ repair: true, dryRun: true })).ok, (await archived()).length]).toEqual([false, 1]);
  expect(await verify({ repair: true })).toMatchObject({ ok: true, repair: { changed: 1 } });
  expect(await verify()).toMatchObject(counted(true, { archived: 2 }));

  expect(await verify({ signal: AbortSignal.abort() })).toMatchObject({ ok: false, interrupted: true });
  const item = await event(kept);
  for (const damage of [{ envelope: '{' }, { format: 3 }]) {
    await put('outbox', { ...item, ...damage });
    const { ok, omissions } = await verify();
    expect([ok, omissions.map(({ advice }) => advice.code)]).toEqual([
      false,
      expect.arrayContaining(['unreadable-item']),
    ]);
  }
});
