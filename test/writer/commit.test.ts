import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DeleteCommand } from '@aws-sdk/lib-dynamodb';
import { describe, expect, it, vi } from 'vitest';
import { createOutbox, defineEvent, isOutboxError } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';
import { unique } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: [] });
const COMMIT = { action: 'TransactWriteItems' };
const create = (pk, more = {}) => ({
  Put: { TableName: t.tables.domain, Item: { pk, ...more }, ConditionExpression: 'attribute_not_exists(pk)' },
});
const add = (pk) => ({
  Update: {
    TableName: t.tables.domain,
    Key: { pk },
    UpdateExpression: 'ADD hits :one',
    ExpressionAttributeValues: { ':one': 1 },
  },
});
const versioned = (id, version, more = {}) =>
  Changed.create({ id }, { aggregate: { type: 'thing', id, version, ...more } });
const aggregateOf = async (event) => JSON.parse((await t.event(event.eventId)).envelope).aggregate;

describe('atomicity', () => {
  it('stores nothing when a condition fails, and names the write', async () => {
    const [taken, free] = [unique(), unique()];
    await t.put('domain', { pk: taken, secret: 'card-4242' });
    const event = Changed.create({ id: free });
    const receipts = (await t.items('outbox', 'receipt')).length;
    const refused = { Put: { ...create(taken).Put, ReturnValuesOnConditionCheckFailure: 'ALL_OLD' } };

    const error = await t
      .writer()
      .commit({ idempotencyKey: free, writes: [create(free), refused], events: [event] })
      .catch((e) => e);

    expect(isOutboxError(error, 'CONDITION_FAILED')).toBe(true);
    expect(error).toMatchObject({ index: 1, message: expect.stringContaining('writes[1]') });
    expect(error.item).toEqual({ pk: taken, secret: 'card-4242' });
    expect(Object.keys(error)).not.toContain('item');
    expect([await t.get('domain', free), await t.event(event.eventId)]).toEqual([undefined, undefined]);
    expect(await t.items('outbox', 'receipt')).toHaveLength(receipts);
  });

  it('stores the state and its events in one request', async () => {
    const id = unique();
    const events = [Changed.create({ id, undeclared: 'stays here' }), Changed.create({ id })];
    const before = t.aws.calls.length;
    const receipt = await t.writer().commit({ writes: [create(id)], events });

    expect(
      t.aws.calls
        .slice(before)
        .filter((call) => !call.caller)
        .map((call) => call.action),
    ).toEqual(['TransactWriteItems']);
    expect(receipt).toMatchObject({ eventIds: events.map((event) => event.eventId), duplicate: false });
    expect(await t.get('domain', id)).toEqual({ pk: id });
    expect(JSON.parse((await t.event(events[0].eventId)).envelope)).toEqual({
      format: 1,
      source: 'test.things',
      eventId: expect.stringMatching(/^[0-9a-f]{8}-[0-9a-f]{4}-7/),
      eventType: 'thing.changed',
      schemaVersion: 1,
      occurredAt: receipt.committedAt,
      data: { id },
    });
  });

  it('publishes the whole envelope, and the trace as the X-Ray header too', async () => {
    const context = {
      workflowId: 'w#1',
      correlationId: 'c',
      causationId: 'x',
      operationId: 'o',
      approvalRef: 'a',
      artifacts: [{ uri: 's3://b/k', sha256: 'a'.repeat(64) }],
    };
    vi.stubEnv('_X_AMZN_TRACE_ID', 'Root=1-abc;Sampled=1;Lineage=1:abc:0');
    const { eventIds } = await t.commit(Changed.create({ id: 'a' }, context)).finally(() => vi.unstubAllEnvs());
    await t.aws.settle();
    const trace = { xray: 'Root=1-abc;Sampled=1' };
    expect(t.published().find((event) => event.eventId === eventIds[0])).toMatchObject({ ...context, trace });
    expect(t.calls('PutEvents').flatMap((call) => call.input.Entries.map((entry) => entry.TraceHeader))).toContain(
      trace.xray,
    );
  });

  it("refuses a source's second use of an id, and takes another source's first", async () => {
    const eventId = unique();
    const Other = defineEvent({
      source: 'test.other',
      type: 'thing.changed',
      schemaVersion: 1,
      schema: Changed.schema,
    });
    await t.commit(Changed.create({ id: 'a' }, { eventId }));
    await t.commit(Other.create({ id: 'b' }, { eventId }));
    for (const definition of [Changed, Other]) {
      await expect(t.commit(definition.create({ id: 'c' }, { eventId }))).rejects.toMatchObject({
        code: 'DUPLICATE_EVENT_ID',
      });
    }
    await t.aws.settle();
    expect(
      t
        .published()
        .filter((event) => event.eventId === eventId)
        .map((event) => event.data.id)
        .sort(),
    ).toEqual(['a', 'b']);
  });
});

describe('idempotency keys', () => {
  it('a lost response commits once, at once and from a new process after 11 minutes', async () => {
    const id = unique();
    const attempt = () => {
      const event = Changed.create({ id });
      const writes = [add(id), create(`${id}-link`, { eventId: event.eventId })];
      return t.writer().commit({ idempotencyKey: ['tenant', id], writes, events: [event], result: { n: 1 } });
    };
    t.aws.faults.dropResponse(COMMIT);
    const first = await attempt();
    await t.aws.advanceTime(11 * MINUTE);

    expect(first.duplicate).toBe(false);
    expect(await attempt()).toEqual({ ...first, duplicate: true });
    expect((await t.get('domain', id)).hits).toBe(1);
    expect(t.published().filter((event) => event.data.id === id)).toHaveLength(1);
  });

  it('replays fields in another order, and refuses an array in another order', async () => {
    const idempotencyKey = unique();
    const commit = (body, set) =>
      t.writer().commit({
        idempotencyKey,
        writes: [create(idempotencyKey, { tags: new Set(set) })],
        events: [Changed.create({ id: 'a', body })],
      });
    await commit({ a: 1, list: [1, 2] }, ['x', 'y']);
    expect((await commit({ list: [1, 2], a: 1 }, ['y', 'x'])).duplicate).toBe(true);
    await expect(commit({ a: 1, list: [2, 1] }, ['x', 'y'])).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
    await expect(commit({ a: 1, list: [1, 2] }, ['x', 'z'])).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
  });

  it('keeps scoped keys apart whatever characters they hold', async () => {
    const id = unique();
    const keys = [[id, 'a#b'], [id, 'a', 'b'], [id, 'a%23b'], `${id}#a#b`];
    for (const idempotencyKey of keys) await t.writer().commit({ idempotencyKey, writes: [add(id)] });
    expect((await t.get('domain', id)).hits).toBe(keys.length);
  });

  it('an unanswered commit stays unknown under throttling, and its retry gets the first receipt', async () => {
    const id = unique();
    const call = { idempotencyKey: id, request: { amount: 5 } };
    const event = Changed.create({ id });
    t.aws.faults.dropResponse(COMMIT);
    t.aws.faults.throttle({ ...COMMIT, times: Infinity });
    const before = t.aws.calls.length;
    await expect(
      t.writer({ timeoutMs: 2000 }).commit({ ...call, writes: [add(id)], events: [event] }),
    ).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    const attempts = t.calls('TransactWriteItems', before);
    expect(attempts.length).toBeGreaterThan(2);
    expect(new Set(attempts.map(({ input }) => JSON.stringify(input))).size).toBe(1);

    t.aws.faults.clear();
    const retry = await t
      .writer()
      .commit({ ...call, writes: [create(`${id}-other`)], events: [Changed.create({ id })] });
    expect(retry).toMatchObject({ duplicate: true, eventIds: [event.eventId] });
    expect(await t.get('domain', `${id}-other`)).toBeUndefined();
  });
});

describe('outcomes', () => {
  it('retries conflicts and throttles, each under a new token', async () => {
    const id = unique();
    t.aws.faults.conflict({ ...COMMIT, times: 2 });
    t.aws.faults.throttle({ ...COMMIT, times: 2 });
    const before = t.aws.calls.length;
    await t.writer().commit({ writes: [add(id)] });
    expect(new Set(t.calls('TransactWriteItems', before).map(({ input }) => input.ClientRequestToken)).size).toBe(5);
    expect((await t.get('domain', id)).hits).toBe(1);
  });

  it('is CONTENTION when every attempt was refused, or none was made', async () => {
    t.aws.faults.conflict({ ...COMMIT, times: Infinity });
    const times = [t.aws.now()];
    const clock = { now: () => times.at(-1), sleep: async () => times.push(times.at(-1) + 4000) };
    const before = t.aws.calls.length;
    await expect(t.writer({ clock, timeoutMs: 12_100 }).commit({ writes: [add('x')] })).rejects.toMatchObject({
      code: 'CONTENTION',
    });
    // A fourth would have had 100 ms for its answer.
    expect(t.calls('TransactWriteItems', before)).toHaveLength(3);
    await expect(t.writer().commit({ writes: [add('x')], signal: AbortSignal.abort() })).rejects.toMatchObject({
      code: 'CONTENTION',
    });
  });

  it("sees an unanswered attempt among the retries of the caller's own client", async () => {
    const client = new DynamoDBClient({ ...t.aws.clientConfig, maxAttempts: 2 });
    t.aws.faults.dropResponse(COMMIT);
    t.aws.faults.throttle({ ...COMMIT, times: Infinity });
    await expect(t.writer({ client, timeoutMs: 3000 }).commit({ writes: [add(unique())] })).rejects.toMatchObject({
      code: 'OUTCOME_UNKNOWN',
    });
  });

  it('times out a request that hangs, and commits once when it lands later', async () => {
    const id = unique();
    const held = t.aws.faults.hold(COMMIT);
    await t.writer({ requestTimeoutMs: 300 }).commit({ writes: [add(id)] });
    held.release();
    await t.aws.settle();
    expect([held.hits, (await t.get('domain', id)).hits]).toEqual([1, 1]);
  });

  it("is OUTCOME_UNKNOWN when the caller's signal ends a request in flight", async () => {
    const held = t.aws.faults.hold(COMMIT);
    const abort = new AbortController();
    held.reached.then(() => abort.abort());
    await expect(t.writer().commit({ writes: [add('x')], signal: abort.signal })).rejects.toMatchObject({
      code: 'OUTCOME_UNKNOWN',
    });
  });

  it('names a missing table, a bad expression and a missing setting', async () => {
    const missing = { Put: { TableName: 'nowhere', Item: { pk: 'a' } } };
    await expect(t.writer().commit({ writes: [missing] })).rejects.toThrow(
      /ResourceNotFoundException.*every table exists/,
    );
    const reserved = { Update: { ...add('x').Update, UpdateExpression: 'ADD status :one' } };
    await expect(t.writer().commit({ writes: [reserved] })).rejects.toMatchObject({
      code: 'INVALID_WRITE',
      message: expect.stringContaining('reserved keyword'),
    });
    await expect(createOutbox().commit({ writes: [missing] })).rejects.toThrow(/grantWrite/);
  });
});

describe('aggregate versions', () => {
  it('one of two commits wins a version, also after the event is pruned', async () => {
    const id = unique();
    const results = await Promise.allSettled([t.commit(versioned(id, 1)), t.commit(versioned(id, 1))]);
    expect(results.map((result) => result.reason?.code ?? 'won').sort()).toEqual(['VERSION_CONFLICT', 'won']);

    const [eventId] = results.find((result) => result.value).value.eventIds;
    await t.aws.advanceTime(15 * DAY);
    expect(await t.event(eventId)).toBeUndefined();
    await expect(t.commit(versioned(id, 1))).rejects.toMatchObject({ code: 'VERSION_CONFLICT' });
  });

  it('lets existing data join at any number, and skips only with allowGap', async () => {
    const id = unique();
    const [joined, gap] = [versioned(id, 50), versioned(id, 60, { allowGap: true })];
    await t.commit(joined);
    await expect(t.commit(versioned(id, 60))).rejects.toThrow(/is at 50.*allowGap/);
    await t.commit(gap);
    await expect(t.commit(versioned(id, 55, { allowGap: true }))).rejects.toMatchObject({ code: 'VERSION_CONFLICT' });
    expect(await aggregateOf(joined)).toEqual({ type: 'thing', id, version: 50, previousVersion: null });
    expect(await aggregateOf(gap)).toEqual({ type: 'thing', id, version: 60, previousVersion: 50 });
  });

  it('chains several events of a commit, with no read for a number', async () => {
    const id = unique();
    await t.commit(versioned(id, 1));
    const events = [versioned(id, 2), versioned(id, 3), versioned(id, 'next')];
    const before = t.aws.calls.length;
    expect((await t.commit(...events)).versions).toEqual([2, 3, 4]);
    expect(t.calls('GetItem', before)).toEqual([]);
    expect((await aggregateOf(events[2])).previousVersion).toBe(3);
  });

  it("gives concurrent 'next' commits one version each", async () => {
    const id = unique();
    const receipts = await Promise.all(Array.from({ length: 8 }, () => t.commit(versioned(id, 'next'))));
    expect(receipts.map(({ versions }) => versions[0]).sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  });

  it('replays a keyed commit whose version has since been taken by itself', async () => {
    const id = unique();
    const commit = () =>
      t.writer().commit({ idempotencyKey: id, events: [versioned(id, 1), versioned(`${id}-b`, 'next')] });
    const first = await commit();
    expect(await commit()).toEqual({ ...first, duplicate: true });
  });
});

describe('scheduled events', () => {
  const schedule = async (id) => {
    const event = Changed.create({ id }, { availableAt: new Date(t.aws.now() + HOUR) });
    await t.commit(event);
    return event.eventId;
  };
  const isPublished = (eventId) => t.published().some((event) => event.eventId === eventId);

  it('publishes at its time, unless cancelled with a domain write', async () => {
    const id = unique();
    const [kept, cancelled] = [await schedule(id), await schedule(id)];
    await t.writer().commit({ writes: [create(id)], cancel: [cancelled] });
    await t.aws.advanceTime(58 * MINUTE);
    expect(isPublished(kept)).toBe(false);
    await t.aws.advanceTime(3 * MINUTE);
    expect([isPublished(kept), isPublished(cancelled)]).toEqual([true, false]);
    expect(await t.event(cancelled)).toMatchObject({ status: 'discarded', expiresAt: expect.any(Number) });
    await t.writer().commit({ cancel: [cancelled] });
  });

  it('fails the whole commit once the event has been claimed, even if not published', async () => {
    const id = unique();
    const eventId = await schedule(id);
    t.aws.faults.fail({ action: 'PutEvents', times: Infinity });
    await t.aws.advanceTime(61 * MINUTE);
    await expect(t.writer().commit({ writes: [create(id)], cancel: [eventId] })).rejects.toMatchObject({
      code: 'CANCEL_TOO_LATE',
    });
    await expect(t.writer().commit({ cancel: ['never-was'] })).rejects.toThrow(/not in this outbox/);
    expect(await t.get('domain', id)).toBeUndefined();
  });

  it('commits the rest without the late cancellations that may be ignored', async () => {
    const id = unique();
    const [fired, mustStay] = [await schedule(id), await schedule(id)];
    await t.aws.advanceTime(61 * MINUTE);
    const waiting = await schedule(id);
    const cancel = [fired, 'never-was', waiting].map((eventId) => ({ eventId, ifTooLate: 'ignore' }));
    await expect(t.writer().commit({ cancel: [...cancel, mustStay] })).rejects.toMatchObject({
      path: 'cancel[3]',
      message: expect.stringContaining("{ ifTooLate: 'ignore' }"),
    });
    await t.writer().commit({ writes: [create(id)], cancel });
    expect(await t.get('domain', id)).toBeDefined();
    expect([(await t.event(fired)).status, (await t.event(waiting)).status]).toEqual(['published', 'discarded']);
    await t.writer().transact({}, (tx) => tx.cancel(fired, { ifTooLate: 'ignore' }));
    await expect(t.writer().commit({ cancel: [{ eventId: fired, ifTooLate: 'skip' }] })).rejects.toThrow(/'fail' or/);
  });
});

describe('transact', () => {
  const increment = (id, options = {}) =>
    t.writer().transact(options, async (tx) => {
      const { n } = await t.get('domain', id);
      tx.write({
        Put: {
          TableName: t.tables.domain,
          Item: { pk: id, n: n + 1 },
          ConditionExpression: 'n = :n',
          ExpressionAttributeValues: { ':n': n },
        },
      });
      tx.emit(versioned(id, 'next'));
      return { n: n + 1 };
    });

  it('decides again after a conflict', async () => {
    const id = unique();
    await t.put('domain', { pk: id, n: 0 });
    const receipts = await Promise.all([1, 2, 3, 4].map(() => increment(id)));
    expect(receipts.map(({ result, versions }) => [result.n, versions[0]]).sort()).toEqual([
      [1, 1],
      [2, 2],
      [3, 3],
      [4, 4],
    ]);
  });

  it('does not run the function for a repeat, and checks its request', async () => {
    const id = unique();
    await t.put('domain', { pk: id, n: 0 });
    const first = await increment(id, { idempotencyKey: id, request: 'a' });
    await t.db.send(new DeleteCommand({ TableName: t.tables.domain, Key: { pk: id } }));
    expect(await increment(id, { idempotencyKey: id, request: 'a' })).toEqual({ ...first, duplicate: true });
    expect((await increment(id, { idempotencyKey: id })).result).toEqual({ n: 1 });
    await expect(increment(id, { idempotencyKey: id, request: 'b' })).rejects.toMatchObject({
      code: 'IDEMPOTENCY_MISMATCH',
    });
  });

  it("returns a concurrent call's receipt when the function refuses the state that the concurrent call made", async () => {
    const call = { idempotencyKey: unique() };
    const receipt = await t.writer().transact(call, async () => {
      await t.writer().transact(call, () => 'concurrent');
      throw new Error('already shipped');
    });
    expect(receipt).toMatchObject({ duplicate: true, result: 'concurrent' });
  });

  it('stops waiting for a function that outlasts the signal, and commits nothing that it staged', async () => {
    const [pk, stop] = [unique(), new AbortController()];
    const hanging = t.writer().transact({ signal: stop.signal }, (tx) => {
      tx.write(create(pk));
      stop.abort();
      return new Promise(() => {});
    });
    await expect(hanging).rejects.toMatchObject({ code: 'CONTENTION' });
    expect(await t.get('domain', pk)).toBeUndefined();
  });

  it("keeps the function's error as the cause when it cannot look for a concurrent call", async () => {
    const cause = new Error('insufficient funds');
    const refusing = t.writer().transact({ idempotencyKey: unique() }, () => {
      t.aws.faults.throttle({ action: 'GetItem', times: Infinity });
      throw cause;
    });
    await expect(refusing).rejects.toMatchObject({ code: 'CONTENTION', cause });
  });

  it('gives up after maxAttempts, and refuses staging after the end', async () => {
    const id = unique();
    await t.put('domain', { pk: id });
    const txs = [];
    const attempt = t.writer().transact({ maxAttempts: 3 }, (tx) => void txs.push(tx, tx.write(create(id))));
    await expect(attempt).rejects.toMatchObject({ code: 'CONDITION_FAILED' });
    expect(txs.filter(Boolean)).toHaveLength(3);
    expect(() => txs[0].write(create('late'))).toThrow(/after its function ended/);
  });
});
