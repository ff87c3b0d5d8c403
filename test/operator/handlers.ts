import { load, TableName } from '../../examples/orders/support/table.js';
import { createConsumer, createOutbox, defineSubscription } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { appendSeen, Echoed, Noted } from '../support/contracts.js';

export const paying = defineSubscription({ name: 'paying', events: [Echoed] });

let late = () => {};

/**
 * Given the id `late`, it uses the `tx` of the event before.
 * Its provider never answers until the domain table has an item `provider`. What it was told ends up in `seen`.
 */
export const payingHandler = createConsumer(paying, {
  'thing.echoed': async (event, tx) => {
    if (event.data.id === 'late') await Promise.allSettled([Promise.resolve().then(late)]);
    late = () => tx.write(appendSeen(TableName, 'paying', event));
    const charge = await tx.effect('charge', {
      run: async () => {
        if (!(await load('provider'))) throw new Error('No answer');
        return { chargeId: 'fresh' };
      },
    });
    tx.write(appendSeen(TableName, 'paying', { ...event, eventId: charge.chargeId }));
  },
});

/** Uses `tx` once more after its commit, as work that nobody awaited would. */
export async function lateWriter() {
  const { eventIds } = await createOutbox().transact({}, (tx) => {
    late = () => tx.emit(Noted.create({ id: 'a' }));
    late();
  });
  await Promise.allSettled([Promise.resolve().then(late)]);
  return eventIds;
}

/** Runs one operation with no rights but those of grantOperate. */
export async function adminHandler({ operation, args }) {
  const result = await createOperator({ stacks: ['Test'] })[operation](...args);
  if (!result[Symbol.asyncIterator]) return result;
  const entries = [];
  for await (const entry of result) entries.push(entry);
  return entries;
}
