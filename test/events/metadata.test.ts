import { expect, it } from 'vitest';
import { eventPattern, isRouted, routingOf } from '../../lib/events/routing.js';
import { createConsumer, defineSubscription } from '../../lib/index.js';
import { compilePattern } from '../../lib/local/events/pattern.js';
import { runHandler } from '../../lib/testing/index.js';
import { Changed, Echoed, subscriptions } from '../support/contracts.js';

const envelopeWith = (metadata) => ({
  ...{ format: 1, source: Changed.source, eventId: 'e', eventType: Changed.type, schemaVersion: 1 },
  ...{ occurredAt: '2030-01-01T00:00:00Z', data: { id: 'a' }, metadata },
});
const keys = (count, prefix = 'k') =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [prefix + index, 'v']));

/** The metadata of an event that is emitted with `own`, by the handler of one that has `inherited`. */
async function emitted(inherited, own) {
  const handle = (event, tx) => {
    Object.assign(event.metadata ?? {}, { changed: 'by the handler' });
    tx.emit(Echoed.create({ id: 'a' }, { metadata: own }));
  };
  const run = await runHandler(
    createConsumer(subscriptions.plain, { 'thing.changed': handle }),
    envelopeWith(inherited),
  );
  return run.events[0].metadata;
}

it('hands metadata on, under what the emitted event has itself', async () => {
  expect(await emitted({ tenant: 't7', plan: 'free' }, { plan: 'paid' })).toEqual({ tenant: 't7', plan: 'paid' });
  expect(await emitted({ tenant: 't7' }, undefined)).toEqual({ tenant: 't7' });
  expect(await emitted(undefined, {})).toBeUndefined();
});

it("hands on only what is valid of a foreign producer's metadata, and does not fail", async () => {
  expect(await emitted({ tenant: 't7', retries: 3, 'a.b': 'c', deep: {} }, undefined)).toEqual({ tenant: 't7' });
  expect(await emitted('free text', undefined)).toBeUndefined();
});

it('takes metadata up to its limits', async () => {
  const full = { ...keys(15), ['k'.repeat(64)]: 'é'.repeat(128) };
  expect(await emitted(undefined, full)).toEqual(full);
});

it.each([
  [keys(17), 'has 17 keys; the limit is 16'],
  [keys(16, 'own'), 'has 17 keys; the limit is 16'],
  [{ tenant: `${'é'.repeat(128)}a` }, 'metadata.tenant has 257 bytes'],
  [{ tenant: undefined }, 'metadata.tenant must be a string'],
  [{ tenant: 7 }, 'metadata.tenant must be a string'],
  [{ tenant: 'a\nb' }, 'control character'],
  [{ 'tenant.id': 't7' }, 'has a key that is not'],
  [{ $or: 't7' }, 'has a key that is not'],
  [JSON.parse('{"__proto__":"t7"}'), 'has a key that is not'],
  [new Map([['tenant', 't7']]), 'must be a plain object'],
  [null, 'must be a plain object'],
])('refuses the metadata %o', async (metadata, message) => {
  await expect(emitted({ plan: 'free' }, metadata)).rejects.toThrow(message);
});

it.each([
  [{ where: {} }, 'where has no key'],
  [{ where: { tenant: 't7' } }, 'where.tenant must be an array'],
  [{ where: { tenant: [] } }, 'where.tenant must be an array'],
  [{ where: { tenant: [{ prefix: 't' }] } }, 'where.tenant[0] must be a string'],
  [{ where: { tenant: ['t7'] }, ordering: subscriptions.first.ordering }, 'would wait for ever'],
  [{ storedAs: 'a#b' }, 'storedAs must be 1 to 64'],
])('refuses the subscription %o', (options, message) => {
  const error = expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringContaining(message) });
  expect(() => defineSubscription({ name: 's', events: [Changed], ...options })).toThrow(error);
});

it('tests where as the pattern of its rule does', () => {
  const where = { tenant: ['t7', 't*', '7'], constructor: ['x'] };
  const routing = routingOf(defineSubscription({ name: 's', events: [Changed], where }));
  const matches = compilePattern(eventPattern(routing));
  const values = ['t7', 'T7', 't*', 't8', 7, null, undefined, ['t8', 't7'], [], { t7: 't7' }];
  const samples = values.flatMap((tenant) => [{ tenant }, { tenant, constructor: 'x' }]).concat([undefined, 't7']);
  const envelopes = samples.map((metadata) => JSON.parse(JSON.stringify(envelopeWith(metadata))));
  const byRule = envelopes.map((detail) => matches({ source: detail.source, 'detail-type': detail.eventType, detail }));
  expect(envelopes.map((envelope) => isRouted(routing, envelope))).toEqual(byRule);
  expect(byRule.filter(Boolean)).toHaveLength(3);
});
