import { UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { db, load, TableName } from '../../support/table.js';

export type ProviderRequest =
  | { readonly action: 'charge'; readonly key: string; readonly amountMinor: number; readonly currency: string }
  | { readonly action: 'find'; readonly key: string };

export interface ProviderResponse {
  readonly status: 'charged' | 'declined' | 'not-found';
  readonly chargeId?: string;
}

const CARD_LIMIT_MINOR = 100_000_000;

/** Stands in for a payment provider. Like a real one it keeps its own books, outside any transaction of ours. */
export async function handler(request: ProviderRequest): Promise<ProviderResponse> {
  const pk = `charge#${request.key}`;
  const chargeId = `ch_${request.key.slice(0, 16)}`;
  if (request.action === 'find') return (await load(pk)) ? { status: 'charged', chargeId } : { status: 'not-found' };
  if (request.amountMinor > CARD_LIMIT_MINOR) return { status: 'declined' };
  await db.send(
    new UpdateCommand({
      TableName,
      Key: { pk },
      UpdateExpression: 'SET amountMinor = :amount, currency = :currency ADD requests :one',
      ExpressionAttributeValues: { ':amount': request.amountMinor, ':currency': request.currency, ':one': 1 },
    }),
  );
  return { status: 'charged', chargeId };
}
