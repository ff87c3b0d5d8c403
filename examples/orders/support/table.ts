import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, GetCommand } from '@aws-sdk/lib-dynamodb';

/** The function's own table, which the stack names in its environment. */
export const TableName = process.env.TABLE_NAME as string;

export const db = DynamoDBDocumentClient.from(new DynamoDBClient({}), {
  marshallOptions: { removeUndefinedValues: true },
});

export async function load<Item>(pk: string): Promise<Item | undefined> {
  const { Item } = await db.send(new GetCommand({ TableName, Key: { pk }, ConsistentRead: true }));
  return Item as Item | undefined;
}
