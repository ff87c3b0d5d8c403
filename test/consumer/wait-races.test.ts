// Waiting events that are damaged, or that change while the monitor sends them.
import { afterEach, describe, expect, it, vi } from 'vitest';
import { PermanentError, RetryLaterError } from '../../lib/index.js';
import { envelopeOf, unique } from '../support/deliveries.js';
import { MINUTE, useFixture } from '../support/fixture.js';
import { times } from '../support/times.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
afterEach(() => vi.unstubAllEnvs());
const later = (afterSeconds) => () => Promise.reject(new RetryLaterError('Busy.', { afterSeconds }));

/** A consumer with events that are due. Its handler is `handle`, which a test may replace. */
async function withDue(count) {
  const handle = vi.fn(later(60));
  const c = waitingConsumer(t, handle);
  const events = times(count, () => envelopeOf(t, { id: unique() }));
  await c.deliver(events);
  await c.pass(MINUTE);
  return { ...c, events, handle };
}

it('hands a damaged one to a person, leaves one of a newer format alone, and sends the rest', async () => {
  const { events, stored, monitor, state } = await withDue(3);
  const [damaged, newer, whole] = events;
  await t.put('inbox', { ...(await stored(damaged)), envelope: '{' });
  const item = { ...(await stored(newer)), format: 2 };
  await t.put('inbox', item);
  expect(await monitor()).toEqual([expect.stringContaining(whole.eventId)]);
  expect([await state(damaged), await stored(newer)]).toEqual(['failure', item]);
});

describe.each([
  ['reads it', 'BatchGetItem', 0],
  ['records its send', 'UpdateItem', 1],
])('just before the monitor %s', (_step, action, sends) => {
  it.each([
    ['applied', () => {}],
    ['failed for good', () => Promise.reject(new PermanentError('No.'))],
    ['put off for an hour', later(3600)],
  ])('one that is %s stays so', async (_name, next) => {
    const { events, handle, deliver, stored, monitor } = await withDue(1);
    const [event] = events;
    const request = t.aws.faults.hold({ action, where: (input) => JSON.stringify(input).includes(event.eventId) });
    const sent = monitor();
    await request.reached;
    handle.mockImplementation(next);
    await deliver(event);
    const changed = await stored(event);
    request.release();
    expect([(await sent).length, await stored(event)]).toEqual([sends, changed]);
  });
});
