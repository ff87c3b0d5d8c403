import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { vi } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { createOutbox } from '../../lib/index.js';
import { receiptKey } from '../../lib/store/outbox/receipts.js';
import type { WriterTransaction } from '../../lib/writer/staging.js';
import { Placed, put, UNUSED } from './support/consumer.js';
import { DAMAGED, event, itemsOf, NEWER, times } from './support/items.js';
import { print, T } from './support/print.js';
import { awsError, transcript } from './support/world.js';

function writer(w, options = {}) {
  const { client, clock, logger } = w;
  const outbox = createOutbox({ tableName: 'outbox', client, s3Client: client, clock, logger, ...options });
  return {
    ...itemsOf(w),
    outbox,
    commit: (title, input) => w.step(title, () => outbox.commit(input)),
    transact: (title, input, decide) => w.step(title, () => outbox.transact(input, decide)),
    envelope: (id) =>
      w.step(`the envelope of ${id}`, async () => JSON.parse((await w.get('outbox', `event#${id}`)).envelope)),
  };
}
const placed = (eventId, options = {}, data = {}) => Placed.create(data, { eventId, ...options });
const numbered = (eventId, version, more = {}) =>
  placed(eventId, { aggregate: { type: 'order', id: 'a', version, ...more } });
const fromBank = (eventId, options = {}) => ({
  ...placed(eventId, options),
  definition: { ...Placed, source: 'bank' },
});

transcript('a commit stores its events with their context, beside its writes', async (w) => {
  vi.stubEnv('_X_AMZN_TRACE_ID', 'Root=1;Lineage=abc:0;Sampled=1');
  const o = writer(w);
  const artifacts = [{ uri: 's3://files/a', sha256: 'a'.repeat(64), more: 1 }];
  const context = {
    workflowId: 'w',
    correlationId: 'c',
    causationId: 'e0',
    hops: 2,
    operationId: 'o',
    approvalRef: 'r',
    artifacts,
    metadata: { a: 'b' },
  };
  const events = [
    placed('e1', { ...context, trace: { tracestate: 's', more: 1 }, aggregate: { type: 'order', id: 'a' } }),
    placed('e2', { trace: undefined, availableAt: new Date(T + HOUR) }),
    placed('e3', { availableAt: '2027-03-01T11:00:00Z' }),
  ];
  await o.commit('three events', { writes: [put('a')], events, result: 1 });
  for (const id of ['e1', 'e2', 'e3']) await o.envelope(id);
  await o.commit('nothing', {});
  await writer(w, { trace: () => ({ xray: 1 }) }).commit('with a trace that is no text', {});
  vi.stubEnv('_X_AMZN_TRACE_ID', '');
  const large = writer(w, { payloadBucket: 'payloads', payloadThresholdBytes: 3 });
  await large.commit('payloads at and over the threshold', { events: [placed('e4', {}, 123), placed('e5', {}, 1234)] });
  await large.envelope('e5');
  const roomFor = (id, aggregate = {}) =>
    401_408 - JSON.stringify({ ...event(id, { data: '' }), eventType: 'placed', ...aggregate }).length;
  const widest = {
    aggregate: { type: 'order', id: 'a', version: Number.MAX_SAFE_INTEGER, previousVersion: Number.MAX_SAFE_INTEGER },
  };
  const loose = { aggregate: { type: 'order', id: 'a' } };
  for (const over of [0, 1]) {
    await o.commit(`${over} bytes over an item`, {
      events: [placed(`l${over}`, loose, 'x'.repeat(roomFor('l0', loose) + over))],
    });
    await o.commit('with room for any version', {
      events: [
        placed(`v${over}`, { aggregate: { ...loose.aggregate, version: 1 } }, 'x'.repeat(roomFor('v0', widest) + over)),
      ],
    });
    await writer(w, { payloadBucket: 'payloads', payloadThresholdBytes: 500_000 }).commit('with a bucket', {
      events: [placed(`b${over}`, {}, 'x'.repeat(roomFor('b0') + over))],
    });
  }
  await o.commit('a payload over an item', { events: [placed('e6', {}, 'x'.repeat(401_408))] });
  await large.commit('a payload over 10 MB', { events: [placed('e6', {}, 'x'.repeat(10_485_760))] });
});

transcript('a commit that is wrong is refused before any request', async (w) => {
  const o = writer(w);
  const aggregate = { type: 'order', id: 'a' };
  for (const options of [
    { other: 1 },
    { hops: -1 },
    { metadata: { a: 1 } },
    { availableAt: null },
    { availableAt: {} },
    { availableAt: 'soon' },
    { aggregate: { ...aggregate, v: 1 } },
    { aggregate: { id: 'a' } },
    { aggregate: { ...aggregate, version: -1 } },
    { aggregate: { ...aggregate, version: 1 }, availableAt: new Date(T) },
  ]) {
    await o.commit(print(options), { events: [{ ...placed('e1'), options }] });
  }
  for (const cancel of [[''], [null], [{}], [{ eventId: 'a', other: 1 }], [{ eventId: 'a', ifTooLate: 'skip' }], 'a'])
    await o.commit(`cancel ${print(cancel)}`, { cancel });
  for (const idempotencyKey of ['', [], ['a', ''], [1], '\ud800', ['x'.repeat(1000), 'y'.repeat(25)]])
    await o.commit('a key', { idempotencyKey });
  for (const [title, input] of Object.entries({
    'another option': { write: [] },
    'writes that are no list': { writes: {} },
    'events that are no list': { events: {} },
    'no event': { events: [null] },
    'an event with no id': { events: [{ ...placed('e1'), eventId: '' }] },
    'an event twice': { events: [placed('e1'), placed('e1')] },
    'an event and its cancellation': { events: [placed('e1')], cancel: ['e1'] },
    'no signal': { signal: null },
    'a result that JSON changes': { idempotencyKey: 'k', result: { at: new Date(T) } },
    'a result too large': { idempotencyKey: 'k', result: 'x'.repeat(65_536) },
    'a request of no class': { idempotencyKey: 'k', request: Object.create(Object.create(Object.create(null))) },
    'a request that is opaque': { idempotencyKey: 'k', request: { body: Promise.resolve() } },
    '101 things, before any is checked': {
      writes: times(34, () => null),
      events: times(34, () => null),
      cancel: times(33, (n) => `c${n}`),
    },
    '100 things, one of them wrong': {
      writes: times(34, () => null),
      events: times(33, () => null),
      cancel: times(33, (n) => `c${n}`),
    },
    '101 with the receipt and a head': {
      idempotencyKey: 'k',
      writes: times(97, (n) => put(`${n}`)),
      events: [numbered('e1', 1)],
      cancel: ['c', 'c'],
    },
    'too many cancellations': { cancel: [...times(101, (n) => `c${n}`), null] },
    'over 4 MB': {
      writes: times(11, (n) => ({ Put: { TableName: 'domain', Item: { pk: `${n}`, text: 'x'.repeat(400_000) } } })),
    },
  })) {
    await o.commit(title, input);
  }
  for (const [input, decide] of [[{ writes: [] }, () => {}], [{ maxAttempts: 0 }, () => {}], [{}]])
    await o.transact('transact', input, decide);
  const counts = [
    'payloadThresholdBytes',
    'leaseSeconds',
    'eventRetentionSeconds',
    'receiptRetentionSeconds',
    'timeoutMs',
    'requestTimeoutMs',
  ];
  for (const name of ['other', ...counts]) await w.step(name, () => createOutbox({ [name]: 0 }));
});

transcript("a writer's options go over what grantWrite set", async (w) => {
  const granted = {
    name: 'Orders',
    tableName: 'outbox',
    leaseSeconds: 1,
    eventRetentionSeconds: 2,
    receiptRetentionSeconds: 3,
    payloadBucket: 'granted',
    payloadThresholdBytes: 1,
  };
  let count = 0;
  async function commit(title, options, ...settings) {
    vi.stubEnv('OUTBOX_WRITERS', settings.length > 0 ? JSON.stringify(settings) : undefined);
    await writer(w, { tableName: undefined, ...options }).commit(title, {
      idempotencyKey: `k${++count}`,
      events: [placed(`e${count}`)],
    });
  }
  const second = { ...granted, name: 'Stock', tableName: 'outbox2', payloadBucket: undefined };
  await commit('with none', {});
  await commit('with one', {}, granted);
  await commit('and options', { leaseSeconds: 10, receiptRetentionSeconds: 30, payloadBucket: 'own' }, granted);
  await commit('with two', {}, granted, second);
  await commit('by name', { name: 'Stock' }, granted, second);
  await commit('by table', { tableName: 'outbox2' }, granted, second);
  await commit('by another table', { tableName: 'outbox2' }, granted);
});

transcript('versions follow the head, which a refusal corrects', async (w) => {
  const o = writer(w);
  const head = (version) => w.put('outbox', { pk: 'head#shop#order#a', kind: 'head', format: 1, version });
  for (const [title, ...events] of [
    ['the first two', numbered('a1', 1), placed('loose'), numbered('a2', 'next')],
    ['the next by number', numbered('a3', 3), numbered('a4', 4)],
    ['the next by reading', numbered('a5', 'next'), numbered('a6', 'next')],
    ['one that is taken', placed('other'), numbered('x', 6)],
    ['a gap', numbered('x', 8)],
    ['a gap that is allowed', numbered('a8', 8, { allowGap: true }), numbered('a10', 10, { allowGap: true })],
    ['but not backwards', numbered('x', 10, { allowGap: true })],
    ['out of order in one commit', numbered('x', 12), numbered('y', 11)],
    ['a number after next', numbered('x', 'next'), numbered('y', 12)],
    [
      'a start at any version',
      placed('b5', { aggregate: { type: 'order', id: 'b', version: 5 } }),
      placed('c0', { aggregate: { type: 'order', id: 'c', version: 0 } }),
    ],
  ]) {
    await o.commit(title, { events });
  }
  await o.envelope('a8');
  await o.envelope('b5');
  w.before('TransactWriteItems', () => head(11));
  await o.commit('overtaken once', { events: [numbered('a12', 'next')] });
  let version = 12;
  w.intercept(
    'TransactWriteItems',
    (answer) => {
      head(++version);
      return answer();
    },
    { times: Infinity },
  );
  await writer(w, { timeoutMs: 300 }).commit('overtaken every time', { events: [numbered('x', 'next')] });
  w.intercept(
    'TransactWriteItems',
    (answer) => {
      head(++version);
      return answer();
    },
    { times: 2 },
  );
  await o.commit('overtaken twice, with a gap allowed', { events: [numbered('a99', 99, { allowGap: true })] });
  w.cancel(['ConditionalCheckFailed']);
  await o.commit('refused with no item', { events: [numbered('x', 1)] });
  head(Number.MAX_SAFE_INTEGER);
  await o.commit('past the safe integers', { events: [numbered('x', 'next')] });
  for (const name of ['AccessDenied', 'ThrottlingException']) {
    w.fail('GetItem', name);
    await o.commit(`with the read met by ${name}`, { events: [numbered('x', 'next')] });
  }
  w.put('outbox', { pk: 'head#shop#order#a', kind: 'head', ...NEWER });
  await o.commit('with a head of a newer format', { events: [numbered('x', 'next')] });
});

transcript('an id is taken once for each source, and a cancellation can be too late', async (w) => {
  const o = writer(w);
  await o.commit('two sources in one commit', { events: [placed('e1'), fromBank('e1')] });
  await o.commit('the first again', { events: [placed('new'), placed('e1')] });
  await o.commit('the second again', { events: [fromBank('e1')] });
  o.stored(event('e2'));
  await o.commit('scheduled under a taken id', { events: [fromBank('e2', { availableAt: new Date(T + 1) })] });
  await o.commit('not scheduled', { events: [fromBank('e2', { availableAt: new Date(T) })] });
  for (const fields of [DAMAGED, { envelope: '{"source":1}' }, { envelope: undefined }]) {
    o.stored(event('bad'), fields);
    await o.commit('beside an event that cannot be read', { events: [fromBank('bad')] });
  }
  for (const id of ['s1', 's2']) o.stored(event(id), { status: 'scheduled' });
  o.stored(event('new'), NEWER);
  const ignored = (eventId) => ({ eventId, ifTooLate: 'ignore' });
  await o.commit('a cancellation', { cancel: ['s1'] });
  w.pass(SECOND);
  await o.commit('again', { cancel: [{ eventId: 's1', ifTooLate: 'fail' }] });
  for (const cancel of [
    [ignored('none'), 'e2'],
    ['none'],
    [ignored('e2'), 'e2'],
    [ignored('e2'), ignored('none')],
    [ignored('new')],
    [ignored('e2'), 's2'],
  ])
    await o.commit(print(cancel), { cancel });
});

transcript('an idempotency key gives the first receipt again, for the same request', async (w) => {
  const o = writer(w);
  const order = (fields = {}) => {
    const created = Placed.create(
      { n: 1 },
      { availableAt: new Date(T + HOUR), trace: { xray: `${w.clock.now()}` }, ...fields },
    );
    return { created, input: { idempotencyKey: ['tenant', 'k1'], writes: [put(created.eventId)], events: [created] } };
  };
  await o.outbox.commit(order().input);
  w.pass(1);
  await w.step('the same content under new ids', async () => (await o.outbox.commit(order().input)).duplicate);
  await o.commit('other content', order({ availableAt: new Date(T) }).input);
  const input = { idempotencyKey: 'k2', request: { n: 1 }, events: [numbered('a1', 1)], result: { id: 7 } };
  await o.commit('with a request', input);
  await o.commit('again, with other content', { ...input, events: [] });
  await o.commit('with another request', { ...input, request: { n: 2 } });
  await o.transact('through transact', { idempotencyKey: 'k2' }, () => w.note('decided'));
  await o.transact('with another request', { idempotencyKey: 'k2', request: 2 }, () => {});
  await o.transact('a transact that trusts its key', { idempotencyKey: 'k3' }, () => {});
  await o.commit('and a commit after it', { idempotencyKey: 'k3', writes: [put('a')] });
  await o.commit('the longest key', { idempotencyKey: 'x'.repeat(1024), events: [placed('e1')] });
  await o.outbox.commit({ idempotencyKey: 'k4' });
  const receipt = await w.get('outbox', receiptKey(['k4']));
  for (const change of [
    { fingerprintVersion: 2 },
    NEWER,
    { result: '{' },
    { committedAt: '1' },
    { committedAt: 9e15 },
    { eventIds: 1 },
    { versions: 1 },
  ]) {
    w.put('outbox', { ...receipt, ...change });
    await o.commit(`a receipt with ${print(change)}`, { idempotencyKey: 'k4' });
  }
  w.put('outbox', receipt);
  for (const idempotencyKey of ['k4', 'expired']) {
    w.cancel(['ConditionalCheckFailed']);
    await o.commit(`refused with no item, as ${idempotencyKey}`, { idempotencyKey });
  }
});

transcript("DynamoDB's answers become a retry, a result or an error", async (w) => {
  const o = writer(w, { timeoutMs: 250 });
  const tokens = () =>
    w.intercept(
      'TransactWriteItems',
      (answer, { ClientRequestToken }) => {
        w.note(`under ${ClientRequestToken}`);
        return answer();
      },
      { times: Infinity },
    );
  const writes = [put('a'), put('b')];
  const commit = (title, input = {}) => {
    tokens();
    return o.commit(title, { writes, ...input });
  };
  const invalid = (Message, Code = 'ValidationError') => ({ Code, Message });
  w.put('domain', { pk: 'taken', n: 1 });
  await o.commit('a condition fails', {
    writes: [put('a'), put('taken', { ...UNUSED, ReturnValuesOnConditionCheckFailure: 'ALL_OLD' })],
  });
  for (const codes of [
    ['TransactionConflict'],
    ['ThrottlingError', 'ConditionalCheckFailed'],
    [{}, 'ConditionalCheckFailed'],
    [{}, {}],
    ['None', invalid("Bad value: {'secret'}")],
    [invalid(undefined, 'ItemCollectionSizeLimitExceeded')],
    ['TransactionConflict', invalid("Value 'secret' at 'a.b' failed to satisfy constraint: Member must be short.")],
  ]) {
    w.cancel(codes);
    await commit(print(codes));
  }
  for (const codes of [
    ['TransactionConflict', 'ConditionalCheckFailed'],
    ['ConditionalCheckFailed', 'TransactionConflict'],
    ['None', 'ConditionalCheckFailed', 'TransactionConflict'],
    [invalid('Bad.')],
  ]) {
    w.cancel(codes);
    await commit(`with a receipt, ${print(codes)}`, { idempotencyKey: print(codes) });
  }
  for (const [name, status, fields] of [
    ['ValidationException', 400, { message: 'Invalid "secret".' }],
    ['AccessDenied'],
    ['ThrottlingException'],
    ['ThrottlingException', 400, { $metadata: { attempts: 2 } }],
    ['InternalFailure', 500],
    ['TransactionCanceledException'],
  ]) {
    w.fail('TransactWriteItems', name, { status, fields, times: 1 });
    await commit(`${name} once`);
  }
  for (const [name, status] of [['ThrottlingException'], ['InternalFailure', 500]]) {
    w.fail('TransactWriteItems', name, { status });
    await o.commit(`${name} for ever`, { writes });
  }
  const unanswered = (then) => {
    w.fail('TransactWriteItems', 'InternalFailure', { status: 500, times: 1 });
    return then();
  };
  unanswered(() => w.fail('TransactWriteItems', 'AccessDenied'));
  await commit('no answer, and then denied');
  unanswered(() => w.cancel(['TransactionConflict', 'ConditionalCheckFailed']));
  await commit('no answer, and then a conflict');
  unanswered(() => w.cancel(['None', 'ConditionalCheckFailed']));
  await commit('no answer, and then a condition');
  for (const [title, input] of Object.entries({
    'its event': { events: [placed('e1'), placed('e2')] },
    'its receipt': { idempotencyKey: 'k' },
  })) {
    w.intercept('TransactWriteItems', (_, { TransactItems }) =>
      w.client
        .send({ constructor: { name: 'TransactWriteItems' }, input: { TransactItems } })
        .then(() => Promise.reject(awsError('InternalFailure', 500))),
    );
    await o.commit(`it landed, as ${title} shows once its token is forgotten`, input);
  }
  await o
    .commit('the very same event, with every attempt answered', { events: [placed('e3')] })
    .then(() => o.commit('is a reuse', { events: [placed('e3')] }));
  unanswered(() => {});
  await o.commit("no answer, and then another's event", { events: [placed('e1', {}, 1)] });
  await o.commit('aborted', { writes, signal: AbortSignal.abort() });
  w.intercept('TransactWriteItems', () => w.stall(9 * MINUTE));
  await writer(w, { timeoutMs: HOUR, requestTimeoutMs: HOUR }).commit('no answer until its token is too old', {
    writes,
  });
  w.intercept('TransactWriteItems', () => w.stall(50));
  await writer(w, { requestTimeoutMs: 50 }).commit('a request that times out', { writes });
  w.cancel([invalid('Bad.')]);
  await o.transact('an increment is refused', {}, (tx) =>
    tx.increment({ TableName: 'domain', Key: { pk: 'a' }, by: { n: 1 } }),
  );
});

transcript('transact runs its function again after a conflict', async (w) => {
  const o = writer(w);
  w.put('domain', { pk: 'taken' });
  for (const id of ['s1', 's2']) o.stored(event(id), { status: 'scheduled' });
  const keys = ['taken', 'free'];
  await o.transact('once', {}, (tx) => {
    const write = put(keys.shift(), UNUSED);
    tx.write(write);
    write.Put.Item.pk = 'changed later';
    tx.emit(placed('e1'), numbered('a1', 1));
    ['s1', 's2'].forEach(tx.cancel);
    tx.cancel('none', { ifTooLate: 'ignore' });
    return keys.length;
  });
  await o.transact('every time', { maxAttempts: 2 }, (tx) => tx.emit(numbered('x', 1)));
  await o.transact('but not after another error', {}, (tx) => tx.emit(placed('e1')));
  const no = () => Promise.reject(new RangeError('No.'));
  await o.transact('a throw', { idempotencyKey: 'k1' }, no);
  await o.transact('a throw, because a concurrent call won', { idempotencyKey: 'k2' }, () =>
    o.outbox.transact({ idempotencyKey: 'k2' }, () => 7).then(no),
  );
  await o.transact('a throw, with no way to tell', { idempotencyKey: 'k3' }, () => {
    w.fail('GetItem', 'AccessDenied');
    return no();
  });
  await o.transact('a function that never ends', {}, () => w.stall(10_000));
});

transcript('work that a function leaves behind stops its commit, or is reported as lost', async (w) => {
  vi.spyOn(process.stdout, 'write').mockImplementation((line) => {
    w.note('print', JSON.parse(line));
    return true;
  });
  let kept: WriterTransaction;
  const decide = (id) => (tx) => {
    kept = tx;
    if (id) tx.emit(id === 'next' ? numbered('a1', 'next') : placed(id));
  };
  const late = () => {
    try {
      kept.write(put('late'));
    } catch (error) {
      w.note('the late caller gets', error);
    }
  };
  const o = writer(w);
  await o.transact('a commit', {}, decide('e1'));
  for (const title of ['a write after it', 'another']) await w.step(title, late);
  w.before('GetItem', late);
  await o.transact('a write before it is sent', {}, decide('next'));
  await w.step('and after that', late);
  for (const [name, status] of [
    ['InternalFailure', 500],
    ['AccessDenied', 400],
  ]) {
    w.fail('TransactWriteItems', name, { status });
    await writer(w, { timeoutMs: 10 }).transact(`a commit that meets ${name}`, {}, decide('e2'));
    await w.step('a write after it', late);
  }
  w.cancel(['ConditionalCheckFailed']);
  await o.transact('a write between two runs', {}, (tx) => {
    w.note('decide');
    decide()(tx);
    tx.write(put('a'));
    return void w.clock.sleep(0).then(late);
  });
  await o.transact('a function that threw', {}, (tx) => {
    decide()(tx);
    return Promise.reject(new RangeError('No.'));
  });
  await w.step('a write after it', late);
  vi.stubEnv('OUTBOX_WRITERS', JSON.stringify([{ tableName: 'outbox', monitoring: 'none' }]));
  await writer(w).transact('an unmonitored commit', {}, decide());
  await w.step('a write after it', late);
});

transcript("a client's own retries leave the outcome unknown only if one of them may have landed", async (w) => {
  const statuses = { ThrottlingException: 400, AccessDeniedException: 400, InternalFailure: 500 };
  for (const first of Object.keys(statuses)) {
    const answers = [first];
    const handle = async () => {
      const __type = answers.shift() ?? 'AccessDeniedException';
      return { response: { statusCode: statuses[__type], headers: {}, body: Buffer.from(JSON.stringify({ __type })) } };
    };
    const client = new DynamoDBClient({
      region: 'eu-west-1',
      credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
      requestHandler: { handle },
      maxAttempts: 2,
    });
    const { outbox } = writer(w, { client });
    await w.step(`${first}, and then a denial`, () =>
      outbox.commit({ events: [placed('e1')] }).catch(({ code }) => code),
    );
  }
});
