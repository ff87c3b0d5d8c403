// Runs the code blocks of the recipe as they stand, with every message delivered twice.
import { expect, it, onTestFinished } from 'vitest';
import { createPostgresInbox } from '../../lib/postgres/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { serve } from '../recipes/mocks.js';
import { projectOf } from '../recipes/project.js';
import { DAY, HOUR } from '../support/fixture.js';
import { startPostgres } from './support/postgres.js';

it('bills each month, gives up on a card after three tries, and keeps the books', async () => {
  const pool = await startPostgres();
  await pool.query(`${createPostgresInbox(pool).ddl}; CREATE TABLE entries (customer text, account text, cents int)`);
  const charges = new Map();
  const triesOf = (customer) => [...charges.values()].filter(({ customerId }) => customerId === customer).length;
  const provider = await serve(({ headers }, body) => {
    const key = headers['idempotency-key'];
    if (charges.has(key)) return [charges.get(key).status];
    const { customerId } = JSON.parse(body);
    const declined = customerId === 'never' || (customerId === 'late' && triesOf('late') === 0);
    charges.set(key, { customerId, status: declined ? 402 : 200 });
    // Each first answer is lost.
    return undefined;
  });
  const { host, port, user, database } = pool.config;
  const environment = {
    PAYMENTS_URL: provider.url,
    PGHOST: host,
    PGPORT: `${port}`,
    PGUSER: user,
    PGDATABASE: database,
  };
  const { addBilling, synth } = projectOf('docs/learn/subscription-billing.md', 'src/invoices-stack.ts', environment);
  const aws = await startLocal({ assembly: synth('Billing', addBilling) });
  onTestFinished(async () => {
    await aws.stop();
    provider.stop();
    await pool.end();
  });

  aws.faults.duplicateDeliveries({ times: Infinity });
  aws.faults.kill({ caller: 'Billing/books', action: 'TransactWriteItems' }, 'before');
  for (const customerId of ['prompt', 'late', 'never']) {
    await aws.invoke('Billing/subscribe', { requestId: customerId, customerId, cents: 900 });
  }
  await aws.advanceTime(66 * DAY, { step: 12 * HOUR });

  expect(['prompt', 'late', 'never'].map(triesOf)).toEqual([3, 4, 3]);
  const { rows } = await pool.query(
    'SELECT customer, account, sum(cents)::int AS cents FROM entries GROUP BY 1, 2 HAVING sum(cents) <> 0 ORDER BY 1, 2',
  );
  expect(rows.map(Object.values)).toEqual([
    ['late', 'cash', 2700],
    ['late', 'revenue', -2700],
    ['never', 'bad debt', 900],
    ['never', 'revenue', -900],
    ['prompt', 'cash', 2700],
    ['prompt', 'revenue', -2700],
  ]);
});
