// A value reaches DynamoDB and comes back as it was, or the commit says why not.
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, NumberValue } from '@aws-sdk/lib-dynamodb';
import { marshall } from '@aws-sdk/util-dynamodb';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { defineEvent } from '../../lib/index.js';
import { joinKey, splitKey } from '../../lib/store/dynamo/keys.js';
import { itemBytes } from '../../lib/store/dynamo/sizes.js';
import { prepareWrite } from '../../lib/store/writes/writes.js';
import { receiptKeyOf } from '../../lib/writer/idempotency.js';
import { unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: [] });
const LENIENT = { convertClassInstanceToMap: true, removeUndefinedValues: true, convertEmptyValues: true };
const stored = (value, options?) =>
  prepareWrite({ Put: { TableName: 'T', Item: { pk: 'a', value } } }, 0, options).Put.Item.value;
const put = (Item, more?) => ({ Put: { TableName: t.tables.domain, Item, ...more } });
const putRaw = (table, Item) =>
  new DynamoDBClient(t.aws.clientConfig).send(new PutItemCommand({ TableName: t.tables[table], Item }));
const documentClient = (options) => DynamoDBDocumentClient.from(new DynamoDBClient(t.aws.clientConfig), options);

class Secret {
  #value = 1;
  get value() {
    return this.#value;
  }
}

describe('on the way in', () => {
  it.each([
    ['a Date', new Date(0), 'is a Date'],
    ['a RegExp', /a/, 'would be left out'],
    ['a URL', new URL('https://example.com'), 'would be left out'],
    ['an Error', Object.assign(new Error('why'), { code: 1 }), 'would be left out'],
    ['a promise', Promise.resolve(1), 'would be left out'],
    ['a Blob', new Blob(['a']), 'would be left out'],
    ['private fields', new Secret(), 'would be left out'],
    ['a wrapped set', Object.assign(new Secret(), { wrapperName: 'Set', values: ['a'] }), 'wrapped set'],
    ['a mixed set', new Set(['a', 1]), 'only strings'],
    ['a set that holds an object', new Set(['a', {}]), 'only strings'],
    ['a Map with object keys', new Map([[{}, 1]]), 'distinct strings'],
    ['a Map whose keys collide', new Map().set(1, 1).set('1', 2), 'distinct strings'],
    ['a function in a list', [() => 1, 2], 'is a function'],
    ['half an emoji', '😀'.slice(0, 1), 'half a surrogate pair'],
    ['a __proto__ key', JSON.parse('{"__proto__":1}'), '__proto__'],
  ])('refuses %s, whatever the options', (_, value, why) => {
    const error = { code: 'INVALID_WRITE', path: 'writes[0].Put.Item.value', message: expect.stringContaining(why) };
    expect(() => stored([{ at: value }], LENIENT)).toThrow(expect.objectContaining(error));
  });

  it('refuses an empty slot, which would move the members after it', () => {
    expect(() => stored(Object.assign([], { 1: 'b' }))).toThrow('Item.value[0] cannot be stored: it is undefined');
  });

  it('keeps data that has a field named constructor', () => {
    expect(stored({ constructor: { name: 'String' } })).toEqual({
      M: { constructor: { M: { name: { S: 'String' } } } },
    });
  });

  it("takes another SDK copy's NumberValue for a number, and a class instance for a map if asked", () => {
    const foreign = Object.assign(Object.create({ toAttributeValue: () => ({ N: '1.5' }) }), { value: '1.5' });
    const instance = Object.assign(new Secret(), { amount: foreign });
    expect(stored(instance, LENIENT)).toEqual({ M: { amount: { N: '1.5' } } });
    expect(() => stored(instance)).toThrow('convertClassInstanceToMap');
  });

  it('stores inherited fields, and an instance that really is empty', () => {
    expect(stored(Object.create({ kept: 'a' }))).toEqual({ M: { kept: { S: 'a' } } });
    expect(stored(new (class Settings {})(), LENIENT)).toEqual({ M: {} });
  });

  it('marshals ordinary values just as the SDK does', () => {
    const setOf = (member) => fc.uniqueArray(member, { minLength: 1 }).map((members) => new Set(members));
    const leaf = fc.oneof(
      fc.string(),
      fc.integer(),
      fc.bigInt(),
      fc.boolean(),
      fc.constantFrom(null, 0.1),
      fc.uint8Array(),
      setOf(fc.string()),
      setOf(fc.integer()),
      setOf(fc.uint8Array()),
    );
    const fields = (member) => fc.dictionary(fc.constantFrom('a', 'b', 'S', ''), member);
    const value = fc.array(
      fc.oneof(
        leaf,
        fields(fc.oneof(leaf, fc.array(leaf))),
        fields(leaf).map((each) => new Map(Object.entries(each))),
      ),
    );
    const agrees = (value, options) => void expect(stored(value, options)).toEqual(marshall({ value }, options).value);
    fc.assert(fc.property(value, fc.constantFrom({}, LENIENT), agrees), { seed: 1 });
  });

  it('stores binary values of any kind, and what was staged as it was then', async () => {
    const pk = unique();
    const [bytes, map] = [Buffer.from([1, 2]), new Map([['a', 1]])];
    await t.writer().transact({}, (tx) => {
      tx.write(put({ pk, bytes, map, buffer: new Uint8Array([3]).buffer }));
      bytes.fill(0);
      map.clear();
    });
    const item = await t.get('domain', pk);
    expect([[...item.bytes], [...item.buffer], item.map]).toEqual([[1, 2], [3], { a: 1 }]);
  });

  it.each([{ TableName: 1n }, { ConditionExpression: {} }, { ExpressionAttributeNames: { '#a': 1n } }])(
    'refuses a field that the SDK could not encode, and does not call the outcome unknown (%#)',
    async (fields) => {
      const commit = t.writer().commit({ writes: [put({ pk: 'a' }, fields)] });
      await expect(commit).rejects.toMatchObject({
        code: 'INVALID_WRITE',
        path: `writes[0].Put.${Object.keys(fields)}`,
      });
    },
  );
});

it("measures each kind of value by DynamoDB's rules", () => {
  const B = new Uint8Array(3);
  const sizes = [
    [{ S: 'é' }, 2],
    [{ N: '100' }, 2],
    [{ N: '-0.00123' }, 3],
    [{ NULL: true }, 1],
    [{ M: { ab: { B }, c: { B } } }, 14],
    [{ L: [{ B }, { B }] }, 11],
    [{ SS: ['ab', 'c'] }, 3],
    [{ NS: ['1', '123'] }, 5],
    [{ BS: [B, B] }, 6],
  ];
  expect(sizes.map(([value]) => [value, itemBytes({ '': value })])).toEqual(sizes);
});

it('gets the parts of a key back, whatever they hold', () => {
  const parts = ['a#b', '%23', '', '%41'];
  expect(splitKey(joinKey(...parts))).toEqual(parts);
});

describe('on the way out', () => {
  const [fine, huge] = ['0.12345678901234567890123', '12345678901234567890.5'];
  const failing = () => {
    throw new Error('cannot read');
  };

  it.each([undefined, failing])('reports a failed condition with every digit of its item (%#)', async (wrapNumbers) => {
    const pk = unique();
    const numbers = {
      fine: { N: fine },
      huge: { N: huge },
      whole: { N: '9007199254740993' },
      small: { N: '0.0000001' },
    };
    await putRaw('domain', { pk: { S: pk }, ...numbers });
    const condition = {
      ConditionExpression: 'attribute_not_exists(pk)',
      ReturnValuesOnConditionCheckFailure: 'ALL_OLD',
    };
    const writer = t.writer({ client: documentClient({ unmarshallOptions: { wrapNumbers } }) });
    const error = await writer.commit({ writes: [put({ pk }, condition)] }).catch((thrown) => thrown);
    expect(error.code).toBe('CONDITION_FAILED');
    const exact = { fine: NumberValue.from(fine), huge: NumberValue.from(huge), whole: 9007199254740993n, small: 1e-7 };
    expect(error.item).toEqual({ pk, ...exact });
  });

  it('replays a receipt with a foreign number, and names one that is damaged', async () => {
    const idempotencyKey = unique();
    await t.writer().commit({ idempotencyKey, result: 1 });
    const receipt = marshall(await t.get('outbox', receiptKeyOf(idempotencyKey)));
    await putRaw('outbox', { ...receipt, added: { N: huge } });
    expect(await t.writer().commit({ idempotencyKey })).toMatchObject({ duplicate: true, result: 1 });
    for (const damage of [{ result: { S: '{' } }, { committedAt: { S: 'noon' } }, { eventIds: { N: '1' } }]) {
      await putRaw('outbox', { ...receipt, ...damage });
      const error = { code: 'UNSUPPORTED_FORMAT', message: expect.stringContaining('has been used') };
      await expect(t.writer().commit({ idempotencyKey })).rejects.toMatchObject(error);
      await expect(t.writer().transact({ idempotencyKey }, () => 1)).rejects.toMatchObject(error);
    }
  });

  it.each([
    ['is another, though its payload names this one', '{"source":"b","data":{"source":"a","eventId":"x"}}', true],
    ['is this one, spelt with spaces and escapes', '{ "eventId": "x", "source": "\\u0061" }', false],
    ['cannot be read', '{"source":"b"', false],
  ])("judges a reused id when the stored event's source %s", async (_, envelope, allowed) => {
    const eventId = unique();
    await t.put('outbox', { pk: `event#${eventId}`, kind: 'event', format: 1, status: 'published', envelope });
    const Noted = defineEvent({ source: 'a', type: 'noted', schemaVersion: 1, schema: z.any() });
    const code = await t.commit(Noted.create({}, { eventId })).then(
      () => undefined,
      (error) => error.code,
    );
    expect(code).toBe(allowed ? undefined : 'DUPLICATE_EVENT_ID');
  });
});
