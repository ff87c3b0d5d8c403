import type { IndexSchema } from '../../lib/store/dynamo/schema.js';

/** The CreateTable request for a table that is keyed as the package's own are. */
export function tableDefinition(TableName: string, indexes: readonly IndexSchema[]) {
  const keyed = (AttributeName: string, KeyType: string) => ({ AttributeName, KeyType });
  const typed = (AttributeName: string, AttributeType: string) => ({ AttributeName, AttributeType });
  const globalIndexes = indexes.map(({ name, partitionKey, sortKey, projects }) => ({
    IndexName: name,
    KeySchema: [keyed(partitionKey, 'HASH'), keyed(sortKey, 'RANGE')],
    Projection: { ProjectionType: projects ? 'INCLUDE' : 'KEYS_ONLY', NonKeyAttributes: projects },
  }));
  return {
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: [keyed('pk', 'HASH')],
    AttributeDefinitions: [
      typed('pk', 'S'),
      ...indexes.flatMap((index) => [typed(index.partitionKey, 'S'), typed(index.sortKey, 'N')]),
    ],
    GlobalSecondaryIndexes: indexes.length > 0 ? globalIndexes : undefined,
  };
}
