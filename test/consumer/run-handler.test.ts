import { createHash } from 'node:crypto';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createConsumer } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { Changed, Echoed, Noted, subscriptions } from '../support/contracts.js';

const consumer = (handle) => createConsumer(subscriptions.plain, { 'thing.changed': handle });
const write = { Put: { TableName: 'domain', Item: { pk: 'a' } } };

it('returns what the handler staged, with no settings and no servers', async () => {
  const cause = Changed.create({ id: 'a', undeclared: 1 }, { workflowId: 'w' });
  const run = await runHandler(
    consumer(({ data }, tx) => {
      tx.write(write);
      tx.emit(Echoed.create({ id: 'b', body: data }, { aggregate: { type: 'thing', id: 'b', version: 'next' } }));
      tx.cancel('timeout');
    }),
    cause,
  );
  expect(run).toMatchObject({ writes: [write], cancelled: ['timeout'], effects: [] });
  expect(run.events).toMatchObject([
    { eventType: 'thing.echoed', workflowId: 'w', causationId: cause.eventId, aggregate: { version: 1 } },
  ]);
  expect(run.events[0].data.body).toEqual({ id: 'a' });
});

it('runs an effect, or takes its result as given', async () => {
  const run = vi.fn(() => 'real');
  const handler = consumer(async (_event, tx) => tx.emit(Echoed.create({ id: await tx.effect('charge', { run }) })));
  const real = await runHandler(handler, Changed.create({ id: 'a' }));
  const given = await runHandler(handler, Changed.create({ id: 'a' }), { effects: { charge: 'given' } });
  expect([real.events[0].data.id, given.events[0].data.id]).toEqual(['real', 'given']);
  expect(run.mock.calls).toEqual([[real.effects[0].key]]);
});

it('checks the hash of an artifact', async () => {
  const artifacts = [{ uri: 's3://drafts/a', sha256: createHash('sha256').update('approved').digest('hex') }];
  const handler = consumer(async (event, tx) =>
    tx.emit(Echoed.create({ id: `${await tx.readArtifact(event.artifacts[0])}` })),
  );
  const attempt = (content) =>
    runHandler(handler, Changed.create({ id: 'a' }, { artifacts }), { artifacts: { 's3://drafts/a': content } });
  expect((await attempt('approved')).events[0].data.id).toBe('approved');
  await expect(attempt('altered')).rejects.toMatchObject({ code: 'HASH_MISMATCH' });
});

it('refuses what a deployed consumer would', async () => {
  const event = Changed.create({ id: 'a' });
  await expect(
    runHandler(
      consumer((_event, tx) => tx.write(write.Put)),
      event,
    ),
  ).rejects.toMatchObject({ code: 'INVALID_WRITE' });
  await expect(
    runHandler(
      consumer((_event, tx) => tx.emit(Echoed.create({}))),
      event,
    ),
  ).rejects.toMatchObject({ code: 'INVALID_EVENT' });
  await expect(runHandler(consumer(vi.fn()), Noted.create({ id: 'a' }))).rejects.toMatchObject({
    code: 'UNKNOWN_TYPE',
  });
  await expect(runHandler(async () => {}, event)).rejects.toThrow(/result of createConsumer.*middleware/);
});

describe('stubs of effects', () => {
  class Declined extends Error {}
  const run = vi.fn(() => 'real');
  const paying = consumer(async (_event, tx) => {
    const effect = { run, isDefiniteFailure: (error) => error instanceof Declined };
    tx.emit(Echoed.create({ id: await tx.effect('charge', effect).catch(() => 'declined') }));
  });
  function pay(options) {
    run.mockClear();
    return runHandler(paying, Changed.create({ id: 'a' }), options);
  }

  it('give the handler a definite failure, in place of a shared result', async () => {
    const { events } = await pay({ effects: { charge: 'ok' }, failedEffects: { charge: new Declined() } });
    expect([events[0].data.id, run.mock.calls]).toEqual(['declined', []]);
  });

  it.each([
    ['an error that is not definite', { failedEffects: { charge: new Error('503') } }],
    ['a lost answer', { unknownEffects: ['charge'] }],
    ['a result too large to store', { effects: { charge: 'x'.repeat(70_000) } }],
  ])('leave the outcome unknown for %s, though the handler catches it', async (_name, options) => {
    await expect(pay(options)).rejects.toMatchObject({ code: 'EFFECT_UNKNOWN' });
    expect(run).not.toHaveBeenCalled();
  });

  it.each([
    [{ effects: { Chrage: 1 } }, /stub for Chrage, but the effect is charge/],
    [{ effect: { charge: 1 } }, /no option "effect"/],
    [{ unknownEffects: 'charge' }, /must be an array/],
  ])('are refused before the provider is called, for %j', async (options, message) => {
    await expect(pay(options)).rejects.toThrow(message);
    expect(run).not.toHaveBeenCalled();
  });

  it('may go unused, with a warning if an effect really ran', async () => {
    const warn = vi.spyOn(console, 'warn').mockReturnValue();
    expect((await pay({ effects: { charge: 'ok', refund: 'ok' } })).effects).toHaveLength(1);
    expect((await pay({ effects: { payment: 'ok' } })).effects).toHaveLength(1);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/stub for payment.*really ran charge/)]]);
    warn.mockRestore();
  });
});

describe('work that the handler left running', () => {
  const runWith = (handle, options?) => runHandler(consumer(handle), Changed.create({ id: 'a' }), options);

  it.each([
    ['a promise', () => Promise.resolve().then().then()],
    ['an immediate', () => new Promise(setImmediate)],
  ])('is rejected when it waits for %s', async (_name, wait) => {
    const handle = (_event, tx) => void wait().then(() => tx.write(write));
    await expect(runWith(handle)).rejects.toThrow(/tx.write was called after/);
  });

  it('is rejected when it is an effect that fails', async () => {
    const handle = (_event, tx) => void tx.effect('charge', { run() {}, isDefiniteFailure: () => true });
    await expect(runWith(handle, { failedEffects: { charge: new Error() } })).rejects.toThrow(/never saw/);
  });

  it('throws when it comes after the run, which needs no timer', async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    let kept = {};
    await runWith((_event, tx) => {
      kept = tx;
    });
    expect(() => kept.write(write)).toThrow(/tx.write was called after/);
  });
});
