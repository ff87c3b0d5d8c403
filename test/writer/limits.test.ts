import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { createOutbox, defineEvent } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';

const sent = [];
const client = { send: async (command) => void sent.push(command.input) };
const outbox = createOutbox({ tableName: 'outbox', client });
const put = (pk, more = {}) => ({ Put: { TableName: 'domain', Item: { pk: `${pk}`, ...more } } });
const puts = (count) => Array.from({ length: count }, (_, index) => put(index));
const event = (options = {}, body = undefined) => Changed.create({ id: 'a', body }, options);
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => ({ inner }), 1);

async function refusal(input) {
  sent.length = 0;
  const error = await outbox.commit(input).then(
    () => expect.unreachable(),
    (thrown) => thrown,
  );
  expect(sent).toEqual([]);
  return `${error.code}: ${error.message}`;
}

const cycle = {};
cycle.self = cycle;

describe('a payload that would not arrive equal is refused with its path', () => {
  it.each([
    ['a Date', { when: new Date() }, 'body.when'],
    ['a Map', { map: new Map([['a', 1]]) }, 'body.map'],
    ['a Set', { set: new Set([1]) }, 'body.set'],
    ['a BigInt', { big: 1n }, 'body.big'],
    ['NaN', [Number.NaN], 'body[0]'],
    ['negative zero', { zero: -0 }, 'body.zero'],
    ['a hole', [1, undefined, 3], 'body[1]'],
    ['a cycle', cycle, 'body.self'],
    ['a lone surrogate', { text: 'a\ud800' }, 'body.text'],
    ['U+FFFF', { text: '\uffff' }, 'body.text'],
    ['U+FFFE in a key', { '\ufffe': 1 }, 'body.*'],
    ['1.23e40', { huge: 1.23e40 }, 'body.huge'],
    ['a function', { run() {} }, 'body.run'],
    ['bytes', { bytes: Buffer.from('a') }, 'body.bytes'],
  ])('%s', async (_name, body, path) => {
    expect(await refusal({ events: [event(), event({}, body)] })).toContain(`INVALID_EVENT: events[1].data.${path} `);
  });

  it('but a Date is taken where the schema reads it back, and a transform that drifts is not', async () => {
    const define = (schema) => defineEvent({ source: 's', type: 't', schemaVersion: 1, schema });
    await outbox.commit({ events: [define(z.object({ at: z.coerce.date() })).create({ at: new Date(0) })] });
    expect(sent.at(-1).TransactItems[0].Put.Item.envelope.S).toContain('"at":"1970-01-01T00:00:00.000Z"');
    const doubling = define(z.object({ n: z.number().transform((n) => n * 2) }));
    expect(await refusal({ events: [doubling.create({ n: 1 })] })).toContain(
      'events[0].data.n would be read back as another value',
    );
    expect(await refusal({ events: [define(z.json()).create(cycle)] })).toContain('events[0].data.self');
  });
});

describe('limits are checked before the first request', () => {
  it('counts the receipt and the heads among the 100 actions', async () => {
    const events = [event({ aggregate: { type: 't', id: 'i', version: 1 } })];
    expect(await refusal({ idempotencyKey: 'k', writes: puts(98), events })).toMatch(
      /LIMIT_EXCEEDED.*101 actions.*100/,
    );
    await outbox.commit({ idempotencyKey: 'k', writes: puts(97), events });
    expect(sent[0].TransactItems).toHaveLength(100);
  });

  it('takes an item and an envelope of just the limit, with room kept for any version', async () => {
    const item = (over) => ({ writes: [put('a', { t: 'x'.repeat(409_596 + over) })] });
    await outbox.commit(item(0));
    expect(await refusal(item(1))).toMatch(/409601 bytes/);

    const aggregate = { type: 't', id: 'i', version: 1 };
    const sized = (length) => ({ events: [event({ aggregate }, 'x'.repeat(length))] });
    await outbox.commit(sized(0));
    const empty = sent[0].TransactItems[1].Put.Item.envelope.S.length;
    const room = 401_408 - empty - (2 * `${Number.MAX_SAFE_INTEGER}`.length - '1null'.length);
    await outbox.commit(sized(room));
    expect(await refusal(sized(room + 1))).toMatch(/401409 bytes with its envelope/);
  });

  it('takes a type of 128 characters and no more', () => {
    const define = (length) =>
      defineEvent({ source: 's', type: 'é'.repeat(length), schemaVersion: 1, schema: z.null() });
    expect(define(128).type).toHaveLength(128);
    expect(() => define(129)).toThrow(/129 characters; the limit is 128/);
  });

  it.each([
    ['an empty key', { idempotencyKey: '' }, /idempotencyKey.*not empty/],
    ['an empty part of a key', { idempotencyKey: ['tenant', undefined] }, /idempotencyKey.*not empty/],
    ['a long key', { idempotencyKey: 'k'.repeat(1025) }, /1025 bytes; the limit is 1024/],
    ['a misspelt option', { event: [] }, /no option "event"/],
    ['a plain object as an event', { events: [{ data: 1 }] }, /events\[0\] must be the result of/],
    ['a long id', { events: [event({ workflowId: 'é'.repeat(129) })] }, /workflowId has 258 bytes; the limit is 256/],
    ['a control character', { events: [event({ eventId: 'a\u001b[0m' })] }, /eventId holds a control character/],
    ['a time with no zone', { events: [event({ availableAt: '2030-01-01T10:00:00' })] }, /availableAt must be.*zone/],
    ['a day that does not exist', { events: [event({ availableAt: '2030-02-30T10:00:00Z' })] }, /availableAt must be/],
    ['an invalid Date', { events: [event({ availableAt: new Date('x') })] }, /availableAt must be/],
    [
      'a scheduled version',
      { events: [event({ availableAt: new Date(), aggregate: { type: 't', id: 'i', version: 1 } })] },
      /cannot go with availableAt/,
    ],
    ['a fractional version', { events: [event({ aggregate: { type: 't', id: 'i', version: 1.5 } })] }, /whole number/],
    [
      'versions out of order',
      { events: [2, 1].map((version) => event({ aggregate: { type: 't', id: 'i', version } })) },
      /events\[1\].aggregate.version must follow/,
    ],
    [
      'one event twice',
      { events: [event({ eventId: 'e' }), event({ eventId: 'e' })] },
      /events\[1\].eventId is in this commit twice/,
    ],
    ['a deep payload', { events: [event({}, nested(100))] }, /LIMIT_EXCEEDED.*100 levels/],
    ['a payload over one item', { events: [event({}, 'é'.repeat(201_000))] }, /LIMIT_EXCEEDED.*401408.*payloadBucket/],
    [
      'a payload that fits only without its envelope',
      { events: [event({}, 'x'.repeat(401_300))] },
      /with its envelope; the limit is 401408/,
    ],
    ['a sparse array of a billion', { events: [event({}, new Array(1e9))] }, /body\[0\] is undefined/],
    [
      'over 4 MB',
      { events: Array.from({ length: 11 }, () => event({}, 'x'.repeat(390_000))) },
      /The commit has \d+ bytes; the limit is 4194304/,
    ],
    [
      'an item over 400 KB',
      { writes: [put('a', { text: 'x'.repeat(410_000) })] },
      /writes\[0\].Put.Item has \d+ bytes; the limit is 409600/,
    ],
    ['a deep item', { writes: [put('a', { deep: nested(33) })] }, /33 levels or more; the limit is 32/],
    ['a misspelt event option', { events: [event({ workflow: 'w' })] }, /events\[0\] has no option "workflow"/],
    ['a misspelt aggregate', { events: [event({ aggregate: { type: 't', id: 'i', v: 1 } })] }, /has no option "v"/],
    ['changes that are no list', { increments: {} }, /increments must be an array/],
    ['an unknown ifTooLate', { cancel: [{ eventId: 'a', ifTooLate: 'skip' }] }, /must be 'fail' or 'ignore'/],
    ['an event and its cancellation', { events: [event({ eventId: 'e' })], cancel: ['e'] }, /cancelled by its own/],
    ['too many cancellations', { cancel: Array.from({ length: 101 }, (_, at) => `${at}`) }, /101 cancellations/],
    ['a signal that is none', { signal: null }, /must be an AbortSignal/],
    ['a large result', { idempotencyKey: 'k', result: 'x'.repeat(65_535) }, /65537 bytes; the limit is 65536/],
    ['a marshalled item', { writes: [{ Put: { TableName: 'T', Item: { pk: { S: 'a' } } } }] }, /already marshalled/],
    [
      'a write that lacks a part',
      { writes: [{ Update: { TableName: 'T', Key: { pk: 'a' } } }] },
      /no UpdateExpression/,
    ],
    ['an item that holds itself', { writes: [put('a', cycle)] }, /refers to itself/],
    ['an imprecise number', { writes: [put('a', { n: 2 ** 60 })] }, /Use a BigInt/],
    [
      'a long expression',
      { writes: [{ Delete: { TableName: 'T', Key: { pk: 'a' }, ConditionExpression: 'x'.repeat(4097) } }] },
      /4097 bytes; the limit is 4096/,
    ],
    ['a result that would change', { idempotencyKey: 'k', result: { at: new Date() } }, /INVALID_ARGUMENT: result.at/],
  ])('refuses %s', async (_name, input, message) => {
    expect(await refusal(input)).toMatch(message);
  });

  it('names the field that breaks a schema, and not its value', async () => {
    const message = await refusal({ events: [Changed.create({ id: 'a', fail: 'card-4242' })] });
    expect(message).toContain('events[0].data.fail breaks the schema of thing.changed@1');
    expect(message).not.toContain('4242');
  });
});
