// Runs the code blocks of docs/learn/recipes.md as they stand. The tests share a runtime, and each has a tenant of its own.
import { createHmac, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { afterEach, beforeAll, expect, it } from 'vitest';
import { startLocal } from '../../lib/testing/index.js';
import { cliOf } from '../cli/support.js';
import { DAY, MINUTE } from '../support/fixture.js';
import { PAGE, recipeApps } from './billing.js';
import { startReceiver, startStripe } from './mocks.js';

const values = { 'stripe/api-key': 'sk_test', 'stripe/webhook': 'whsec_stripe' };
let [aws, db, apps, stripe, receiver] = [];

beforeAll(async () => {
  [stripe, receiver] = await Promise.all([startStripe(values['stripe/api-key']), startReceiver()]);
  apps = recipeApps({ STRIPE_URL: stripe.url });
  aws = await startLocal({ assembly: [apps.billing(), apps.crm], values, conflicts: true });
  db = DynamoDBDocument.from(new DynamoDB(aws.clientConfig));
  return () => Promise.all([aws.stop(), stripe.stop(), receiver.stop()]);
});
afterEach(() => aws.faults.clear());

const put = (Item) => db.put({ TableName: aws.resource('Billing/Table').name, Item });
const scan = async (path) => (await db.scan({ TableName: aws.resource(path).name })).Items;
const itemsOf = async (tenant, prefix = '', path = 'Billing/Table') =>
  (await scan(path)).filter(({ pk, sk }) => pk === tenant && sk.startsWith(prefix));
const published = (type, tenant) =>
  aws.events
    .map(({ detail }) => detail)
    .filter((event) => event.eventType === type && event.metadata.tenant === tenant);
const intentsOf = (tenant) => stripe.intents.filter(({ form }) => form['metadata[tenant]'] === tenant);
const deliverTwice = () => aws.faults.duplicateDeliveries({ times: Infinity });

async function addCustomer(tenant, { customerId = 'ada', ...card } = {}) {
  const customer = { pk: tenant, sk: `customer#${customerId}`, customerId, email: 'old', plan: 'free', revision: 7 };
  await put({ ...customer, card: { customer: 'cus_1', payment_method: 'pm_1', ...card } });
  return customer;
}

/** The runtime runs no authorizer, so this invokes the function as the API would after one. */
async function issue(tenant, key = randomUUID(), body = { customerId: 'ada', cents: 500 }) {
  const answer = await aws.invoke('Billing/issue-invoice', {
    headers: { 'idempotency-key': key },
    body: typeof body === 'string' ? body : JSON.stringify(body),
    requestContext: { authorizer: { jwt: { claims: { tenant } } } },
  });
  return { status: answer.statusCode, ...JSON.parse(answer.body) };
}

/** Posts Stripe's webhook for a paid invoice, and gives the status. */
async function pay(tenant, invoiceId, { secret = values['stripe/webhook'], age = 0, ...event } = {}) {
  const object = { id: `pi_${invoiceId}`, amount_received: 200, metadata: { tenant, invoiceId, customerId: 'ada' } };
  const body = JSON.stringify(
    { id: randomUUID(), type: 'payment_intent.succeeded', data: { object }, ...event },
    null,
    2,
  );
  const time = Math.floor(aws.now() / 1000) - age;
  const signatures = ['rolled', secret].map((key) => createHmac('sha256', key).update(`${time}.${body}`).digest('hex'));
  const headers = { 'content-type': 'application/json', 'stripe-signature': `t=${time},v1=${signatures.join(',v1=')}` };
  return (await fetch(new URL('stripe', aws.resource('Billing/Api').url), { method: 'POST', headers, body })).status;
}

it('answers every repeat of a request with its one invoice', async () => {
  await addCustomer('api');
  aws.faults.kill({ caller: 'Billing/issue-invoice', action: 'TransactWriteItems' }, 'after');
  await expect(issue('api', 'crashed')).rejects.toThrow();
  const afterCrash = await issue('api', 'crashed');
  const [first, second] = await Promise.all([issue('api', 'raced'), issue('api', 'raced')]);
  expect([afterCrash.status, first.status, second]).toEqual([201, 201, first]);

  const refused = [
    await issue('api', 'raced', { customerId: 'ada', cents: 501 }),
    await issue('api', ''),
    await issue('api', 'free', '{'),
    await issue('api', 'free', { customerId: 'ada', cents: -1 }),
    await issue('api', 'free', { customerId: 'nobody', cents: 500 }),
    await issue(undefined),
  ];
  expect(refused.map(({ status }) => status)).toEqual([422, 400, 400, 400, 404, 403]);
  const ids = [afterCrash, first, await issue('api', 'free')].map(({ invoiceId }) => invoiceId).sort();
  await aws.settle();
  expect((await itemsOf('api', 'invoice#')).map(({ invoiceId }) => invoiceId).sort()).toEqual(ids);
  expect(published('invoice.issued', 'api')).toHaveLength(3);
});

it.each([
  ['the answer to its creation is lost', { create: ['lost'] }, 'pm_1', 'succeeded'],
  ['its confirmation never arrives', { confirm: ['unsent'] }, 'pm_1', 'succeeded'],
  ['Stripe takes the money and stores a 500', { confirm: ['cached500'] }, 'pm_1', 'succeeded'],
  ['it is declined', {}, 'pm_declined', 'requires_payment_method'],
  ['it is declined and the answer is lost', { confirm: ['lost'] }, 'pm_declined', 'requires_payment_method'],
])('tries a card once when %s', async (tenant, faults, payment_method, status) => {
  await addCustomer(tenant, { payment_method });
  Object.assign(stripe.faults, faults);
  deliverTwice();
  await issue(tenant);
  await aws.advanceTime(2 * MINUTE);
  const [intent, ...others] = intentsOf(tenant);
  expect([intent.form.amount, others, stripe.faults]).toEqual(['500', [], { create: [], confirm: [] }]);
  expect(stripe.confirmations.filter((id) => id === intent.id)).toHaveLength(1);
  expect(await itemsOf(tenant, 'attempt#')).toMatchObject([{ intentId: intent.id, status }]);
  expect(JSON.stringify(await scan('Billing/Inbox/Table'))).not.toContain(intent.client_secret);
});

it('charges once when the retry comes after Stripe has forgotten the key', async () => {
  await addCustomer('late');
  stripe.faults.confirm.push('lost');
  await issue('late');
  await aws.settle();
  expect(await itemsOf('late', 'attempt#')).toEqual([]);
  stripe.forgetKeys();
  await aws.advanceTime(2 * DAY);
  expect(intentsOf('late')).toMatchObject([{ status: 'succeeded' }]);
  expect(await itemsOf('late', 'attempt#')).toMatchObject([{ status: 'succeeded' }]);
});

it('makes one event of a webhook and its copies, and none of a forged, stale or foreign one', async () => {
  const foreign = { object: { id: 'pi_foreign', amount_received: 200, metadata: { invoiceId: 'of-another-app' } } };
  const ignored = [{ secret: 'guessed' }, { age: 400 }, { type: 'customer.updated' }, { data: foreign }];
  expect(await Promise.all(ignored.map((options) => pay('in', 'other', options)))).toEqual([400, 400, 200, 200]);
  aws.faults.kill({ caller: 'Billing/stripe-webhook', action: 'TransactWriteItems' }, 'after');
  expect([await pay('in', 'i1'), await pay('in', 'i1')]).toEqual([500, 200]);
  await aws.advanceTime(30 * DAY);
  expect(await pay('in', 'i1')).toBe(200);
  await aws.settle();
  expect(published('invoice.paid', 'in')).toMatchObject([{ data: { invoiceId: 'i1', cents: 200 } }]);
});

it('sends a signed webhook under one id until it is taken, follows no redirect, and stops at a 410', async () => {
  const keys = [Buffer.alloc(24, 1), Buffer.alloc(32, 2)];
  const secrets = keys.map((key) => `whsec_${key.toString('base64')}`);
  await put({ pk: 'out', sk: 'endpoint', url: `${receiver.url}/hook`, secrets });
  receiver.answers.push([307, {}, { location: '/elsewhere' }], undefined);
  deliverTwice();
  await pay('out', 'o1');
  await aws.advanceTime(30 * MINUTE, { step: 10 * MINUTE });

  const requests = receiver.requests.splice(0);
  expect(requests.map(({ url }) => url)).toEqual(['/hook', '/hook', '/hook']);
  for (const { headers, body } of requests) {
    const signed = `${requests[0].headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    const signatures = keys.map((key) => `v1,${createHmac('sha256', key).update(signed).digest('base64')}`);
    expect(headers['webhook-signature']).toBe(signatures.join(' '));
    expect(JSON.parse(body)).toMatchObject({ type: 'invoice.paid', data: { invoiceId: 'o1' } });
  }
  expect(requests[2].headers['webhook-timestamp'] - requests[0].headers['webhook-timestamp']).toBeGreaterThan(300);

  receiver.answers.push([410]);
  for (const invoiceId of ['o2', 'o3']) {
    await pay('out', invoiceId);
    await aws.settle();
  }
  expect(receiver.requests.map(({ body }) => JSON.parse(body).data.invoiceId)).toEqual(['o2']);
});

it("keeps tenants' keys, balances and events apart", async () => {
  deliverTwice();
  const invoices = [];
  for (const tenant of ['acme', 'zenith']) {
    await addCustomer(tenant);
    invoices.push((await issue(tenant, 'same')).invoiceId);
    await pay(tenant, invoices.at(-1));
    await aws.settle();
    expect(await itemsOf(tenant, '', 'Billing/Balances1')).toMatchObject([{ sk: 'ada', owedCents: 300 }]);
  }
  expect(invoices[0]).not.toBe(invoices[1]);
  expect(await scan('Billing/Ledger')).toMatchObject([{ invoiceId: invoices[0] }]);
});

it("gives another team each existing item's latest state, through an outage of that team's alone", async () => {
  const admin = (call, customer?) => aws.invoke('Billing/admin', { call, customer });
  const saved = await addCustomer('old', { customerId: 'saved' });
  const mixed = await addCustomer('old', { customerId: 'mixed' });
  await addCustomer('old');
  const outage = aws.faults.fail(
    { caller: 'Crm/crm-contacts', times: Infinity },
    { error: 'AccessDeniedException', status: 400 },
  );
  await admin('save', { ...saved, email: 'new' });
  await expect(admin('save', { ...saved, email: 'stale' })).rejects.toThrow(/condition/i);
  await admin('save', { ...mixed, email: 'new' });
  await put({ ...mixed, email: 'by old code', revision: 10 });
  await issue('old');
  await aws.settle();
  expect([outage.hits > 0, await scan('Crm/Table')]).toEqual([true, []]);
  expect(await itemsOf('old', 'attempt#')).toHaveLength(1);

  outage.clear();
  await admin('announceAll');
  await admin('announceAll');
  await aws.advanceTime(5 * MINUTE);
  const events = published('customer.saved', 'old');
  const versions = events.map(({ aggregate }) => `${aggregate.id}@${aggregate.version}`);
  expect(versions.sort()).toEqual(['old/ada@7', 'old/mixed@10', 'old/mixed@8', 'old/saved@8']);
  expect(JSON.stringify(events)).not.toContain('pm_1');
  const contacts = Object.fromEntries((await scan('Crm/Table')).map(({ pk, email }) => [pk, email]));
  expect(contacts).toMatchObject({ 'old/ada': 'old', 'old/mixed': 'by old code', 'old/saved': 'new' });
});

it("rebuilds the read model with the page's commands, even if they are run twice", async () => {
  await addCustomer('model');
  await issue('model');
  await aws.advanceTime(20 * DAY);
  await aws.update([apps.billing(true), apps.crm]);
  await pay('model', 'm1');
  await aws.advanceTime(3 * MINUTE);

  const outbox = cliOf({ aws, clock: { now: aws.now, sleep: () => aws.settle() } });
  const commands = readFileSync(PAGE, 'utf8').match(/(?<=npx outbox ).*balances-2.*/g);
  for (const command of [...commands, ...commands, 'verify --stack Crm']) {
    expect(await outbox(`${command} --stack Billing`), command).toMatchObject({ code: 0 });
    await aws.settle();
  }
  expect(await itemsOf('model', '', 'Billing/Balances2')).toMatchObject([{ owedCents: 300 }]);
  const sorted = async (path) => (await scan(path)).sort((a, b) => a.pk.localeCompare(b.pk));
  expect(await sorted('Billing/Balances2')).toEqual(await sorted('Billing/Balances1'));
});

it('fails an invoice for good, with no retry, when Stripe refuses its intent', async () => {
  await addCustomer('refused', { customer: 'cus_deleted' });
  await issue('refused');
  await aws.settle();
  const failures = (await scan('Billing/Inbox/Table')).filter(({ kind }) => kind === 'failure');
  expect(failures).toMatchObject([
    { lastError: { permanent: true, message: 'Stripe answered 400 resource_missing.' } },
  ]);
});
