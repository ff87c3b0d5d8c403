// One run is final, wherever the events are, and the accounts keep what is not personal.
import { expect, it } from 'vitest';
import { every } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';
import { DAY, MINUTE } from '../support/fixture.js';
import { Sold, Visited } from './contracts.js';
import { startStack } from './stack.js';

const SECRET = 'ada@example.com';
const hers = { metadata: { customer: 'c42' } };
const request = { ...hers, reason: 'Request 4711' };
const padding = 'x'.repeat(70_000);

it('erases a customer whose events are in every state, beside a backfill and the archiver', async () => {
  const consumers = ['first', 'charging', 'plain', 'visit'];
  const stack = await startStack({ consumers });
  const { aws, emit, commit, outbox, operator, everything, items, seen, put, get } = stack;
  const inRoom = (version, data, options = {}) =>
    Changed.create({ id: 'room', ...data }, { aggregate: { type: 'thing', id: 'room', version }, ...options });
  const loose = (data, options = {}) => Changed.create({ id: 'ada', ...data }, { ...hers, ...options });
  const kept = `${SECRET} keep`;
  const visit = (id, seconds) => Visited.create({ id, email: SECRET, seconds }, hers);

  // In the archive alone, with a saga that is over.
  await emit(inRoom(1, { body: SECRET }, hers), inRoom(2, {}));
  await aws.advanceTime(15 * DAY);
  await emit(visit('over', 60), visit('open', 7200));
  // Dead-lettered with others held behind it, in S3, waiting, and scheduled once and for every day.
  await emit(inRoom(3, { body: kept, fail: 'hard' }, hers), inRoom(4, { body: `${padding} ${kept}` }, hers));
  await emit(
    inRoom(5, {}),
    loose({ body: `later ${kept}` }),
    loose({ body: kept }, { availableAt: new Date(aws.now() + 30 * MINUTE) }),
  );
  await stack
    .writer()
    .commit({ schedule: [{ key: ['digest', SECRET], event: loose({ body: kept }), repeat: every({ minutes: 30 }) }] });
  await stack.writer().transact({ idempotencyKey: 'k' }, (tx) => {
    tx.emit(loose({ body: SECRET }));
    return { email: SECRET };
  });
  await stack.deploy({ consumers: [...consumers, 'rebuilt'] });
  await aws.advanceTime(5 * MINUTE);
  // Queued, as history and live, and just published. Then pending.
  for (const name of ['rebuilt', 'first', 'charging', 'plain']) aws.faults.stopMapping(`Test/${name}Handler`);
  await operator().backfill({ subscription: 'rebuilt' });
  await commit(inRoom(6, { body: kept }, hers));
  await aws.settle();
  const outage = aws.faults.fail({ action: 'PutEvents', times: Infinity });
  await commit(inRoom(7, { body: kept }, hers));
  await aws.settle();
  // What handlers committed earlier is the user's to erase.
  const holding = async () => (await items('domain')).filter((item) => JSON.stringify(item).includes(SECRET));
  const before = await holding();

  const report = await stack.erase(request, () => {
    outage.clear();
    return operator().backfill({ subscription: 'rebuilt', restart: true });
  });
  const refused = report.changes.filter(({ outcome }) => outcome === 'refused');
  expect(refused).toMatchObject([{ id: 'open', advice: { code: 'saga-still-open' } }]);
  expect(new Set(report.changes.map(({ advice }) => advice.copy ?? advice.code))).toEqual(
    new Set('table archive failure held effect payload schedule receipt saga-erased saga-still-open'.split(' ')),
  );
  // Only the open saga has it.
  expect((await everything()).split(SECRET)).toHaveLength(2);

  await put('domain', { pk: 'healed' });
  aws.faults.clear();
  await outbox('redrive --all --yes');
  await emit(inRoom(8, {}));
  await aws.advanceTime(10 * MINUTE, { step: 5 * MINUTE });
  await aws.advanceTime(120 * MINUTE);
  await aws.advanceTime(6 * MINUTE);
  expect(await everything()).not.toContain(SECRET);
  expect(await holding()).toEqual(before);
  expect([await seen('first', 'room'), await seen('rebuilt', 'room')]).toEqual([
    [1, 2, 5, 8],
    [2, 5, 8],
  ]);
  expect(await get('domain', 'left#open')).toBeDefined();
  expect([await items('inbox', 'failure'), await items('inbox', 'held')]).toEqual([[], []]);
  await expect(stack.writer().transact({ idempotencyKey: 'k' }, () => {})).rejects.toThrow('has since been erased');
});

it('removes only the personal fields, so a live ledger and a rebuilt one keep the money', async () => {
  const stack = await startStack({ consumers: ['ledger'] });
  const { aws, emit, outbox, operator, everything, items, objects } = stack;
  const sale = (version, data = {}, options = hers) =>
    Sold.create(
      { amount: version, email: SECRET, ...data },
      { aggregate: { type: 'till', id: 't', version }, ...options },
    );
  const entries = async (name) =>
    (await items('domain'))
      .filter(({ pk }) => pk.startsWith(`${name}#`))
      .sort((a, b) => a.amount - b.amount)
      .map(({ amount, email, redacted, noted }) => [amount, email, redacted, noted]);

  // Failed after an effect, held, in S3 with much or little beside the address, and queued.
  await emit(sale(1, { note: 'receipt' }), sale(2, { note: padding }), sale(3, { email: SECRET + padding }));
  await emit(sale(4, { email: 'bob@example.com' }, {}));
  aws.faults.stopMapping('Test/ledgerHandler');
  await emit(sale(5));
  const renewal = Sold.create({ amount: 9, email: SECRET }, hers);
  await stack.writer().commit({ schedule: [{ key: 'renewal', event: renewal, repeat: every({ months: 1 }) }] });

  expect(await stack.erase(request)).toMatchObject({ refused: 0 });
  expect(await everything()).not.toContain(SECRET);
  expect(Object.values(await objects('Payloads'))).toEqual([JSON.stringify({ amount: 2, note: padding })]);
  expect(JSON.parse((await items('outbox', 'schedule'))[0].event)).toMatchObject({
    redacted: true,
    data: { amount: 9 },
  });

  await stack.put('domain', { pk: 'healed' });
  aws.faults.clear();
  await aws.advanceTime(2 * MINUTE, { step: MINUTE });
  // The effect must not run again, and its result was personal.
  const [failure] = await items('inbox', 'failure');
  expect(failure.lastError.message).toContain('its result was erased');
  const [{ key }] = await items('inbox', 'effect');
  expect((await outbox(`effect resolve ${key} --done --no-result --reason erased`)).code).toBe(0);
  await stack.deploy({ consumers: ['ledger', 'audit'] });
  await aws.advanceTime(3 * MINUTE);
  await operator().backfill({ subscription: 'audit' });
  await aws.advanceTime(MINUTE);
  const books = [
    [1, null, true, 7],
    [2, null, true, padding.length],
    [3, null, true, 0],
    [4, 'bob@example.com', false, 0],
    [5, null, true, 0],
  ];
  expect([await entries('ledger'), await entries('audit')]).toEqual([books, books]);
  expect(await everything()).not.toContain(SECRET);

  expect(await operator().erase({ ...request, whole: true })).toMatchObject({ refused: 0 });
  expect([await objects('Payloads'), (await stack.archived()).filter(({ data }) => data).length]).toEqual([{}, 1]);
});
