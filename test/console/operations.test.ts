import { beforeAll, describe, expect, it } from 'vitest';
import { cliOf } from '../cli/support.js';
import { collect } from '../operator/stack.js';
import { HOUR, MINUTE } from '../support/fixture.js';
import { Placed } from './shop.js';
import { order, type Shop, startShop } from './stack.js';

// The operations that the console is built on, through the API and the command.

let shop: Shop;

async function start() {
  shop = await startShop();
  return () => shop.aws.stop();
}

const failedIds = async (filter?) =>
  (await collect(shop.operator.list('failed', filter))).map(({ eventId }) => eventId);
const groupOf = async (errorClass) =>
  (await shop.operator.failureGroups()).groups.find((each) => each.errorClass === errorClass);

describe('real failures of two causes', () => {
  const ids = {};
  beforeAll(async () => {
    const stop = await start();
    ids.unpriced = await shop.emit(order('1', { fault: 'unpriced' }), order('2', { fault: 'unpriced' }));
    ids.crashed = await shop.emit(order('3', { fault: 'crash', note: 'card-4242' }));
    ids.parked = await shop.park(order('5'));
    // Until the crash is dead-lettered too.
    await shop.aws.advanceTime(27 * HOUR, { step: 3 * HOUR });
    return stop;
  });

  it('are filtered alike by the lists, redrive and retry, with their dead letters and parked events', async () => {
    const { operator } = shop;
    const letters = async (filter) =>
      (await collect(operator.list('dead-letters', filter))).map(({ eventId }) => eventId);
    const future = shop.aws.now() + HOUR;
    const { group } = await groupOf('TypeError');
    for (const [filter, expected] of [
      [{ category: 'handler_error' }, ids.crashed],
      [{ group }, ids.crashed],
      [{ types: ['order.placed'], until: future }, [...ids.unpriced, ...ids.crashed]],
      [{ types: ['stock.reserved'] }, []],
      [{ since: future }, []],
    ]) {
      expect((await failedIds(filter)).sort()).toEqual(expected.toSorted());
      expect((await letters(filter)).sort()).toEqual(expected.toSorted());
      expect((await operator.redrive({ ...filter, dryRun: true })).changed).toBe(expected.length);
    }
    const [{ lastError }] = await collect(operator.list('parked', { types: ['order.placed'] }));
    expect(await collect(operator.list('parked', { category: 'PERMANENT' }))).toEqual([]);
    expect((await operator.retry({ category: lastError.category, dryRun: true })).changes).toMatchObject([
      { id: ids.parked[0] },
    ]);
  });

  it('are counted by cause, and a group is retried or discarded as it was shown', async () => {
    const report = await shop.operator.failureGroups();
    const frame = expect.stringMatching(/\(index\.mjs:\d+:\d+\)$/);
    const where = { subscription: 'stock', eventType: 'order.placed', frame };
    expect(report).toMatchObject({
      counted: 3,
      partial: [],
      groups: [
        { ...where, count: 2, category: 'PERMANENT', errorClass: 'PermanentError' },
        { ...where, count: 1, category: 'HANDLER_ERROR', errorClass: 'TypeError' },
      ],
    });
    expect(JSON.stringify(report)).not.toContain('card-4242');
    const [{ id, group }, crashes] = report.groups;
    expect(Date.parse(crashes.lastAt) - Date.parse(crashes.firstAt)).toBeGreaterThan(MINUTE);

    const later = await shop.emit(order('4', { fault: 'unpriced' }));
    expect(await failedIds({ group: id })).toHaveLength(3);
    await shop.heal('unpriced');
    await shop.heal('crash');
    expect(await shop.operator.retry({ group })).toMatchObject({ changed: 2, refused: 0 });
    await shop.aws.settle();
    expect(await failedIds()).toEqual([...ids.crashed, ...later]);
    expect(await shop.depth('stock', 'DeadLetterQueue')).toBe(2);
    expect((await shop.operator.listPage('audit')).entries[0].target).toContain(group);

    const cli = cliOf(shop);
    const { stdout } = await cli('failures --category PERMANENT');
    expect(stdout).toMatch(/^1 +stock +order\.placed .* PERMANENT: The product has no price/m);
    const shown = /--group (\S+)/.exec(stdout)[1];
    expect(JSON.parse((await cli(`list failed --group ${shown} --json`)).stdout)).toMatchObject([
      { eventId: later[0] },
    ]);
    expect((await cli(`discard --group ${shown} --reason gone`)).code).toBe(2);
    expect(await cli(`discard --group ${shown} --reason gone --yes`)).toMatchObject({ code: 0 });
    expect([await failedIds(), await shop.depth('stock', 'DeadLetterQueue')]).toEqual([ids.crashed, 1]);
    expect(await collect(shop.operator.list('parked'))).toHaveLength(1);
  });
});

describe('on one stack', () => {
  beforeAll(start);

  it("pages through a rare group among an earlier release's failures, and says when a count is partial", async () => {
    const { operator } = shop;
    await shop.storeFailures('old', 240, (n) => ({ message: n % 80 === 7 ? 'RangeError' : 'TimeoutError' }));
    const { group, count } = await groupOf('RangeError');
    const first = await operator.listPage('failed', { group, limit: 2 });
    const second = await operator.listPage('failed', { group, limit: 2, pageToken: first.nextPageToken });
    expect([count, second.nextPageToken]).toEqual([3, undefined]);
    expect([...first.entries, ...second.entries].map(({ eventId }) => eventId)).toEqual(['old-7', 'old-87', 'old-167']);

    const partial = await operator.failureGroups({ limit: 50 });
    expect(partial).toMatchObject({ counted: 50, partial: ['stock'], groups: [{ count: 49 }, { count: 1 }] });
    expect((await operator.retry({ group: partial.groups[0].group, dryRun: true })).changed).toBe(49);
    expect((await operator.failureGroups({ limit: 240 })).partial).toEqual([]);
    expect((await cliOf(shop)('failures --limit 50')).stdout).toContain('Its counts are partial');

    const stop = new AbortController();
    const stopped = await operator.failureGroups({
      subscription: 'stock',
      signal: stop.signal,
      onProgress: () => stop.abort(),
    });
    expect(stopped).toMatchObject({ counted: 100, partial: ['stock'] });

    const partialOf = async (countLimit) =>
      (await operator.status({ subscription: 'stock', countLimit })).subscriptions[0].partial;
    expect([await partialOf(80), await partialOf(16_000)]).toEqual([true, undefined]);
  });

  it('ends a page after it has passed over a thousand entries, and loses none by that', async () => {
    const { operator } = shop;
    const first = shop.aws.now() - HOUR;
    await shop.storeFailures('far', 1200, undefined, first);
    // Passed over by their index entries alone, which keeps this test quick.
    const filter = { subscription: 'stock', since: first + 1198, until: first + 1199 };
    const empty = await operator.listPage('failed', filter);
    const rest = await operator.listPage('failed', { ...filter, pageToken: empty.nextPageToken });
    expect([empty.entries, rest.entries.map(({ eventId }) => eventId), rest.nextPageToken]).toEqual([
      [],
      ['far-1198', 'far-1199'],
      undefined,
    ]);

    const before = shop.aws.calls.length;
    expect((await operator.failureGroups(filter)).counted).toBe(2);
    expect(shop.callsSince(before).filter(({ action }) => action === 'Query')).toHaveLength(16);
  });

  it('refuses a filter that cannot mean what it says', async () => {
    const { operator } = shop;
    await expect(operator.retry({ group: 'timeouts' })).rejects.toThrow(/not a group/);
    await expect(operator.discard({ group: '0123456789ab', reason: 'x' })).rejects.toThrow(/no subscription in view/);
    await expect(operator.retry({ ids: ['a'], category: 'TIMEOUT' })).rejects.toThrow(/not both/);
    await expect(operator.discard({ since: undefined, reason: 'x' })).rejects.toThrow(/Name the events/);
    await expect(operator.listPage('held', { category: 'TIMEOUT' })).rejects.toThrow(/has no filter/);
  });

  it('traces what caused an event and what it caused, and says where it could not look', async () => {
    const [placed] = await shop.emit(order('6'));
    const shape = ({ eventType, caused }) => [
      eventType,
      ...caused.filter((each) => each.source === 'test.shop').map(shape),
    ];
    const { root, searched } = await shop.operator.causation(placed);
    expect([shape(root), searched]).toEqual([
      ['order.placed', ['stock.reserved', ['payment.settled']]],
      ['workflow', 'aggregate'],
    ]);
    const paid = root.caused.find(({ eventType }) => eventType === 'stock.reserved').caused[0];
    expect(shape((await shop.operator.causation(paid.eventId)).root)).toEqual(shape(root));
    expect((await cliOf(shop)(`causes ${paid.eventId}`)).stdout).toMatch(
      /^order\.placed .*\n- stock\.reserved .*\n {2}- payment\.settled .*ledger: applied/,
    );

    const [alone] = await shop.emit(Placed.create({ id: '7', fault: 'unpriced' }, { causationId: 'expired' }));
    expect(await shop.operator.causation(alone)).toMatchObject({
      root: { causationId: 'expired', caused: [] },
      searched: [],
    });
  });

  it('ends at events that name one another as their cause', async () => {
    const looped = (eventId, causationId) =>
      Placed.create({ id: eventId, fault: 'unpriced' }, { eventId, causationId, workflowId: 'loop' });
    await shop.emit(looped('a', 'b'), looped('b', 'a'));
    expect((await shop.operator.causation('a')).root).toMatchObject({ eventId: 'b', caused: [{ eventId: 'a' }] });
  });

  it('describes what is deployed', async () => {
    const { stacks, regions, outboxes, subscriptions } = await shop.operator.topology();
    expect([stacks, regions]).toEqual([['Test'], ['us-east-1']]);
    expect(subscriptions.find(({ subscription }) => subscription === 'stock').busArns).toEqual([outboxes[0].busArn]);
    expect((await cliOf(shop)('topology')).stdout).toMatch(/^ledger .* sequential by order/m);
  });

  it('lets a role with grantInspect look at everything, and neither change anything nor read a large payload', async () => {
    const inspect = (operation, ...args) => shop.aws.invoke('Test/Inspector', { operation, args });
    const writer = shop.writer({ payloadBucket: shop.aws.resource('Test/Outbox/Payloads').name });
    const { eventIds } = await writer.commit({
      events: [order('8', { fault: 'unpriced', note: 'x'.repeat(300_000) })],
    });
    const [eventId] = eventIds;
    await shop.aws.settle();
    for (const [operation, ...args] of [
      ['status'],
      ['failureGroups'],
      ['show', eventId],
      ['causation', eventId],
      ['verify'],
      ['listPage', 'audit'],
      ['listPage', 'sagas'],
    ]) {
      const { omissions } = await inspect(operation, ...args);
      expect([operation, omissions.filter(({ advice }) => advice.code === 'part-unreadable')]).toEqual([operation, []]);
    }
    expect(await inspect('doctor', { heartbeat: false })).toMatchObject({ ok: true });
    expect([await inspect('archiveStatus'), await inspect('backfills')]).toMatchObject([[{ ok: true }], []]);

    for (const [operation, ...args] of [
      ['retry', { ids: [eventId] }],
      ['discard', { ids: [eventId], reason: 'x' }],
      ['pause', { subscription: 'stock' }],
      ['replay', { ids: [eventId], toAll: true }],
      ['show', eventId, { payload: true }],
    ]) {
      expect([operation, await inspect(operation, ...args)]).toEqual([
        operation,
        { refused: expect.stringMatching(/denied/i) },
      ]);
    }
  });
});
