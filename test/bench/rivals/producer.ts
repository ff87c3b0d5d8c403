import { randomUUID } from 'node:crypto';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, TransactWriteCommand } from '@aws-sdk/lib-dynamodb';
import { clientSettings } from './client-settings.js';

// A document client cannot use the middleware cache.
const { requestHandler } = clientSettings();
const documents = DynamoDBDocumentClient.from(new DynamoDBClient({ requestHandler }));

/** The limit: the write and an unchecked event in one transaction. */
export async function bare(order) {
  const TransactItems = [
    { Put: { TableName: 'domain', Item: { pk: order.orderId, ...order } } },
    { Put: { TableName: 'outbox', Item: { pk: randomUUID(), envelope: JSON.stringify(order) } } },
  ];
  await documents.send(new TransactWriteCommand({ TransactItems }));
}
