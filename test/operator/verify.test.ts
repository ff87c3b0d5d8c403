import { expect, it } from 'vitest';
import { DAY, HOUR, isoTime, MINUTE } from '../../lib/base/time.js';
import { Terminal } from '../../lib/cli/output/terminal.js';
import { Findings } from '../../lib/cli/output/verify.js';
import { DENIED, recordIn } from './records.js';
import { DAMAGED, event, NEWER, SEQUENTIAL, times, useScenes, verdicts, version } from './scene.js';

const setScene = useScenes();

const adviceById = ({ findings }) => Object.fromEntries(findings.map(({ eventId, advice }) => [eventId, advice.code]));

it('judges each event, says what to do about it, and repairs those that it safely can', async () => {
  const scene = await setScene(SEQUENTIAL);
  const { operator, stored, failure } = scene;
  await recordIn(scene);
  const put = (envelope, fields?) => stored(envelope, fields).then(() => envelope);
  await scene.marker(await put(event('applied')));
  await put(event('missing', { ago: 6 * MINUTE }));
  await put(event('in-flight', { ago: 4 * MINUTE }));
  await put(event('forgotten', { ago: 46 * DAY }));
  await put(event('unrouted', { eventType: 'shipped' }));
  await put(event('damaged'), DAMAGED);
  await failure(await put(event('failed')));
  await failure(await put(event('old', { ago: 46 * DAY })));
  await scene.marker(await put(event('newer')), 'applied', NEWER);
  await scene.held(await put(version('held', 3)));
  await put(version('skipped', 1));
  await scene.cursor('skipped', 2);

  const narrowed = await operator.verify({ since: 0, repair: true, only: 'missing', dryRun: true });
  expect([verdicts(narrowed.repair), narrowed.findings.length]).toEqual([{ missing: 'changed sent' }, 7]);

  const { ok, subscriptions, findings, repair } = await operator.verify({ since: 0, repair: true });
  const counts = { done: 1, inFlight: 1, missing: 1, failed: 2, held: 1, skipped: 1, forgotten: 1, unreadable: 2 };
  expect([ok, subscriptions[0].counts]).toMatchObject([false, counts]);
  expect(findings.filter(({ state, advice, hint }) => advice.code !== state || !hint)).toEqual([]);
  expect(verdicts(repair)).toMatchObject({
    old: 'refused too-old-to-send',
    skipped1: 'refused was-skipped',
    damaged: 'refused unreadable',
    newer: 'refused unreadable',
  });
  expect(await scene.sentIds()).toEqual(['failed', 'held3', 'missing']);
  await operator.verify({ since: 0, repair: true, force: true, graceSeconds: 0 });
  expect(await scene.sentIds()).toEqual(['failed', 'held3', 'in-flight', 'missing', 'old', 'skipped1']);
});

it('does not pass while events are too recent to judge, and says when to ask again', async () => {
  const scene = await setScene();
  await recordIn(scene);
  const [, last] = await Promise.all([2, 1].map((n) => scene.stored(event(`e${n}`, { ago: n * MINUTE }))));
  const askAgainAt = isoTime(last.publishedAt + 5 * MINUTE);
  expect(await scene.operator.verify()).toMatchObject({
    ok: false,
    findings: [],
    subscriptions: [{ askAgainAt }],
    omissions: [{ advice: { code: 'too-recent', count: 2, askAgainAt }, needsAttention: true }],
  });
  await scene.clock.sleep(Date.parse(askAgainAt) - scene.clock.now());
  expect(adviceById(await scene.operator.verify())).toEqual({ e1: 'missing', e2: 'missing' });
});

it('judges an event by what the subscription asked for when it was published, whatever its queue', async () => {
  const scene = await setScene();
  const since = (ago, ...shop) => ({ since: scene.clock.now() - ago, routing: { types: { shop } } });
  await recordIn(scene, { routings: [since(3 * DAY, 'placed'), since(DAY, 'placed', 'paid')] });
  const paid = (id, ago) => scene.stored(event(id, { ago, eventType: 'paid' }));
  await paid('unasked', 2 * DAY);
  await paid('before-birth', 8 * DAY);
  const unasked = await scene.operator.verify();
  expect(unasked).toMatchObject({ ok: true, subscriptions: [{ counts: { history: 1, missing: 0 } }] });
  expect(unasked.omissions).toMatchObject([{ hint: expect.stringContaining('outbox backfill --to sub') }]);

  await Promise.all([paid('asked', HOUR), paid('before-record', 5 * DAY)]);
  const report = await scene.operator.verify({ repair: true });
  expect(adviceById(report)).toEqual({ asked: 'missing', 'before-record': 'missing-history' });
  const sent = (await scene.sent()).map(({ id, backfill }) => [id, backfill?.effects]);
  expect(sent).toEqual([
    ['asked', undefined],
    ['before-record', false],
  ]);
});

it('reports what a sequential consumer passed of a type that it now takes, and sends it only by force', async () => {
  const scene = await setScene(SEQUENTIAL);
  await recordIn(scene);
  const passed = async (envelope, fields = {}) =>
    Promise.all([scene.stored(envelope), scene.marker(envelope, 'passed', fields)]);
  await passed(version('taken', 1));
  await passed(version('other', 1, { eventType: 'shipped' }));
  await passed(version('by-middleware', 1), { skipped: true });
  const report = await scene.operator.verify({ repair: true });
  expect([report.ok, adviceById(report), report.subscriptions[0].counts.done]).toEqual([
    false,
    { taken1: 'passed' },
    2,
  ]);
  expect([verdicts(report.repair), await scene.sent()]).toEqual([{ taken1: 'refused was-passed' }, []]);
  await scene.operator.verify({ repair: true, force: true });
  expect(await scene.sent()).toMatchObject([{ id: 'taken1', admitted: true }]);
});

it('is ok only if it compared everything, and says that it keeps the first hundred findings', async () => {
  const { aws, operator, stored, marker } = await setScene();
  await Promise.all([stored(event('e')), marker(event('e'))]);
  const verify = (options = {}) => operator.verify({ since: 0, ...options });
  expect((await verify()).ok).toBe(true);
  expect(await verify({ signal: AbortSignal.abort() })).toMatchObject({ ok: false, interrupted: true });
  for (const action of ['GetItem', 'Scan']) {
    aws.faults.fail({ action, times: Infinity }, DENIED);
    expect(await verify(), action).toMatchObject({ ok: false, findings: [] });
    aws.faults.clear();
  }
  await Promise.all(times(101, (n) => stored(event(`e${n}`))));
  const { findings, omissions } = await verify();
  expect([findings.length, omissions.at(-1).advice]).toEqual([100, { code: 'findings-cut', count: 101 }]);

  let text = '';
  const { line, print } = new Findings();
  print(new Terminal({ stdout: { write: (each) => (text += each) } }), await verify({ onFinding: line }));
  expect(text.match(/sub, 101 missing: .* add --repair\./g)).toHaveLength(1);
});

it('reads markers a hundred at a time, and one by one if it may not', async () => {
  const { aws, operator, stored, marker } = await setScene();
  await Promise.all(times(120, (n) => Promise.all([stored(event(`e${n}`)), n > 1 && marker(event(`e${n}`))])));
  async function markerReads() {
    const since = aws.calls.length;
    const { subscriptions } = await operator.verify({ since: 0, graceSeconds: 0 });
    expect(subscriptions[0].counts).toMatchObject({ done: 119, missing: 1 });
    return aws.calls.slice(since).filter(({ input }) => JSON.stringify(input).includes('marker#')).length;
  }
  expect(await markerReads()).toBe(2);
  aws.faults.fail({ action: 'BatchGetItem', times: Infinity }, DENIED);
  expect(await markerReads()).toBeGreaterThan(120);
});
