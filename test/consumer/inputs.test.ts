import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { withoutPayload } from '../../lib/consumer/handler/redaction.js';
import { createConsumer, PermanentError } from '../../lib/index.js';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, localConsumer, unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture();
const redacted = (message, data) => withoutPayload(new PermanentError(message), JSON.stringify(data)).message;

describe("a permanent error's message", () => {
  it.each([
    ['keeps short values', 'No such size: large', ['large'], 'No such size: large'],
    ['loses numbers', 'Card 42424242 is bad', { deep: [{ card: 42424242 }] }, 'Card [payload] is bad'],
    ['loses values that overlap', 'Card 42424242.', ['Card 4', '42424242'], '[payload].'],
    [
      'loses a value that runs past the part searched',
      `No ${'ab'.repeat(5000)}!`,
      ['ab'.repeat(5000)],
      'No [payload]...',
    ],
  ])('%s', (_title, message, data, expected) => {
    expect(redacted(message, data)).toBe(expected);
  });

  it('is cut, however many values it lists', () => {
    const skus = Array.from({ length: 50_000 }, (_, index) => `SKU-${1_000_000 + index}`);
    expect(redacted(skus.join(), skus)).toMatch(/^(\[payload\],?){100,200}\.\.\.$/);
  });

  it('never keeps a value whole', () => {
    const text = fc.string({ unit: fc.constantFrom('x', 'z'), minLength: 6, maxLength: 12 });
    const property = fc.property(fc.array(text), fc.array(text), (values, others) => {
      const message = redacted([...others, ...values].join(''), values);
      expect(values.filter((value) => message.includes(value))).toEqual([]);
    });
    fc.assert(property, { seed: 1226 });
  });
});

it('reads a body that a middleware has parsed', async () => {
  const handle = vi.fn();
  const options = { inboxTableName: t.tables.inbox, clientConfig: t.aws.clientConfig };
  const handler = createConsumer(subscriptions.plain, { 'thing.changed': handle }, options);
  const Records = [{ messageId: 'm', body: { detail: envelopeOf(t, { id: 'a' }) } }];
  expect(await handler({ Records }, lambdaContext())).toEqual({ batchItemFailures: [] });
  expect(handle.mock.calls[0][0].data).toEqual({ id: 'a' });
});

it('refuses a payload that is nested too deeply, alone and with a record of why', async () => {
  const { deliver, stored } = localConsumer(t, subscriptions.plain, { 'thing.changed': () => {} });
  const deep = envelopeOf(t, 'DATA');
  const body = JSON.stringify({ detail: deep }).replace('"DATA"', '['.repeat(200_000) + ']'.repeat(200_000));
  const failed = await deliver([body, envelopeOf(t, { id: 'a' })]);
  expect([failed, (await stored(deep)).lastError.permanent]).toEqual([[0], true]);
});

it('does not let a handler take a damaged stored result for a failure of its effect', async () => {
  const event = envelopeOf(t, { id: unique() });
  const { deliver, stored } = localConsumer(t, subscriptions.plain, {
    'thing.changed': async (_event, tx) => {
      await tx.effect('charge', { run: () => 'ch_1' }).catch(() => 'declined');
      if (tx.attempt === 1) throw new Error('after the charge');
    },
  });
  await deliver(event);
  await t.put('inbox', { ...(await t.items('inbox', 'effect'))[0], result: 'ch_1' });
  expect(await deliver(event, { attempt: 2 })).toEqual([0]);
  expect((await stored(event)).lastError.message).toMatch(/stored result of the effect charge is not JSON/);
});
