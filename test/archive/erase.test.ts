import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PurgeQueueCommand } from '@aws-sdk/client-sqs';
import { DeleteCommand } from '@aws-sdk/lib-dynamodb';
import { expect, it } from 'vitest';
import { Changed } from '../support/contracts.js';
import { envelopeOf } from '../support/deliveries.js';
import { DAY, MINUTE, RELAY, scratchFolder } from '../support/fixture.js';
import { ARCHIVER, startStack, thing } from './stack.js';

const SECRET = 'ada@example.com';
const reason = 'Request 4711';
const large = `${SECRET} ${'x'.repeat(70_000)}`;
const ada = { aggregates: [{ type: 'thing', id: 'ada' }], reason };
const codes = ({ changes }) =>
  changes.map(({ outcome, advice }) => `${outcome} ${advice.writer ?? advice.copy ?? advice.code}`).sort();

it('needs its own grant, and waits for whoever may still write an event back', async () => {
  const { aws, emit, commit, everything, archived, operator, objects } = await startStack({ consumers: ['charging'] });
  const as = (who) => aws.invoke(`Test/${who}`, { operation: 'erase', options: ada });
  await emit(thing('ada', 1, { body: large }));
  const aggregate = { type: 'thing', id: 'ada' };
  await commit(Changed.create({ id: 'ada', body: SECRET }, { aggregate, availableAt: new Date(aws.now() + 2 * DAY) }));
  const outage = aws.faults.fail({ action: 'PutEvents', times: Infinity });
  await commit(thing('ada', 2, { body: SECRET }));
  await aws.settle();

  await expect(as('Operator')).rejects.toThrow('grantErase');
  // Only the scheduled event is in nobody's hands.
  expect(codes(await as('Eraser'))).toEqual(['changed table', 'refused archiver', 'refused relay']);
  expect(Object.keys(await objects('Payloads'))).toHaveLength(1);
  outage.clear();
  await aws.advanceTime(10 * MINUTE, { step: 5 * MINUTE });
  await aws.advanceTime(DAY - 30 * MINUTE);
  expect(await as('Eraser')).toMatchObject({ refused: 0, changed: 7 });

  aws.faults.replayStream(RELAY);
  await aws.advanceTime(6 * MINUTE);
  await aws.advanceTime(2 * DAY);
  await aws.advanceTime(6 * MINUTE);
  expect(await everything()).not.toContain(SECRET);
  expect((await archived()).map(({ erased }) => erased)).toEqual([true, true, true]);
  expect(await operator().erase(ada)).toMatchObject({ changed: 0, refused: 0 });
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
  for (const match of [{ action: 'PutObject' }, { action: 'UpdateItem', where: inbox }, { action: 'DeleteObject' }]) {
    const fault = aws.faults.fail({ ...match, times: Infinity });
    await expect(operator().erase(options)).rejects.toThrow();
    fault.clear();
  }
  expect(codes(await operator().erase(options))).toEqual(['changed payload', 'unchanged nothing-to-erase']);
  expect(await everything()).not.toContain(SECRET);
  expect((await items('outbox', 'audit'))[0]).toMatchObject({
    reason: '*** asked',
    target: '{"metadata":{"customer":1}}',
  });
  await expect(operator().erase({ metadata: { a: 'x', b: 'y' }, reason })).rejects.toThrow('exactly one key');
  await expect(operator().erase({ reason })).rejects.toThrow('Say what to erase');
});

it('keeps a payload that another event shares, and loses no erasure to another that runs at once', async () => {
  const { aws, emit, outbox, operator, objects, everything, archived } = await startStack();
  const same = (id) => Changed.create({ id: 'same', body: large }, { aggregate: { type: 'thing', id } });
  await emit(
    same('ada'),
    same('bob'),
    thing('cy', 1, { body: 'cy@example.com' }),
    thing('di', 1, { body: 'di@example.com' }),
  );
  await aws.advanceTime(20 * DAY);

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
  expect((await outbox('erase --aggregate bob --reason r --yes')).stderr).toContain('its type and id');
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
  await fixture.sqs.send(new PurgeQueueCommand({ QueueUrl: fixture.queueUrl('charging') }));
  const { dataRef, ...header } = JSON.parse(failure.envelope);
  await fixture.send('charging', { ...header, data: { id: 'ada', body: SECRET } });
  aws.faults.clear();
  await aws.advanceTime(MINUTE);
  expect((await get('inbox', failure.pk)).lastError).toMatchObject({
    permanent: true,
    message: expect.stringContaining('result was erased'),
  });
  expect((await get('domain', 'charged#ada')).times).toBe(1);

  expect(codes(await operator().erase(ada))).toEqual(['changed failure']);
  await aws.settle();
  expect(await get('inbox', failure.pk)).toMatchObject({ kind: 'marker', outcome: 'passed' });
  expect(await everything()).not.toContain(SECRET);
});

it('says that it cannot find the effects of external events, which no archive has', async () => {
  const { deploy, operator } = await startStack({ consumers: ['charging'] });
  const unreached = async () => (await operator().erase(ada)).omissions.map(({ advice }) => advice.place);
  expect(await unreached()).not.toContain('effects');
  await deploy({ consumers: ['charging', 'parcels'] });
  expect(await unreached()).toContain('effects');
});
