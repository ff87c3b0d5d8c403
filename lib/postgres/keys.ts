import { OutboxError } from '../base/errors.js';
import type { OtherStoreCall } from '../consumer/handler/other-store.js';
import { rolledBack, type Sql } from './session.js';

/** Leaves room for the index's suffix in PostgreSQL's 63, beyond which it cuts a name short. */
const MAX_NAME_BYTES = 55;
/** Expired keys go faster than new ones come, with no request of their own. */
const PRUNE = { every: 64, rows: 256 };
const WHERE_KEY = 'WHERE (subscription, source, event_id, correction) = ($1, $2, $3, $4)';

type Key = OtherStoreCall['key'];

function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

function checkName(path: string, name: unknown): void {
  if (typeof name === 'string' && /^[^\0]+$/.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES) return;
  throw new OutboxError('INVALID_CONFIG', `${path} must be a name of 1 to ${MAX_NAME_BYTES} bytes.`, { path });
}

/** The table of events that a database has applied, and every statement on it. */
export class KeyTable {
  readonly name: string;
  readonly ddl: string;
  #claims = 0;

  constructor(table: string, schema?: string) {
    checkName('table', table);
    if (schema !== undefined) checkName('schema', schema);
    this.name = schema === undefined ? quote(table) : `${quote(schema)}.${quote(table)}`;
    this.ddl = `CREATE TABLE IF NOT EXISTS ${this.name} (
  subscription text NOT NULL,
  source text NOT NULL,
  event_id text NOT NULL,
  correction text NOT NULL,
  result text,
  expires_at timestamptz NOT NULL,
  PRIMARY KEY (subscription, source, event_id, correction)
);
CREATE INDEX IF NOT EXISTS ${quote(`${table}_expiry`)} ON ${this.name} (expires_at);
`;
  }

  /**
   * Inserts the key, or gives false if it is there. It waits for a transaction that has inserted it and is still open.
   * The server ends this one after `idleMs` of silence, since a process that is killed may not close its socket.
   */
  async claim(sql: Sql, key: Key, times: { now: number; expiresAt: number; idleMs: number }): Promise<boolean> {
    const prunes = this.#claims++ % PRUNE.every === 0 ? PRUNE.rows : 0;
    const statement = `WITH pruned AS (
        DELETE FROM ${this.name} WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM ${this.name}
          WHERE expires_at < $5 AND (subscription, source, event_id, correction) <> ($1, $2, $3, $4)
          ORDER BY expires_at LIMIT $7 FOR UPDATE SKIP LOCKED)))
      INSERT INTO ${this.name} (subscription, source, event_id, correction, expires_at) VALUES ($1, $2, $3, $4, $6)
      ON CONFLICT DO NOTHING RETURNING set_config('idle_in_transaction_session_timeout', $8, true)`;
    const [now, expiresAt] = [times.now, times.expiresAt].map((time) => new Date(time).toISOString());
    const values = [...key, now, expiresAt, prunes, `${Math.ceil(times.idleMs)}`];
    const { rows } = await sql.query(statement, values).catch((cause) => {
      const fix = FIXES.get(cause?.code);
      throw fix ? new OutboxError('INVALID_CONFIG', `The inbox's table ${this.name} ${fix}`, { cause }) : cause;
    });
    return rows.length > 0;
  }

  /** The stored result's JSON, or no row if the key was pruned just now. */
  async read(sql: Sql, key: Key): Promise<{ result: string | null } | undefined> {
    const statement = `SELECT result FROM ${this.name} ${WHERE_KEY}`;
    return (await sql.query<{ result: string | null }>(statement, [...key])).rows[0];
  }

  /** Fails if the work broke or ended the transaction, where COMMIT itself would quietly store nothing. */
  async record(sql: Sql, key: Key, json: string | undefined): Promise<void> {
    const statement = `UPDATE ${this.name} SET result = $5 ${WHERE_KEY} RETURNING 1`;
    if ((await sql.query(statement, [...key, json ?? null])).rows.length > 0) return;
    throw rolledBack();
  }
}

/** By SQLSTATE. */
const FIXES = new Map([
  ['42P01', "does not exist. Run the inbox's ddl in a migration."],
  ['42703', 'has other columns. Give the inbox a table of its own, made by its ddl.'],
  ['42501', 'is closed to this role. Grant it SELECT, INSERT, UPDATE and DELETE there.'],
]);
