import { type CompletedSaga, createSaga, type DataOf, type Saga } from 'dynamodb-outbox';
import {
  type CheckoutState,
  checkout,
  OrderCancelled,
  OrderShipped,
  type PaymentSettled,
  RefundDue,
  StockReleaseDue,
} from '../contracts.js';

const PAYMENT_SECONDS = 900;

type Checkout = Saga<CheckoutState, 'payment'>;

function end(saga: Checkout, outcome: 'shipped' | 'cancelled'): void {
  saga.state.outcome = outcome;
  saga.write({
    Update: {
      TableName: process.env.TABLE_NAME,
      Key: { pk: `order#${saga.key}` },
      UpdateExpression: 'SET outcome = :outcome',
      ExpressionAttributeValues: { ':outcome': outcome },
    },
  });
  saga.complete();
}

/** Events come in any order, so the payment may be known before the reservation that it paid for. */
function shipIfReady(saga: Checkout): void {
  if (!saga.state.reserved || !saga.state.payment) return;
  saga.emit(OrderShipped.create({ orderId: saga.key }));
  end(saga, 'shipped');
}

function releaseStock(saga: CompletedSaga<CheckoutState>): void {
  saga.emit(StockReleaseDue.create({ orderId: saga.key }));
}

function refund(
  { chargeId }: Pick<DataOf<typeof PaymentSettled>, 'chargeId'>,
  saga: CompletedSaga<CheckoutState>,
): void {
  if (chargeId) saga.emit(RefundDue.create({ orderId: saga.key, chargeId }));
}

/** Undoes what has happened so far. `afterComplete` undoes what is still on its way. */
function cancel(saga: Checkout, reason: DataOf<typeof OrderCancelled>['reason']): void {
  if (saga.state.reserved) releaseStock(saga);
  if (saga.state.payment) refund(saga.state.payment, saga);
  saga.emit(OrderCancelled.create({ orderId: saga.key, reason }));
  end(saga, 'cancelled');
}

export const handler = createSaga(checkout, {
  initial: () => ({ reserved: false }),
  on: {
    'order.placed': (_event, saga) => saga.setTimeout('payment', { seconds: PAYMENT_SECONDS }),
    'order.rejected': (_event, saga) => cancel(saga, 'out-of-stock'),
    'stock.reserved': (_event, saga) => {
      saga.state.reserved = true;
      shipIfReady(saga);
    },
    'payment.settled': ({ data }, saga) => {
      if (data.outcome === 'declined') return cancel(saga, 'declined');
      saga.state.payment = { chargeId: data.chargeId };
      shipIfReady(saga);
    },
  },
  onTimeout: { payment: (saga) => cancel(saga, 'timed-out') },
  // A shipped order has had both of these, so they can only come for one that was cancelled or ended by hand.
  afterComplete: {
    'stock.reserved': (_event, saga) => releaseStock(saga),
    'payment.settled': ({ data }, saga) => refund(data, saga),
  },
});
