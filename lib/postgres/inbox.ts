import { checkKeys } from '../base/checks.js';
import { errorName, OutboxError } from '../base/errors.js';
import { type AsJson, encodeResult } from '../consumer/effects/result.js';
import type { HandlerTransaction } from '../consumer/handler/handlers.js';
import { type OtherStoreCall, withOtherStore } from '../consumer/handler/other-store.js';
import type { Envelope } from '../events/envelope.js';
import { KeyTable } from './keys.js';
import { keptOpen, type Sql, type SqlPool, withSession } from './session.js';

/** Where a database keeps the keys of the events that it has applied. */
export interface PostgresInboxOptions {
  /** By default `outbox_inbox`. Subscriptions can share it. */
  readonly table?: string;
  /** By default, the connection's search path decides. */
  readonly schema?: string;
}

/** Applies events to a PostgreSQL database. `createPostgresInbox` makes it. */
export interface PostgresInbox {
  /** Creates the table and its index, if they do not exist. Run it in a migration. */
  readonly ddl: string;
  /**
   * Runs `work` in one SQL transaction with the event's key, unless that has been done. Either way it returns the
   * first result, through JSON. If `work` throws, nothing of it is kept. Call it once in a handler, and await it.
   */
  once<Result>(
    event: Pick<Envelope, 'source' | 'eventId'>,
    tx: HandlerTransaction,
    work: (sql: Sql) => Result | Promise<Result>,
  ): Promise<AsJson<Result>>;
}

/** The JSON of the work's result, whichever delivery committed it. */
async function commitOnce(
  table: KeyTable,
  sql: Sql,
  call: OtherStoreCall,
  work: (sql: Sql) => unknown,
): Promise<string | undefined> {
  const { key } = call;
  const claimed = await call.unsettledIfFails(async () => {
    await sql.query('BEGIN');
    if (await table.claim(sql, key, { ...call, idleMs: call.remainingMs })) return void call.checkRemembered();
    const first = await table.read(sql, key);
    if (!first) throw new OutboxError('CONTENTION', "The event's key expired as it was read. It will be tried again.");
    await sql.query('COMMIT');
    return first;
  });
  if (claimed) return claimed.result ?? undefined;

  const encoded = encodeResult(await call.stagingNothing(() => work(keptOpen(sql))));
  return call.unsettledIfFails(async () => {
    if ('why' in encoded) {
      throw new OutboxError('INVALID_ARGUMENT', `The SQL work was rolled back, since ${encoded.why}. Return less.`);
    }
    await table.record(sql, key, encoded.json);
    await sql.query('COMMIT').catch((cause) => {
      const message = `The SQL commit ended with ${errorName(cause)}. The next delivery will find out whether it took effect.`;
      throw new Error(message, { cause });
    });
    return encoded.json;
  });
}

/**
 * Makes an inbox in a PostgreSQL database, for handlers that write there. The SQL transaction commits first, and the
 * DynamoDB marker follows, so a crash between the two repeats nothing. Expired keys are pruned as new ones come.
 *
 * @param pool - A `pg` pool, or anything of its shape.
 *
 * @example
 * ```ts
 * import { createConsumer, defineEvent, defineSubscription } from 'dynamodb-outbox';
 * import { createPostgresInbox } from 'dynamodb-outbox/postgres';
 * import { Pool } from 'pg';
 * import { z } from 'zod';
 *
 * const schema = z.object({ invoiceId: z.string(), totalMinor: z.int() });
 * const InvoiceIssued = defineEvent({ source: 'billing', type: 'invoice.issued', schemaVersion: 1, schema });
 * const ledger = createPostgresInbox(new Pool());
 *
 * export const handler = createConsumer(defineSubscription({ name: 'ledger', events: [InvoiceIssued] }), {
 *   'invoice.issued': (event, tx) =>
 *     ledger.once(event, tx, (sql) =>
 *       sql.query('INSERT INTO entries VALUES ($1, $2)', [event.data.invoiceId, event.data.totalMinor]),
 *     ),
 * });
 * ```
 */
export function createPostgresInbox(pool: SqlPool, options: PostgresInboxOptions = {}): PostgresInbox {
  checkKeys(options, ['table', 'schema'], 'createPostgresInbox', 'INVALID_CONFIG');
  if (typeof pool?.connect !== 'function') {
    throw new OutboxError('INVALID_CONFIG', 'createPostgresInbox takes a pool of connections, such as new pg.Pool().');
  }
  const table = new KeyTable(options.table ?? 'outbox_inbox', options.schema);
  return {
    ddl: table.ddl,
    once<Result>(event: Envelope, tx: HandlerTransaction, work: (sql: Sql) => unknown): Promise<AsJson<Result>> {
      if (typeof work !== 'function') {
        throw new OutboxError('INVALID_ARGUMENT', "once takes the handler's event and tx, and then a function.");
      }
      return withOtherStore(tx, event, table.name, async (call) => {
        const connecting = { connect: () => call.unsettledIfFails(() => pool.connect()) };
        const json = await withSession(connecting, tx.signal, (sql) => commitOnce(table, sql, call, work));
        return json === undefined ? undefined : JSON.parse(json);
      });
    },
  };
}
