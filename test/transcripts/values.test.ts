import { NumberValueImpl } from '@aws-sdk/util-dynamodb';
import { RecentIdentities } from '../../lib/archive/identities.js';
import { EffectDurations } from '../../lib/consumer/effects/durations.js';
import { framesOf, originOf } from '../../lib/consumer/failure/error-origin.js';
import { errorText } from '../../lib/consumer/failure/error-text.js';
import { withoutPayload } from '../../lib/consumer/handler/redaction.js';
import { OutboxError, PermanentError, RetryLaterError } from '../../lib/index.js';
import { conditionOf, TableKeys } from '../../lib/store/dynamo/item-names.js';
import { joinKey, splitKey } from '../../lib/store/dynamo/keys.js';
import { exactNumber } from '../../lib/store/dynamo/numbers.js';
import { actionBytes, itemBytes } from '../../lib/store/dynamo/sizes.js';
import { prepareIncrements } from '../../lib/store/writes/increments.js';
import { Marshaller } from '../../lib/store/writes/values.js';
import { prepareWrite, toPlainItem, withSetsUnordered } from '../../lib/store/writes/writes.js';
import { requestFingerprint } from '../../lib/writer/fingerprints.js';
import { times } from './support/items.js';
import { print } from './support/print.js';
import { placed, transcript } from './support/world.js';

const [TableName, Key] = ['domain', { pk: 'a' }];
const nested = (depth, wrap = (inner) => [inner]) => times(depth, () => wrap).reduce((inner, next) => next(inner), 1);
const cycle = {};
cycle.self = [cycle];
class Point {
  x = 1;
}
class Hidden {
  get x() {
    return 1;
  }
}

transcript("a caller's write is checked, and marshalled once", async (w) => {
  const names = { '#a': 'a', '#b': undefined };
  for (const write of [
    {
      Put: {
        TableName,
        Item: { ...Key, S: 'a' },
        ReturnValues: 'NONE',
        ToolboxItem: {},
        ReturnConsumedCapacity: 'NONE',
        ReturnItemCollectionMetrics: 'NONE',
        other: undefined,
      },
      Delete: undefined,
    },
    {
      Update: {
        TableName,
        Key,
        UpdateExpression: 'u',
        ConditionExpression: 'c',
        ExpressionAttributeNames: names,
        ExpressionAttributeValues: { ':a': 1 },
        ReturnValuesOnConditionCheckFailure: 'ALL_OLD',
      },
    },
    { Delete: { TableName, Key } },
    { ConditionCheck: { TableName, Key, ConditionExpression: 'c' } },
    ...[null, [], {}, { params() {} }, { params: 1 }, { TransactItems: [] }, { TableName }, { Put: {}, Delete: {} }],
    ...['Put', 'Update', 'Delete', 'ConditionCheck'].flatMap((name) => [
      { [name]: {} },
      { [name]: { TableName } },
      { [name]: { TableName, Key } },
    ]),
    { Delete: { TableName, Key }, ConditionExpression: 'c' },
    { ConditionCheck: { TableName, Key, ConditionExpression: 'c', Condition: 'c' } },
    ...[
      {},
      { pk: { S: 'a' }, n: { NULL: true } },
      { pk: { S: 'a' }, n: 1 },
      { pk: { S: 'a', N: '1' } },
      { pk: { Sx: 1 } },
      { pk: { xS: 1 } },
      'a',
    ].map((Item) => ({ Put: { TableName, Item } })),
    ...[
      'TableName',
      'UpdateExpression',
      'ConditionExpression',
      'ReturnValuesOnConditionCheckFailure',
      'ExpressionAttributeNames',
      'ExpressionAttributeValues',
    ].map((field) => ({ Update: { TableName, Key, UpdateExpression: 'u', [field]: 1 } })),
    { Delete: { TableName, Key, ExpressionAttributeNames: { '#a': 'a', '#b': 1 } } },
    ...[4096, 4097].flatMap((length) =>
      ['UpdateExpression', 'ConditionExpression'].map((field) => ({
        Update: { TableName, Key, UpdateExpression: 'u', [field]: 'x'.repeat(length) },
      })),
    ),
    ...[409_596, 409_597, 819_192, 819_193].map((length) => ({
      Put: { TableName, Item: { ...Key, t: 'x'.repeat(length) } },
    })),
    ...[4_194_300, 4_194_301].map((length) => ({
      Delete: { TableName, Key, ExpressionAttributeValues: { ':t': 'x'.repeat(length) } },
    })),
  ]) {
    await w.step(print(write).slice(0, 60), () => prepareWrite(write, 2));
  }
  const prepared = prepareWrite({ Delete: { TableName, Key, ExpressionAttributeNames: names } }, 0);
  names['#a'] = 'changed later';
  await w.step('its names are a copy', () => prepared);
});

transcript('a value is stored as it is, or refused', async (w) => {
  const bytes = new Uint8Array([1, 2]);
  const shared = {};
  const values = {
    plain: [
      null,
      true,
      1,
      2n,
      'a',
      '',
      bytes,
      bytes.buffer,
      NumberValueImpl.from('1.0'),
      Object('a'),
      Object(1),
      Object(true),
      shared,
      shared,
    ],
    maps: [
      new Map([
        [1, 1],
        [2n, 2],
        [true, 3],
        ['a', 4],
      ]),
      Object.create({ inherited: 1 }),
      { method() {} },
      Object.create(null),
    ],
    sets: [new Set(['a', '']), new Set([1, 2n]), new Set([bytes])],
    'a hole': [1, undefined, 2],
    'a missing field': { a: undefined },
    'a function': [1, () => {}],
    'a symbol': { a: Symbol() },
    NaN: Number.NaN,
    imprecise: 2 ** 60,
    'half a pair': '\ud800',
    'half a pair in a key': { '\ud800': 1 },
    date: new Date(0),
    error: Object.assign(new Error(), { a: 1 }),
    instance: new Point(),
    'an empty instance': new (class Empty {})(),
    'a subclass of a built-in': new (class Cache extends WeakMap {})(),
    'hidden content': new Hidden(),
    regexp: /a/,
    'no number': { __proto__: { toAttributeValue: () => ({ S: 'a' }), constructor: undefined } },
    'a wrapped set': Object.assign(new Point(), { wrapperName: 'Set' }),
    'an object as a key': new Map([[{}, 1]]),
    'a key twice': new Map([
      [1, 1],
      ['1', 2],
    ]),
    __proto: JSON.parse('{"__proto__":1}'),
    'an empty set': new Set(),
    'a mixed set': new Set([1, 'a']),
    'a set of sets': new Set([new Set()]),
    cycle,
    '32 levels': { deep: nested(31) },
    '33 levels': nested(33),
    'much binary': new Uint8Array(819_200),
    'many members': times(410_000, () => null),
  };
  const lenient = { removeUndefinedValues: true, convertEmptyValues: true, convertClassInstanceToMap: true };
  for (const [title, value] of Object.entries(values)) {
    const outcomes = [undefined, lenient].map((options) => {
      try {
        return print(new Marshaller(1, 'writes[1].Put.Item', options).attributes({ value, absent: undefined }));
      } catch (error) {
        return print(error);
      }
    });
    await w.step(title, () =>
      [...new Set(outcomes)].forEach((outcome) => void w.note(outcome.replaceAll('\ud800', '?'))),
    );
  }
});

transcript('increments on one item become one update', async (w) => {
  const add = (by, fields = {}) => ({ TableName, Key, by, ...fields });
  const many = (count, prefix = 'a') => Object.fromEntries(times(count, (n) => [`${prefix}${n}`, 1]));
  const bytes = new Uint8Array([1]);
  const update = prepareWrite({ Delete: { TableName, Key: { pk: 'b' } } }, 0);
  const overwrite = prepareWrite({ Put: { TableName, Item: Key } }, 1);
  for (const [title, increments, writes = []] of [
    ['summed', [add({ n: Number.MAX_SAFE_INTEGER }), add({ n: 2, m: -1 })], [update]],
    [
      'whatever the order of the key',
      [add({ n: 1 }, { Key: { a: 1, b: bytes } }), add({ n: 1 }, { Key: { b: bytes, a: 1 } })],
    ],
    ['apart by type', [{ pk: '1' }, { pk: 1 }, { pk: bytes }, { pk: 'AQ==' }].map((Key) => add({ n: 1 }, { Key }))],
    ['on a written item', [add({ n: 1 }, { Key: { pk: 'c' } }), add({ n: 1 }), add({ n: 1 })], [update, overwrite]],
    ...[null, add({ n: 1 }, { Condition: 1 }), add({ n: 1 }, { TableName: '' }), add({ n: 1 }, { TableName: 1 })].map(
      (each) => ['wrong', [each]],
    ),
    ...[
      'a',
      {},
      { a: 1, b: 1, c: 1 },
      { pk: 'a', sk: true },
      { pk: '' },
      { pk: new Uint8Array() },
      { pk: Symbol() },
    ].map((Key) => ['a wrong key', [add({ n: 1 }, { Key })]]),
    ...[1, {}, { '': 1 }, { '\ud800': 1 }, { pk: 1 }, { n: 0.5 }, { ...many(100), n: 0.5 }].map((by) => [
      'a wrong amount',
      [add(by)],
    ]),
    ['101 attributes in all', [add(many(100)), add({ n: 1 })]],
  ]) {
    await w.step(title, () => prepareIncrements(increments, writes));
  }
  await w.step(
    'no more items are read than show that there are too many',
    () =>
      prepareIncrements(
        times(200, (n) => add({ n: 1 }, { Key: { pk: `${n}` } })),
        [],
      ).length,
  );
});

transcript("an action's item, condition and size", async (w) => {
  const key = { sk: { N: '1' }, pk: { S: 'a' } };
  const ExpressionAttributeValues = { ':one': { N: '1' }, ':unused': { S: 'x' } };
  const actions = [
    { Put: { TableName: 'a', Item: { ...key, more: { S: 'x' } }, ExpressionAttributeValues } },
    { Update: { TableName: 'a', Key: key, ConditionExpression: 'n = :one', ExpressionAttributeValues } },
    { Put: { TableName: 'a', Item: { pk: key.pk } } },
    { Put: { TableName: 'unknown', Item: key } },
    { Put: { TableName: 'own', Item: key } },
    { Delete: { TableName: 'b', Key: { pk: { B: new Uint8Array([1]) } }, ConditionExpression: 'n = :missing' } },
    { ConditionCheck: { TableName: 'c', Key: key, ConditionExpression: 'attribute_exists(pk)' } },
  ];
  const keys = new TableKeys();
  keys.addOwnTable('own');
  await w.step('each', () =>
    keys
      .itemsOf(actions)
      .map((item, at) => ({ item, condition: conditionOf(actions[at]), bytes: actionBytes(actions[at]) })),
  );
  const B = new Uint8Array(3);
  for (const value of [
    { S: 'é' },
    { S: '' },
    ...['0', '100', '-0.00123', '12345e10', '1E5', '1001'].map((N) => ({ N })),
    { B },
    { NULL: true },
    { M: { ab: { B }, c: { B } } },
    { L: [{ B }, { B }] },
    { SS: ['ab', 'c'] },
    { NS: ['1', '123'] },
    { BS: [B, B] },
  ]) {
    await w.step(`the size of ${print(value)}`, () => itemBytes({ '': value }));
  }
});

transcript('numbers and keys come back as they were', async (w) => {
  for (const text of [
    '1.50',
    '1e-7',
    '0.0000001',
    '9007199254740991',
    '-9007199254740993',
    '9007199254740992',
    '0.12345678901234567891',
    '1e30',
    '10000000000000000.5',
  ]) {
    await w.step(text, () => exactNumber(text));
  }
  const reading = (wrapNumbers) => ({ config: { translateConfig: { unmarshallOptions: { wrapNumbers } } } });
  for (const client of [undefined, {}, reading(true), reading((text) => `own ${text}`), reading(BigInt)])
    await w.step('an item', () => toPlainItem({ n: { N: '1.5' } }, client));
  const key = joinKey('a#b', '%23', 1, '%41');
  await w.step(key, () => splitKey(key));
  await w.step('sets in a fingerprint', () =>
    print(
      [
        ['SS', [1]],
        ['NS', [1]],
        ['BS', [1]],
        ['SS', 1],
        ['xSS', [1]],
        ['SSx', [1]],
      ].map(([name, value]) => withSetsUnordered(name, value)),
    ),
  );
});

transcript('a fingerprint never changes', async (w) => {
  const bytes = new Uint8Array([1, 2]);
  const twice = {};
  for (const [title, request] of Object.entries({
    null: null,
    fields: { b: [1, 'a', undefined, null, 2n], a: { skipped: undefined, symbol: Symbol() }, c: true },
    lists: [[], {}, [[twice, twice]]],
    symbol: Symbol(),
    sets: [
      new Set([2, 1, undefined]),
      new Map([
        ['b', 1],
        ['a', new Set()],
      ]),
    ],
    binary: [
      bytes,
      Buffer.from(bytes),
      bytes.buffer,
      { toJSON: () => bytes },
      new Uint8Array(65_536),
      new Uint8Array(65_537),
    ],
    toJSON: [new Date(0), { a: { toJSON: (key) => key } }, { toJSON: 1 }, new Set([{ toJSON: (key) => key }])],
    others: [new URLSearchParams('a=1'), new Point(), Object.create(null)],
    cycle: [cycle, new Set([cycle])],
    long: times(3, () => 'x'.repeat(40_000)),
    '1,000 levels': nested(1000),
    '1,001 levels': nested(1001),
    'sets in sets': nested(30, (inner) => new Set([inner])),
    'too many values': Array(10_000_001),
    'a function': { a() {} },
    'hidden content': new Hidden(),
    regexp: /a/,
  })) {
    await w.step(title, () => requestFingerprint(request));
  }
});

transcript("what is kept of a handler's error", async (w) => {
  const at = (...frames) =>
    Object.assign(new Error('at 1:2'), {
      stack: `Error: at 1:2${frames.map((frame) => `\n    at ${frame}`).join('')}`,
    });
  for (const frame of [
    'async Class.run [as go] (/a/b c/file.js:10:20)',
    'file:///a/index.mjs:1:2',
    'C:\\a\\b.js:1:2',
    'new Thing (b.js:1:2)',
    'é (b.js:1:2)',
    'f (/a/é.js:1:2)',
    'f (b.js:1:2) more',
    'Array.map (<anonymous>)',
    `f (/${'x'.repeat(1000)}/b.js:1:2)`,
    'f (/anode:/b.js:1:2)',
  ]) {
    await w.step(print(frame), () => originOf(at('node:internal/a:1:2', 'f (node:fs:1:2)', frame)));
  }
  class Declined extends Error {}
  const permanent = (cause) => Object.assign(new PermanentError('No.', { cause }), { stack: '' });
  const others = [
    placed(new Declined()),
    { name: 'Error' },
    undefined,
    new OutboxError('TIMEOUT', 'Late.'),
    permanent(placed(new PermanentError('First.'))),
    permanent(placed(new Error())),
  ];
  await w.step('by class', () => others.map(originOf));
  const quoting = Object.assign(new Error('a\n    at secret:1:2'), {
    stack: 'Error: a\n    at secret:1:2\n    at f (b.js:11:22)\n     at g:1:2',
  });
  await w.step('frames', () =>
    print(
      [
        quoting,
        { stack: 'a', message: 'b' },
        { stack: 1, message: '' },
        { stack: '1', message: 1 },
        { stack: 'a', message: 'a' },
      ].map(framesOf),
    ),
  );
  const describers = [
    undefined,
    () => '',
    () => 1,
    () => Promise.reject(new Error()),
    () => 'a\n\tb',
    () => 'x'.repeat(251),
    (error) => error.a.b,
  ];
  await w.step('described', () => describers.map((describe) => errorText(new RangeError(), describe)));

  const json = JSON.stringify({
    a: ['secret', 'secret-longer', 'short', null, { n: 1234567 }],
    b: 'longer-tail',
    c: 'y'.repeat(30),
    d: 'secreX',
  });
  for (const text of [
    'Nothing short.',
    'secret, secret-longer-tail and 1234567',
    'secretsecret',
    'x'.repeat(2000),
    'x'.repeat(2001),
    `${'x'.repeat(1990)}${'y'.repeat(30)}`,
    `${'x'.repeat(1990)}${'y'.repeat(30)}!`,
  ]) {
    await w.step('redacted', () => withoutPayload(new PermanentError(text), json));
  }
  await w.step('a wait, and a foreign error', () =>
    [new RetryLaterError('secret', { afterSeconds: 5 }), new RangeError('secret')].map((error) =>
      withoutPayload(error, json),
    ),
  );
});

transcript('what a process remembers is bounded', async (w) => {
  const durations = new EffectDurations();
  const needed = (...names) => names.map((name) => Math.round(durations.neededMs(name)));
  durations.add('quick', 0);
  await w.step('one quick call', () => needed('quick', 'new'));
  durations.add('slow', 2000);
  durations.add('slow', 0);
  durations.add('quick', 0);
  await w.step('a slow one, and a quick one after it', () => needed('slow', 'new'));
  times(98, (n) => durations.add(`${n}`, 0));
  await w.step('100 names', () => needed('slow', 'quick'));
  durations.add('one more', 0);
  await w.step('101 names', () => needed('slow', 'quick'));

  const recent = new RecentIdentities();
  const add = (n) => recent.add({ source: 'shop', eventId: `${n}` });
  times(40_000, add);
  await w.step('the first of 40,000 events, and then of one more', () => [add(1), add(40_001), add(20_001), add(1)]);
});
