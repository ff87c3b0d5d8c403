// A consumer in a process of its own, which takes one event and may be killed on the way.
import { Pool } from 'pg';
import { createConsumer } from '../../../lib/index.js';
import { createPostgresInbox } from '../../../lib/postgres/index.js';
import { subscriptions } from '../../support/contracts.js';

const { config, options, event, name, stopsAt } = JSON.parse(process.argv[2]);
const ledger = createPostgresInbox(new Pool(config));

/** Tells the test where it is, and waits to be told to go on. */
async function reach(point, result?) {
  process.send({ point, result });
  if (point === stopsAt) await new Promise((resolve) => process.once('message', resolve));
}

async function handle(event, tx) {
  const result = await ledger.once(event, tx, async (sql) => {
    await sql.query('INSERT INTO entries (id, note) VALUES ($1, $2)', [event.data.id, name]);
    await reach('work');
    return name;
  });
  await reach('between', result);
}

const handler = createConsumer(subscriptions.plain, { 'thing.changed': handle }, options);
const attributes = { ApproximateReceiveCount: '1' };
const Records = [{ messageId: name, receiptHandle: 'none', body: JSON.stringify({ detail: event }), attributes }];
handler({ Records }, { getRemainingTimeInMillis: () => 120_000 }).then(({ batchItemFailures }) =>
  process.exit(batchItemFailures.length),
);
