import { encodeLines } from '../../lib/archive/format.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { erasedFrom } from '../../lib/events/erased.js';
import { DAMAGED, event, HISTORY, itemsOf, NEWER, STAMP, times, version } from './support/items.js';
import { ARCHIVE, BIRTH, consumer, deploy, OTHER_BUS, outbox, stopper } from './support/operator.js';
import { T } from './support/print.js';
import { transcript } from './support/world.js';

const ARCHIVING = outbox('outbox', { archive: ARCHIVE });
const reason = 'why';
const dryRun = true;
const subscription = 'plain';
const old = (id, days = 3, fields = {}) => event(id, { at: T - days * DAY, ...fields });

/** What a backfill sent, in a few words. */
const brief =
  ({ operator }, options = {}) =>
  async () => {
    const { changes, resumed, progress, interrupted } = await operator.backfill({ subscription, ...options });
    const said = changes.map(({ id, advice }) => (advice.code === 'sent' ? id : advice.code));
    return `${resumed ? 'resumed, ' : ''}${interrupted ? 'interrupted, ' : ''}${progress.state} at ${progress.sent}: ${said.join(' ')}`;
  };

transcript('a backfill sends what only the table has, and then the archive', async (w) => {
  const o = deploy(w, ARCHIVING, 'outbox2', 'plain');
  o.stored(old('both'));
  o.stored(event('table', { at: BIRTH - 1 }));
  o.stored(event('live', { at: BIRTH }));
  o.stored(event('skewed', { at: BIRTH + 5 * SECOND }), { publishedAt: BIRTH - 1 });
  o.stored(old('unrouted', 3, { eventType: 'shipped' }));
  o.stored(old('bad'), DAMAGED);
  o.stored(old('new'), NEWER);
  o.stored(old('twice'));
  o.stored(old('second'), { table: 'outbox2' });
  o.archived('1', [old('ancient', 100), old('ancient', 100)], { lines: ['{'] });
  o.archived('2', [old('both')]);
  o.archived('3', [old('twice')], { publishedAt: BIRTH });
  o.archived('4', [old('recent', 1)]);
  await o.call('backfills');
  await o.call('backfill', { subscription, dryRun });
  await o.call('backfill', {
    subscription,
    allowEffects: true,
    onProgress: ({ state, sent }) => w.note(`${state} at ${sent}`),
  });
  w.pass(HOUR);
  await o.call('backfills');
  await w.step('of a span', brief(o, { since: T - 3 * DAY, until: T - 3 * DAY, dryRun }));
  await w.step('of a span after the birth', brief(o, { since: T - DAY, dryRun }));
  await w.step('with emits and force', brief(o, { until: T - 99 * DAY, allowEmits: true, force: true }));
});

transcript('a backfill goes on from where it stopped, under the same plan', async (w) => {
  const o = deploy(w, ARCHIVING, 'plain');
  times(3, (n) => o.stored(old(`t${n}`)));
  o.archived(
    '1',
    times(3, (n) => old(`a${n}`, 20)),
    { lines: ['{'] },
  );
  o.archived(
    '2',
    times(3, (n) => old(`b${n}`, 19)),
  );
  const twoMore = () => {
    const { signal, stop } = stopper();
    let before: number;
    const onProgress = ({ sent }) => {
      before ??= sent;
      if (sent > before) stop();
    };
    return brief(o, { signal, onProgress, ratePerSecond: 2, types: ['placed', 'paid'] });
  };
  for (const round of [1, 2, 3, 4]) {
    await w.step(`run ${round}`, twoMore());
    await o.call('backfills');
  }
  const resumes =
    (changes, { operator } = o) =>
    async () =>
      (await operator.backfill({ subscription, dryRun, types: ['paid', 'placed'], ...changes })).resumed;
  await w.step('the same plan', resumes({}));
  for (const changes of [
    { restart: true },
    { since: 1 },
    { source: 'shop' },
    { allowEffects: true },
    { allowEmits: true },
    { aggregate: { type: 'order', id: 'a' } },
  ]) {
    await w.step(`with ${Object.keys(changes)}`, resumes(changes));
  }
  await w.step('with no archive', resumes({}, deploy(w, 'outbox', 'plain')));
  await w.step(
    'with other types',
    resumes({}, deploy(w, ARCHIVING, consumer('plain', { types: { shop: ['placed'] } }))),
  );
  await w.step('to the end', brief(o, { types: ['placed', 'paid'] }));
  await w.step('once it is done', resumes({}));
});

transcript('a backfill waits for room, and stops when it does harm', async (w) => {
  const o = deploy(w, 'outbox', 'plain');
  const [queue, dead] = ['plain', 'plain-dlq'].map((name) => w.queues.queue(name).attributes);
  const depth = (attributes, visible, hidden) =>
    Object.assign(attributes, {
      ApproximateNumberOfMessages: `${visible}`,
      ApproximateNumberOfMessagesNotVisible: `${hidden}`,
    });
  const changing = (...changes) =>
    w.intercept(
      'GetQueueAttributes',
      (answer) => {
        changes.shift()?.();
        return answer();
      },
      {
        where: /plain"/,
        times: Infinity,
      },
    );
  times(3, (n) => o.stored(old(`e${n}`)));
  w.put('inbox', { pk: 'birth#plain', kind: 'birth', format: 1, at: BIRTH, rememberedSeconds: 3 * 86_400 });
  depth(queue, 1, 1);
  changing(...times(7, () => undefined), () => depth(queue, 1, 0));
  await w.step('a deep queue', brief(o, { maxQueueDepth: 3 }));
  depth(queue, 2000, 0);
  depth(dead, 500, 0);
  changing(
    undefined,
    () => depth(dead, 400, 0),
    () => depth(dead, 498, 1),
    () => depth(dead, 498, 2),
  );
  await o.when('a hundred more are dead-lettered', 'backfill', { subscription, maxQueueDepth: 10 });
  await w.step('a dry run does not wait', brief(o, { dryRun }));
  const { signal, stop } = stopper();
  changing(undefined, stop);
  await w.step('stopped while it waits', brief(o, { signal }));
  await w.step('stopped before it starts', brief(o, { signal }));
  changing(() => w.pass(T + DAY - HOUR - SECOND - w.clock.now()));
  await o.when('its proof runs out', 'backfill', { subscription });
  await o.call('backfill', { subscription });
  depth(queue, 0, 0);
  await w.step('with force', brief(o, { force: true }));
  w.fail('SendMessageBatch', 'AccessDenied');
  await w.step('when a send is denied', brief(o, { force: true }));
  const midway = stopper();
  await w.step('stopped within a round', brief(o, { force: true, signal: midway.signal, onChange: midway.stop }));
  w.fail('Scan', 'AccessDenied');
  await w.step('when the table is denied', brief(o, { force: true }));
});

transcript('a backfill shows that it is alive', async (w) => {
  const o = deploy(w, ARCHIVING, 'plain');
  w.queues.queue('plain').attributes.CreatedTimestamp = `${(T - 118 * SECOND) / SECOND}`;
  o.stored(old('t1'));
  times(3, (n) => o.archived(`${n}`, [old(`a${n}`, 3, { eventType: 'shipped' })]));
  w.intercept(
    'GetObject',
    (answer) => {
      w.pass(2 * SECOND);
      return answer();
    },
    { times: Infinity },
  );
  await w.step('of a new subscription and a slow archive', brief(o));
  const item = {
    ...(await w.get('inbox', 'backfill#plain')),
    state: 'waiting',
    updatedAt: w.clock.now() - 2 * MINUTE,
    objects: 1,
  };
  w.put('inbox', item);
  await o.call('backfills');
  w.pass(1);
  await o.call('backfills');
  w.put('inbox', { ...item, position: { outbox: 0, source: 'table', objectsRead: 0, after: 'event#dt=2027-01-01/' } });
  await o.call('backfills');
});

transcript('a backfill sends a hundred at a time, and remembers fifty that it skipped', async (w) => {
  const o = deploy(w, ARCHIVING, 'plain');
  o.archived(
    '1',
    times(101, (n) => old(`a${n}`)),
  );
  times(51, (n) => w.objects.put(`archive/events/a-stray-${n}`, 'x'));
  await w.step('the rounds', async () => {
    const rounds = [];
    const { progress } = await o.operator.backfill({
      subscription,
      dryRun,
      onProgress: ({ sent }) => rounds.push(sent),
    });
    return { rounds, skipped: progress.skipped };
  });
});

transcript("a subscription's birth proves nothing if its name is older", async (w) => {
  const o = deploy(w, ARCHIVING, 'plain', 'any', 'first', 'uploads', consumer('stored', { name: 'renamed' }));
  const attempt = brief(o, { dryRun, since: T });
  o.stored(old('t1'));
  o.stored(old('t2'));
  o.stored(old('bad'), DAMAGED);
  o.stored(old('unrouted', 3, { eventType: 'shipped' }));
  o.archived(
    '1',
    times(11, (n) => old(`a${n}`, 45)),
  );
  o.archived('2', [old('b1', 45)]);
  o.archived('3', [old('forgotten', 46), old('forgotten2', 46)]);
  o.archived('4', [old('last-day', 2.1)]);
  for (const id of ['unrouted', 'a11', 'forgotten']) o.marker('plain', event(id), 'applied', { at: BIRTH - 1 });
  o.marker('plain', event('t1'), 'applied', { at: BIRTH });
  o.failure('plain', event('t2'));
  await w.step('with no older item in the sample', attempt);
  for (const [what, put] of Object.entries({
    'an older marker': () => o.marker('plain', event('t1'), 'applied', { at: BIRTH - 1 }),
    'an older failure': () => o.failure('plain', event('t2'), { since: BIRTH - 1 }),
    'one of the archive': () => o.marker('plain', event('a10'), 'applied', { at: BIRTH - 1 }),
  })) {
    const { pk } = put();
    await w.step(`with ${what}`, attempt);
    w.remove('inbox', pk);
  }
  delete w.queues.queue('plain').attributes.CreatedTimestamp;
  await w.step('with a queue of unknown age', attempt);
  w.before(
    'PutItem',
    () =>
      w.put('inbox', { pk: 'birth#plain', kind: 'birth', format: 1, at: T - 50 * DAY, rememberedSeconds: 99 * 86_400 }),
    /birth#/,
  );
  await w.step('when another stores it first', brief(o));
  for (const name of ['renamed', 'any', 'uploads']) await o.call('backfill', { subscription: name });
  await o.call('backfill', { subscription: 'renamed', force: true, dryRun, since: T });
  await w.step('sequential from the first', brief(o, { subscription: 'first', dryRun, since: T }));
  for (const bad of [{ allowEffects: 1 }, { allowEmits: 1 }, { force: 1 }, { restart: 1 }, { maxQueueDepth: 0 }])
    await o.call('backfill', { subscription, ...bad });
  await deploy(w, 'plain').call('backfill', { subscription });
  const mixed = consumer('mixed', {
    types: { shop: ['paid'], 'aws.s3': ['Created'] },
    external: [{ source: 'aws.s3', type: 'Created' }],
  });
  for (const since of [T - 14 * DAY, T - 14 * DAY - 1]) {
    await w.step(
      'the limits of a table alone',
      async () =>
        (await deploy(w, 'outbox', mixed).operator.backfill({ subscription: 'mixed', dryRun, since })).omissions,
    );
  }
});

transcript("verifyArchive finds an archive's gaps and damage, and repairs the gaps", async (w) => {
  const o = deploy(w, ARCHIVING);
  const since = T - 14 * DAY;
  o.archived('1', [old('kept'), old('kept2')]);
  o.archived('2', [old('kept3')]);
  o.archived('3', [old('expired', 10)]);
  for (const id of ['kept', 'kept2', 'kept3']) o.stored(old(id));
  o.stored(event('in-flight', { at: T - 15 * MINUTE + 1 }));
  await o.call('verifyArchive', { since });
  o.stored(event('missing', { at: T - 15 * MINUTE }));
  o.stored(event('earlier', { at: T - HOUR }), { publishedAt: undefined });
  o.stored(old('lost', 5));
  await o.call('verifyArchive', {
    since,
    onFinding: ({ eventId }) => w.note(`found ${eventId}`),
    onProgress: (count) => count === 7 && w.note('compared 7'),
  });
  await o.call('verifyArchive', { since: T - HOUR, repair: true, dryRun });
  w.before('PutObject', () => o.stored(erasedFrom(old('lost', 5))));
  await o.when('one is erased meanwhile', 'verifyArchive', { since, repair: true });
  o.stored(old('expiring', 5));
  w.before('PutObject', () => w.remove('outbox', 'event#expiring'));
  await o.when('one expires meanwhile', 'verifyArchive', { since, repair: true });
  o.stored(event('ahead', { at: T + HOUR }));
  await o.call('verifyArchive', { since: T, graceSeconds: 0 });
  o.stored(old('bad'), DAMAGED);
  o.stored(old('new'), NEWER);
  w.objects.put('archive/events/dt=2027-02-26/corrupt.jsonl.gz', 'x');
  w.objects.put('archive/events/dt=2027-02-26/notes.txt', 'x');
  w.objects.put('archive/events/dt=2027-02-26/0000-a.jsonl.gz.bak', 'x');
  w.objects.put('archive/events/dt=2027-02-26/', '');
  w.objects.put('archive/events/zz/', 'x');
  w.objects.put('archive/events/zz/empty', '');
  await o.call('verifyArchive', { until: T - DAY });
  const { signal, stop } = stopper();
  await o.call('verifyArchive', { since: T - 2 * HOUR, signal, onProgress: stop });
  await deploy(w, outbox('outbox2', { archive: { ...ARCHIVE, prefix: 'none/' } }), 'outbox').call('verifyArchive', {
    since,
  });
  await deploy(w, 'outbox').call('verifyArchive');
  for (const bad of [{ graceSeconds: -1 }, { graceSeconds: '1' }, { repair: 1 }]) await o.call('verifyArchive', bad);
});

transcript('a repair of the archive writes 4 MB at a time, and lists a hundred findings', async (w) => {
  const o = deploy(w, ARCHIVING);
  times(101, (n) => o.stored(old(`e${n}`)));
  await w.step('101 events', async () => (await o.operator.verifyArchive()).findings.length);
  const filler = 'x'.repeat(2 ** 18 - JSON.stringify(event('big10', { data: '' })).length);
  times(18, (n) => o.stored(event(`big${n + 9}`, { data: filler })));
  const written = [];
  w.intercept('PutObject', (_, { Key }) => written.push(Key), { times: Infinity });
  await w.step('4.5 MB', async () => [
    (await o.operator.verifyArchive({ since: T - DAY, repair: true })).repair.changed,
    written.length,
  ]);
});

/** Leaves out where an erasure cannot reach, which one test has. */
const erase =
  ({ operator }, options) =>
  async () => {
    const { changes, interrupted } = await operator.erase({ reason, ...options });
    return [
      ...changes.map(({ outcome, where, id, advice }) => ({ outcome, id, where, ...advice })),
      ...(interrupted ? [{ interrupted }] : []),
    ];
  };

transcript('erase selects by aggregate, workflow, id, metadata and source', async (w) => {
  const o = deploy(w, 'outbox');
  o.stored(version('a', 1));
  o.stored(event('e1', { workflowId: 'w1' }));
  o.stored(event('e2', { metadata: { customer: 'cust' }, source: 'bank' }));
  o.stored(event('e3', { metadata: { customer: 7, other: 'cust' } }));
  const aggregates = ['a', 'none'].map((id) => ({ type: 'order', id }));
  for (const options of [
    { aggregates },
    { workflowIds: ['w1', 'none'] },
    { ids: ['e2', 'w1'] },
    { ids: ['e1', 'e2'], source: 'bank' },
    { metadata: { customer: '7' } },
  ]) {
    await w.step(`by ${Object.keys(options)}`, erase(o, { ...options, dryRun }));
  }
  await w.step(
    'the audit log has counts, and no value',
    erase(o, {
      aggregates,
      workflowIds: ['w1'],
      ids: ['none'],
      metadata: { customer: ['cust', 'ask'] },
      reason: 'cust did ask',
    }),
  );
  for (const bad of [
    {},
    { aggregates: [] },
    { aggregates: 'a' },
    { aggregates: [{ type: 'order' }] },
    { workflowIds: [] },
    { ids: [''] },
    { metadata: {} },
    { metadata: 'a' },
    { metadata: { a: '1', b: '2' } },
    { metadata: { a: [] } },
    { sagas: [] },
    { sagas: 'a' },
    { ids: ['e1'], reason: '' },
  ]) {
    await o.call('erase', { reason, ...bad });
  }
  for (const name of ['AccessDenied', 'ValidationException']) {
    w.fail('TransactWriteItems', name);
    await o.when(name, 'erase', { ids: ['e3'], reason });
  }
});

transcript('erase waits for whoever may still write an event back', async (w) => {
  const o = deploy(w, 'outbox', 'plain');
  const HOLDING = 125 * SECOND;
  for (const [id, fields] of Object.entries({
    scheduled: { status: 'scheduled', dueAt: T + HOUR },
    cancelled: { status: 'discarded', cancelledAt: T, audit: { ...STAMP, at: T }, attempts: undefined },
    discarded: { status: 'discarded', audit: { ...STAMP, at: T - 1 } },
    dropped: { status: 'discarded' },
    parked: { status: 'parked', dueAt: T - 2 },
    pending: { status: 'pending', cancelledAt: 0 },
    young: { publishedAt: T - HOLDING + 1 },
    ripe: { publishedAt: T - HOLDING, attempts: 2 },
  })) {
    o.stored(event(id, { workflowId: 'w1' }), fields);
  }
  o.failure('plain', event('young', { workflowId: 'w1' }));
  o.effect('plain', 'k1', event('young'), { status: 'done', result: '1' });
  await w.step('each status', erase(o, { workflowIds: ['w1'], ids: ['young'] }));
  o.stored(event('e1', { at: T - MINUTE }));
  await w.step(
    'with the outputs of 1.0.0',
    erase(deploy(w, outbox('outbox', { leaseSeconds: undefined })), { ids: ['e1'] }),
  );
  o.archived('1', [event('e2')]);
  await w.step('with an archiver', erase(deploy(w, ARCHIVING), { ids: ['e1', 'e2'] }));
});

transcript('erase reaches every copy, and a second run finds them erased', async (w) => {
  const o = deploy(w, ARCHIVING, 'first', 'plain', consumer('apart', { inboxTableName: 'inbox2' }));
  const ours = (number) => version('a', number, { at: T - 3 * DAY });
  const aggregates = [{ type: 'order', id: 'a' }];
  o.stored(ours(1));
  o.stored(old('bad'), DAMAGED);
  o.archived('1', [ours(1), old('other')], { lines: ['{'] });
  o.archived('2', [old('other'), erasedFrom(ours(1))]);
  o.failure('plain', ours(1), { backfill: HISTORY });
  o.failure('plain', old('other'));
  o.failure('plain', erasedFrom(old('others')));
  o.failure('plain', old('huge'), { envelope: undefined });
  o.failure('plain', old('new'), NEWER);
  o.failure('removed', ours(1));
  o.held('first', ours(3));
  itemsOf(w, 'inbox2').failure('apart', ours(2));
  for (const [key, number, fields] of [
    ['done', 1, { result: '1' }],
    ['early', 2, { result: '1' }],
    ['empty', 1, {}],
    ['erased', 1, { result: 'erased' }],
    ['unknown', 1, { status: 'unknown' }],
    ['running', 1, { status: 'running' }],
    ['theirs', 9, { result: '1' }],
  ]) {
    o.effect('plain', key, ours(number), { status: 'done', ...fields });
  }
  await w.step('the first run', erase(o, { aggregates }));
  await w.step('the second', erase(o, { aggregates }));
});

transcript('erase does not overwrite what changed since it was read', async (w) => {
  const o = deploy(w, ARCHIVING, 'plain');
  const ids = ['e1'];
  const large = old('e1', 3, o.payload('1'));
  for (const [what, change] of Object.entries({
    'is claimed': () => o.stored(large, { attempts: 1 }),
    expires: () => w.remove('outbox', 'event#e1'),
    'is erased by another': () => o.stored(erasedFrom(large)),
  })) {
    o.stored(large);
    w.before('UpdateItem', change);
    await w.step(`an event that ${what}`, erase(o, { ids }));
  }
  const effect = (fence) => o.effect('plain', 'k1', event('e2'), { status: 'done', result: '1', fence });
  for (const change of [() => effect('f1'), () => w.remove('inbox', 'effect#plain#k1')]) {
    effect('f0');
    w.before('UpdateItem', change);
    await w.step('an effect that changes or expires', erase(o, { ids: ['e2'] }));
  }
  o.failure('plain', old('e3'));
  w.before('UpdateItem', () => o.failure('plain', old('e3', 3, { data: 'other' })));
  await w.step('a failure that changes', erase(o, { ids: ['e3'] }));
  const path = o.archived('1', [old('e4'), old('e5')]);
  w.before('PutObject', () => o.archived('1', [old('e4'), erasedFrom(old('e5'))]));
  await w.step('an object that another erasure rewrites', erase(o, { ids: ['e4'] }));
  o.archived('1', [old('e4')]);
  w.fail('PutObject', 'PreconditionFailed');
  await w.step('one that keeps changing', erase(o, { ids: ['e4'] }));
  w.before('PutObject', () => w.objects.remove(path));
  await w.step('one that is removed', erase(o, { ids: ['e4'] }));
  times(2, (n) => o.archived(`${n}`, [old('e6', 3, o.payload('6'))]));
  const { signal, stop } = stopper();
  await w.step('stopped', erase(o, { ids: ['e6', 'none'], signal, onChange: stop }));
});

transcript('a large payload is deleted only once no event needs it', async (w) => {
  const o = deploy(w, 'outbox');
  const ours = { metadata: { customer: 'c1' } };
  const store = (id, payload, fields = ours) => o.stored(event(id, { ...payload, ...fields }));
  store('own', o.payload('1', { at: T - 125 * SECOND }));
  store('shared', o.payload('2'));
  store('sharer', o.payload('2'), {});
  store('fresh', o.payload('3', { at: T - 125 * SECOND + 1 }));
  store('foreign', o.payload('4', { bucket: 'theirs' }));
  store('odd', { ...o.payload('5'), dataRef: { ...o.payload('5').dataRef, uri: `${o.payload('5').dataRef.uri}.bak` } });
  for (const json of ['2', '6', '7'])
    o.stored(erasedFrom(event(`half-done-${json}`, o.payload(json, { bucket: json === '7' ? 'theirs' : 'payloads' }))));
  await w.step('by id, which leaves what other erasures left', erase(o, { ids: ['own'], dryRun }));
  await w.step('by metadata', erase(o, ours));
  await w.step('again', erase(o, ours));
  await w.step(
    'with the outputs of 1.0.0, which name no bucket',
    erase(deploy(w, outbox('outbox', { leaseSeconds: undefined, payloadBucket: undefined })), {
      ids: ['foreign', 'own'],
    }),
  );
});

transcript("erase takes a saga's state once it is over, and says what it cannot reach", async (w) => {
  const o = deploy(
    w,
    outbox('outbox', { receiptRetentionSeconds: 60 }),
    'checkout',
    consumer('elsewhere', { busArn: OTHER_BUS, markerRetentionSeconds: 60 }),
  );
  o.saga('checkout', 'open');
  o.saga('checkout', 'erased', { status: 'ended', state: undefined });
  for (const key of ['done', 'reopened', 'expired']) o.saga('checkout', key, { status: 'completed' });
  w.before('UpdateItem', () => o.saga('checkout', 'reopened'), /reopened/);
  w.before('UpdateItem', () => w.remove('inbox', 'saga#checkout#expired'), /expired/);
  await o.call('erase', {
    sagas: ['open', 'erased', 'done', 'reopened', 'expired', 'none'].map((key) => ({ subscription: 'checkout', key })),
    reason,
  });
  for (const [what, ...parts] of [
    ['an archive', ARCHIVING, 'plain'],
    ['external events', ARCHIVING, consumer('uploads', { busArn: OTHER_BUS })],
    ['one archive of two', ARCHIVING, 'outbox2', 'plain'],
    ['no outbox', 'plain'],
  ]) {
    await w.step(`with ${what}`, async () => {
      const { omissions } = await deploy(w, ...parts).operator.erase({ ids: ['e1'], reason, dryRun });
      return omissions
        .map(({ advice }) => advice)
        .filter(({ place }) => [undefined, 'receipts', 'effects', 'sagas'].includes(place));
    });
  }
});

transcript('the archive is read ahead within bounds, and skips what is gone or too large', async (w) => {
  const o = deploy(w, ARCHIVING);
  const { signal, stop } = stopper();
  times(20, (n) => o.archived(`${n + 10}`, [old(`e${n}`)]));
  const first =
    (options = { signal, onChange: stop }) =>
    async () =>
      (await o.operator.erase({ ids: ['e1'], reason, dryRun, ...options })).changed;
  const sized = (Size) =>
    w.intercept('ListObjectsV2', async (answer) => ({
      Contents: (await answer()).Contents.slice(0, 9).map((object) => ({ ...object, Size })),
    }));
  await w.step('small objects', first());
  const again = stopper();
  sized(2 ** 20);
  await w.step('objects of 1 MB', first({ signal: again.signal, onChange: again.stop }));
  for (const size of [2 ** 26, 2 ** 26 + 1]) {
    sized(size);
    await w.step(`objects of ${size} bytes`, first({}));
  }
  w.fail('GetObject', 'NoSuchKey', { status: 404 });
  await w.step('objects that are gone', erase(o, { ids: ['e1'], dryRun }));
  w.fail('GetObject', 'AccessDenied');
  await w.step('objects that are denied', first({}));
  w.objects.put('archive/events/dt=2027-02-26/11.jsonl.gz', encodeLines(['7', ' ', JSON.stringify(old('e1')), 'null']));
  await w.step('lines from another writer', erase(o, { ids: ['e1'] }));
});
