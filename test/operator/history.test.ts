import { UpdateTimeToLiveCommand } from '@aws-sdk/client-dynamodb';
import {
  CreateEventBusCommand,
  DeleteEventBusCommand,
  DisableRuleCommand,
  EnableRuleCommand,
  EventBridgeClient,
} from '@aws-sdk/client-eventbridge';
import { SetQueueAttributesCommand } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { Changed, Noted } from '../support/contracts.js';
import { DAY, HOUR, instantClock, MINUTE, RELAY } from '../support/fixture.js';
import { collect, startStack, thing } from './stack.js';

/** Runs `work` while a subscription's rule is off, so that what it publishes is lost to that subscription. */
async function withoutRule(aws, subscription, work) {
  const [EventBusName, Name] = aws.resource(`Test/${subscription}/Rule`).arn.split('/').slice(-2);
  const client = new EventBridgeClient(aws.clientConfig);
  await client.send(new DisableRuleCommand({ Name, EventBusName }));
  const result = await work();
  await client.send(new EnableRuleCommand({ Name, EventBusName }));
  return result;
}

test('a deleted bus is named by an alarm and by doctor, and replay recovers every event', async () => {
  const { aws, operator, emit, event, seen } = await startStack();
  const client = new EventBridgeClient(aws.clientConfig);
  const { name: Name } = aws.resource('Test/Outbox/Bus');
  await client.send(new DeleteEventBusCommand({ Name }));
  const versions = Array.from({ length: 23 }, (_, index) => index + 1);
  const ids = await emit(...versions.map((version) => thing('a', version)));
  await aws.advanceTime(MINUTE);

  expect([(await event(ids[0])).status, await seen('first', 'a')]).toEqual(['published', []]);
  expect(aws.metrics({ name: 'BusMissing' }).at(-1).value).toBe(1);
  const { checks } = await operator.doctor({ timeoutSeconds: 1 });
  expect(checks[0]).toMatchObject({ check: 'bus', ok: false, detail: expect.stringContaining(Name) });
  expect((await operator.status()).problems).toMatchObject([
    { problem: expect.stringContaining('bus does not exist') },
  ]);
  await expect(operator.replay({ toAll: true })).rejects.toThrow(`${Name} does not exist`);

  await client.send(new CreateEventBusCommand({ Name }));
  const before = await event(ids[0]);
  expect(await operator.replay({ toAll: true, since: aws.now() - HOUR })).toMatchObject({ changed: 23 });
  await aws.settle();
  expect([await seen('first', 'a'), (await seen('plain', 'a')).length]).toEqual([versions, 23]);
  expect(await event(ids[0])).toEqual(before);
  expect([(await operator.verify()).ok, (await operator.doctor()).ok]).toEqual([true, true]);
});

test('an event older than the inbox remembers is replayed only with force', async () => {
  const { aws, operator, emit, event, put, seen, writes, list } = await startStack();
  const [old] = await withoutRule(aws, 'plain', () => emit(Changed.create({ id: 'old' })));
  const { expiresAt, ...lingering } = await event(old);
  await put('outbox', lingering);
  await aws.advanceTime(46 * DAY);
  await emit(Changed.create({ id: 'new' }));

  const since = aws.calls.length;
  for (const target of [{ subscription: 'plain' }, { toAll: true }]) {
    const { changes } = await operator.replay({ ...target, dryRun: true });
    expect(changes).toContainEqual(
      expect.objectContaining({ outcome: 'refused', hint: expect.stringContaining('--force') }),
    );
  }
  expect(writes(since)).toEqual([]);
  const { subscriptions } = await operator.verify({ subscription: 'plain', repair: true, force: true });
  expect(subscriptions).toMatchObject([{ counts: { forgotten: 1, done: 1, missing: 0 } }]);
  expect(await operator.replay({ subscription: 'plain', since: aws.now() - DAY })).toMatchObject({ unchanged: 1 });
  await aws.settle();
  expect(await seen('plain', 'old')).toEqual([]);

  await operator.replay({ toAll: true, force: true });
  await aws.settle();
  expect([await seen('plain', 'old'), await list('failed')]).toEqual([[old], []]);
});

test('replay takes only published, routed events that match, and scans only when no index fits', async () => {
  const { aws, operator, emit, park, calls } = await startStack();
  const [early] = await emit(Changed.create({ id: 'a' }, { workflowId: 'w' }));
  await aws.advanceTime(HOUR);
  const middle = aws.now();
  const [later, noted] = await emit(thing('b', 1), Noted.create({ id: 'c' }, { workflowId: 'w' }));
  await park(Changed.create({ id: 'd' }, { workflowId: 'w' }));
  await emit(Changed.create({ id: 'e' }, { workflowId: 'w', availableAt: new Date(aws.now() + DAY) }));
  const sent = async (options) => {
    const { changes } = await operator.replay(options);
    return changes
      .filter(({ outcome }) => outcome !== 'refused')
      .map(({ id }) => id)
      .sort();
  };
  const subscription = 'plain';

  expect(await sent({ subscription, workflowId: 'w' })).toEqual([early]);
  expect(await sent({ subscription, aggregate: { type: 'thing', id: 'b' } })).toEqual([later]);
  expect(await sent({ subscription, ids: [later, noted] })).toEqual([later]);
  expect(calls('Scan')).toEqual([]);
  expect(await sent({ subscription, since: new Date(middle) })).toEqual([later]);
  expect(await sent({ subscription, until: middle - 1 })).toEqual([early]);
  expect(await sent({ toAll: true, types: ['thing.noted'] })).toEqual([noted]);
  await expect(operator.replay({})).rejects.toThrow('Name one subscription');
});

test('replay tells the events that a consumer will drop from those that it will apply', async () => {
  const { aws, operator, emit, seen } = await startStack();
  const [applied] = await emit(thing('a', 1));
  const [lost] = await withoutRule(aws, 'first', () => emit(thing('a', 2)));
  await emit(thing('a', 3));
  const aggregate = { type: 'thing', id: 'a' };
  const replay = async (options) => (await operator.replay({ ...options, dryRun: true })).changes;
  const first = { subscription: 'first' };

  expect(await replay({ ...first, ids: [applied] })).toMatchObject([
    { outcome: 'unchanged', advice: { state: 'applied' } },
  ]);
  expect(await replay({ ...first, ids: [lost] })).toMatchObject([{ outcome: 'changed' }]);
  expect(await replay({ toAll: true, ids: [lost] })).toMatchObject([{ advice: { duplicateAt: ['plain'] } }]);
  await operator.skip({ ...first, aggregate, reason: 'lost', force: true });
  await aws.settle();
  expect(await operator.replay({ ...first, aggregate })).toMatchObject({ changed: 0, unchanged: 2, refused: 1 });
  await aws.settle();
  expect([await seen('first', 'a'), await collect(operator.list('failed'))]).toEqual([[1, 3], []]);
});

test('replay keeps to its rate, and stops at a bus that takes nothing', async () => {
  const { aws, settings, emit } = await startStack();
  await emit(...Array.from({ length: 11 }, (_, index) => Noted.create({ id: `${index}` })));
  const start = aws.now();
  const clock = instantClock({ now: () => start });
  const operator = createOperator({ ...settings, clock });
  await operator.replay({ toAll: true, ratePerSecond: 2 });
  expect(clock.now() - start).toBe(5000);

  aws.faults.throttle({ action: 'PutEvents', times: Infinity });
  await expect(operator.replay({ toAll: true })).rejects.toThrow('not taking events');
});

test('verify tells missing from failed, held and in flight, and repair delivers them', async () => {
  const { aws, operator, emit, poison, heal, seen } = await startStack();
  aws.faults.stopSchedule('Test/Inbox/Monitor');
  const [lost] = await withoutRule(aws, 'first', () => emit(thing('a', 1)));
  const [held] = await emit(thing('a', 2), Noted.create({ id: 'n' }));
  const [failed] = await poison('b');
  const states = ({ findings }) => findings.map((each) => `${each.subscription} ${each.state} ${each.eventId}`).sort();
  const others = [`first failed ${failed}`, `first held ${held}`, `plain failed ${failed}`];

  const early = await operator.verify();
  expect([states(early), early.subscriptions[0].counts.inFlight]).toEqual([others, 1]);
  await aws.advanceTime(6 * MINUTE);
  await heal();
  expect(states(await operator.verify({ repair: true }))).toEqual([...others, `first missing ${lost}`].sort());
  await aws.settle();
  expect([(await operator.verify()).ok, await seen('first', 'a')]).toEqual([true, [1, 2]]);
});

test('verify leaves out what came before the queue, unless asked, and proves nothing without the outbox', async () => {
  const { aws, operator, settings, emit, event, put } = await startStack();
  const [id] = await withoutRule(aws, 'plain', () => emit(Changed.create({ id: 'a' })));
  await put('outbox', { ...(await event(id)), publishedAt: aws.now() - DAY });

  expect((await operator.verify()).ok).toBe(true);
  expect((await operator.verify({ since: 0 })).findings).toMatchObject([{ eventId: id, state: 'missing' }]);
  const consumers = Object.entries(aws.outputs.Test).filter(([, value]) => value.includes('"consumer"'));
  const partial = createOperator({ ...settings, outputs: { Test: Object.fromEntries(consumers) } });
  expect(await partial.verify()).toMatchObject({ ok: false, findings: [] });
});

test('status reads no history, and show and timeline give a payload only on request', async () => {
  const { aws, operator, emit, park } = await startStack();
  const [first] = await emit(thing('a', 1, { body: 'secret' }));
  await park(thing('a', 2));
  await emit(thing('a', 3));
  const since = aws.calls.length;

  expect(await operator.status()).toMatchObject({
    outboxes: [{ parked: 1, pending: 0 }],
    subscriptions: [{ subscription: 'first', held: 1 }, { held: 0 }, { held: 0 }],
    problems: [{ command: 'outbox list parked' }],
  });
  const reads = aws.calls.slice(since).filter(({ service, caller }) => service === 'dynamodb' && !caller);
  const sources = reads.map(({ input }) => input.IndexName ?? input.Key?.pk.S.split('#')[0] ?? 'table');
  expect(new Set(sources)).toEqual(new Set(['open', 'attention', 'subscription', 'queue', 'table']));

  const timeline = await collect(operator.timeline({ aggregate: { type: 'thing', id: 'a' } }));
  expect(timeline.map(({ status, deliveries }) => `${status} ${deliveries[0].state}`)).toEqual([
    'published applied',
    'parked not-seen',
    'published held',
  ]);
  expect(JSON.stringify([timeline, await operator.show(first)])).not.toContain('secret');
  expect((await operator.show(first, { payload: true })).payload).toEqual({ id: 'a', body: 'secret' });
  await expect(operator.show('nothing')).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

test('a list pages through every shard in order', async () => {
  const { aws, emit, list } = await startStack();
  const start = aws.now() + DAY;
  const events = Array.from({ length: 250 }, (_, index) =>
    Noted.create({ id: 'a' }, { availableAt: new Date(start + index) }),
  );
  for (let from = 0; from < events.length; from += 50) await emit(...events.slice(from, from + 50));
  expect((await list('scheduled')).map(({ eventId }) => eventId)).toEqual(events.map(({ eventId }) => eventId));
});

test('doctor finds each broken wire', async () => {
  const { aws, operator, db, sqs, tables, queueUrl } = await startStack();
  aws.faults.stopMapping(RELAY);
  const TimeToLiveSpecification = { Enabled: false, AttributeName: 'expiresAt' };
  await db.send(new UpdateTimeToLiveCommand({ TableName: tables.outbox, TimeToLiveSpecification }));
  const RedrivePolicy = JSON.stringify({
    deadLetterTargetArn: aws.resource('Test/first/DeadLetterQueue').arn,
    maxReceiveCount: 1,
  });
  await sqs.send(new SetQueueAttributesCommand({ QueueUrl: queueUrl('plain'), Attributes: { RedrivePolicy } }));

  const { checks } = await withoutRule(aws, 'first', () => operator.doctor({ timeoutSeconds: 1 }));
  expect(checks.filter(({ ok }) => !ok).map(({ where, check }) => `${where} ${check}`)).toEqual([
    'Test/Outbox mapping',
    'Test/Outbox ttl',
    'Test/Outbox heartbeat',
    'first rule',
    'plain queues',
  ]);
});

test('bad options are refused before anything changes, and names must be unambiguous', async () => {
  const { aws, operator, settings, writes } = await startStack();
  const refusals = [
    [operator.discard({ all: true, reason: 'x', dryrun: true }), 'no option "dryrun"'],
    [operator.discard({ all: true, reason: ' ' }), 'Give a reason'],
    [operator.retry({}), 'Name the events'],
    [operator.retry({ ids: [] }), 'one or more'],
    [operator.redrive({ all: true, force: 'no' }), 'force must be'],
    [operator.replay({ toAll: true, since: new Date('nonsense') }), 'valid Date'],
    [operator.show('#'.repeat(700)), 'the limit is 256'],
    [operator.retry({ all: true, source: 7 }), 'source is required, and must be text'],
    [operator.retry({ all: true, onChange: 'log' }), 'must be a function'],
    [operator.retry({ all: true, signal: new AbortController() }), 'must be an AbortSignal'],
    [operator.doctor({ timeoutSeconds: 1e9 }), 'from 1 to 3600'],
    [operator.pause({ subscription: 'plian' }), 'These stacks have: first, paying, plain'],
    [createOperator({ stacks: ['Tset'], clientConfig: aws.clientConfig }).status(), 'no stack named Tset'],
    [createOperator({ outputs: { Test: { Url: 'https://example.com' } } }).status(), 'no Outbox or Consumer'],
  ];
  await Promise.all(refusals.map(([attempt, message]) => expect(attempt).rejects.toThrow(message)));

  const Copy = JSON.parse(JSON.stringify(aws.outputs.Test).replaceAll('Test/', 'Copy/'));
  const both = createOperator({ ...settings, outputs: { ...aws.outputs, Copy } });
  await expect(both.replay({ toAll: true })).rejects.toThrow('Choose with --outbox');
  await expect(both.pause({ subscription: 'plain' })).rejects.toThrow('Copy/plain, Test/plain');
  expect((await both.status({ outbox: 'Copy/Outbox' })).outboxes).toHaveLength(1);
  expect(writes(0)).toEqual([]);
});
