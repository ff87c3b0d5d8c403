import { load, TableName } from '../../examples/orders/support/table.js';
import { createConsumer, defineSubscription, PermanentError, RetryLaterError } from '../../lib/index.js';
import { appendSeen, Changed, Echoed } from '../support/contracts.js';
import { Paid, Shipped, Uploaded } from '../support/external-events.js';

export const intake = defineSubscription({ name: 'intake', events: [Uploaded, Paid, Shipped, Changed] });
export const parcels = defineSubscription({ name: 'parcels', events: [Shipped] });

/** It fails for good while the table has `broken#ID`, and asks to wait while it has `busy#ID`. */
const handle = (name, idOf) => async (event, tx) => {
  const id = idOf(event.data);
  if ((await load(`broken#${id}`))?.on) throw new PermanentError('It is broken.');
  if ((await load(`busy#${id}`))?.on) throw new RetryLaterError('It is busy.', { afterSeconds: 120 });
  if (event.eventType === Paid.type) {
    const run = async () => ((await load(`silent#${id}`))?.on ? Promise.reject(new Error('No answer')) : 'sent');
    await tx.effect('receipt', { run });
    tx.emit(Echoed.create({ id }));
  }
  tx.write(appendSeen(TableName, name, { ...event, data: { id } }));
};

export const intakeHandler = createConsumer(intake, {
  'Object Created': handle('intake', (data) => data.object.key),
  'payment_intent.succeeded': handle('intake', (data) => data.id),
  'Parcel Shipped': handle('intake', (data) => data.parcelId),
  'thing.changed': handle('intake', (data) => data.id),
});

export const parcelsHandler = createConsumer(parcels, { 'Parcel Shipped': handle('parcels', (data) => data.parcelId) });
