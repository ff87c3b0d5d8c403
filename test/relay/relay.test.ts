import { BatchWriteCommand } from '@aws-sdk/lib-dynamodb';
import { beforeEach, describe, expect, it } from 'vitest';
import { Changed, Noted } from '../support/contracts.js';
import { DAY, HOUR, MINUTE, MONITOR, RELAY, SWEEPER, useFixture } from '../support/fixture.js';

const t = useFixture({ fresh: true });
// No consumer fails here, so the inbox's monitor would only cost each jump its queries.
beforeEach(() => void t.aws.faults.stopSchedule(MONITOR));
const PUBLISH = { action: 'PutEvents' };
const ALWAYS = { ...PUBLISH, times: Infinity };

async function commitMany(count, body = undefined) {
  const events = Array.from({ length: count }, (_, index) => Changed.create({ id: `${index}`, body }));
  const size = body ? 10 : 100;
  for (let start = 0; start < count; start += size) await t.commit(...events.slice(start, start + size));
  return events.map((event) => event.eventId);
}

/** Commits while the mapping is off, so that the relay gets them as one batch. */
async function commitBatch(count, body = undefined) {
  t.aws.faults.stopMapping(RELAY);
  const ids = await commitMany(count, body);
  t.aws.faults.startMapping(RELAY);
  return ids;
}

const publishedIds = () =>
  t
    .published()
    .map((event) => event.eventId)
    .sort();
const idOf = (entry) => JSON.parse(entry.Detail).data?.id;
async function statuses() {
  const counts = {};
  for (const { status } of await t.items('outbox', 'event')) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

describe('the relay', () => {
  it('an event is pending while the relay is stopped, and then published', async () => {
    t.aws.faults.stopMapping(RELAY);
    const [id] = await commitMany(1);
    await t.aws.settle();
    expect(await t.event(id)).toMatchObject({ status: 'pending' });
    expect((await t.event(id)).expiresAt).toBeUndefined();

    t.aws.faults.startMapping(RELAY);
    await t.aws.settle();
    const item = await t.event(id);
    expect(item).toMatchObject({ status: 'published', attempts: 1 });
    expect(item).toMatchObject({ openKey: expect.stringMatching(/^published#[0-7]$/), dueAt: item.publishedAt });
    expect(item.expiresAt * 1000 - item.publishedAt).toBeGreaterThanOrEqual(14 * DAY);
    expect(await t.seen('plain', '0')).toEqual([id]);
  });

  it('killed between PutEvents and the mark, it publishes again under the same id', async () => {
    t.aws.faults.kill({ ...PUBLISH, caller: RELAY }, 'after');
    const [id] = await commitMany(1);
    await t.aws.settle();
    expect(publishedIds()).toEqual([id, id]);
    expect(await t.seen('plain', '0')).toEqual([id]);
  });

  it('does not mark throttled entries before the bus accepts them', async () => {
    const throttled = t.aws.faults.failEntries(ALWAYS, (entry) =>
      ['3', '7'].includes(idOf(entry)) ? 'ThrottlingException' : undefined,
    );
    const ids = await commitBatch(10);
    await t.aws.settle();
    expect(await statuses()).toEqual({ published: 8, pending: 2 });
    expect((await t.event(ids[3])).lastError).toMatchObject({
      category: 'BUS_UNAVAILABLE',
      message: 'ThrottlingException',
    });

    throttled.clear();
    await t.aws.advanceTime(2 * MINUTE);
    expect(publishedIds()).toEqual(ids.sort());
  });

  it('rides out a brief throttle with no sweep', async () => {
    t.aws.faults.failEntries(PUBLISH, (_entry, index) =>
      index === 3 || index === 7 ? 'ThrottlingException' : undefined,
    );
    const ids = await commitBatch(10);
    await t.aws.settle();
    expect(publishedIds()).toEqual(ids.sort());
  });

  it('cuts its calls by count and by bytes', async () => {
    t.aws.faults.stopMapping('Test/plainHandler');
    await commitBatch(100);
    await t.aws.settle();
    expect([t.calls('PutEvents').length, t.calls('BatchWriteItem').length]).toEqual([10, 4]);
    await commitBatch(10, 'é'.repeat(150_000));
    await t.aws.settle();
    expect(
      t
        .calls('PutEvents')
        .slice(10)
        .map(({ input }) => input.Entries.length)
        .sort(),
    ).toEqual([1, 3, 3, 3]);
    expect(await statuses()).toEqual({ published: 110 });
  });

  it('keeps attributes that it does not know, and retries unprocessed marks', async () => {
    t.aws.faults.stopMapping(RELAY);
    const [id] = await commitMany(1);
    const extra = { bytes: new Uint8Array([1, 2]), deep: [{ set: new Set([new Uint8Array([3])]) }] };
    await t.put('outbox', { ...(await t.event(id)), pk: 'event#copy', ...extra });
    t.aws.faults.failEntries({ action: 'BatchWriteItem', times: 2 }, () => 'Unprocessed');
    t.aws.faults.startMapping(RELAY);
    await t.aws.settle();
    expect(await t.event('copy')).toMatchObject({ status: 'published', ...extra });
  });

  it('leaves to the sweeper what it published and could not mark', async () => {
    t.aws.faults.fail({ action: 'BatchWriteItem', caller: RELAY, times: Infinity });
    const [id] = await commitMany(1);
    await t.aws.settle();
    expect(await statuses()).toEqual({ pending: 1 });
    await t.aws.advanceTime(2 * MINUTE);
    expect([await statuses(), await t.seen('plain', '0')]).toEqual([{ published: 1 }, [id]]);
  });

  it('a mapping dead for 25 hours loses nothing, and old records publish nothing again', async () => {
    t.aws.faults.stopMapping(RELAY);
    const ids = await commitMany(20);
    await t.aws.advanceTime(24.5 * HOUR);
    ids.push(...(await commitMany(20)));
    await t.aws.advanceTime(0.5 * HOUR);
    expect(publishedIds()).toEqual(ids.sort());

    const before = t.aws.calls.length;
    t.aws.faults.startMapping(RELAY);
    t.aws.faults.replayStream(RELAY);
    await t.aws.settle();
    expect(t.calls('UpdateItem', before).filter((call) => call.caller === RELAY)).toHaveLength(20);
    expect(publishedIds()).toEqual(ids);
  });
});

describe('poison', () => {
  it('an event that the bus rejects parks at once, and 99 arrive', async () => {
    t.aws.faults.failEntries(ALWAYS, (entry) => (idOf(entry) === '40' ? 'MalformedDetail' : undefined));
    const ids = await commitBatch(100);
    await t.aws.settle();
    expect(await statuses()).toEqual({ published: 99, parked: 1 });
    await t.aws.advanceTime(60 * DAY);
    expect(await statuses()).toEqual({ parked: 1 });
    expect((await t.event(ids[40])).lastError).toMatchObject({ category: 'REJECTED', message: 'MalformedDetail' });
  });

  it('a corrupt item parks with a reason that does not quote it', async () => {
    t.aws.faults.stopMapping(RELAY);
    const [id] = await commitMany(3);
    await t.put('outbox', { ...(await t.event(id)), pk: 'event#cut', envelope: '{"data":"card-4242' });
    await t.put('outbox', { pk: 'event#bare', kind: 'event', format: 1, status: 'pending' });
    t.aws.faults.startMapping(RELAY);
    await t.aws.settle();
    expect(await statuses()).toEqual({ published: 3, parked: 2 });
    expect((await t.event('cut')).lastError).toMatchObject({
      category: 'CORRUPT_ITEM',
      message: 'envelope is not JSON.',
    });
    expect(t.aws.logs().join()).not.toContain('4242');
  });

  it('an entry that fails its whole call takes no other with it, and parks when its attempts are spent', async () => {
    const where = (input) => input.Entries.some((entry) => idOf(entry) === '4');
    t.aws.faults.fail({ ...ALWAYS, where }, { error: 'ValidationException', status: 400 });
    const ids = await commitBatch(10);
    await t.aws.settle();
    expect(await statuses()).toEqual({ published: 9, pending: 1 });
    await t.aws.advanceTime(72 * MINUTE, { step: 6 * MINUTE });
    expect(await t.event(ids[4])).toMatchObject({
      status: 'parked',
      attempts: 10,
      lastError: { category: 'EVENT_FAILED' },
    });
  });

  it.each(['entry', 'call'])('a type that a policy denies by %s holds up no other, and parks', async (by) => {
    const denied = (entry) => (entry.DetailType === 'thing.noted' ? 'AccessDeniedException' : undefined);
    const where = ({ Entries }) => Entries.some(denied);
    if (by === 'entry') t.aws.faults.failEntries(ALWAYS, denied);
    else t.aws.faults.fail({ ...ALWAYS, where }, { error: 'AccessDeniedException', status: 400 });
    const availableAt = new Date(t.aws.now() + 2 * MINUTE);
    const scheduled = Array.from({ length: 5 }, () => Changed.create({ id: 'a' }, { availableAt }));
    const bad = Array.from({ length: 40 }, () => Noted.create({ id: 'b' }));
    await t.commit(Changed.create({ id: 'c' }), ...bad, ...scheduled);
    await t.aws.settle();
    expect(t.published()).toHaveLength(1);
    await t.aws.advanceTime(3 * MINUTE);
    expect(t.published()).toHaveLength(6);
    await t.aws.advanceTime(HOUR, { step: 6 * MINUTE });
    expect(await t.event(bad[0].eventId)).toMatchObject({ status: 'parked', lastError: { category: 'EVENT_FAILED' } });
  });

  it('leaves an item of a newer format untouched, and reports it', async () => {
    t.aws.faults.stopMapping(RELAY);
    const [id] = await commitMany(1);
    const newer = { ...(await t.event(id)), pk: 'event#newer', format: 3 };
    await t.put('outbox', newer);
    t.aws.faults.startMapping(RELAY);
    await t.aws.advanceTime(5 * MINUTE);
    expect(await t.event('newer')).toEqual(newer);
    expect(publishedIds()).toEqual([id]);
    for (const path of [RELAY, SWEEPER]) expect(t.aws.logs(path).join()).toContain('UNSUPPORTED_FORMAT');
  });
});

describe('the sweeper', () => {
  it.each([
    ['calls fail', () => t.aws.faults.fail(ALWAYS)],
    ['entries fail', () => t.aws.faults.failEntries(ALWAYS, () => 'InternalFailure')],
  ])('through an hour in which %s, nothing parks and the bus is not hammered', async (_name, breakBus) => {
    t.aws.faults.stopMapping('Test/plainHandler');
    const outage = breakBus();
    const ids = await commitBatch(200);
    await t.aws.advanceTime(HOUR, { step: 4 * MINUTE });
    expect(await statuses()).toEqual({ pending: 200 });
    const swept = t.calls('PutEvents').filter((call) => call.caller === SWEEPER);
    expect(swept.flatMap((call) => call.input.Entries).length).toBeLessThanOrEqual(15 * 16);

    outage.clear();
    await t.aws.advanceTime(6 * MINUTE);
    expect(publishedIds()).toEqual(ids.sort());
  });

  it('parks an event once an outage outlasts the elapsed budget', async () => {
    t.aws.faults.fail(ALWAYS);
    await commitMany(1);
    await t.aws.advanceTime(2.9 * DAY);
    expect(await statuses()).toEqual({ pending: 1 });
    await t.aws.advanceTime(0.2 * DAY);
    expect(await statuses()).toEqual({ parked: 1 });
  });

  it('two sweepers and the relay publish each event once', async () => {
    t.aws.faults.stopMapping(RELAY);
    t.aws.faults.stopSchedule(SWEEPER);
    const ids = await commitMany(200);
    await t.aws.advanceTime(2 * MINUTE);
    t.aws.faults.startMapping(RELAY);
    await Promise.all([t.aws.invoke(SWEEPER), t.aws.invoke(SWEEPER), t.aws.settle()]);
    expect(publishedIds()).toEqual(ids.sort());
  });

  it("a dead sweeper's leases are respected, and then recovered", async () => {
    t.aws.faults.stopMapping(RELAY);
    t.aws.faults.stopSchedule(SWEEPER);
    const ids = await commitMany(50);
    await t.aws.advanceTime(2 * MINUTE);
    t.aws.faults.kill({ ...PUBLISH, caller: SWEEPER }, 'before');
    await expect(t.aws.invoke(SWEEPER)).rejects.toThrow();
    const leased = (await t.items('outbox', 'event')).filter((item) => item.leaseToken).length;
    await t.aws.invoke(SWEEPER);
    expect(await statuses()).toEqual({ pending: leased, published: 50 - leased });

    await t.aws.advanceTime(61_000);
    await t.aws.invoke(SWEEPER);
    expect(publishedIds()).toEqual(ids.sort());
  });

  it('spreads events over the index, and reads only those that are open', async () => {
    t.aws.faults.stopMapping(RELAY);
    t.aws.faults.stopMapping('Test/plainHandler');
    await commitMany(5000);
    const perKey = {};
    for (const { openKey } of await t.items('outbox', 'event')) perKey[openKey] = (perKey[openKey] ?? 0) + 1;
    expect(Object.keys(perKey)).toHaveLength(32);
    expect(Math.max(...Object.values(perKey))).toBeLessThan(1.35 * (5000 / 32));

    t.aws.faults.startMapping(RELAY);
    await t.aws.settle();
    expect(await statuses()).toEqual({ published: 5000 });
    t.aws.faults.stopMapping(RELAY);
    for (let start = 5000; start < 120_000; start += 25) {
      const history = Array.from({ length: 25 }, (_, index) => ({
        PutRequest: { Item: { pk: `event#${start + index}`, kind: 'event', format: 1, status: 'published' } },
      }));
      await t.db.send(new BatchWriteCommand({ RequestItems: { [t.tables.outbox]: history } }));
    }
    const pending = await commitMany(3);
    const last = t.aws.calls.at(-1);
    await t.aws.advanceTime(2 * MINUTE);
    const reads = t.aws.calls.slice(t.aws.calls.indexOf(last)).filter((call) => call.caller === SWEEPER);
    expect(reads.reduce((sum, call) => sum + call.scanned, 0)).toBe(6);
    for (const id of pending) expect(await t.event(id)).toMatchObject({ status: 'published' });
  });
});
