import { randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { unmarshall } from '@aws-sdk/util-dynamodb';
import { describe, expect, it, vi } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/base/time.js';
import { LIMITS } from '../../lib/events/limits.js';
import { createOutbox, every } from '../../lib/index.js';
import { createTimerHandler } from '../../lib/relay/timers.js';
import { eraseEvent } from '../../lib/store/erasure.js';
import { inspectEvent } from '../../lib/store/inspection.js';
import { readPublished } from '../../lib/store/outbox/archive-record.js';
import { discardParked, reopenParked } from '../../lib/store/outbox/events.js';
import { scanPublished } from '../../lib/store/outbox/history.js';
import sample from '../release/format-2.json' with { type: 'json' };
import { fromWire } from '../support/binary.js';
import { Changed } from '../support/contracts.js';
import { times } from '../support/times.js';
import { awsError, createRig, T } from './rig.js';

const TEXT = 'Grüße 😀 '.repeat(600);
const change = (eventId, body = TEXT, options = {}) => Changed.create({ id: 'a', body }, { eventId, ...options });
const writerOf = (rig, options = {}) =>
  createOutbox({ tableName: 'outbox', client: rig.table.link.client, clock: rig.system, ...options });
const commit = (rig, ...events) => writerOf(rig).commit({ events });
const formatOf = async (rig, eventId) => (await rig.event(eventId)).format;

describe('a writer', () => {
  it('compresses an envelope only when that saves a write unit', async () => {
    const units = async (body, compress) => {
      const rig = createRig();
      await writerOf(rig, { compress }).commit({ events: [change('e', body)] });
      await rig.relay();
      expect(rig.published).toMatchObject([{ format: 1, data: { body } }]);
      return { format: await formatOf(rig, 'e'), units: rig.calls.reduce((sum, call) => sum + call.writeUnits, 0) };
    };
    expect(await units('x'.repeat(400))).toEqual({ format: 1, units: 6 });
    expect(await units(TEXT)).toEqual({ format: 2, units: 6 });
    expect(await units(TEXT, false)).toEqual({ format: 1, units: 27 });
    // Gzip takes a quarter off base64, which is not enough at this size.
    expect(await units(randomBytes(1100).toString('base64'))).toEqual({ format: 1, units: 9 });
  });

  it('applies the limits to the plain size', async () => {
    const rig = createRig();
    const refused = { code: 'LIMIT_EXCEEDED' };
    await expect(commit(rig, change('e', 'x'.repeat(LIMITS.envelopeBytes)))).rejects.toMatchObject(refused);
    await expect(commit(rig, ...times(11, (n) => change(`e${n}`, 'x'.repeat(390_000))))).rejects.toMatchObject(refused);
    expect(rig.calls).toEqual([]);
  });

  it.each([
    ["release 1.1's construct", {}, 1],
    ['a construct that forbids it', { compress: false }, 1],
    ['a construct that allows it', { compress: true }, 2],
  ])('follows the settings of %s', async (_name, settings, format) => {
    const rig = createRig();
    vi.stubEnv('OUTBOX_WRITERS', JSON.stringify([{ tableName: 'outbox', ...settings }]));
    await commit(rig, change('e')).finally(() => vi.unstubAllEnvs());
    expect(await formatOf(rig, 'e')).toBe(format);
  });

  it('knows its own event after a lost answer, and tells it from another with that id', async () => {
    const rig = createRig();
    rig.on.TransactWriteItems = async (input, serve) => {
      // As if the request's token had expired before the retry.
      input.ClientRequestToken = rig.system.token();
      await serve();
      throw awsError('InternalServerError', 500);
    };
    expect(await commit(rig, change('e'))).toMatchObject({ eventIds: ['e'] });
    delete rig.on.TransactWriteItems;
    await expect(commit(rig, change('e'))).rejects.toMatchObject({ code: 'DUPLICATE_EVENT_ID' });

    rig.commit('shared', {}, { format: 2, envelope: gzipSync('{"source":"other"}') });
    await commit(rig, change('shared'));
    expect(await rig.get('event#shared#test.things')).toMatchObject({ format: 2 });
  });
});

describe('a compressed event', () => {
  it('is read as release 2.0 stored it', async () => {
    const rig = createRig();
    for (const item of sample.outbox) rig.put(unmarshall(fromWire(item)));
    rig.pass(Number(sample.outbox[0].dueAt.N) - T);
    await rig.sweep();
    expect(rig.published).toMatchObject([{ eventId: 'compressed', data: { body: 'Grüße 😀 '.repeat(150) } }]);
  });

  it('is scheduled, cancelled, retried, parked, reopened and discarded like any other', async () => {
    const rig = createRig({ precise: true });
    const later = { availableAt: new Date(T + HOUR) };
    await commit(rig, ...['timer', 'swept', 'cancelled'].map((id) => change(id, TEXT, later)));
    await commit(rig, ...['throttled', 'reopened', 'discarded'].map((id) => change(id)));
    await writerOf(rig).commit({ cancel: ['cancelled'] });
    rig.refusals = { throttled: 'ThrottlingException', reopened: 'InvalidArgument', discarded: 'InvalidArgument' };
    await rig.relay();
    expect(await rig.event('throttled')).toMatchObject({ format: 2, lastError: { category: 'BUS_UNAVAILABLE' } });

    rig.refusals = {};
    rig.pass(HOUR);
    const audit = { id: 'a', at: T + HOUR };
    expect(await reopenParked(rig.table, 'event#reopened', audit)).toBe(true);
    expect(await discardParked(rig.table, 'event#discarded', audit, T + DAY)).toBe(true);
    const Records = [{ body: JSON.stringify({ pk: 'event#timer', dueAt: T + HOUR }) }];
    await createTimerHandler(rig.dependencies)({ Records }, rig.context());
    expect(rig.ids()).toEqual(['timer']);
    await rig.sweep();
    expect(rig.ids()).toEqual(['reopened', 'swept', 'throttled', 'timer']);
    expect(new Set(rig.published.map(({ data }) => data.body))).toEqual(new Set([TEXT]));
  });

  it.each([
    [true, 2],
    [false, 1],
  ])('comes from a schedule if compress is %s', async (compress, format) => {
    const rig = createRig({ compress });
    const event = Changed.create({ id: 'a', body: TEXT });
    await writerOf(rig).commit({
      schedule: [{ key: 'daily', event, repeat: every({ days: 1 }, { from: new Date(T) }) }],
    });
    rig.pass(DAY);
    await rig.sweep();
    await rig.relay();
    expect(rig.published).toMatchObject([{ data: { body: TEXT } }]);
    expect(await formatOf(rig, rig.ids()[0])).toBe(format);
  });

  it('is text to the archiver and the operator, and leaves nothing when it is erased', async () => {
    const rig = createRig();
    await commit(rig, change('e'));
    await rig.relay();
    const text = gunzipSync((await rig.event('e')).envelope).toString();
    expect((await readPublished(rig.table, ['event#e'])).records).toMatchObject([{ envelope: text }]);
    const event = await inspectEvent(rig.table, 'event#e');
    expect(event).toMatchObject({ fields: { envelope: text }, envelope: { data: { body: TEXT } } });

    const erased = { ...event.envelope, data: undefined, erased: true };
    expect(await eraseEvent(rig.table, { ...event, compressed: gzipSync('{}') }, erased, { at: T })).toBe(false);
    expect(await eraseEvent(rig.table, event, erased, { at: T })).toBe(true);
    expect(await rig.event('e')).toMatchObject({ format: 1, envelope: JSON.stringify(erased) });
  });

  const whole = gzipSync(JSON.stringify({ secret: TEXT }));
  const bomb = gzipSync(' '.repeat(20 * LIMITS.envelopeBytes));
  it.each([
    ['is no gzip', Buffer.from('secret')],
    ['is empty', Buffer.alloc(0)],
    ['is cut short', whole.subarray(0, -9)],
    ['is not UTF-8', gzipSync(Buffer.from([0x22, 0xff, 0x22]))],
    ['unpacks past the limit', bomb],
    ['understates its size', Buffer.concat([bomb, gzipSync('1')])],
  ])('parks alone if it %s', async (_name, envelope) => {
    const rig = createRig();
    await commit(rig, change('before'));
    rig.commit('bad', {}, { format: 2, envelope });
    await commit(rig, change('after'));
    await rig.relay();
    const message = expect.stringContaining('is not the gzip of a text of at most 401408 bytes');
    expect(rig.ids()).toEqual(['after', 'before']);
    expect(await rig.event('bad')).toMatchObject({
      status: 'parked',
      lastError: { category: 'CORRUPT_ITEM', message },
    });
    expect(await inspectEvent(rig.table, 'event#bad')).toMatchObject({
      fields: { status: 'parked' },
      unreadable: message,
      newer: false,
    });
  });

  it('is unpacked a few at a time, however many a batch or a page holds', async () => {
    const rig = createRig();
    for (const n of times(45, (n) => n)) await commit(rig, change(`e${n}`, 'x'.repeat(390_000)));
    rig.on.PutEvents = ({ Entries }) => ({ Entries: Entries.map(() => ({ EventId: 'accepted' })) });
    await rig.relay();
    expect(rig.callsOf('BatchWriteItem').map(({ input }) => input.RequestItems.outbox.length)).toEqual([21, 21, 3]);

    const sizes = [];
    for await (const page of scanPublished(rig.table, 0, T + MINUTE)) sizes.push(page.length);
    expect(sizes).toEqual([21, 21, 3]);
    expect((await scanPublished(rig.table, 0, T - 1).next()).value).toEqual([]);
  });
});
