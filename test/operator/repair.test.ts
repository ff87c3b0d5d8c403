import { PurgeQueueCommand } from '@aws-sdk/client-sqs';
import { describe, expect, test } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { cliOf } from '../cli/support.js';
import { Changed, Echoed } from '../support/contracts.js';
import { MINUTE } from '../support/fixture.js';
import { startStack, thing } from './stack.js';

const reason = 'ticket 7';
const DLQ = 'DeadLetterQueue';

describe('parked events', () => {
  test('are retried or discarded, with a record of who did it and why', async () => {
    const { aws, operator, park, list, event, seen } = await startStack();
    const [kept, dropped] = await park(Changed.create({ id: 'a' }), thing('b', 1));
    expect(await list('parked')).toMatchObject([{ lastError: { category: 'REJECTED' } }, { status: 'parked' }]);

    expect(await operator.retry({ ids: [kept] })).toMatchObject({ changed: 1, refused: 0 });
    const { changes } = await operator.discard({ ids: [dropped], reason });
    expect(changes).toMatchObject([{ id: dropped, detail: expect.stringContaining('first will wait') }]);
    await aws.advanceTime(MINUTE);

    expect(await seen('plain', 'a')).toEqual([kept]);
    expect(await event(dropped)).toMatchObject({ status: 'discarded', audit: { actor: 'ada', reason } });
    expect(await list('audit')).toMatchObject([
      { action: 'discard', actor: 'ada', reason, changed: 1, target: expect.stringContaining(dropped) },
      { action: 'retry', changed: 1 },
    ]);
    expect(await operator.retry({ ids: [kept, 'mistyped'] })).toMatchObject({ changed: 0, unchanged: 1, refused: 1 });
  });

  test('a pending event is left to its lease, and newer and corrupt items stop nothing', async () => {
    const { aws, operator, park, list, event, put, commit } = await startStack();
    const [newer, corrupt, sound] = await park(...['a', 'b', 'c'].map((id) => Changed.create({ id })));
    await put('outbox', { ...(await event(newer)), format: 3 });
    await put('outbox', { ...(await event(corrupt)), envelope: '{' });
    aws.faults.stopMapping('Test/Outbox/Relay');
    const [pending] = (await commit(Changed.create({ id: 'd' }))).eventIds;
    const before = await Promise.all([event(newer), event(pending)]);

    const unreadable = Object.fromEntries((await list('parked')).map((each) => [each.eventId, each.unreadable]));
    expect(unreadable).toEqual({ [newer]: expect.stringContaining('Upgrade'), [corrupt]: 'envelope is not JSON.' });
    expect(await operator.retry({ all: true })).toMatchObject({ changed: 1, refused: 2 });
    const report = await operator.discard({ ids: [newer, corrupt, pending], reason });

    expect(report).toMatchObject({ changed: 1, refused: 2, unchanged: 0 });
    expect(await Promise.all([event(newer), event(pending)])).toEqual(before);
    expect([(await event(sound)).status, (await event(corrupt)).status]).toEqual(['pending', 'discarded']);
  });
});

test('the wrong command for an event names the right one', async () => {
  const { aws, operator, park, poison, emit, undeliver } = await startStack();
  const [parked] = await park(Changed.create({ id: 'a' }));
  const [failed] = await poison('b');
  await undeliver('first', thing('c', 1));
  const [held] = await emit(thing('c', 2));
  const [undelivered] = await undeliver('plain', Changed.create({ id: 'e' }));
  const [scheduled] = await emit(Changed.create({ id: 'f' }, { availableAt: new Date(aws.now() + 60 * MINUTE) }));

  const cases = [
    ['redrive', parked, {}, 'refused', 'outbox retry'],
    ['retry', parked, { subscription: 'plain' }, 'refused', 'outbox retry'],
    ['retry', failed, { only: 'parked' }, 'refused', 'has failed at'],
    ['discard', held, { reason }, 'refused', 'outbox list held'],
    ['discard', scheduled, { reason }, 'refused', 'cancel'],
    ['retry', undelivered, { only: 'failed' }, 'unchanged', 'outbox replay'],
  ];
  for (const [command, id, options, outcome, advice] of cases) {
    const { changes } = await operator[command]({ ids: [id], ...options });
    expect(changes, `${command} ${advice}`).toMatchObject([{ id, outcome, detail: expect.stringContaining(advice) }]);
  }
});

describe('redrive', () => {
  const plain = { subscription: 'plain' };

  test('by id and in bulk at once, with one run dying between send and delete, applies each once', async () => {
    const { aws, operator, settings, poison, heal, seen, depth, list } = await startStack();
    const names = Array.from({ length: 25 }, (_, index) => `t${index}`);
    const ids = await poison(...names);
    await heal();

    // This run sends its first events and never gets further: it neither deletes nor shows its messages again.
    const death = aws.faults.hold({ action: 'DeleteMessage' });
    const dying = createOperator(settings).redrive({ ...plain, all: true, ratePerSecond: 5 });
    dying.catch(() => {});
    await death.reached;
    await Promise.all([
      operator.redrive({ ...plain, ids: ids.slice(0, 3) }),
      operator.redrive({ ...plain, all: true }),
    ]);
    expect(await depth('plain', DLQ)).toBeGreaterThanOrEqual(6);

    const refusal = { error: 'AccessDenied', status: 403 };
    const cut = aws.faults.fail({ action: 'ChangeMessageVisibilityBatch', times: Infinity }, refusal);
    const next = aws.faults.fail({ action: 'DeleteMessage', times: Infinity }, refusal);
    death.release();
    await expect(dying).rejects.toMatchObject({ code: 'REQUEST_FAILED' });
    cut.clear();
    next.clear();
    await aws.advanceTime(MINUTE);
    await operator.redrive({ ...plain, all: true });
    await aws.settle();

    expect(await Promise.all(names.map((name) => seen('plain', name)))).toEqual(ids.map((id) => [id]));
    expect([await depth('plain', DLQ), await list('failed', plain)]).toEqual([0, []]);
  });

  test('a letter is deleted only after it was sent, and one that could not be deleted is a duplicate', async () => {
    const { aws, operator, poison, heal, seen, depth, list } = await startStack();
    const [id] = await poison('a');
    await heal();
    for (const [action, applied] of [
      ['SendMessageBatch', []],
      ['DeleteMessage', [id]],
    ]) {
      aws.faults.fail({ action }, { error: 'AccessDenied', status: 403 });
      await expect(operator.redrive({ ...plain, all: true })).rejects.toThrow('Access was denied');
      await aws.settle();
      expect([await depth('plain', DLQ), await seen('plain', 'a')]).toEqual([1, applied]);
    }
    await operator.redrive({ ...plain, all: true });
    await aws.settle();
    expect([await depth('plain', DLQ), await seen('plain', 'a')]).toEqual([0, [id]]);
    expect((await list('audit')).map(({ changed }) => changed)).toEqual([1, 1, 0]);
    expect((await list('audit'))[1]).toMatchObject({ ended: 'failed', error: 'access-denied', ids: [id] });
  });

  test('ends though poison comes straight back, sends each event once, and keeps a foreign body', async () => {
    const { aws, operator, poison, send, depth, list, calls } = await startStack();
    await poison(...Array.from({ length: 15 }, (_, index) => `t${index}`));
    await send('plain', 'not an event');
    await aws.settle();
    const since = aws.calls.length;

    expect(await operator.redrive({ ...plain, all: true, ratePerSecond: 1 })).toMatchObject({ changed: 16 });
    await aws.settle();
    const bodies = calls('SendMessageBatch', since).flatMap(({ input }) =>
      input.Entries.map((entry) => entry.MessageBody),
    );
    expect([bodies.length, bodies.includes('not an event')]).toEqual([16, true]);
    expect([await depth('plain', DLQ), (await list('dead-letters', plain)).length]).toEqual([16, 16]);
  });

  test('takes one message by its id from either queue, and shows the others again at once', async () => {
    const { aws, operator, poison, undeliver, heal, seen, list } = await startStack();
    const [a, b] = await poison('a', 'b');
    const [c] = await undeliver('plain', Changed.create({ id: 'c' }));
    await heal();
    const letter = (await list('dead-letters', plain)).find(({ eventId }) => eventId === c);
    expect(letter).toMatchObject({ queue: 'delivery', errorCode: expect.any(String) });

    expect(await operator.redrive({ ...plain, ids: [a, letter.messageId] })).toMatchObject({ changed: 2, refused: 0 });
    await aws.settle();
    expect([await seen('plain', 'a'), await seen('plain', 'c')]).toEqual([[a], [c]]);
    expect(await list('dead-letters', plain)).toMatchObject([{ eventId: b, queue: 'handler' }]);
  });

  test('recovers an event whose dead letter is gone, and stops when asked to', async () => {
    const { aws, operator, poison, heal, sqs, queueUrl, list } = await startStack();
    await poison('a', 'b', 'c');
    await sqs.send(new PurgeQueueCommand({ QueueUrl: queueUrl('plain', DLQ) }));
    await heal();
    const stop = new AbortController();
    const options = { ...plain, all: true, ratePerSecond: 1, signal: stop.signal, onChange: () => stop.abort() };

    expect(await operator.retry(options)).toMatchObject({ changed: 1, interrupted: true });
    await aws.settle();
    expect(await operator.retry({ ...plain, all: true })).toMatchObject({ changed: 2, interrupted: false });
    await aws.settle();
    expect(await list('failed', plain)).toEqual([]);
  });
});

describe('discard', () => {
  test('ends a failure and its dead letter, and lets its aggregate go on', async () => {
    const { aws, operator, emit, seen, depth, list } = await startStack();
    const [, bad] = await emit(thing('a', 1), thing('a', 2, { fail: 'hard' }), thing('a', 3));
    expect(await seen('first', 'a')).toEqual([1]);

    expect(await operator.discard({ ids: [bad], subscription: 'first', reason })).toMatchObject({ changed: 1 });
    await aws.settle();

    expect([await seen('first', 'a'), await depth('first', DLQ), await list('held')]).toEqual([[1, 3], 0, []]);
    expect((await operator.show(bad)).deliveries).toMatchObject([
      { subscription: 'first', state: 'discarded', audit: { actor: 'ada', reason } },
      { subscription: 'paying', state: 'not-routed' },
      { subscription: 'plain', state: 'failed', lastError: { message: 'The thing is broken.' } },
    ]);
  });

  test('deletes what has no other copy, or never failed, only by name', async () => {
    const { aws, operator, send, undeliver, list } = await startStack();
    await send('plain', 'not an event');
    await undeliver('plain', Changed.create({ id: 'c' }));
    await aws.settle();

    expect(await operator.discard({ all: true, reason })).toMatchObject({ changed: 0, refused: 1 });
    const ids = (await list('dead-letters')).map(({ messageId }) => messageId);
    expect(await operator.discard({ ids, reason })).toMatchObject({ changed: 2, refused: 0 });
    expect((await operator.status()).problems).toEqual([]);
    expect((await operator.verify({ graceSeconds: 0 })).ok).toBe(true);
  });

  test('refuses an id that two sources have used, until one is named', async () => {
    const { operator, poison, items, put, list } = await startStack();
    const [id] = await poison('a');
    const [failure] = await items('inbox', 'failure');
    await put('inbox', JSON.parse(JSON.stringify(failure).replaceAll('test.things', 'test.others')));

    await expect(operator.discard({ ids: [id], reason })).rejects.toThrow('Give --source');
    await operator.discard({ ids: [id], source: 'test.others', reason });
    expect(await list('failed')).toMatchObject([{ source: 'test.things' }, { source: 'test.things' }]);
  });
});

describe('skip', () => {
  test('passes one gap at a time, no further than told, and a late version needs force', async () => {
    const { aws, operator, emit, park, seen, list } = await startStack();
    await emit(thing('a', 1));
    const [late] = await park(thing('a', 2), thing('a', 3));
    await emit(thing('a', 4));
    await park(thing('a', 5));
    await emit(thing('a', 6));
    const gap = { subscription: 'first', aggregate: { type: 'thing', id: 'a' }, reason, force: true };
    expect(await operator.skip({ ...gap, force: false })).toMatchObject({ changes: [{ advice: { eventId: late } }] });
    expect(await list('held')).toMatchObject([{ waitsFor: 3, cursor: 1 }, { waitsFor: 5 }]);

    await operator.skip({ ...gap, toVersion: 2 });
    await aws.settle();
    expect(await list('held')).toMatchObject([{ waitsFor: 3, cursor: 2 }, { waitsFor: 5 }]);

    // The cursor moves and the send fails. The next run must finish this gap, and not skip the one after it.
    aws.faults.fail({ action: 'SendMessageBatch' }, { error: 'AccessDenied', status: 403 });
    await expect(operator.skip(gap)).rejects.toThrow('Access was denied');
    await operator.skip(gap);
    await aws.settle();
    expect([await seen('first', 'a'), await list('held')]).toMatchObject([[1, 4], [{ waitsFor: 5, cursor: 4 }]]);

    await operator.retry({ ids: [late] });
    await aws.advanceTime(MINUTE);
    expect(await list('failed')).toMatchObject([{ eventId: late, lastError: { category: 'OUT_OF_ORDER' } }]);
    await operator.redrive({ ids: [late], force: true });
    await aws.settle();
    expect(await seen('first', 'a')).toEqual([1, 4, 2]);
    await expect(operator.skip({ ...gap, subscription: 'plain' })).rejects.toThrow('not sequential');
  });
});

describe('effects', () => {
  test('done hands the handler the result, and absent lets the effect run again', async () => {
    const { aws, operator, loseEffect, heal, seen } = await startStack();
    const [done, absent] = [await loseEffect('a'), await loseEffect('b')];
    expect((await operator.show(done.eventId)).effects).toMatchObject([{ key: done.key, status: 'unknown' }]);
    await heal('provider');

    await operator.resolveEffects({ keys: [done.key], outcome: 'done', result: { chargeId: 'found' }, reason });
    await operator.resolveEffects({ keys: [absent.key], outcome: 'absent', reason });
    await aws.settle();

    expect([await seen('paying', 'a'), await seen('paying', 'b')]).toEqual([['found'], ['fresh']]);
    expect((await operator.status()).problems).toEqual([]);
    expect(await operator.resolveEffects({ keys: [done.key], outcome: 'absent', reason })).toMatchObject({
      refused: 1,
    });
    expect(await operator.showEffect(done.key)).not.toHaveProperty('result');
    expect((await operator.showEffect(done.key, { result: true })).result).toEqual({ chargeId: 'found' });
  });

  test('redrive sends an event whose effect is unknown, and says that the effect still needs a person', async () => {
    const { operator, loseEffect } = await startStack();
    const { key, eventId } = await loseEffect('a');
    expect((await operator.redrive({ all: true })).changes).toMatchObject([
      { outcome: 'changed', id: eventId },
      { outcome: 'refused', id: key, advice: { code: 'effect-unknown', eventId } },
    ]);
  });

  test('several are resolved by filter or by key', async () => {
    const stack = await startStack();
    const { aws, operator, loseEffect, heal, list, depth } = stack;
    await loseEffect('early');
    await aws.advanceTime(2 * MINUTE);
    const late = [await loseEffect('a'), await loseEffect('b')].map(({ key }) => key);
    await heal('provider');
    const absent = { outcome: 'absent', reason };
    expect(await operator.resolveEffects({ ...absent, all: true, name: 'other' })).toMatchObject({ changed: 0 });
    await expect(operator.resolveEffects({ ...absent, keys: [...late, 'mistyped'] })).rejects.toThrow('mistyped');

    const report = await operator.resolveEffects({ ...absent, all: true, until: aws.now() - MINUTE });
    expect([report.changed, report.refused]).toEqual([2, 0]);
    expect((await list('effects')).map(({ key }) => key).sort()).toEqual(late.toSorted());
    expect((await cliOf(stack)(`effect resolve ${late.join(' ')} --absent --reason x`)).code).toBe(0);
    await aws.settle();
    expect([await list('failed'), await depth('paying', DLQ)]).toEqual([[], 0]);
  });

  test('a wrong result can be corrected until the event is applied', async () => {
    const { aws, operator, loseEffect, seen } = await startStack();
    const { key } = await loseEffect('a');
    const resolve = async (result) => {
      const report = await operator.resolveEffects({ keys: [key], outcome: 'done', result, reason });
      await aws.settle();
      return report;
    };
    await resolve(null);
    expect(await seen('paying', 'a')).toEqual([]);
    expect(await operator.resolveEffects({ keys: [key], outcome: 'absent', reason })).toMatchObject({ refused: 1 });

    await resolve({ chargeId: 'found' });
    expect(await seen('paying', 'a')).toEqual(['found']);
    expect(await resolve({ chargeId: 'other' })).toMatchObject({ changed: 0, refused: 1 });
  });

  test('one that is running is neither resolved nor discarded until its lease has ended', async () => {
    const { aws, operator, loseEffect, items, put, list } = await startStack();
    const { key, eventId } = await loseEffect('a');
    const [effect] = await items('inbox', 'effect');
    await put('inbox', { ...effect, status: 'running', leaseUntil: aws.now() + MINUTE });

    expect(await operator.resolveEffects({ keys: [key], outcome: 'absent', reason })).toMatchObject({
      changed: 0,
      refused: 1,
    });
    expect(await operator.discard({ ids: [eventId], reason })).toMatchObject({ changed: 0, refused: 1 });
    expect(await list('effects')).toEqual([]);
    await aws.advanceTime(2 * MINUTE);
    expect(await list('effects')).toMatchObject([{ key, status: 'unknown' }]);
    expect(await operator.discard({ ids: [eventId], reason })).toMatchObject({ changed: 1 });
  });
});

test('a paused consumer keeps its events until it is resumed', async () => {
  const { aws, operator, emit, seen } = await startStack();
  await operator.pause({ subscription: 'plain' });
  const ids = await emit(Changed.create({ id: 'a' }));
  expect(await operator.pause({ subscription: 'plain' })).toMatchObject({ changed: 0, unchanged: 1 });
  expect([(await operator.status()).problems, await seen('plain', 'a')]).toMatchObject([
    [{ command: 'outbox resume plain' }],
    [],
  ]);
  const { omissions } = await operator.replay({ subscription: 'plain', ids });
  expect(omissions).toMatchObject([{ advice: { code: 'consumer-paused' }, needsAttention: false }]);
  await operator.resume({ subscription: 'plain' });
  await aws.settle();
  expect(await seen('plain', 'a')).toEqual(ids);
});

test('a dry run of every change writes nothing, and grantOperate alone allows every operation', async () => {
  const { aws, operator, poison, park, emit, undeliver, loseEffect, writer, writes } = await startStack();
  const failed = await poison('a', 'b');
  const parked = await park(Changed.create({ id: 'c' }), thing('d', 1));
  await emit(thing('d', 2));
  await undeliver('plain', Changed.create({ id: 'e' }, { workflowId: 'w' }));
  const { key } = await loseEffect('f');
  const large = Echoed.create({ id: 'g', body: 'x'.repeat(100_000) });
  await writer({ payloadBucket: aws.resource('Test/Outbox/Payloads').name }).commit({ events: [large] });
  await aws.settle();
  const aggregate = { type: 'thing', id: 'd' };
  const changes = [
    ['retry', { ids: [parked[0], failed[0]] }],
    ['discard', { ids: [parked[1], failed[1]], reason }],
    ['skip', { subscription: 'first', aggregate, reason, force: true }],
    ['resolveEffects', { keys: [key], outcome: 'done', result: { chargeId: 'c' }, reason }],
    ['verify', { repair: true, graceSeconds: 0 }],
    ['redrive', { all: true }],
    ['replay', { toAll: true, workflowId: 'w' }],
    ['replay', { subscription: 'first', aggregate }],
    ['pause', { subscription: 'plain' }],
  ];
  // A replay counts duplicates as unchanged.
  const changed = (report) => (report.repair ?? report).changed + (report.action === 'replay' ? report.unchanged : 0);
  const since = aws.calls.length;
  for (const [operation, options] of changes) {
    expect(changed(await operator[operation]({ ...options, dryRun: true })), operation).toBeGreaterThan(0);
  }
  expect(writes(since)).toEqual([]);

  const admin = (operation, ...args) => aws.invoke('Test/Admin', { operation, args });
  for (const kind of ['parked', 'failed', 'held', 'effects', 'dead-letters'])
    expect(await admin('list', kind)).not.toEqual([]);
  expect((await admin('doctor')).checks.filter(({ ok }) => !ok)).toEqual([]);
  expect((await admin('status')).problems).not.toEqual([]);
  expect((await admin('show', large.eventId, { payload: true })).payload.body).toHaveLength(100_000);
  expect(await admin('timeline', { aggregate })).toHaveLength(2);
  for (const [operation, options] of [...changes, ['resume', { subscription: 'plain' }]]) {
    expect(changed(await admin(operation, options)), operation).toBeGreaterThan(0);
  }
  expect(await admin('list', 'audit')).not.toEqual([]);
  expect(aws.calls.filter(({ caller, error }) => caller === 'Test/Admin' && error)).toEqual([]);
});
