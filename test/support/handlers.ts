import { load, TableName } from '../../examples/orders/support/table.js';
import { createConsumer, PermanentError, RetryLaterError } from '../../lib/index.js';
import { appendSeen, Echoed, subscriptions } from './contracts.js';

const name = process.env.SUBSCRIPTION;

export const handler = createConsumer(subscriptions[name], {
  'thing.changed': async (event, tx) => {
    const { id, fail, echo, body } = event.data;
    if (fail && !(await load('healed'))) {
      if (fail === 'later') throw new RetryLaterError('The thing is busy.', { afterSeconds: 600 });
      throw fail === 'hard'
        ? new PermanentError('The thing is broken.')
        : new Error(`Cannot take ${JSON.stringify(body)}`);
    }
    tx.write(appendSeen(TableName, name, event));
    if (echo) tx.emit(Echoed.create({ id, body }));
  },
});
