/** The keys and indexes of both tables. Changing any of this rebuilds an index or a table. */
export interface IndexSchema {
  readonly name: string;
  /** A string. */
  readonly partitionKey: string;
  /** A number. */
  readonly sortKey: string;
  readonly projects?: readonly string[];
}

export const PARTITION_KEY = 'pk';
export const TTL_ATTRIBUTE = 'expiresAt';

export const OPEN_INDEX: IndexSchema = {
  name: 'open',
  partitionKey: 'openKey',
  sortKey: 'dueAt',
  projects: ['availableAt', 'eventType'],
};
export const WORKFLOW_INDEX: IndexSchema = { name: 'workflow', partitionKey: 'workflowId', sortKey: 'availableAt' };
export const AGGREGATE_INDEX: IndexSchema = { name: 'aggregate', partitionKey: 'aggregateKey', sortKey: 'position' };
export const ATTENTION_INDEX: IndexSchema = { name: 'attention', partitionKey: 'attentionKey', sortKey: 'since' };

export const OUTBOX_INDEXES = [OPEN_INDEX, WORKFLOW_INDEX, AGGREGATE_INDEX];
export const INBOX_INDEXES = [ATTENTION_INDEX];

export const OPEN_SHARDS = 32;
/** Each takes 1,000 events a second, and costs every reader of the log a request. */
export const LOG_SHARDS = 8;
export const ATTENTION_SHARDS = 8;
