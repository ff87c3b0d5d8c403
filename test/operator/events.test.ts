// One event, and the events around it.
import { describe, expect, it } from 'vitest';
import { DAY, HOUR, isoTime, MINUTE, SECOND } from '../../lib/base/time.js';
import { DENIED, recordIn } from './records.js';
import { event, NEWER, SEQUENTIAL, times, useScenes, version } from './scene.js';
import { collect } from './stack.js';

const setScene = useScenes();

const idsOf = (entries) => entries.map(({ eventId }) => eventId);

describe('show', () => {
  it("gives an event's state at a consumer", async () => {
    const scene = await setScene(SEQUENTIAL);
    const states = {
      'not-seen': [version('a', 1)],
      'not-routed': [event('b', { eventType: 'other' })],
      held: [version('c', 3), scene.held],
      waiting: [event('d'), scene.waiting],
      failed: [event('e'), scene.failure],
      discarded: [event('f'), (each) => scene.marker(each, 'discarded')],
      unreadable: [event('g'), (each) => scene.marker(each, 'applied', NEWER)],
      skipped: [version('h', 1, { ago: 45 * DAY - 2 * HOUR }), () => scene.cursor('h', 2)],
      settled: [version('i', 1, { ago: 45 * DAY }), () => scene.cursor('i', 2)],
      forgotten: [event('j', { ago: 45 * DAY })],
    };
    for (const [state, [envelope, arrange]] of Object.entries(states)) {
      await Promise.all([scene.stored(envelope), arrange?.(envelope)]);
      expect((await scene.operator.show(envelope.eventId)).deliveries, state).toMatchObject([{ state }]);
    }
  });

  it('does not take an event that is applied between two reads for a skipped one', async () => {
    const scene = await setScene(SEQUENTIAL);
    await scene.stored(version('a', 1));
    scene.before('GetItem', /cursor#/, () => Promise.all([scene.marker(version('a', 1)), scene.cursor('a', 1)]));
    expect((await scene.operator.show('a1')).deliveries).toMatchObject([{ state: 'applied' }]);
  });

  it('knows that a marker may have gone under an earlier, shorter retention', async () => {
    const scene = await setScene();
    await scene.stored(event('e', { ago: 5 * DAY }));
    const retentions = [
      { since: 0, seconds: DAY / SECOND },
      { since: scene.clock.now() - HOUR, seconds: (45 * DAY) / SECOND },
    ];
    await recordIn(scene, { retentions });
    expect((await scene.operator.show('e')).deliveries).toMatchObject([{ state: 'forgotten' }]);
  });

  it('finds an event that only an inbox has, and says "not found" only if it could look everywhere', async () => {
    const { aws, operator, failure } = await setScene();
    await failure(event('dropped', { source: 'bank' }));
    expect(await operator.show('dropped')).toMatchObject({
      envelope: { source: 'bank' },
      deliveries: [{ state: 'failed' }],
    });
    await expect(operator.show('none')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    aws.faults.fail({ action: 'GetItem', where: ({ TableName }) => TableName.startsWith('outbox') }, DENIED);
    await expect(operator.show('none')).rejects.toThrow('Its table could not be read');
  });
});

describe('a timeline', () => {
  it('keeps the order of one commit, wherever its pages end', async () => {
    const { operator, stored } = await setScene();
    const at = { workflowId: 'w', occurredAt: isoTime(Date.now() - HOUR) };
    const aggregate = (n) => ({ type: 'order', id: 'a', version: n, previousVersion: n - 1 });
    const events = [
      event('earlier', { workflowId: 'w', ago: 2 * HOUR }),
      ...['09', '0a', '10'].map((n) => event(`0190000a-0000-7000-8000-0000000000${n}`, at)),
      ...times(11, (n) => event(`line-${n}`, at)),
      event('z', { ...at, aggregate: aggregate(2) }),
      event('y', { ...at, aggregate: aggregate(3) }),
      event('caused', { ...at, causationId: 'z', hops: 1 }),
      event('later', { workflowId: 'w', ago: MINUTE }),
    ];
    await Promise.all(events.map((each) => stored(each)));
    expect(idsOf(await collect(operator.timeline({ workflowId: 'w' })))).toEqual(idsOf(events));
    const paged = [];
    let pageToken: string;
    do {
      const page = await operator.timelinePage({ workflowId: 'w', limit: 4, pageToken });
      paged.push(...page.entries);
      pageToken = page.nextPageToken;
    } while (pageToken);
    expect(idsOf(paged)).toEqual(idsOf(events));
  });

  it('of an event is that of its workflow, or its aggregate, or else what led to it', async () => {
    const { operator, stored } = await setScene();
    const events = [
      version('a', 1, { workflowId: 'w' }),
      version('a', 2),
      event('cause'),
      event('alone', { causationId: 'cause' }),
    ];
    await Promise.all(events.map((each) => stored(each)));
    const of = async (eventId) => idsOf(await collect(operator.timeline({ eventId })));
    expect([await of('a1'), await of('a2'), await of('alone')]).toEqual([['a1'], ['a1', 'a2'], ['cause', 'alone']]);
    const { omissions } = await operator.timelinePage({ eventId: 'alone' });
    expect(omissions).toMatchObject([{ advice: { code: 'effects-not-searched' } }]);
    await expect(operator.timelinePage({ eventId: 'a1', workflowId: 'w' })).rejects.toThrow('Give either');
  });

  it('throws after its last entry if another outbox may have more of it', async () => {
    const scene = await setScene({ types: { shop: ['placed'], bank: ['paid'] } });
    await scene.stored(event('e', { workflowId: 'w' }));
    const Rules = [{ EventPattern: '{"source":["dynamodb-outbox"],"detail":{"tableName":["theirs"]}}' }];
    scene.intercept('ListRules', () => ({ Rules }));
    const entries = scene.operator.timeline({ workflowId: 'w' });
    expect((await entries.next()).value.eventId).toBe('e');
    await expect(entries.next()).rejects.toThrow('with the tables theirs');
  });
});

describe('causation', () => {
  const tree = ({ eventId, caused }) => `${eventId}${caused.length > 0 ? `(${caused.map(tree).join(' ')})` : ''}`;
  const caused = (id, causationId, fields = {}) => event(id, { workflowId: 'w', causationId, ...fields });

  it('follows causes back and effects forward, and ends a loop', async () => {
    const { operator, stored } = await setScene();
    const events = [
      ...[event('root', { causationId: 'expired' }), caused('e', 'root'), caused('unrelated', 'other')],
      ...[caused('skewed', 'e', { ago: HOUR + 30 * SECOND }), caused('grandchild', 'skewed')],
      ...[caused('ping', 'pong'), caused('pong', 'ping')],
    ];
    await Promise.all(events.map((each) => stored(each)));
    const { root, omissions } = await operator.causation('e');
    expect([tree(root), omissions]).toMatchObject([
      'root(e(skewed(grandchild)))',
      [{ advice: { code: 'cause-not-shown' } }],
    ]);
    expect(tree((await operator.causation('ping')).root)).toBe('pong(ping)');
  });

  it('says when there is more than it shows', async () => {
    const { operator, stored } = await setScene({ busArn: 'elsewhere' });
    await Promise.all([stored(caused('e', undefined)), ...times(81, (n) => stored(caused(`e${n}`, 'e')))]);
    const { root, omissions } = await operator.causation('e');
    expect([root.caused.length, omissions]).toMatchObject([80, [{ advice: { code: 'too-many-events' } }]]);
  });
});
