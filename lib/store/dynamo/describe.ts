import {
  DescribeContinuousBackupsCommand,
  DescribeTableCommand,
  DescribeTimeToLiveCommand,
  type KeySchemaElement,
  type TableDescription,
} from '@aws-sdk/client-dynamodb';
import { request } from '../../base/requests.js';
import { type IndexSchema, PARTITION_KEY, TTL_ATTRIBUTE } from './schema.js';
import type { Table } from './table.js';

export async function describeTable(table: Table): Promise<TableDescription> {
  return (await request(table, new DescribeTableCommand({ TableName: table.name }))).Table ?? {};
}

/** Such as `pk:S`, with the partition key first. */
function keysOf({ AttributeDefinitions = [] }: TableDescription, keys: readonly KeySchemaElement[] = []): string {
  const typeOf = (name?: string) => AttributeDefinitions.find((each) => each.AttributeName === name)?.AttributeType;
  return [...keys]
    .sort((a, b) => String(a.KeyType).localeCompare(String(b.KeyType)))
    .map(({ AttributeName }) => `${AttributeName}:${typeOf(AttributeName)}`)
    .join();
}

function hasKey(description: TableDescription): boolean {
  return keysOf(description, description.KeySchema) === `${PARTITION_KEY}:S`;
}

function hasIndex(description: TableDescription, { name, partitionKey, sortKey, projects = [] }: IndexSchema): boolean {
  const index = description.GlobalSecondaryIndexes?.find(({ IndexName }) => IndexName === name);
  const { ProjectionType, NonKeyAttributes = [] } = index?.Projection ?? {};
  return (
    keysOf(description, index?.KeySchema) === `${partitionKey}:S,${sortKey}:N` &&
    index?.IndexStatus !== 'CREATING' &&
    (ProjectionType === 'ALL' || projects.every((attribute) => NonKeyAttributes.includes(attribute)))
  );
}

/** The key and the indexes that the table lacks, in words. Without any of them it cannot work. */
export function lacksOfShape(description: TableDescription, indexes: readonly IndexSchema[]): string[] {
  const missing = indexes.filter((index) => !hasIndex(description, index));
  return [
    ...(hasKey(description) ? [] : [`the string ${PARTITION_KEY} as its only key`]),
    ...missing.map(({ name, partitionKey, sortKey, projects }) => {
      const projection = projects ? `, projecting ${projects.join(' and ')}` : '';
      return `the index ${name} (the string ${partitionKey} and the number ${sortKey}${projection})`;
    }),
  ];
}

export function streamsNewItems({ StreamSpecification: stream }: TableDescription): boolean {
  return stream?.StreamEnabled === true && stream.StreamViewType?.startsWith('NEW_') === true;
}

/** Whether the table's time to live is on, or being turned on, for the attribute that the store writes. */
export async function expiresItems(table: Table): Promise<boolean> {
  const { TimeToLiveDescription: ttl } = await request(table, new DescribeTimeToLiveCommand({ TableName: table.name }));
  return ttl?.TimeToLiveStatus?.startsWith('ENABL') === true && ttl.AttributeName === TTL_ATTRIBUTE;
}

export async function canBeRestored(table: Table): Promise<boolean> {
  const answer = await request(table, new DescribeContinuousBackupsCommand({ TableName: table.name }));
  return answer.ContinuousBackupsDescription?.PointInTimeRecoveryDescription?.PointInTimeRecoveryStatus === 'ENABLED';
}
