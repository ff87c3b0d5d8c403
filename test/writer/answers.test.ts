// What the writer makes of answers that are hard to get from a table, and of its settings.
import { afterEach, describe, expect, it, vi } from 'vitest';
import { MINUTE } from '../../lib/base/time.js';
import { createOutbox } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';

afterEach(() => vi.unstubAllEnvs());

const failure = (name, httpStatusCode = 400, fields = {}) =>
  Object.assign(new Error(name), { name, $metadata: { httpStatusCode }, ...fields });
const cancelled = (...reasons) =>
  failure('TransactionCanceledException', 400, {
    CancellationReasons: reasons.map((Code) => (typeof Code === 'string' ? { Code } : Code)),
  });
const [NONE, CONFLICT, FAILED] = ['None', 'TransactionConflict', 'ConditionalCheckFailed'];
const LOST = failure('InternalFailure', 500);
const found = (Item) => ({ Code: FAILED, Item });
const writes = ['a', 'b'].map((pk) => ({ Put: { TableName: 'domain', Item: { pk } } }));
const event = (options?) => Changed.create({ id: 'a' }, options);
const numbered = (version) => event({ aggregate: { type: 'thing', id: 'a', version } });

/** A writer whose requests get these answers in turn, and then succeed. An answer may be made from the requests. */
function scripted(answers = [], options = {}) {
  const sent = [];
  const time = { now: 0 };
  const send = async ({ input }) => {
    const given = answers[sent.push(input) - 1];
    const answer = typeof given === 'function' ? given(input, time) : given;
    return answer instanceof Error ? Promise.reject(answer) : (answer ?? {});
  };
  const sleep = async (milliseconds) => {
    time.now += milliseconds;
  };
  const clock = { now: () => time.now, sleep };
  const outbox = createOutbox({ tableName: 'outbox', client: { send }, s3Client: { send }, clock, ...options });
  const outcomeOf = (input) =>
    outbox.commit(input).then(
      ({ duplicate }) => (duplicate ? 'duplicate' : 'committed'),
      ({ code }) => code,
    );
  return { outbox, sent, outcomeOf };
}

describe('a refused transaction', () => {
  const keyed = { idempotencyKey: 'key' };

  // The last column has a letter for each request's token.
  it.each([
    ['a throttle beside a failed condition', {}, [cancelled('ThrottlingError', FAILED)], 'CONDITION_FAILED', 'a'],
    ['no reason', {}, [cancelled({}, {})], 'committed', 'ab'],
    ['a full item collection', {}, [cancelled('ItemCollectionSizeLimitExceeded')], 'INVALID_WRITE', 'a'],
    ['a conflict on the receipt, which may be a repeat', keyed, [cancelled(CONFLICT, FAILED)], 'committed', 'ab'],
    ['a conflict elsewhere', keyed, [cancelled(NONE, FAILED, CONFLICT)], 'CONDITION_FAILED', 'a'],
    ['no answer, and then a denial', {}, [LOST, failure('AccessDenied')], 'OUTCOME_UNKNOWN', 'aa'],
    ['no answer, and then a conflict with itself', {}, [LOST, cancelled(CONFLICT, FAILED)], 'committed', 'aaa'],
    ['no answer, and then a failed condition', {}, [LOST, cancelled(NONE, FAILED)], 'CONDITION_FAILED', 'aa'],
  ])('%s', async (_name, input, answers, outcome, tokens) => {
    const { sent, outcomeOf } = scripted(answers);
    expect(await outcomeOf({ writes, ...input })).toBe(outcome);
    const used = sent.map(({ ClientRequestToken }) => ClientRequestToken);
    expect(used.map((token) => 'abc'[[...new Set(used)].indexOf(token)]).join('')).toBe(tokens);
  });

  it('is its own doing only after a lost answer, and only if the stored event is the same', async () => {
    const own = ({ TransactItems }) => cancelled(found(TransactItems[0].Put.Item));
    const other = cancelled(found({ envelope: { S: '{}' } }));
    const outcomes = [[LOST, own], [own], [LOST, other]].map((each) => scripted(each).outcomeOf({ events: [event()] }));
    expect(await Promise.all(outcomes)).toEqual(['committed', 'DUPLICATE_EVENT_ID', 'DUPLICATE_EVENT_ID']);
  });

  it('is no duplicate when it meets its own receipt, and reads a receipt that came with no item', async () => {
    const own = ({ TransactItems }) => cancelled(found(TransactItems[0].Put.Item));
    const first = scripted([LOST, own]);
    expect(await first.outcomeOf(keyed)).toBe('committed');
    const { Item } = first.sent[0].TransactItems[0].Put;
    expect(await scripted([cancelled(FAILED), { Item }]).outcomeOf(keyed)).toBe('duplicate');
    expect(await scripted([cancelled(FAILED), {}]).outcomeOf(keyed)).toBe('CONTENTION');
    const newer = { ...Item, fingerprintVersion: { N: '2' } };
    expect(await scripted([cancelled(found(newer))]).outcomeOf(keyed)).toBe('UNSUPPORTED_FORMAT');
  });

  it('is not repeated once DynamoDB may have forgotten its token', async () => {
    const slow = (_input, time) => Object.assign(time, { now: 9 * MINUTE }) && LOST;
    const { sent, outcomeOf } = scripted([slow], { timeoutMs: 60 * MINUTE });
    expect([await outcomeOf({ writes }), sent.length]).toEqual(['OUTCOME_UNKNOWN', 1]);
  });

  it('names the write at fault, and quotes no value', async () => {
    const { outbox } = scripted([cancelled(NONE, NONE, { Code: 'ValidationError', Message: "Bad: {'secret'}" })]);
    const error = await outbox.commit({ ...keyed, writes }).catch((thrown) => thrown);
    expect([error.path, error.message.includes('secret')]).toEqual(['writes[1]', false]);
  });

  it('does not ignore a late cancellation that is also required, or whose event it cannot read', async () => {
    const ignored = { eventId: 'e', ifTooLate: 'ignore' };
    expect(await scripted([cancelled(FAILED)]).outcomeOf({ cancel: [ignored, 'e'] })).toBe('CANCEL_TOO_LATE');
    const newer = cancelled(found({ format: { N: '2' } }));
    expect(await scripted([newer]).outcomeOf({ cancel: [ignored] })).toBe('UNSUPPORTED_FORMAT');
  });

  it("never stores a scheduled event under another source's id, where no cancellation would find it", async () => {
    const taken = cancelled(found({ envelope: { S: '{"source":"other"}' } }));
    const events = [event({ availableAt: new Date(1) })];
    expect(await scripted([taken]).outcomeOf({ events })).toBe('DUPLICATE_EVENT_ID');
  });
});

it.each([
  ['is the last safe integer', [{ Item: { version: { N: `${Number.MAX_SAFE_INTEGER}` } } }], 'VERSION_CONFLICT'],
  ['is of a newer format', [{ Item: { format: { N: '2' } } }], 'UNSUPPORTED_FORMAT'],
  ['may not be read', [failure('AccessDenied')], 'REQUEST_FAILED'],
  ['cannot be read for now', Array(4).fill(failure('ThrottlingException')), 'CONTENTION'],
])("sends nothing when an aggregate's head %s", async (_name, answers, code) => {
  const { sent, outcomeOf } = scripted(answers);
  expect([await outcomeOf({ events: [numbered('next')] }), sent.length]).toEqual([code, answers.length]);
});

describe('settings', () => {
  const orders = { name: 'Orders', tableName: 'orders', leaseSeconds: 1, receiptRetentionSeconds: 3 };
  const stock = { ...orders, name: 'Stock', tableName: 'stock' };

  it.each([
    [{}, [orders], 'orders 1000 3'],
    [{ leaseSeconds: 10, receiptRetentionSeconds: 30 }, [orders], 'orders 10000 30'],
    [{ name: 'Stock' }, [orders, stock], 'stock 1000 3'],
    [{ tableName: 'stock' }, [orders, stock], 'stock 1000 3'],
    [{ tableName: 'other' }, [orders], 'other 60000 1209600'],
  ])('%o go over what grantWrite set', async (options, granted, expected) => {
    vi.stubEnv('OUTBOX_WRITERS', JSON.stringify(granted));
    const { outbox, sent } = scripted([], { tableName: undefined, ...options });
    await outbox.commit({ idempotencyKey: 'key', events: [event()] });
    const [receipt, stored] = sent[0].TransactItems.map(({ Put }) => Put);
    expect(`${stored.TableName} ${stored.Item.dueAt.N} ${receipt.Item.expiresAt.N}`).toBe(expected);
  });

  it('are never guessed, or ignored', async () => {
    vi.stubEnv('OUTBOX_WRITERS', JSON.stringify([orders, stock]));
    await expect(scripted([], { tableName: undefined }).outbox.commit({})).rejects.toThrow('one of Orders, Stock');
    expect(() => createOutbox({ timeout: 1 })).toThrow('no option "timeout"');
    expect(() => createOutbox({ leaseSeconds: 0 })).toThrow('leaseSeconds must be a whole number');
  });
});
