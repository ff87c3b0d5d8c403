import { context as contexts, propagation, SpanKind, SpanStatusCode, trace as traces } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { afterAll, beforeEach, expect, test } from 'vitest';
import * as z from 'zod';
import { createConsumer, createSaga, defineSaga, defineSubscription } from '../../lib/index.js';
import { middleware, trace } from '../../lib/otel/index.js';
import { creatorOf, withSpan } from '../../lib/otel/trace-context.js';
import { runHandler } from '../../lib/testing/index.js';
import { Changed, Echoed, subscriptions } from '../support/contracts.js';
import { useFixture } from '../support/fixture.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());
afterAll(() => {
  for (const api of [contexts, propagation, traces]) api.disable();
});

const fixture = useFixture({ consumers: [] });
const spans = (name?) => exporter.getFinishedSpans().filter((span) => !name || span.name === name);
const idOf = (span) => span.spanContext().spanId;
const inSpan = (name, work) =>
  traces.getTracer('test').startActiveSpan(name, (span) => work().finally(() => span.end()));

function consumerOf(subscription, handlers, list = [middleware], create = createConsumer) {
  const { aws, tables } = fixture;
  const sqsClient = { send: async () => ({}) };
  const places = { inboxTableName: tables.inbox, outbox: fixture.writer(), queueUrl: 'queue' };
  const handler = create(subscription, handlers, { ...places, sqsClient, middleware: list });
  return async (...eventIds) => {
    await aws.settle();
    const Records = eventIds.map((messageId) => ({
      messageId,
      body: JSON.stringify({ detail: fixture.published().find(({ eventId }) => eventId === messageId) }),
    }));
    return inSpan('invocation', () => handler({ Records }, { getRemainingTimeInMillis: () => 20_000 }));
  };
}

async function commit(data, options = {}) {
  const events = [Changed.create(data, options)];
  return (await inSpan('request', () => fixture.writer({ trace }).commit({ events }))).eventIds[0];
}

function ancestry(span) {
  const parent = spans().find((other) => idOf(other) === span.parentSpanContext?.spanId);
  return parent ? [...ancestry(parent), span.name] : [span.name];
}

test('one trace runs from a commit through a consumer, its effect and its event, to the next consumer', async () => {
  const eventId = await commit({ id: 'a' }, { correlationId: 'c-1' });
  const echo = Echoed.create({ id: 'a' });
  await consumerOf(subscriptions.plain, {
    'thing.changed': async (_event, tx) => {
      await tx.effect('charge', { run: () => inSpan('POST', async () => 'paid') });
      tx.emit(echo);
    },
  })(eventId);
  await consumerOf(defineSubscription({ name: 'next', events: [Echoed] }), { 'thing.echoed': () => {} })(echo.eventId);

  const first = ['request', 'create thing.changed', 'process thing.changed'];
  expect(ancestry(spans('POST')[0])).toEqual([...first, 'effect charge', 'POST']);
  expect(spans('process thing.echoed').map(ancestry)).toEqual([
    [...first, 'create thing.echoed', 'process thing.echoed'],
  ]);
  const [created] = spans('create thing.changed');
  const [processed] = spans('process thing.changed');
  expect([created.kind, processed.kind]).toEqual([SpanKind.PRODUCER, SpanKind.CONSUMER]);
  expect(processed.links.map(({ context }) => context.spanId)).toEqual([idOf(created), idOf(spans('invocation')[0])]);
  expect(processed.attributes).toEqual({
    'messaging.system': 'aws_sqs',
    'messaging.operation.name': 'process',
    'messaging.operation.type': 'process',
    'messaging.destination.name': 'thing.changed',
    'messaging.destination.subscription.name': 'plain',
    'messaging.message.id': eventId,
    'messaging.message.conversation_id': 'c-1',
    'outbox.source': 'test.things',
    'outbox.attempt': 1,
    'outbox.outcome': 'applied',
  });
});

test("each event of a batch stays in its own trace, and one with none joins the invocation's", async () => {
  const ids = [await commit({ id: 'b' }), await commit({ id: 'c' })];
  const [untraced] = (await fixture.commit(Changed.create({ id: 'd' }))).eventIds;
  await consumerOf(subscriptions.plain, { 'thing.changed': () => {} })(...ids, untraced);

  const traceOf = (span) => span.spanContext().traceId;
  const processed = (id) =>
    spans('process thing.changed').find((span) => span.attributes['messaging.message.id'] === id);
  expect([...ids, untraced].map(processed).map(traceOf)).toEqual(
    [...spans('request'), ...spans('invocation')].map(traceOf),
  );
});

test("a saga's step is traced with its outcome, and so is what it emits", async () => {
  const saga = defineSaga({ name: 'saga', startedBy: [Changed], key: ({ data }) => data.id, state: z.object({}) });
  const on = { 'thing.changed': (_event, step) => step.emit(Echoed.create({ id: 's' })) };
  await consumerOf(saga, { initial: () => ({}), on }, [middleware], createSaga)(await commit({ id: 's' }));
  expect(spans('create thing.echoed').map(ancestry)).toEqual([
    ['request', 'create thing.changed', 'process thing.changed', 'create thing.echoed'],
  ]);
  expect(spans('process thing.changed')[0].attributes['outbox.outcome']).toBe('applied');
});

test('a duplicate is marked as one, and its stored effect has no span', async () => {
  const eventId = await commit({ id: 'e' });
  const deliver = consumerOf(subscriptions.plain, {
    'thing.changed': (_event, tx) => tx.effect('mail', { run: () => 1 }),
  });
  await deliver(eventId);
  await deliver(eventId);
  const outcomes = spans('process thing.changed').map((span) => span.attributes['outbox.outcome']);
  expect([outcomes, spans('effect mail').length]).toEqual([['applied', 'duplicate'], 1]);
});

test("a job's start and poll have spans, and keep their options", async () => {
  const job = { start: () => 'secret-4242', poll: () => ({ status: 'done', result: 1 }), timeoutSeconds: 60 };
  const run = (name, more, options) => {
    const handlers = { 'thing.changed': (_event, tx) => tx.job(name, { ...job, ...more }) };
    const event = Changed.create({ id: 'j' }, { eventId: 'j' });
    return runHandler(createConsumer(subscriptions.plain, handlers, options), event);
  };
  const traced = await run('write', { storedAs: 'draft' }, { middleware: [middleware] });
  expect(traced.effects[0].key).toBe((await run('draft', {}, {})).effects[0].key);
  expect([spans('effect write').length, spans('poll write').map((span) => span.attributes)]).toEqual([
    1,
    [{ 'outbox.effect.name': 'write' }],
  ]);
});

test('a refused commit and a failed effect are errors, with no word of the payload', async () => {
  class Card {
    #declined = new RangeError('secret-4242');
    run() {
      throw this.#declined;
    }
    isDefiniteFailure(error) {
      return error === this.#declined;
    }
  }
  const check = { TableName: fixture.tables.domain, Key: { pk: 'none' }, ConditionExpression: 'attribute_exists(pk)' };
  await consumerOf(subscriptions.plain, {
    'thing.changed': async (_event, tx) => {
      await tx.effect('charge', new Card()).catch(() => {});
      tx.write({ ConditionCheck: check });
    },
  })(await commit({ id: 'secret-4242' }));

  const failure = ({ status, attributes }) => [status, attributes['error.type']];
  expect(failure(spans('effect charge')[0])).toEqual([{ code: SpanStatusCode.ERROR }, 'RangeError']);
  expect(spans('process thing.changed').map(failure)).toEqual([[{ code: SpanStatusCode.ERROR }, 'CONDITION_FAILED']]);
  expect(JSON.stringify(spans().map(({ attributes, events, status }) => [attributes, events, status]))).not.toContain(
    'secret',
  );
});

test('a traced commit still repeats under its key, keeps a trace of its own, and refuses what is no event', async () => {
  const writer = fixture.writer({ trace });
  const once = () =>
    inSpan('request', () => writer.commit({ idempotencyKey: 'k', events: [Changed.create({ id: 'f' })] }));
  expect([(await once()).duplicate, (await once()).duplicate]).toEqual([false, true]);

  const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
  const eventId = await commit({ id: 'g' }, { trace: { traceparent } });
  expect(JSON.parse((await fixture.event(eventId)).envelope).trace).toEqual({ traceparent });
  await expect(writer.commit({ events: [null] })).rejects.toMatchObject({ code: 'INVALID_EVENT' });
});

test("inside a user's middleware, and under runHandler, it still makes one process span", async () => {
  const wrapped = (...args) => middleware(...args);
  await consumerOf(subscriptions.plain, { 'thing.changed': () => {} }, [wrapped])(await commit({ id: 'h' }));
  expect(spans('process thing.changed').map(ancestry)).toEqual([
    ['request', 'create thing.changed', 'process thing.changed'],
  ]);

  const handlers = { 'thing.changed': (_event, tx) => tx.emit(Echoed.create({ id: 'i' })) };
  const handler = createConsumer(subscriptions.plain, handlers, { middleware: [middleware] });
  const { events } = await runHandler(handler, Changed.create({ id: 'i' }));
  expect(events[0].trace.traceparent).toContain(idOf(spans('create thing.echoed')[0]));
});

test('a malformed header is ignored, and a long tracestate cannot fail a commit', () => {
  const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-00`;
  const span = creatorOf({ traceparent, tracestate: 'vendor=1' });
  expect(withSpan({ xray: 'Root=1' }, span)).toEqual({ traceparent, tracestate: 'vendor=1', xray: 'Root=1' });
  const traceState = { serialize: () => 'x'.repeat(513) };
  expect(withSpan(undefined, { ...span, traceState })).toEqual({ traceparent });
  for (const bad of [
    '',
    'junk',
    traceparent.replace('00', 'ff'),
    traceparent.replaceAll('a', '0'),
    `${traceparent}0`,
  ]) {
    expect(creatorOf({ traceparent: bad })).toBeUndefined();
  }
});

test('a scheduled event begins a trace of its own, with a link to the one that scheduled it', async () => {
  const eventId = await commit({ id: 'a' }, { availableAt: new Date(fixture.aws.now()) });
  await fixture.aws.advanceTime(61_000);
  await consumerOf(subscriptions.plain, { 'thing.changed': (_event, tx) => tx.emit(Echoed.create({ id: 'a' })) })(
    eventId,
  );
  const [processed] = spans('process thing.changed');
  expect(ancestry(spans('create thing.echoed')[0])).toEqual(['process thing.changed', 'create thing.echoed']);
  expect(processed.links[0].context.spanId).toBe(idOf(spans('create thing.changed')[0]));
});

test('with no middleware, a scheduled event hands on no trace', async () => {
  const handler = createConsumer(subscriptions.plain, {
    'thing.changed': (_event, tx) => tx.emit(Echoed.create({ id: 'a' })),
  });
  const traceAfter = async (options) =>
    (await runHandler(handler, Changed.create({ id: 'a' }, { trace: { xray: 'Root=1' }, ...options }))).events[0].trace;
  expect([await traceAfter({}), await traceAfter({ availableAt: new Date() })]).toEqual([
    { xray: 'Root=1' },
    undefined,
  ]);
});
