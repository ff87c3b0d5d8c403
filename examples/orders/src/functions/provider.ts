import { UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { db, load, TableName } from '../../support/table.js';

export type ProviderRequest =
  | { readonly action: 'charge'; readonly key: string; readonly amountMinor: number; readonly currency: string }
  | { readonly action: 'refund'; readonly key: string; readonly chargeId: string }
  | { readonly action: 'find'; readonly key: string };

export interface ProviderResponse {
  readonly status: 'charged' | 'refunded' | 'declined' | 'not-found';
  readonly chargeId?: string;
}

interface Money {
  readonly amountMinor: number;
  readonly currency: string;
}

const CARD_LIMIT_MINOR = 100_000_000;

/** Counts the requests under each key, which shows whether any was made twice. */
async function book(pk: string, { amountMinor, currency }: Money): Promise<void> {
  await db.send(
    new UpdateCommand({
      TableName,
      Key: { pk },
      UpdateExpression: 'SET amountMinor = :amount, currency = :currency ADD requests :one',
      ExpressionAttributeValues: { ':amount': amountMinor, ':currency': currency, ':one': 1 },
    }),
  );
}

/** Stands in for a payment provider. Like a real one it keeps its own books, outside any transaction of ours. */
export async function handler(request: ProviderRequest): Promise<ProviderResponse> {
  if (request.action === 'refund') {
    const charge = await load<Money>(`charge#${request.chargeId.slice('ch_'.length)}`);
    if (!charge) throw new Error('There is no such charge.');
    await book(`refund#${request.key}`, charge);
    return { status: 'refunded' };
  }
  const pk = `charge#${request.key}`;
  const chargeId = `ch_${request.key}`;
  if (request.action === 'find') return (await load(pk)) ? { status: 'charged', chargeId } : { status: 'not-found' };
  if (request.amountMinor > CARD_LIMIT_MINOR) return { status: 'declined' };
  await book(pk, request);
  return { status: 'charged', chargeId };
}
