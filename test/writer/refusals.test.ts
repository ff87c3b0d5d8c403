// Small mistakes that describe a vast amount of work. Each would hang or exhaust the heap if it were not refused.
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createOutbox, defineEvent } from '../../lib/index.js';

const Saved = defineEvent({ source: 'test', type: 'saved', schemaVersion: 1, schema: z.any() });
const Listed = defineEvent({ source: 'test', type: 'listed', schemaVersion: 1, schema: z.array(z.string()) });
const sparse = () => Object.assign([], { 4000000000: 'a' });
const nest = (levels, wrap) => Array.from({ length: levels }).reduce(wrap, 'a');
const doubling = () => nest(30, (inner) => [inner, inner]);
const put = (value) => ({ writes: [{ Put: { TableName: 'T', Item: { pk: 'a', value } } }] });
const keyed = (request) => ({ idempotencyKey: 'key', request });

it.each([
  ['bytes in a payload', () => ({ events: [Saved.create({ file: new Uint8Array(20_000_000) })] }), 'LIMIT_EXCEEDED'],
  ['a Buffer as a result', () => ({ idempotencyKey: 'key', result: Buffer.alloc(200_000_000) }), 'LIMIT_EXCEEDED'],
  ['a sparse payload', () => ({ events: [Saved.create({ byId: sparse() })] }), 'INVALID_EVENT'],
  ['a sparse payload whose schema visits each slot', () => ({ events: [Listed.create(sparse())] }), 'INVALID_EVENT'],
  ['a sparse item', () => put(sparse()), 'INVALID_WRITE'],
  ['sparse cancellations', () => ({ cancel: sparse() }), 'INVALID_EVENT'],
  ['a sparse key', () => ({ idempotencyKey: sparse() }), 'INVALID_ARGUMENT'],
  ['a sparse request', () => keyed(sparse()), 'LIMIT_EXCEEDED'],
  ['an item that doubles at each level', () => put(doubling()), 'LIMIT_EXCEEDED'],
  ['a deep item', () => put(nest(20_000, (inner) => [inner])), 'LIMIT_EXCEEDED'],
  ['deep sets in an item', () => put(nest(20_000, (inner) => new Set([inner]))), 'INVALID_WRITE'],
  ['a deep request', () => keyed(nest(20_000, (inner) => [inner])), 'LIMIT_EXCEEDED'],
  ['deep sets in a request', () => keyed(nest(20_000, (inner) => new Set([inner]))), 'LIMIT_EXCEEDED'],
  ['sets whose text doubles at each level', () => keyed(nest(40, (inner) => new Set([inner]))), 'LIMIT_EXCEEDED'],
])('refuses %s before any request', async (_, input, code) => {
  const sent = [];
  const outbox = createOutbox({ tableName: 'Outbox', client: { send: async (command) => sent.push(command) } });
  await expect((async () => outbox.commit(input()))()).rejects.toMatchObject({ code });
  expect(sent).toEqual([]);
});
