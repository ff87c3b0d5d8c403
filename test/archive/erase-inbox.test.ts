// Erasure of events that no outbox or archive has any longer.
import { expect, it } from 'vitest';
import { PermanentError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer } from '../support/deliveries.js';
import { instantClock, useFixture } from '../support/fixture.js';
import { times } from '../support/times.js';

const t = useFixture();
const emailOf = (name) => `${name}@example.com`;
const eventOf = (name, index) => envelopeOf(t, { id: emailOf(name) }, { eventId: `${name}${index}`, workflowId: name });

/** Leaves each event as a failure, beside an effect that `run` settled. */
function chargeAndFail(events, run) {
  return localConsumer(t, subscriptions.plain, {
    async 'thing.changed'({ data }, tx) {
      await tx.effect('charge', { run: () => run(data.id) });
      throw new PermanentError('No stock.');
    },
  }).deliver(events);
}

function erase(name) {
  t.aws.faults.stopMapping('Test/plainHandler');
  const operator = createOperator({ stacks: ['Test'], clientConfig: t.aws.clientConfig, clock: instantClock(t.aws) });
  return operator.erase({ workflowIds: [name], reason: 'Request 7' });
}

it("takes each effect's result, whether the scan meets it before its event or after, and nobody else's", async () => {
  await chargeAndFail([...times(8, (index) => eventOf('ada', index)), eventOf('bob', 0)], (email) => ({ email }));
  const scanned = (await t.items('inbox')).filter(({ pk, eventId }) => /ada\d$/.test(eventId ?? pk));
  const metFirst = times(8, (index) => scanned.find(({ pk, eventId }) => (eventId ?? pk).endsWith(`ada${index}`)).kind);
  expect(new Set(metFirst)).toEqual(new Set(['effect', 'failure']));

  expect(await erase('ada')).toMatchObject({ refused: 0 });
  const holding = async (name) =>
    (await t.items('inbox')).filter((item) => JSON.stringify(item).includes(emailOf(name)));
  expect([await holding('ada'), (await holding('bob')).length]).toEqual([[], 2]);
});

it('does not report as erased an effect whose result may still come', async () => {
  await chargeAndFail(eventOf('cy', 0), () => Promise.reject(new Error('socket hang up')));
  const { changes } = await erase('cy');
  expect(changes.filter(({ outcome }) => outcome === 'refused')).toMatchObject([
    { advice: { code: 'result-pending' } },
  ]);
});
