export { createPostgresInbox, type PostgresInbox, type PostgresInboxOptions } from './inbox.js';
export type { Sql, SqlPool } from './session.js';
