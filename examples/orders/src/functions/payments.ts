import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { createConsumer, type DataOf, type HandlerTransaction, PermanentError } from 'dynamodb-outbox';
import { PaymentSettled, payments, type StockReserved } from '../contracts.js';
import type { ProviderRequest, ProviderResponse } from './provider.js';

class Declined extends Error {}

/** Providers commonly remember a key for a day. */
const repeatWithinSeconds = 23 * 3600;

// One attempt a call: whether to repeat a charge is for tx.effect to decide.
const lambda = new LambdaClient({ maxAttempts: 1 });

async function callProvider(request: ProviderRequest, abortSignal: AbortSignal): Promise<ProviderResponse> {
  const command = new InvokeCommand({ FunctionName: process.env.PROVIDER_NAME, Payload: JSON.stringify(request) });
  const { FunctionError, Payload } = await lambda.send(command, { abortSignal });
  if (FunctionError || !Payload) throw new Error('The provider gave no answer.');
  return JSON.parse(Payload.transformToString());
}

async function settle(
  { totalMinor, currency }: DataOf<typeof StockReserved>,
  tx: HandlerTransaction,
): Promise<Omit<DataOf<typeof PaymentSettled>, 'orderId'>> {
  if (totalMinor === 0) return { outcome: 'free' };
  try {
    const chargeId = await tx.effect('charge', {
      async run(key) {
        const answer = await callProvider({ action: 'charge', key, amountMinor: totalMinor, currency }, tx.signal);
        if (answer.status === 'declined') throw new Declined();
        return answer.chargeId;
      },
      async reconcile(key) {
        const answer = await callProvider({ action: 'find', key }, tx.signal);
        // Not found is not `absent`: the first request may still be on its way.
        return answer.status === 'charged' ? { status: 'done', result: answer.chargeId } : { status: 'unknown' };
      },
      repeatWithinSeconds,
      isDefiniteFailure: (error) => error instanceof Declined,
    });
    // An operator may have recorded the result by hand. Without the id a refund would be lost, so the event fails
    // until `outbox effect resolve` is run again with it.
    if (typeof chargeId !== 'string' || chargeId === '')
      throw new PermanentError("The charge's result must be its id.");
    return { outcome: 'charged', chargeId };
  } catch (error) {
    if (error instanceof Declined) return { outcome: 'declined' };
    throw error;
  }
}

export const handler = createConsumer(payments, {
  'stock.reserved': async ({ data }, tx) => {
    const { orderId } = data;
    const payment = { orderId, ...(await settle(data, tx)) };
    tx.write({ Put: { TableName: process.env.TABLE_NAME, Item: { pk: `payment#${orderId}`, ...payment } } });
    tx.emit(PaymentSettled.create(payment, { aggregate: { type: 'order', id: orderId, version: 'next' } }));
  },

  'refund.due': async ({ data: { orderId, chargeId } }, tx) => {
    await tx.effect('refund', {
      run: (key) => callProvider({ action: 'refund', key, chargeId }, tx.signal),
      repeatWithinSeconds,
    });
    tx.write({ Put: { TableName: process.env.TABLE_NAME, Item: { pk: `refund#${orderId}`, orderId, chargeId } } });
  },
});
