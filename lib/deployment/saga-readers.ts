/** The environment variable that `grantReadSagas` sets. It holds a JSON list. */
export const SAGA_READER_VARIABLE = 'OUTBOX_SAGAS';

/** One entry of it, for each saga that the function may read. */
export interface SagaReaderSettings {
  readonly subscription: string;
  readonly inboxTableName: string;
}
