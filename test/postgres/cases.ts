// What holds on any PostgreSQL. `npm test` runs it on PGlite, and the conformance tests on a server.
import { beforeAll, expect, it } from 'vitest';
import { formatMessage } from '../../lib/events/message.js';
import { createConsumer, defineSubscription } from '../../lib/index.js';
import { createPostgresInbox } from '../../lib/postgres/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { Changed, Echoed, subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, localConsumer, unique, versionOf } from '../support/deliveries.js';
import { DAY, instantClock } from '../support/fixture.js';

export const post = (sql, id, note = 'entry') =>
  sql.query('INSERT INTO entries (id, note) VALUES ($1, $2) RETURNING n', [id, String(note)]);

export function testPostgresInbox(t, start) {
  const db = {};
  beforeAll(async () => {
    db.pool = await start();
    db.ledger = createPostgresInbox(db.pool);
    await db.pool.query(`${db.ledger.ddl}; CREATE TABLE entries (n serial, id text, note text)`);
    return () => db.pool.end();
  });
  db.fresh = (fields = {}) => envelopeOf(t, { id: unique() }, fields);
  db.notes = async ({ data }) =>
    (await db.pool.query('SELECT note FROM entries WHERE id = $1 ORDER BY n', [data.id])).rows.map(({ note }) => note);
  const { fresh, notes } = db;
  const consumer = (handler, subscription = subscriptions.plain, options = {}) =>
    localConsumer(t, subscription, { 'thing.changed': handler }, options);
  const posting = (event, tx) => db.ledger.once(event, tx, (sql) => post(sql, event.data.id, event.aggregate?.version));
  const errorOf = async ({ stored }, event) => (await stored(event)).lastError.message;

  it('gives the first result to a delivery that follows a failure between the two commits', async () => {
    const event = fresh();
    const results = [];
    const { deliver, stored } = consumer(async (event, tx) => {
      const work = async (sql) => ({ n: (await post(sql, event.data.id)).rows[0].n, at: new Date(0) });
      results.push(await db.ledger.once(event, tx, work));
      if (tx.attempt === 1) throw new Error('before the marker');
    });
    expect([await deliver(event), await deliver(event, { attempt: 2 })]).toEqual([[0], []]);
    expect(results).toEqual([{ n: expect.any(Number), at: '1970-01-01T00:00:00.000Z' }, results[0]]);
    expect([await notes(event), (await stored(event)).kind]).toEqual([['entry'], 'marker']);
  });

  it('keeps nothing of work that throws, and lets the handler try something else', async () => {
    const event = fresh();
    const { deliver } = consumer(async (event, tx) => {
      const broken = (sql) => post(sql, event.data.id, 'half').then(() => sql.query('SELECT 1 / 0'));
      await db.ledger
        .once(event, tx, broken)
        .catch((error) => db.ledger.once(event, tx, (sql) => post(sql, event.data.id, error.code)));
    });
    expect([await deliver(event), await notes(event)]).toEqual([[], ['22012']]);
  });

  it.each([
    ['swallows an error of the database', (sql) => sql.query('SELECT 1 / 0').catch(() => {})],
    ['rolls back by itself', (sql) => sql.query('ROLLBACK')],
    ['returns what JSON cannot hold', () => 1n],
    ['stages an event, which a repeat would not', (_, tx) => tx.emit(Echoed.create({ id: 'inside' }))],
  ])('fails the event, even past a catch, where the work %s', async (_, misuse) => {
    const event = fresh();
    const { deliver, stored } = consumer((event, tx) =>
      db.ledger.once(event, tx, (sql) => post(sql, event.data.id).then(() => misuse(sql, tx))).catch(() => {}),
    );
    await deliver(event);
    expect([await notes(event), (await stored(event)).kind]).toEqual([[], 'failure']);
  });

  it.each([
    ['ROLLBACK', []],
    ['abort', []],
    ['ROLLBACK TO SAVEPOINT tried', ['entry']],
  ])('does not repeat what the work writes after its own %s', async (statement, kept) => {
    const event = fresh();
    const { deliver } = consumer((event, tx) =>
      db.ledger.once(event, tx, async (sql) => {
        await sql.query('SAVEPOINT tried');
        await sql.query(statement);
        await post(sql, event.data.id);
      }),
    );
    await deliver(event);
    await deliver(event, { attempt: 2 });
    expect(await notes(event)).toEqual(kept);
  });

  it('lets another branch of the handler use tx while the work runs', async () => {
    const event = fresh();
    const { deliver } = consumer(async (event, tx) => {
      const [working, staged] = [{}, {}].map((gate) =>
        Object.assign(gate, { open: new Promise((go) => Object.assign(gate, { go })) }),
      );
      const work = (sql) =>
        post(sql, event.data.id)
          .then(working.go)
          .then(() => staged.open);
      const branch = working.open.then(() => staged.go(tx.emit(Echoed.create(event.data))));
      await Promise.all([db.ledger.once(event, tx, work), branch]);
    });
    expect([await deliver(event), await notes(event)]).toEqual([[], ['entry']]);
  });

  it('refuses work that commits by itself, which would store the key with half of it', async () => {
    const event = fresh();
    const { deliver } = consumer((event, tx) =>
      db.ledger.once(event, tx, (sql) => post(sql, event.data.id).then(() => sql.query(' commit;'))),
    );
    expect([await deliver(event), await notes(event)]).toEqual([[0], []]);
  });

  it("fails a second call, which would take the first one's key for its own", async () => {
    const event = fresh();
    const twice = consumer((event, tx) => posting(event, tx).then(() => posting(event, tx)));
    await twice.deliver(event);
    expect(await errorOf(twice, event)).toContain('once was called twice');
  });

  it('writes no marker before work that the handler did not await, nor if that fails', async () => {
    const [good, bad] = [fresh(), fresh()];
    const { deliver, stored } = consumer((event, tx) => {
      db.ledger.once(event, tx, (sql) =>
        event.eventId === bad.eventId ? sql.query('nonsense') : post(sql, event.data.id),
      );
    });
    expect(await deliver([good, bad])).toEqual([1]);
    expect([await notes(good), (await stored(bad)).kind]).toEqual([['entry'], 'failure']);
  });

  it('fails the event if the database cannot be reached, even past a catch', async () => {
    const down = createPostgresInbox({ connect: () => Promise.reject(new Error('refused')) });
    const { deliver } = consumer((event, tx) => down.once(event, tx, () => {}).catch(() => {}));
    expect(await deliver(fresh())).toEqual([0]);
  });

  it('applies the work once where the answer to its commit is lost', async () => {
    const event = fresh();
    let loses = true;
    const flaky = createPostgresInbox({
      async connect() {
        const client = await db.pool.connect();
        async function query(text, values) {
          const answer = await client.query(text, values);
          if (text !== 'COMMIT' || !loses) return answer;
          loses = false;
          throw new Error('socket hang up');
        }
        return { query, release: (destroy) => client.release(destroy) };
      },
    });
    const { deliver } = consumer((event, tx) =>
      flaky.once(event, tx, (sql) => post(sql, event.data.id)).catch(() => {}),
    );
    expect([await deliver(event), await deliver(event, { attempt: 2 })]).toEqual([[0], []]);
    expect(await notes(event)).toEqual(['entry']);
  });

  it('commits nothing of work that stops early on the signal, and frees the key', async () => {
    const event = fresh();
    const stopsEarly = (event, tx) =>
      db.ledger.once(event, tx, async (sql) => {
        await post(sql, event.data.id, 'half');
        await new Promise((resolve) => (tx.signal.aborted ? resolve() : tx.signal.addEventListener('abort', resolve)));
      });
    const slow = consumer(stopsEarly, subscriptions.plain, { clock: undefined });
    await slow.deliver({ ...event, occurredAt: new Date().toISOString() }, { context: lambdaContext(2000) });
    await consumer((event, tx) => db.ledger.once(event, tx, (sql) => post(sql, event.data.id))).deliver(event);
    expect(await notes(event)).toEqual(['entry']);
  });

  it("applies a sequential subscription's events in order, each once", async () => {
    const id = unique();
    const { deliver } = consumer(posting, subscriptions.first);
    for (const version of [3, 2, 3, 1, 1, 4]) await deliver(versionOf(t, id, version));
    expect(await notes({ data: { id } })).toEqual(['1', '2', '3', '4']);
  });

  it('keeps subscriptions and sources apart, and a renamed subscription with its keys', async () => {
    const event = fresh();
    const named = (options) => defineSubscription({ events: [Changed], ...options });
    const dying = (event, tx) => posting(event, tx).then(() => Promise.reject(new Error('before the marker')));
    await consumer(dying, named({ name: 'old' })).deliver(event);
    await consumer(posting, named({ name: 'new', storedAs: 'old' })).deliver(event, { attempt: 2 });
    expect(await notes(event)).toHaveLength(1);
    await consumer(posting, named({ name: 'other' })).deliver(event);
    expect(await notes(event)).toHaveLength(2);
  });

  it('applies history once, however old, and each correction of it once more', async () => {
    const envelope = fresh({ occurredAt: new Date(t.aws.now() - 400 * DAY).toISOString() });
    const dyingOnce = (note) => async (event, tx) => {
      await db.ledger.once(event, tx, (sql) => post(sql, event.data.id, note));
      if (tx.attempt === 1) throw new Error('before the marker');
    };
    const reprocess = { one: { 'thing.changed': dyingOnce('one') }, two: { 'thing.changed': dyingOnce('two') } };
    const { deliver } = consumer(dyingOnce('history'), subscriptions.plain, { reprocess });
    for (const correction of [undefined, 'one', 'two']) {
      const backfill = { until: t.aws.now() + DAY, effects: false, emits: false, correction };
      const message = formatMessage({ envelope, admitted: false, backfill });
      expect([await deliver(message), await deliver(message, { attempt: 2 })]).toEqual([[0], []]);
    }
    expect(await notes(envelope)).toEqual(['history', 'one', 'two']);
  });

  it('takes names as names and values as values', async () => {
    const names = { schema: 'odd "schema"', table: 'x"; DROP TABLE entries; --' };
    const odd = createPostgresInbox(db.pool, names);
    await db.pool.query(`CREATE SCHEMA "odd ""schema"""; ${odd.ddl}`);
    const event = fresh({ eventId: "'); DROP TABLE entries; --" });
    const text = "'\u0000\ud800 $1";
    const results = [];
    const { deliver } = consumer(async (event, tx) => {
      results.push(await odd.once(event, tx, (sql) => post(sql, event.data.id).then(() => text)));
      if (tx.attempt === 1) throw new Error('before the marker');
    });
    await deliver(event);
    await deliver(event, { attempt: 2 });
    expect([results, await notes(event)]).toEqual([[text, text], ['entry']]);
  });

  it('says how to make a table that is missing, and refuses a name that PostgreSQL would cut', async () => {
    const event = fresh();
    const missing = consumer((event, tx) =>
      createPostgresInbox(db.pool, { table: 'nowhere' }).once(event, tx, () => {}),
    );
    await missing.deliver(event);
    expect(await errorOf(missing, event)).toContain("Run the inbox's ddl");
    expect(() => createPostgresInbox(db.pool, { table: 'x'.repeat(56) })).toThrow('1 to 55 bytes');
    expect(() => createPostgresInbox('postgres://')).toThrow('takes a pool');
  });

  it('prunes expired keys, and refuses an event whose key may be among them', async () => {
    const options = { table: 'pruned' };
    await db.pool.query(createPostgresInbox(db.pool, options).ddl);
    const keys = async () => (await db.pool.query('SELECT event_id FROM pruned')).rows.map((row) => row.event_id);
    /** A new process, `days` from now, whose handler dies before the marker on its first attempt. */
    function after(days) {
      const ledger = createPostgresInbox(db.pool, options);
      const clock = instantClock({ now: () => t.aws.now() + days * DAY });
      async function handler(event, tx) {
        await ledger.once(event, tx, (sql) => post(sql, event.data.id));
        if (tx.attempt === 1) throw new Error('before the marker');
      }
      return consumer(handler, subscriptions.first, { clock });
    }
    const on = (days) => versionOf(t, unique(), 1, { occurredAt: new Date(t.aws.now() + days * DAY).toISOString() });
    const [old, recent, latest] = [on(0), on(20), on(400)];
    await after(0).deliver(old);
    await after(20).deliver(recent);
    expect((await keys()).sort()).toEqual([old.eventId, recent.eventId].sort());
    await after(400).deliver(latest);
    expect(await keys()).toEqual([latest.eventId]);

    const late = after(400);
    await late.deliver(old, { attempt: 2 });
    expect([await notes(old), await errorOf(late, old)]).toEqual([['entry'], expect.stringContaining('older than')]);
  });

  it('adds no request to DynamoDB', async () => {
    async function requestsOf(handler) {
      const { deliver } = consumer(handler);
      await deliver(fresh());
      const since = t.aws.calls.length;
      await deliver(fresh());
      return t.aws.calls.slice(since).map(({ action }) => action);
    }
    expect(await requestsOf(posting)).toEqual(await requestsOf(() => {}));
  });

  it('runs under runHandler and behind a middleware', async () => {
    const event = Changed.create({ id: unique() });
    const handler = createConsumer(
      subscriptions.plain,
      { 'thing.changed': posting },
      { middleware: [(_, __, next) => next()] },
    );
    await runHandler(handler, event);
    await runHandler(handler, event);
    expect(await notes(event)).toHaveLength(1);
  });

  return db;
}
