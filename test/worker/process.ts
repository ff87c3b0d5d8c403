// A container's whole program. The test is its provider: it is told of each call, and says when a slow one may end.
import { once } from 'node:events';
import { createConsumer } from '../../lib/index.js';
import { startWorker } from '../../lib/worker/index.js';
import { appendSeen, Echoed, subscriptions } from '../support/contracts.js';

const { TABLE_NAME, CLOCK_AHEAD_MS, HANG } = process.env;
const released = HANG ? once(process.stdin, 'data') : undefined;
const say = (line) => console.log(`step ${line}`);

const handler = createConsumer(
  subscriptions.plain,
  {
    'thing.changed': async (event, tx) => {
      const { id, echo } = event.data;
      await tx.effect('charge', {
        async run() {
          say(`charged ${id}`);
          if (id === HANG) await released;
        },
        reconcile() {
          say(`reconciled ${id}`);
          return { status: 'done', result: null };
        },
      });
      tx.write(appendSeen(TABLE_NAME, 'plain', event));
      if (echo) tx.emit(Echoed.create({ id }));
    },
  },
  { clock: { now: () => Date.now() + Number(CLOCK_AHEAD_MS) } },
);

await startWorker(handler, { concurrentBatches: 1 });
say('started');
