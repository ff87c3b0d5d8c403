import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { S3Client } from '@aws-sdk/client-s3';
import { DeleteCommand } from '@aws-sdk/lib-dynamodb';
import { expect, it } from 'vitest';
import { sha256 } from '../../lib/base/hash.js';
import { Changed } from '../support/contracts.js';
import { envelopeOf } from '../support/deliveries.js';
import { DAY, MINUTE, scratchFolder } from '../support/fixture.js';
import { times } from '../support/times.js';
import { Sold, Visited } from './contracts.js';
import { ARCHIVER, startStack, thing } from './stack.js';

const SECRET = 'ada@example.com';
const reason = 'Request 4711';
const large = `${SECRET} ${'x'.repeat(70_000)}`;
const ada = { aggregates: [{ type: 'thing', id: 'ada' }], reason };
const codes = ({ changes }) =>
  changes.map(({ outcome, advice }) => `${outcome} ${advice.writer ?? advice.copy ?? advice.code}`).sort();

it('needs its own grant, which covers all that it does', async () => {
  const { aws, emit, everything } = await startStack({ consumers: ['charging', 'ledger'] });
  const as = (who) => aws.invoke(`Test/${who}`, { operation: 'erase', options: ada });
  const aggregate = { type: 'thing', id: 'ada' };
  const sale = Sold.create({ amount: 1, email: SECRET, note: 'x'.repeat(70_000) }, { aggregate });
  await emit(thing('ada', 1, { body: large, fail: 'hard' }));
  aws.faults.stopMapping('Test/ledgerHandler');
  await emit(sale);

  await expect(as('Operator')).rejects.toThrow('grantErase');
  expect(await as('Eraser')).toMatchObject({ refused: 0, changed: 8 });
  expect(await everything()).not.toContain(SECRET);
  expect(await as('Eraser')).toMatchObject({ changed: 0, unchanged: 2, refused: 0 });
});

it('erases again what a publisher wrote back, and waits once more', async () => {
  const { aws, emit, commit, everything, erase } = await startStack();
  aws.faults.stopSchedule(ARCHIVER);
  await emit(thing('ada', 1, { body: SECRET }));
  const marking = aws.faults.hold({ action: 'BatchWriteItem' });
  await commit(thing('ada', 2, { body: SECRET }));
  await marking.reached;
  const waits = [];
  const report = await erase(ada, (seconds) => {
    waits.push(seconds);
    marking.release();
  });
  expect([waits, report.changed, report.refused]).toEqual([[125, 125], 2, 0]);
  expect(await everything()).not.toContain(SECRET);
});

const byMetadata = { metadata: { customer: 'c42' }, reason };
it.each([ada, byMetadata])('names an event that another run erased just before it could: %j', async (aim) => {
  const { aws, emit, erase } = await startStack({ archive: false });
  const options = { eventId: 'hers', aggregate: ada.aggregates[0], metadata: byMetadata.metadata };
  await emit(Changed.create({ id: 'ada' }, options));
  const write = aws.faults.hold({ action: 'UpdateItem', where: ({ Key }) => Key.pk.S === 'event#hers' });
  const overtaken = erase(aim);
  await write.reached;
  expect(await erase(ada)).toMatchObject({ changed: 1, unchanged: 0 });
  write.release();
  expect((await overtaken).changes).toMatchObject([{ id: 'hers', advice: { code: 'already-erased' } }]);
});

it('does not put a redacted copy in the archive over one that another run has erased whole', async () => {
  const { aws, emit, operator, archived } = await startStack();
  await emit(Sold.create({ amount: 1, email: SECRET }, { aggregate: ada.aggregates[0] }));
  const rewrite = aws.faults.hold({ action: 'PutObject' });
  const redacting = operator().erase(ada);
  await rewrite.reached;
  await operator().erase({ ...ada, whole: true });
  const erased = await archived();
  rewrite.release();
  await redacting;
  expect([erased.map(({ data }) => data), await archived()]).toEqual([[undefined], erased]);
});

it('is no success for a request that matches nothing, unless an earlier run erased it', async () => {
  const { aws, emit, outbox } = await startStack({ archive: false });
  await emit(Changed.create({ id: 'ada' }, { metadata: { customer: 'c42' }, workflowId: 'w1' }));
  const erase = async (what) => (await outbox(`erase ${what} --reason r --yes`)).code;
  expect([await erase('--metadata customer=c24'), await erase('--metadata customer=c42 --workflow w1')]).toEqual([
    1, 0,
  ]);
  await aws.advanceTime(15 * DAY);
  const again = ['--metadata customer=c42', '--workflow w1', '--workflow w1 --workflow w2', '--metadata tenant=c42'];
  expect(await Promise.all(again.map(erase))).toEqual([0, 0, 1, 1]);
});

it('reaches by metadata what an inbox got back, though the events have lost theirs, and reports no other saga', async () => {
  const { emit, erase, everything, items, put } = await startStack({ consumers: ['charging', 'visit'] });
  const of = (customer) => ({ metadata: { customer } });
  await emit(Changed.create({ id: 'ada', body: SECRET }, of('c42')));
  await emit(Visited.create({ id: 'bob', email: 'bob@example.com', seconds: 7200 }, of('c7')));
  const [effect] = await items('inbox', 'effect');
  expect(effect.result).toContain(SECRET);
  await erase({ ...of('c7'), reason });
  await erase({ ...of('c42'), reason });
  // As a restore does. An inbox whose stack was not named the first time has it too.
  await put('inbox', effect);
  expect(codes(await erase({ ...of('c42'), reason }))).toEqual(['changed effect', 'unchanged erased-earlier']);
  expect(await everything()).not.toContain(SECRET);
});

it('bars many queued copies in few requests, and one by one where such a request fails', async () => {
  const { aws, emit, erase, items } = await startStack({ consumers: ['plain'], archive: false });
  aws.faults.stopMapping('Test/plainHandler');
  const aggregate = { type: 'thing', id: 'ada' };
  await emit(...times(60, () => Changed.create({ id: 'ada', body: SECRET }, { aggregate })));
  const isBarring = (input) => JSON.stringify(input).includes('"S":"tombstone"');
  aws.faults.fail({ action: 'TransactWriteItems', where: isBarring });
  const since = aws.calls.length;
  expect(await erase(ada)).toMatchObject({ changed: 60, refused: 0 });
  const count = (action) =>
    aws.calls.slice(since).filter((call) => call.action === action && isBarring(call.input)).length;
  expect([count('TransactWriteItems'), count('PutItem')]).toEqual([3, 20]);
  expect(await items('inbox', 'tombstone')).toHaveLength(60);
  aws.faults.clear();
  await aws.advanceTime(MINUTE);
  expect((await items('inbox', 'marker')).map(({ outcome }) => outcome)).toEqual(times(60, () => 'passed'));
});

it('renews the payloads of an archive object that it rewrites, where a lifecycle rule counts their age', async () => {
  const { aws, emit, operator, objects } = await startStack();
  await emit(thing('ada', 1, { body: large }), thing('bob', 1, { body: 'b'.repeat(70_000) }));
  const s3 = new S3Client({ ...aws.clientConfig, forcePathStyle: true });
  const written = [];
  s3.middlewareStack.add((next, { commandName }) => async (call) => {
    const result = await next(call);
    if (commandName === 'PutObjectCommand') written.push(call.input.Key);
    return { ...result, output: { ...result.output, Expiration: 'rule-id="old"' } };
  });
  await operator({ clients: { s3 } }).erase(ada);
  const left = await objects('Payloads');
  expect(written).toEqual([...Object.keys(left), ...Object.keys(await objects())]);
  expect(Object.values(left)).toEqual([expect.stringContaining('bbb')]);
});

it('finishes an erasure by metadata that was cut short at any step, and keeps the value out of the audit log', async () => {
  const fixture = await startStack({ consumers: ['charging'] });
  const { aws, emit, put, event, everything, operator, items } = fixture;
  const [id] = await emit(Changed.create({ id: 'other', body: large }, { availableAt: new Date(aws.now() + 9 * DAY) }));
  const { envelope: scheduled, ...item } = await event(id);
  await fixture.writer().commit({ cancel: [id] });
  await fixture.db.send(new DeleteCommand({ TableName: fixture.tables.outbox, Key: { pk: item.pk } }));
  const { data, ...fields } = envelopeOf(
    fixture,
    {},
    { metadata: { customer: SECRET }, dataRef: JSON.parse(scheduled).dataRef },
  );
  const now = aws.now();
  const stored = {
    pk: `event#${fields.eventId}`,
    status: 'pending',
    availableAt: now,
    dueAt: now + MINUTE,
    openKey: 'pending#0',
  };
  await put('outbox', { ...item, ...stored, envelope: JSON.stringify(fields) });
  await aws.advanceTime(6 * MINUTE);
  await aws.advanceTime(DAY);
  expect(await items('inbox', 'effect')).toMatchObject([{ result: expect.stringContaining(SECRET) }]);

  const options = { metadata: { customer: SECRET }, reason: `${SECRET} asked` };
  const inbox = ({ TableName }) => TableName === fixture.tables.inbox;
  for (const match of [{ action: 'UpdateItem', where: inbox }, { action: 'PutObject' }, { action: 'DeleteObject' }]) {
    const fault = aws.faults.fail({ ...match, times: Infinity });
    await expect(operator().erase(options)).rejects.toThrow();
    fault.clear();
  }
  expect(codes(await operator().erase(options))).toEqual(['changed payload', 'unchanged erased-earlier']);
  expect(await everything()).not.toContain(SECRET);
  expect((await items('outbox', 'audit'))[0]).toMatchObject({
    reason: '*** asked',
    target: '{"metadata":{"customer":1}}',
  });
  await expect(operator().erase({ metadata: { a: 'x', b: 'y' }, reason })).rejects.toThrow('exactly one key');
  await expect(operator().erase({ reason })).rejects.toThrow('Say what to erase');
});

it('keeps a payload that release 1.1 gave to two events, and loses no erasure to another that runs at once', async () => {
  const fixture = await startStack();
  const { aws, outbox, operator, objects, everything, archived } = fixture;
  const Body = JSON.stringify({ id: 'same', body: large });
  const [Bucket, Key] = [fixture.bucket('Payloads'), `payloads/${sha256(Body)}.json`];
  await fixture.s3.putObject({ Bucket, Key, Body });
  const shared = {
    data: undefined,
    dataRef: { uri: `s3://${Bucket}/${Key}`, sha256: sha256(Body), bytes: Body.length },
  };
  const lines = Object.entries({ ada: shared, bob: shared, cy: {}, di: {} }).map(([id, more]) =>
    JSON.stringify({ ...envelopeOf(fixture, { id: `${id}@example.com` }), aggregate: { type: 'thing', id }, ...more }),
  );
  await fixture.putObject('dt=2020-01-01/old.jsonl.gz', gzipSync(lines.join('\n')));
  await aws.advanceTime(5 * MINUTE);

  const held = aws.faults.hold({ action: 'PutObject' });
  const first = operator().erase(ada);
  await held.reached;
  await operator().erase({ aggregates: [{ type: 'thing', id: 'cy' }], reason });
  held.release();
  expect(codes(await first)).toEqual(['changed archive', 'refused payload-shared']);
  expect((await archived()).filter(({ erased }) => erased).map(({ aggregate }) => aggregate.id)).toEqual(['ada', 'cy']);
  expect(Object.keys(await objects('Payloads'))).toHaveLength(1);

  const file = join(scratchFolder(), 'people.txt');
  const erase = async (content) => {
    writeFileSync(file, content);
    return outbox(`erase --file ${file} --reason r --yes`);
  };
  expect(await erase('aggregate thing/bob\ndi@example.com')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^error: Line 2 of [^@]*$/),
  });
  expect((await outbox('erase --aggregate bob --reason r --yes')).stderr).toContain('as TYPE/ID');
  expect((await erase(Buffer.from('\uFEFFaggregate thing/bob', 'utf16le'))).stderr).toContain('UTF-8');
  expect((await erase('\uFEFFAggregate thing/bob \r\n\r\n# 4711\r\naggregate\tthing/di\r\n')).code).toBe(0);
  expect(await everything()).not.toContain('@example.com');
});

it('takes back what a repair of the archive wrote from an item that was erased meanwhile', async () => {
  const { aws, emit, operator, everything, archived } = await startStack();
  aws.faults.stopSchedule(ARCHIVER);
  await emit(thing('ada', 1, { body: SECRET }), thing('bob', 1));
  await aws.advanceTime(2 * DAY);
  const held = aws.faults.hold({ action: 'PutObject' });
  const repair = operator().verifyArchive({ repair: true });
  await held.reached;
  await operator().erase(ada);
  held.release();
  expect(await repair).toMatchObject({ ok: true });
  expect(await archived()).toHaveLength(2);
  expect(await everything()).not.toContain(SECRET);
});

it('erases what only an inbox still has, with the result of its effect, which then never runs again', async () => {
  const fixture = await startStack({ archive: false, consumers: ['charging'] });
  const { aws, emit, operator, everything, items, get } = fixture;
  await emit(thing('ada', 1, { body: large, fail: 'hard' }));
  await aws.advanceTime(15 * DAY);
  const [failure] = await items('inbox', 'failure');
  expect(await items('outbox', 'event')).toEqual([]);

  aws.faults.stopMapping('Test/chargingHandler');
  expect(codes(await operator().erase(ada))).toEqual(['changed effect', 'changed failure', 'changed payload']);
  expect(await everything()).not.toContain(SECRET);
  // A copy that was still queued gets there before the erased event does.
  const { dataRef, ...header } = JSON.parse(failure.envelope);
  await fixture.send('charging', { ...header, data: { id: 'ada', body: SECRET } });
  aws.faults.clear();
  await aws.settle();
  expect(await get('inbox', failure.pk)).toMatchObject({ kind: 'marker', outcome: 'passed' });
  expect((await get('domain', 'charged#ada')).times).toBe(1);
  expect(await everything()).not.toContain(SECRET);
});

it('reaches an inbox whose last consumer was removed', async () => {
  const { aws, emit, deploy, operator, everything } = await startStack({ archive: false, consumers: ['charging'] });
  await emit(thing('ada', 1, { body: SECRET, fail: 'hard' }));
  await deploy({ archive: false });
  await aws.advanceTime(15 * DAY);
  expect(codes(await operator().erase(ada))).toEqual(['changed effect', 'changed failure']);
  expect(await everything()).not.toContain(SECRET);
});

it('says that it cannot find the effects of external events, which no archive has', async () => {
  const { deploy, operator } = await startStack({ consumers: ['charging'] });
  const unreached = async () => (await operator().erase(ada)).omissions.map(({ advice }) => advice.place);
  expect(await unreached()).not.toContain('external');
  await deploy({ consumers: ['charging', 'parcels'] });
  expect(await unreached()).toContain('external');
});
