import { OutboxError } from '../base/errors.js';

/** Runs statements inside the event's SQL transaction. */
export interface Sql {
  /** As `pg`'s own. Pass values as parameters. */
  query<Row = Record<string, unknown>>(
    text: string | { readonly text: string },
    values?: unknown[],
  ): Promise<{ rows: Row[]; rowCount: number | null }>;
}

interface SqlClient {
  query(text: never, values?: never): Promise<{ rows: unknown[]; rowCount?: number | null }>;
  release(destroy?: boolean): void;
  on?(event: 'error', listener: () => void): unknown;
  off?(event: 'error', listener: () => void): unknown;
}

/** A `pg` pool, or anything of its shape. */
export interface SqlPool {
  /** Gives a connection for one transaction. */
  connect(): Promise<SqlClient>;
}

/** The statement that is under way fails with the same error. With no listener, `pg` would end the process. */
const ignore = (): void => {};

/** Lends `work` a connection, and rolls back what it leaves open by throwing. */
export async function withSession<Result>(
  pool: SqlPool,
  signal: AbortSignal,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  const client = await pool.connect();
  let open = true;
  const close = (destroy: boolean): void => {
    if (!open) return;
    open = false;
    signal.removeEventListener('abort', abandon);
    if (!destroy) client.off?.('error', ignore);
    client.release(destroy);
  };
  // Or a frozen function would keep the event's key locked against the next delivery.
  const abandon = (): void => close(true);
  client.on?.('error', ignore);
  signal.addEventListener('abort', abandon);

  const sql: Sql = {
    async query<Row>(text: string | { readonly text: string }, values?: unknown[]) {
      // Work that stopped early on the signal must not commit its first half.
      signal.throwIfAborted();
      // The connection may be inside another event's transaction by now.
      if (!open) throw new OutboxError('INVALID_ARGUMENT', 'A query came after its transaction had ended. Await it.');
      const { rows, rowCount = null } = await client.query(text as never, values as never);
      return { rows: rows as Row[], rowCount };
    },
  };
  try {
    return await work(sql);
  } catch (error) {
    await sql.query('ROLLBACK').catch(abandon);
    throw error;
  } finally {
    close(false);
  }
}

export function rolledBack(): OutboxError {
  return new OutboxError('INVALID_ARGUMENT', 'The work given to once rolled its transaction back. Throw instead.');
}

/**
 * The same session for work that is not ours. Its own COMMIT would store the event's key with half of the work. After its
 * own ROLLBACK each statement would commit with no key, and so again at every retry.
 */
export function keptOpen(sql: Sql): Sql {
  let ended = false;
  return {
    async query(text, values) {
      const statement = typeof text === 'string' ? text : text.text;
      if (/^\s*(commit|end)\b/i.test(statement)) {
        throw new OutboxError('PERMANENT', 'once commits the transaction itself. Remove COMMIT, or use a savepoint.');
      }
      if (ended) throw rolledBack();
      ended = /^\s*(rollback|abort)\b(?!(\s+(work|transaction))?\s+to\b)/i.test(statement);
      return sql.query(text, values);
    },
  };
}
