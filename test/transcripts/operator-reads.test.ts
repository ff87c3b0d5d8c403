import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { erasedFrom } from '../../lib/events/erased.js';
import { createOperator } from '../../lib/operator/index.js';
import { DAMAGED, event, itemsOf, NEWER, STAMP, times, version } from './support/items.js';
import { ARCHIVE, BUS, consumer, deploy, OTHER_BUS, outbox, stopper, upload } from './support/operator.js';
import { T } from './support/print.js';
import { transcript } from './support/world.js';

transcript('status counts what waits at a consumer, and names a problem from its threshold on', async (w) => {
  const o = deploy(w, 'checkout');
  await o.call('status');
  o.failure('checkout', event('f1'), { since: T - HOUR + SECOND });
  o.failure('checkout', event('f2'));
  o.waiting('checkout', event('w1'), { error: { retryingSince: T - 15 * MINUTE + SECOND } });
  o.held('checkout', version('a', 2), { since: T - 20 * MINUTE + SECOND });
  o.effect('checkout', 'k1', event('f1'), { needsPersonAt: T + SECOND });
  o.saga('checkout', 's1', { since: T - HOUR + SECOND });
  const depth = (visible, hidden) => ({
    ApproximateNumberOfMessages: visible,
    ApproximateNumberOfMessagesNotVisible: hidden,
  });
  Object.assign(w.queues.queue('checkout').attributes, depth('5', '2'), { ApproximateNumberOfMessagesDelayed: '3' });
  await o.when('all is a second short of its threshold', 'status');
  w.pass(SECOND);
  Object.assign(w.queues.queue('checkout-dlq').attributes, depth('1', '3'));
  Object.assign(w.queues.queue('checkout-undelivered').attributes, depth('2', '5'));
  await o.when('all has reached it', 'status');
  await o.call('status', { countLimit: 8 });
  await o.call('status', { countLimit: 0 });
});

transcript('status marks whichever count reached the limit', async (w) => {
  const o = deploy(w, 'checkout');
  const limited = async () => (await o.operator.status({ countLimit: 8 })).subscriptions[0].partial ?? false;
  for (const [kind, put] of Object.entries({
    failure: () => o.failure('checkout', event('e1')),
    waiting: () => o.waiting('checkout', event('e1')),
    held: () => o.held('checkout', version('a', 2)),
    effect: () => o.effect('checkout', 'k1', event('e1')),
    saga: () => o.saga('checkout', 's1'),
  })) {
    const { pk } = put();
    await w.step(kind, limited);
    w.remove('inbox', pk);
  }
  await w.step('nothing', limited);
});

transcript('status counts what waits in an outbox', async (w) => {
  const o = deploy(w, outbox('outbox', { archive: ARCHIVE }));
  o.stored(event('p1', { at: T - 5 * MINUTE + SECOND }), { status: 'pending' });
  o.stored(event('p2', { at: T - MINUTE }), { status: 'pending' });
  o.stored(event('s1', { at: T + HOUR }), { status: 'scheduled' });
  await o.call('status');
  w.pass(SECOND);
  o.stored(event('x1', { at: T - DAY }), { status: 'parked' });
  w.bus.exists = false;
  w.mappings.get('outbox-mapping').State = 'Disabled';
  w.mappings.delete('archiver');
  await o.when('all is wrong', 'status', { countLimit: 32 });
});

transcript('status tells the states of mappings apart, and shows what it can read', async (w) => {
  const o = deploy(w, 'plain');
  o.letter('plain-dlq', 'junk');
  for (const State of ['Disabled', 'Disabling', 'Enabling', 'Updating', 'Creating', undefined]) {
    w.mappings.set('plain-mapping', State ? { State } : {});
    await w.step(`${State}`, async () => (await o.operator.status()).problems.map(({ advice }) => advice));
  }
  await deploy(w, consumer('polled', { mappingId: undefined })).when('a worker polls', 'status');

  const both = deploy(w, outbox('outbox', { archive: ARCHIVE }), 'checkout');
  for (const action of ['Query', 'GetEventSourceMapping', 'GetQueueAttributes']) w.fail(action, 'AccessDenied');
  await both.when('only the bus can be read', 'status');
  w.fail('DescribeEventBus', 'ValidationException');
  await deploy(w, 'outbox').when('the bus cannot be', 'status');
  for (const action of ['Query', 'GetEventSourceMapping', 'GetQueueAttributes']) w.fail(action, 'ExpiredToken');
  await o.when('nothing can be', 'status');
});

transcript('the lists of an outbox', async (w) => {
  const o = deploy(w, 'outbox');
  const lastError = { category: 'REJECTED', message: 'No', at: T - MINUTE };
  o.stored(version('a', 1, { workflowId: 'w1' }), { status: 'pending', attempts: 2, lastError, audit: STAMP });
  o.stored(event('s1', { at: T + HOUR }), { status: 'scheduled' });
  o.stored(event('x1', { at: T - 2 * HOUR }), { status: 'parked', lastError });
  o.stored(event('x2', { eventType: 'paid' }), { status: 'parked', ...DAMAGED });
  o.stored(event('x3', { at: T }), { status: 'parked', ...NEWER });
  // As an index that lags would list it.
  o.stored(event('gone'), { openKey: 'parked#0', dueAt: T });
  for (const kind of ['pending', 'scheduled', 'parked']) await o.call('list', kind);
  const ids = (filter) => async () =>
    (await o.operator.listPage('parked', filter)).entries.map(({ eventId }) => eventId);
  await w.step('of a type', ids({ types: ['paid'] }));
  await w.step('of a category', ids({ category: 'rejected' }));
  await w.step('since an hour ago', ids({ since: new Date(T - HOUR) }));
  await w.step('until an hour ago', ids({ until: T - HOUR }));
  await w.step('between them', ids({ since: T - 2 * HOUR + 1, until: T - HOUR - 1 }));
});

transcript('the lists of an inbox', async (w) => {
  const o = deploy(w, 'first');
  o.failure('first', version('a', 1), { failures: 3, error: { errorClass: 'RangeError', frame: 'f (a.js:1:2)' } });
  o.failure('first', event('old'), { since: T - HOUR });
  o.failure('first', event('slow', { eventType: 'paid' }), { since: T - MINUTE, error: { category: 'TIMEOUT' } });
  o.failure('first', event('bad'), { since: T - 3, ...DAMAGED });
  o.failure('first', event('new'), { since: T - 2, ...NEWER });
  o.failure('first', event('huge'), { since: T - 1, envelope: undefined });
  o.waiting('first', event('w1'));
  o.waiting('first', event('w2'), { since: T + HOUR, ...NEWER });
  o.held('first', version('b', 3));
  o.cursor('first', 'b', { version: 1 });
  o.held('first', version('c', 2), { since: T, ...DAMAGED });
  o.held('first', version('d', 2), { since: T + 1, ...NEWER });
  o.effect('first', 'unknown', event('e1'), { audit: STAMP, since: T - 4 });
  o.effect('first', 'retrying', event('e2'), { needsPersonAt: T + 2 });
  o.effect('first', 'overdue', event('e2'), { needsPersonAt: T });
  o.effect('first', 'running', event('e3'), { status: 'running', leaseUntil: T + 1 });
  o.effect('first', 'lapsed', event('e4'), { status: 'running', leaseUntil: T, since: T - 3 });
  o.effect('first', 'newer', event('e5'), NEWER);
  for (const kind of ['failed', 'waiting', 'held', 'effects']) await o.call('list', kind);
  for (const filter of [
    { types: ['paid'] },
    { category: 'retry_later' },
    { since: T - 5 * MINUTE },
    { until: T - 5 * MINUTE - 1 },
  ]) {
    const ids = async (kind) => (await o.operator.listPage(kind, filter)).entries.map(({ eventId }) => eventId).join();
    await w.step(`by ${Object.keys(filter)}`, async () => ({
      failed: await ids('failed'),
      waiting: await ids('waiting'),
    }));
  }
});

transcript('the list of dead letters', async (w) => {
  const o = deploy(w, 'plain', 'uploads');
  o.letter('plain-dlq', event('e1'), { sentAt: T - HOUR });
  o.failure('plain', event('e1'), { error: { category: 'TIMEOUT' } });
  o.letter('plain-dlq', 'junk');
  o.letter('plain-undelivered', event('e2', { eventType: 'paid' }), {
    sentAt: T - HOUR,
    attributes: { ERROR_CODE: { StringValue: 'NO_PERMISSIONS' } },
  });
  for (const body of [
    upload('b1'),
    upload('b2'),
    upload('b3', { time: 'never' }),
    upload('b4', { source: 'aws.ec2' }),
    '{',
    '{}',
  ])
    o.letter('uploads-dlq', body);
  for (const id of ['b1', 'b3'])
    w.put('inbox', { pk: `arrival#uploads#${id}`, kind: 'arrival', format: 1, source: 'aws.s3', eventId: `u-${id}` });
  await o.call('list', 'dead-letters');
  for (const filter of [
    { category: 'TIMEOUT' },
    { types: ['paid'] },
    { until: T - 30 * MINUTE },
    { since: T - 30 * MINUTE },
  ]) {
    await o.call('list', 'dead-letters', { subscription: 'plain', ...filter });
  }
  await o.call('list', 'dead-letters', { subscription: 'uploads', types: ['Created'] });
  w.fail('GetQueueAttributes', 'AccessDenied', { where: /plain-dlq/ });
  await o.when('one queue is denied', 'list', 'dead-letters', { subscription: 'plain' });
  w.fail('ReceiveMessage', 'AccessDenied', { where: /undelivered/ });
  await o.when('the other cannot be read', 'list', 'dead-letters', { subscription: 'plain' });
});

transcript('a walk of dead letters does not trust one poll or one count', async (w) => {
  const o = deploy(w, 'plain');
  const { attributes } = w.queues.queue('plain-dlq');
  const empty = (polls) => w.intercept('ReceiveMessage', () => ({}), { where: /plain-dlq/, times: polls });
  o.letter('plain-dlq', event('e1'));
  empty(3);
  await o.when('three polls miss it', 'list', 'dead-letters');
  empty(4);
  await o.when('four do', 'list', 'dead-letters');
  attributes.ApproximateNumberOfMessages = '0';
  await o.when('SQS counts none', 'list', 'dead-letters');
  attributes.ApproximateNumberOfMessages = '100';
  await o.when('SQS counts 100', 'list', 'dead-letters');
  attributes.ApproximateNumberOfMessages = '10000000';
  await o.when('SQS counts ten million', 'list', 'dead-letters');
  delete attributes.ApproximateNumberOfMessages;
  attributes.ApproximateNumberOfMessagesNotVisible = '3';
  await o.when('another reader hides some', 'list', 'dead-letters');
  delete attributes.ApproximateNumberOfMessagesNotVisible;
  w.fail('ChangeMessageVisibilityBatch', 'AccessDenied');
  await o.when('it cannot show them again', 'list', 'dead-letters');
  w.pass(MINUTE);
  const again = times(10, () => ({ MessageId: 'm1', ReceiptHandle: 'm1', Body: 'junk' }));
  w.intercept('ReceiveMessage', () => ({ Messages: again }), { where: /plain-dlq/, times: Infinity });
  await o.when('the queue never runs dry', 'list', 'dead-letters');
});

transcript('pages follow one another across partitions, consumers and equal times', async (w) => {
  const o = deploy(w, 'outbox', 'plain', 'first');
  times(7, (n) => o.failure('first', event(`a${n}`), { since: T - (n > 5 ? n : 0) }));
  times(20, (n) => o.failure('plain', event(`b${n}`, { eventType: n % 10 ? 'placed' : 'paid' }), { since: T + n }));
  async function pages(kind, options, name = ({ eventId }) => eventId) {
    let pageToken: string;
    const all = [];
    do {
      const page = await o.operator.listPage(kind, { ...options, pageToken });
      all.push(page.entries.map(name).join());
      pageToken = page.nextPageToken;
    } while (pageToken);
    return all;
  }
  await w.step('by 2', () => pages('failed', { limit: 2, subscription: 'first' }));
  await w.step('by 9', () => pages('failed', { limit: 9 }));
  await w.step('under a filter', () => pages('failed', { limit: 1, types: ['paid'] }));
  for (const [id, at, log] of [
    ['r1', T - 3],
    ['r2', T - 2, 'plain'],
    ['r3', T - 2],
    ['r4', T - 2, 'first'],
    ['r5', T - 1, 'plain'],
  ]) {
    const listed = log ? { attentionKey: `${log}#audit`, since: at } : { openKey: 'audit', dueAt: at };
    const entry = { ...STAMP, id, at, target: 'all', changed: 2, format: id === 'r1' ? 2 : 1 };
    w.put(log ? 'inbox' : 'outbox', { pk: `audit#${log ?? ''}#${id}`, kind: 'audit', ...entry, ...listed });
  }
  await o.call('list', 'audit');
  await w.step('the audit log by 1', () => pages('audit', { limit: 1 }, ({ id }) => id));

  const { nextPageToken } = await o.operator.listPage('failed', { limit: 1 });
  const parts = JSON.parse(Buffer.from(nextPageToken, 'base64url').toString());
  for (const [at, value] of [
    [0, 'other'],
    [1, 9],
    [1, '0'],
    [2, 99],
    [2, '0'],
    [3, 'soon'],
    [4, 7],
  ]) {
    const pageToken = Buffer.from(JSON.stringify(parts.with(at, value))).toString('base64url');
    await w.step(`a token with ${JSON.stringify(value)} at ${at}`, () => o.operator.listPage('failed', { pageToken }));
  }
  await w.step("another list's token", () => o.operator.listPage('held', { pageToken: nextPageToken }));
  for (const limit of [0, 1000, 1001]) await o.call('listPage', 'held', { limit });
  w.fail('Query', 'AccessDenied', { where: /first#/ });
  w.fail('GetItem', 'ResourceNotFoundException');
  await o.when('neither inbox can be read', 'listPage', 'failed');
  w.fail('Query', 'AccessDenied');
  await o.when('the outbox cannot be', 'list', 'parked');
  w.fail('Query', 'ValidationException');
  await o.when('a request fails', 'listPage', 'parked');
});

transcript('failures are grouped by cause, and a group selects them', async (w) => {
  const o = deploy(w, 'outbox', 'plain', 'first');
  o.failure('plain', event('e1'), { since: T - 30, error: { at: T - 1, errorClass: 'TypeError', message: 'latest' } });
  o.failure('plain', event('e2'), { since: T - 20 });
  o.failure('plain', event('e3'), { since: T - 20, error: { frame: 'f (a.js:1:2)' } });
  o.failure('plain', event('e4', { eventType: 'paid' }), { since: T - 10 });
  o.failure('plain', event('e5'), { since: T - 5, ...NEWER });
  o.failure('first', event('e1'));
  const onProgress = ({ counted }) => w.note(`counted ${counted}`);
  const { groups } = await o.call('failureGroups', { onProgress });
  const [{ group, id }] = groups;
  o.failure('plain', event('later'), { since: T - 19 });
  o.failure('plain', event('earlier'), { since: T - 31 });
  o.waiting('plain', event('w1'));
  o.stored(event('x1'), { status: 'parked' });
  for (const each of ['e1', 'e3', 'none']) o.letter('plain-dlq', event(each));
  for (const [kind, options] of [
    ['failed', { group }],
    ['failed', { group: id }],
    ['failed', { group, since: T - 20 }],
    ['failed', { group, until: T - 21 }],
    ['waiting', { group: id }],
    ['parked', { group: id }],
    ['dead-letters', { group: id }],
  ]) {
    await w.step(`${kind} by ${Object.keys(options)}${options.group === id ? "'s id" : ''}`, async () => {
      const found = [];
      for await (const { eventId } of o.operator.list(kind, options)) found.push(eventId);
      return found;
    });
  }
  for (const bad of ['f'.repeat(12), `x${id}`, `${id}x`, `${id}-1`, 7])
    await o.call('listPage', 'failed', { group: bad });
  const brief = async (options) => {
    const { groups, at, ...rest } = await o.operator.failureGroups(options);
    return { ...rest, counts: groups.map(({ count }) => count) };
  };
  await w.step('up to 3, which falls within a millisecond', () => brief({ limit: 3 }));
  await w.step('of a time and type', () => brief({ since: T - 20, types: ['paid'] }));
  const { signal, stop } = stopper();
  stop();
  await w.step('stopped', () => brief({ signal }));
  w.fail('Query', 'AccessDenied', { where: /plain#/ });
  await w.step('with one inbox denied', () => brief({}));
  w.fail('Query', 'AccessDenied');
  await w.step('with both denied', () => brief({}));
  await o.call('failureGroups', { limit: 0 });
});

transcript("show gives an event's state at each consumer", async (w) => {
  const o = deploy(w, 'outbox', 'first', 'latest', 'plain', 'tenant', consumer('elsewhere', { busArn: OTHER_BUS }));
  const deliveries = async (envelope) => {
    o.stored(envelope);
    return (await o.operator.show(envelope.eventId)).deliveries;
  };
  await w.step('not seen', () => deliveries(version('a', 1)));
  o.held('first', version('b', 3));
  o.cursor('first', 'b', { version: 1 });
  o.cursor('latest', 'b', { version: 2 });
  o.waiting('plain', version('b', 3));
  await w.step('held, ahead of a cursor, and waiting', () => deliveries(version('b', 3)));
  o.cursor('first', 'c', { version: 2, audit: STAMP });
  o.marker('latest', version('c', 2), 'discarded', { audit: STAMP });
  o.failure('plain', version('c', 2));
  o.marker('tenant', version('c', 2), 'applied', NEWER);
  await w.step('skipped, discarded, failed and unreadable', () => deliveries(version('c', 2)));
  await w.step('older than the markers', () => deliveries(version('c', 1, { at: T - 45 * DAY + HOUR - 1 })));
  await w.step('just young enough', () => deliveries(version('c', 1, { at: T - 45 * DAY + HOUR })));
  w.before('GetItem', () => o.marker('first', version('d', 1)), /cursor#first/);
  await w.step('applied between two reads', () => deliveries(version('d', 1)));
});

transcript('show finds an event wherever something of it is left', async (w) => {
  const o = deploy(w, outbox('outbox', { archive: ARCHIVE }), 'outbox2', 'plain');
  o.stored(event('e1', { workflowId: 'w1' }));
  o.effect('plain', 'k1', event('e1'));
  o.effect('plain', 'k2', event('e1', { source: 'bank' }));
  o.effect('plain', 'k3', event('e2'));
  await o.call('show', 'e1', { payload: true });
  o.stored(event('e1', { source: 'bank' }), { pk: 'event#e1#bank', status: 'discarded', cancelledAt: T });
  for (const source of ['bank', 'shop', 'none']) await o.call('show', 'e1', { source });
  o.stored(event('big', o.payload('{"large":true}')));
  await o.call('show', 'big', { payload: true });
  o.stored(erasedFrom(event('erased')));
  o.stored(event('bad'), DAMAGED);
  o.failure('plain', event('failed'));
  o.failure('plain', event('dropped', { source: 'bank' }));
  o.waiting('plain', event('waits', { source: 'bank' }));
  o.marker('plain', event('applied'));
  for (const id of ['erased', 'failed', 'dropped', 'waits', 'applied', 'none']) await o.call('show', id);
  await o.call('show', 'bad', { source: 'shop', payload: true });
  o.stored(event('e1'), { table: 'outbox2' });
  await o.call('show', 'e1');
  await o.call('show', 'none', { outbox: 'outbox2' });
  w.fail('GetItem', 'AccessDenied', { where: /"outbox2"/ });
  await o.when('an outbox is denied', 'show', 'none');
  w.fail('GetItem', 'AccessDenied', { where: /"inbox"/ });
  await o.when('the inbox is', 'show', 'erased');
});

transcript('show and timeline read the archive within a span', async (w) => {
  const o = deploy(w, outbox('outbox', { archive: ARCHIVE }));
  const at = T - 20 * DAY;
  const old = (number, fields = {}) => version('a', number, { at: at - number, workflowId: 'w1', ...fields });
  o.archived('1', [old(1), old(2), old(5), event('twice', { at }), event('twice', { at, source: 'bank' })], {
    lines: ['{'],
  });
  o.archived('2', [
    erasedFrom(old(1)),
    old(3),
    version('b', 1, { at }),
    event('other', { at, aggregate: { type: 'cart', id: 'a' } }),
  ]);
  o.archived('3', [old(1)]);
  o.stored(old(3));
  const archive = { since: at - HOUR };
  await o.call('show', 'a1', { archive });
  await o.call('show', 'twice', { archive });
  await o.call('show', 'twice', { archive, source: 'bank' });
  const found = (id, span) => () =>
    o.operator.show(id, { archive: span }).then(
      ({ stored }) => stored.archived ?? false,
      ({ code }) => code,
    );
  await w.step('what the table has', found('a3', archive));
  await w.step('at both ends of the span', found('a2', { since: at - 2, until: at - 2 }));
  await w.step('before it', found('a2', { since: at - 1 }));
  await w.step('after it', found('a2', { since: at - 9, until: at - 3 }));
  for (const span of [{}, { since: 0, from: 1 }]) await o.call('show', 'a1', { archive: span });
  await deploy(w, 'outbox').call('show', 'a1', { archive });
  for (const key of [{ aggregate: { type: 'order', id: 'a' } }, { workflowId: 'w1' }]) {
    await w.step(`the timeline by ${Object.keys(key)}`, async function* () {
      for await (const { eventId, archived } of o.operator.timeline({ ...key, archive })) yield { eventId, archived };
    });
  }
});

transcript('a timeline merges outboxes, and its first page says what it may lack', async (w) => {
  const o = deploy(w, 'outbox', 'outbox2', consumer('plain', { types: { shop: ['placed'], bank: ['paid'] } }));
  o.stored(version('a', 2, { workflowId: 'w1', at: T - 3 }));
  o.stored(version('a', 1, { workflowId: 'w1', at: T - 2 }), { table: 'outbox2' });
  o.stored(event('bad', { workflowId: 'w1', at: T - 1 }), DAMAGED);
  const aggregate = { type: 'order', id: 'a' };
  await o.call('timeline', { workflowId: 'w1' });
  await o.call('timelinePage', { workflowId: 'none' });
  w.rules.set('stranger', {
    busArn: BUS,
    EventPattern: '{"source":["dynamodb-outbox"],"detail":{"tableName":["theirs"]}}',
  });
  const { nextPageToken: pageToken } = await o.when('the bus has a third', 'timelinePage', { aggregate, limit: 1 });
  await w.step('the next page', () => o.operator.timelinePage({ aggregate, limit: 1, pageToken }));
  await o.call('timelinePage', { workflowId: 'w1', limit: 1 });
  for (const options of [
    {},
    { aggregate, workflowId: 'w1' },
    { workflowId: '' },
    { aggregate: { type: 'order' } },
    { aggregate: { id: 'a' } },
    { aggregate: { ...aggregate, v: 1 } },
  ]) {
    await o.call('timeline', options);
  }
});

transcript('causation follows causes back and effects forward, within its bounds', async (w) => {
  const o = deploy(w, 'outbox', 'outbox2');
  const caused = (id, causationId, fields = {}) => event(id, { workflowId: 'w1', causationId, ...fields });
  o.stored(event('root', { causationId: 'expired' }), { table: 'outbox2' });
  o.stored(event('parent', { causationId: 'root' }));
  o.stored(version('a', 2, { workflowId: 'w1', causationId: 'parent' }));
  o.stored(caused('skewed', 'a2', { at: T - HOUR - MINUTE }));
  o.stored(caused('too-early', 'a2', { at: T - HOUR - MINUTE - 1 }));
  o.stored(caused('grandchild', 'skewed'), { table: 'outbox2' });
  o.stored(caused('unrelated', 'other'));
  o.stored(caused('bad', 'a2'), DAMAGED);
  o.stored(version('a', 1, { causationId: 'a2' }));
  o.stored(version('a', 3, { causationId: 'a2' }));
  o.stored(caused('ping', 'pong', { workflowId: 'w2' }));
  o.stored(caused('pong', 'ping', { workflowId: 'w2' }));
  const tree = ({ eventId, caused }) => `${eventId}${caused.length > 0 ? `(${caused.map(tree).join(' ')})` : ''}`;
  const brief =
    (id, show = tree) =>
    async () => {
      const { root, ...rest } = await o.operator.causation(id);
      return { root: show(root), ...rest };
    };
  for (const id of ['a2', 'ping', 'bad', 'a3']) await w.step(id, brief(id));
  w.fail('Query', 'AccessDenied', { where: /outbox2/ });
  await w.step('with an outbox denied', brief('a2'));
  times(25, (n) => o.stored(event(`c${n}`, { causationId: `c${n - 1}` })));
  await w.step(
    'a long chain',
    brief('c25', ({ eventId }) => eventId),
  );
  o.stored(caused('wide', undefined, { workflowId: 'w3' }));
  times(80, (n) => o.stored(caused(`d${n}`, 'wide', { workflowId: 'w3' })));
  await w.step(
    '80 effects',
    brief('wide', ({ caused }) => caused.length),
  );
  o.stored(caused('d81', 'wide', { workflowId: 'w3' }));
  await w.step(
    '81 effects',
    brief('wide', ({ caused }) => caused.length),
  );
});

transcript('causation describes each event, and stops searching a large workflow', async (w) => {
  const o = deploy(w, 'outbox', 'plain');
  o.failure('plain', event('expired', { workflowId: 'w1' }));
  o.stored(event('child', { workflowId: 'w1', causationId: 'expired' }));
  await o.call('causation', 'expired');
  times(299, (n) => o.stored(event(`e${n}`, { workflowId: 'w1' })));
  await w.step('300 events', async () => (await o.operator.causation('expired')).partial);
  times(2, (n) => o.stored(event(`more${n}`, { workflowId: 'w1' })));
  await w.step('302 events', async () => (await o.operator.causation('expired')).partial);
});

transcript('effects and sagas are shown without their content unless it is asked for', async (w) => {
  const o = deploy(w, 'plain', 'checkout');
  o.effect('plain', 'k1', event('e1'), { status: 'done', result: '{"id":7}' });
  o.effect('plain', 'bad', event('e1'), { status: 'done', result: 'erased' });
  for (const name of ['plain', 'checkout']) o.effect(name, 'both', event('e1'), { status: 'absent' });
  for (const key of ['k1', 'both', 'none', '']) await o.call('showEffect', key);
  for (const [key, result] of [
    ['k1', true],
    ['bad', true],
    ['k1', 'yes'],
  ])
    await o.call('showEffect', key, { result });
  await o.call('showEffect', 'both', { subscription: 'checkout', result: true });

  const timeouts = [
    { name: 'late', token: 't2', dueAt: T + HOUR },
    { name: 'soon', token: 't1', dueAt: T + MINUTE },
  ];
  const history = ['placed', 'paid'].map((step, at) => ({ at: T - 9 + at, eventId: `e${at}`, step }));
  o.saga('checkout', 'overdue', { since: T - HOUR, timeouts, history });
  o.saga('checkout', 'young', { since: T - HOUR + 1, history: [], state: '{' });
  o.saga('checkout', 'damaged', { since: T - 2, timeouts: [1] });
  o.saga('checkout', 'broken', { since: T - 3, history: 'no' });
  o.saga('checkout', 'newer', { since: T - 1, ...NEWER });
  o.saga('checkout', 'done', { status: 'completed', since: T - DAY, state: undefined });
  o.saga('checkout', 'ended', { status: 'ended', audit: STAMP });
  for (const options of [
    {},
    { status: 'completed' },
    { status: 'ended' },
    { until: T - HOUR },
    { status: 'over' },
    { subscription: 'plain' },
    { types: ['placed'] },
    { category: 'X' },
  ]) {
    await o.call('list', 'sagas', options);
  }
  await deploy(w, 'plain').call('list', 'sagas');
  await o.call('showSaga', { subscription: 'checkout', key: 'ended' });
  for (const key of ['overdue', 'young', 'damaged', 'done', 'none', ''])
    await o.call('showSaga', { subscription: 'checkout', key, state: true });
  await o.call('showSaga', { subscription: 'checkout', key: 'ended', state: 1 });
  await o.call('showSaga', { subscription: 'plain', key: 'ended' });
});

transcript('doctor checks each piece of the wiring', async (w) => {
  const o = deploy(w, outbox('outbox', { archive: ARCHIVE }), 'plain');
  const heartbeatComes = () =>
    w.intercept('GetItem', () => ({ Item: { receivedAt: { N: '1' } } }), { where: /heartbeat/ });
  w.intercept('GetItem', () => ({}), { where: /heartbeat/ });
  heartbeatComes();
  await o.call('doctor', { onCheck: ({ check }) => check === 'heartbeat' && w.note('told of the heartbeat') });
  const found =
    (kind, options = {}, operator = o.operator) =>
    async () => {
      const { ok, checks } = await operator.doctor({ heartbeat: false, ...options });
      return { ok, checks: checks.filter(({ check }) => kind.includes(check)) };
    };
  const alone = deploy(w, 'plain').operator;
  const [rule, mapping] = [w.rules.get('plain-rule'), w.mappings.get('plain-mapping')];
  for (const [index, [ofRule, ofMapping]] of [
    [{ EventPattern: undefined }, { LastProcessingResult: 'OK' }],
    [{ EventPattern: '{}' }, { LastProcessingResult: 'PROBLEM: denied' }],
    [{ Targets: [] }, { FunctionResponseTypes: undefined }],
    [{ State: 'DISABLED' }, { State: 'Disabling' }],
    [{}, { State: 'Disabled' }],
  ].entries()) {
    Object.assign(rule, ofRule);
    Object.assign(mapping, ofMapping);
    if (index === 4) w.rules.delete('plain-rule');
    await w.step(`with ${Object.keys({ ...ofRule, ...ofMapping })} changed`, found(['rule', 'mapping'], {}, alone));
  }
  for (const RedrivePolicy of ['', '{"deadLetterTargetArn":"arn:aws:sqs:::not-plain-dlq"}']) {
    w.queues.queue('plain').attributes.RedrivePolicy = RedrivePolicy;
    await w.step('with another redrive policy', found(['queues'], {}, alone));
  }
  for (const ttl of [
    { TimeToLiveStatus: 'ENABLING', AttributeName: 'expiresAt' },
    { TimeToLiveStatus: 'ENABLED', AttributeName: 'ttl' },
    { TimeToLiveStatus: 'DISABLING', AttributeName: 'expiresAt' },
    {},
    undefined,
  ]) {
    w.intercept('DescribeTimeToLive', () => ({ TimeToLiveDescription: ttl }));
    await w.step(`with TTL ${Object.values(ttl ?? {})}`, found(['ttl'], {}, alone));
  }
  w.fail('GetQueueAttributes', 'QueueDoesNotExist', { where: /undelivered/ });
  await w.step('with a queue gone', found(['queues'], {}, alone));
  for (const action of ['DescribeRule', 'GetEventSourceMapping', 'DescribeTimeToLive', 'GetQueueAttributes'])
    w.fail(action, 'ExpiredToken');
  await w.step('with no credentials', found([], {}, alone));
  await w.step(
    'with a worker',
    found(['mapping'], {}, deploy(w, consumer('polled', { mappingId: undefined })).operator),
  );
  for (const options of [{ timeoutSeconds: 0 }, { timeoutSeconds: 3601 }, { timeoutSeconds: 1.5 }, { heartbeat: 'no' }])
    await o.call('doctor', options);
});

transcript("doctor finds an outbox's faults, and the archive has a status", async (w) => {
  const o = deploy(w, outbox('outbox', { archive: ARCHIVE }));
  const failed =
    (options = {}) =>
    async () =>
      (await o.operator.doctor({ heartbeat: false, ...options })).checks.filter(
        ({ ok, check }) => !ok || check === 'archive',
      );
  await o.call('archiveStatus');
  o.archived('1', [event('e1', { at: T - 3 * DAY })]);
  o.archived('2', [event('e2', { at: T - HOUR })]);
  o.archived('3', [event('e3', { at: T - 2 * HOUR })]);
  w.objects.put('archive/events/notes/a.txt', 'x');
  await o.call('archiveStatus');
  o.stored(event('s1', { at: T - 3 * MINUTE + 1 }), { status: 'scheduled' });
  o.stored(event('s2', { at: T + HOUR }), { status: 'pending' });
  await w.step('with an event nearly overdue', failed());
  w.pass(1);
  w.bus.exists = false;
  w.mappings.get('outbox-mapping').State = 'Disabled';
  w.mappings.get('archiver').LastProcessingResult = 'PROBLEM: denied';
  await w.step('with all wrong', failed({ heartbeat: true, timeoutSeconds: 1 }));
  w.mappings.set('archiver', { State: 'Disabled' });
  await w.step('with the archiver off', failed());
  const timed = deploy(w, outbox('outbox', { timers: { mappingId: 'timers' } })).operator;
  await w.step("with the timers' mapping gone", async () =>
    (await timed.doctor({ heartbeat: false })).checks.filter(({ check }) => check === 'mapping'),
  );
  await deploy(w, 'outbox').call('archiveStatus');
});

transcript('an operator finds the stacks, and what a name means', async (w) => {
  const renamed = consumer('stored', { name: 'renamed', busArns: [BUS, OTHER_BUS] });
  const twin = consumer('plain', {
    path: 'Zed/plain',
    rules: [{ arn: 'arn:aws:events:ap-south-1:000:rule/r' }],
    busArn: OTHER_BUS,
  });
  const o = deploy(
    w,
    twin,
    outbox('outbox', { path: 'App/Orders' }),
    outbox('outbox2', { busArn: OTHER_BUS }),
    'plain',
    renamed,
    'first',
    'checkout',
    'tenant',
    'uploads',
  );
  await o.call('topology');
  itemsOf(w).failure('stored', event('e1'));
  for (const scope of [
    { subscription: 'stored' },
    { subscription: 'renamed' },
    { subscription: 'plain' },
    { subscription: 'Zed/plain' },
    { subscription: 'none' },
    { outbox: 'Orders' },
    { outbox: 'outbox2' },
    { outbox: 'App/Orders', subscription: 'plain' },
    { outbox: 'none' },
  ]) {
    await w.step(`in scope of ${Object.values(scope)}`, async () => {
      const { checks } = await o.operator.doctor({ ...scope, heartbeat: false });
      return [...new Set(checks.map(({ where }) => where))];
    });
  }
  await deploy(w, 'plain').call('status', { outbox: 'none' });

  const { outputs, ...rest } = deploy(w, 'plain').settings;
  const paths = (operator) => async () => {
    const { stacks, subscriptions } = await operator.topology();
    return { stacks, subscriptions: subscriptions.length };
  };
  const named = createOperator({
    ...rest,
    stacks: ['Zed', 'App'],
    outputs: { ...outputs, Empty: { a: 'b' }, Odd: null },
  });
  w.fail('DescribeStacks', 'ValidationError');
  await w.step('with no such stack', paths(named));
  w.fail('DescribeStacks', 'AccessDenied');
  await w.step('with the stack denied', paths(named));
  const Outputs = [outputs.App[0], JSON.stringify(consumer('first'))].map((OutputValue) => ({ OutputValue }));
  w.intercept('DescribeStacks', () => ({ Stacks: [{ Outputs }] }), { where: /Zed|App/, times: 2 });
  await w.step('once they can be read', paths(named));
  await w.step('and again', paths(named));
  for (const answer of [{}, { Stacks: [] }, { Stacks: [{}] }]) {
    w.intercept('DescribeStacks', () => answer, { times: 2 });
    await w.step('with stacks that have nothing', paths(createOperator({ ...rest, stacks: ['A', 'B'] })));
  }
  await w.step('with outputs that have nothing', paths(createOperator({ ...rest, outputs: {} })));
});

transcript('a time that no Date can hold is shown as none', async (w) => {
  const o = deploy(w, 'outbox', 'plain');
  for (const [id, at] of Object.entries({ last: 8.64e15, beyond: 8.64e15 + 1 })) {
    o.failure('plain', event(id), { since: at, error: { category: id }, audit: { ...STAMP, at } });
    await o.call('show', id);
  }
  await o.call('failureGroups');
});
