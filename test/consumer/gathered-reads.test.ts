import { expect, it, vi } from 'vitest';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique, versionOf } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: ['plain', 'first'] });

/** Delivers the second versions of ten aggregates, and then their first. Returns the reads of the latter. */
async function deliverOutOfOrder(handle = () => {}) {
  const subscription = { ...subscriptions.first, name: `s${unique()}` };
  const applied = [];
  const handler = async (event) => {
    await handle(event, applied);
    applied.push(event.aggregate.version);
  };
  const { deliver } = localConsumer(t, subscription, { 'thing.changed': handler });
  const ids = Array.from({ length: 10 }, (_, index) => `${index}-${unique()}`);
  expect(await deliver(ids.map((id) => versionOf(t, id, 2)))).toEqual([]);
  const since = t.aws.calls.length;
  expect(await deliver(ids.map((id) => versionOf(t, id, 1)))).toEqual([]);
  expect(applied.toSorted().join('')).toBe('11111111112222222222');
  return { batches: t.calls('BatchGetItem', since).map(({ input }) => input), singles: t.calls('GetItem', since) };
}

it("reads a batch's cursors in one consistent request, and gathers its held events", async () => {
  const { batches, singles } = await deliverOutOfOrder();
  expect(batches[0].RequestItems[t.tables.inbox]).toMatchObject({ ConsistentRead: true, Keys: { length: 10 } });
  expect(batches.length + singles.length).toBeLessThanOrEqual(21);
});

it('reads one by one what a batch could not', async () => {
  t.aws.faults.fail({ action: 'BatchGetItem', times: Infinity }, { error: 'AccessDeniedException', status: 400 });
  // Each aggregate's cursor, its held event, and what may follow that: during its commit, and after.
  expect((await deliverOutOfOrder()).singles).toHaveLength(40);
});

it("does not keep held events waiting for another aggregate's slow handler", async () => {
  await deliverOutOfOrder(async ({ eventId }, applied) => {
    if (/^0-.*-1$/.test(eventId)) await vi.waitFor(() => expect(applied).toHaveLength(18), 5000);
  });
});

it('is allowed by the construct', async () => {
  const since = t.aws.calls.length;
  const bodies = [unique(), unique()].map((id) => JSON.stringify({ detail: versionOf(t, id, 1) }));
  await t.aws.invoke('Test/firstHandler', { Records: bodies.map((body) => ({ messageId: unique(), body })) });
  const [read] = t.calls('BatchGetItem', since);
  expect(read).toMatchObject({ readUnits: 2 });
});

it('is allowed to a consumer with no order too, which reads the markers of a backlog', async () => {
  const since = t.aws.calls.length;
  const Records = [unique(), unique()].map((id) => ({
    messageId: id,
    body: JSON.stringify({ detail: envelopeOf(t, { id }) }),
    attributes: { ApproximateReceiveCount: '2' },
  }));
  await t.aws.invoke('Test/plainHandler', { Records });
  expect(t.calls('BatchGetItem', since)).toMatchObject([{ readUnits: 2 }]);
});
