import { DescribeTimeToLiveCommand } from '@aws-sdk/client-dynamodb';
import { request } from '../../base/requests.js';
import { TTL_ATTRIBUTE } from './schema.js';
import type { Table } from './table.js';

/** Whether the table's time to live is on, or being turned on, for the attribute that the store writes. */
export async function expiresItems(table: Table): Promise<boolean> {
  const { TimeToLiveDescription: ttl } = await request(table, new DescribeTimeToLiveCommand({ TableName: table.name }));
  return ttl?.TimeToLiveStatus?.startsWith('ENABL') === true && ttl.AttributeName === TTL_ATTRIBUTE;
}
