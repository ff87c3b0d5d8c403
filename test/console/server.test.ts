import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';
import { gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { CHANGES } from '../../lib/console/protocol.js';
import { cliOf } from '../cli/support.js';
import { order, type Shop, startShop } from './stack.js';

let shop: Shop;
let failedId = '';

beforeAll(async () => {
  shop = await startShop();
  [failedId] = await shop.emit(order('1', { fault: 'unpriced', note: 'card-4242' }));
  return () => shop.aws.stop();
});

/** Sends exactly the headers that it is given, which fetch would not. One that is null is left out. */
function clientOf(url) {
  const { port, host, origin, hash } = new URL(url);
  const own = { host, authorization: `Bearer ${hash.replace('#token=', '')}` };
  const send = (method, path, given, body?) =>
    new Promise((resolve, reject) => {
      const headers = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
      request({ host: '127.0.0.1', port, method, path, headers, agent: false }, async (response) => {
        const text = Buffer.concat(await response.toArray()).toString();
        const json = response.headers['content-type']?.includes('json') ? JSON.parse(text) : undefined;
        resolve({ status: response.statusCode, headers: response.headers, text, json });
      })
        .on('error', reject)
        .end(body);
    });
  const get = (path, headers = {}) => send('GET', path, { ...own, ...headers });
  const post = (path, body, headers = {}) =>
    send(
      'POST',
      path,
      { ...own, origin, 'content-type': 'application/json', ...headers },
      typeof body === 'string' ? body : JSON.stringify(body),
    );
  async function run(operation, options, countedBy?) {
    const { id } = (await post('/api/jobs', { operation, options, countedBy })).json;
    const job = async () => (await get(`/api/jobs/${id}`)).json;
    await expect.poll(async () => (await job()).state, { timeout: 30_000 }).toMatch(/done|failed/);
    return job();
  }
  return {
    port: Number(port),
    send,
    get,
    post,
    run,
    read: (name, ...args) => get(`/api/read/${name}?args=${encodeURIComponent(JSON.stringify(args))}`),
  };
}

async function serve(options?) {
  const { url, stop } = await shop.serve(options);
  onTestFinished(stop);
  return { url, stop, ...clientOf(url) };
}

const retryAll = { operation: 'retry', options: { all: true } };
const changing = (since) =>
  shop.callsSince(since).filter(({ action }) => /^(Put|Update|Delete|Send|Receive|Transact)/.test(action));

describe('its defences', () => {
  it('listens on 127.0.0.1, with a token for each run that is only in the fragment', async () => {
    const [first, second] = [await serve(), await serve()];
    expect(first.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{32}$/);
    const token = new URL(first.url).hash.replace('#token=', '');
    expect((await second.get('/api/about', { authorization: `Bearer ${token}` })).status).toBe(401);
    expect((await first.get('/')).text).not.toContain(token);
  });

  it('answers only to its own host and port', async () => {
    const { get, port } = await serve();
    for (const host of [
      `shop.example:${port}`,
      `127.0.0.1:${port + 1}`,
      '127.0.0.1',
      `localhost.shop.example:${port}`,
    ]) {
      for (const path of ['/', '/app.js', '/api/about'])
        expect([host, (await get(path, { host })).status]).toEqual([host, 403]);
    }
    expect((await get('/api/about', { host: `localhost:${port}` })).status).toBe(200);
  });

  it('gives no data, and reads nothing, without the token in its header', async () => {
    const { url, get, post } = await serve();
    const token = new URL(url).hash.replace('#token=', '');
    const before = shop.aws.calls.length;
    for (const authorization of [null, 'Bearer ', `Bearer ${token.slice(1)}`, `Bearer ${token}x`, token]) {
      for (const path of [
        '/api',
        '/api/about',
        '/api/overview',
        '/api/read/listPage?args=["failed"]',
        '/api/jobs/1',
        '/api/x',
      ]) {
        const answer = await get(`${path}${path.includes('?') ? '&' : '?'}token=${token}`, {
          authorization,
          cookie: `token=${token}`,
        });
        expect([path, answer.status]).toEqual([path, 401]);
      }
      expect((await post('/api/jobs', retryAll, { authorization })).status).toBe(401);
    }
    expect(shop.callsSince(before)).toEqual([]);
  });

  it("takes a change only as a JSON POST from its own page's origin, within a size", async () => {
    const { send, get, post, port } = await serve();
    const before = shop.aws.calls.length;
    for (const origin of [
      null,
      'null',
      'https://shop.example',
      `http://127.0.0.1:${port + 1}`,
      `https://127.0.0.1:${port}`,
    ]) {
      expect([origin, (await post('/api/jobs', retryAll, { origin })).status]).toEqual([origin, 403]);
    }
    expect((await get('/api/about', { origin: 'https://shop.example' })).status).toBe(403);
    expect((await post('/api/jobs', retryAll, { 'content-type': 'text/plain' })).status).toBe(415);
    expect((await post('/api/jobs', { ...retryAll, title: 'x'.repeat(600_000) })).status).toBe(413);
    expect((await get('/api/read/retry?args=[{"all":true}]')).status).toBe(400);
    const preflight = await send('OPTIONS', '/api/jobs', { host: `127.0.0.1:${port}`, origin: 'https://shop.example' });
    expect([
      preflight.status,
      Object.keys(preflight.headers).filter((name) => name.startsWith('access-control')),
    ]).toEqual([401, []]);
    expect(shop.callsSince(before)).toEqual([]);
  });

  it('sends its protective headers and no cookie with every answer, refusals too', async () => {
    const { get } = await serve();
    const answers = [
      get('/'),
      get('/app.js'),
      get('/api/about'),
      get('/api/about', { authorization: null }),
      get('/', { host: 'x' }),
    ];
    for (const { headers } of await Promise.all(answers)) {
      expect(headers).toMatchObject({
        'content-security-policy': expect.stringContaining(
          "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
        ),
        'x-content-type-options': 'nosniff',
        'cache-control': 'no-store',
        'referrer-policy': 'no-referrer',
      });
      expect(headers).not.toHaveProperty('set-cookie');
    }
  });

  it('serves no file but its own', async () => {
    const { get } = await serve();
    const page = (await get('/')).text;
    for (const path of ['/failures', '/LICENSES.txt', '/..%2fserver.js']) expect((await get(path)).text).toBe(page);
    for (const path of ['/../server.js', '/%2e%2e/server.js']) expect([page, '']).toContain((await get(path)).text);
  });

  it('when read-only, writes nothing and receives nothing, and still looks', async () => {
    const { post, run } = await serve({ allowChanges: false });
    const before = shop.aws.calls.length;
    const refused = [
      ...CHANGES.flatMap((operation) => [
        [operation, { all: true }],
        [operation, { all: true, dryRun: true }],
      ]),
      ['verify', { repair: true }],
      ['doctor', {}],
      ['deadLetters', {}],
    ];
    for (const [operation, options] of refused) {
      expect((await post('/api/jobs', { operation, options })).json).toMatchObject({ fault: { code: 'READ_ONLY' } });
    }
    expect((await run('doctor', { heartbeat: false })).result.ok).toBe(true);
    expect((await run('verify', {})).result.findings).toHaveLength(1);
    expect((await run('failureGroups', {})).result.groups).toHaveLength(1);
    expect(changing(before)).toEqual([]);
  });

  it('sends a payload only on request, and credentials never', async () => {
    const { get, read, run } = await serve();
    const answers = [
      get('/api/about'),
      get('/api/overview'),
      read('show', failedId),
      read('causation', failedId),
      read('listPage', 'failed'),
      read('showSaga', { subscription: 'checkout', key: '1' }),
    ];
    const all = JSON.stringify([(await Promise.all(answers)).map(({ json }) => json), await run('deadLetters', {})]);
    expect(all).toContain(failedId);
    expect(all).not.toMatch(/card-4242|secretAccessKey/);
    expect((await read('show', failedId, { payload: true })).json.payload.note).toBe('card-4242');
  });
});

it('says what is wrong with a bad request', async () => {
  const { get, post, read, run } = await serve();
  const faults = await Promise.all([
    post('/api/jobs', '{'),
    post('/api/jobs', { operation: 'erase', options: {} }),
    get('/api/read/show?args=1'),
    read('show'),
    read('listPage', 'dead-letters'),
    read('show', 'no-such-event'),
    get('/api/jobs/gone'),
  ]);
  expect(faults.map(({ status }) => status)).toEqual([400, 400, 400, 400, 400, 404, 404]);
  expect((await run('discard', { all: true })).fault.message).toMatch(/Give a reason/);
});

it('holds a change to the count that it confirms, once', async () => {
  const { post, run } = await serve();
  const options = { all: true, subscription: 'stock' };
  const count = await run('retry', { ...options, dryRun: true });
  await shop.emit(order('later', { fault: 'unpriced' }));
  const { result } = await run('retry', { ...options, reason: 'fixed' }, count.id);
  expect([result.dryRun, result.changed]).toEqual([false, count.result.changed]);
  expect(result.omissions.at(-1).advice).toEqual({ code: 'came-later', count: 1 });
  expect((await post('/api/jobs', { operation: 'retry', options, countedBy: count.id })).status).toBe(404);
  await shop.aws.settle();
  await shop.aws.advanceTime(1000);
});

it('audits a change under the name of whoever started it, whatever the request says', async () => {
  const { run } = await serve();
  await run('retry', { ids: [failedId], actor: 'someone else', reason: 'To see' });
  await shop.aws.settle();
  const { entries } = await shop.operator.listPage('audit');
  expect(entries[0]).toMatchObject({ action: 'retry', actor: 'ada', reason: 'To see', changed: 1 });
});

it('reads the status once for all tabs, at the documented cost, and never receives a message', async () => {
  let now = 0;
  const { get } = await serve({ now: () => now });
  // So that the monitor has recorded each subscription.
  await shop.aws.advanceTime(60_000);
  const start = shop.aws.calls.length;
  // The first reading also looks into the failures, which is not done again while their number stays.
  await get('/api/overview');
  now += 10_000;
  const before = shop.aws.calls.length;
  await Promise.all([get('/api/overview'), get('/api/overview')]);
  expect((await get('/api/overview')).json.samples).toHaveLength(2);
  const countOf = (service) => shop.callsSince(before).filter((call) => call.service === service).length;
  // One outbox with an archive, one inbox, and four subscriptions, of which one is a saga.
  expect(['dynamodb', 'sqs', 'lambda', 'events'].map(countOf)).toEqual([99 + 3 + 4 * 34 + 8, 4 * 3, 1 + 4, 2]);
  expect(changing(start)).toEqual([]);
});

it('is under 150 kB gzipped', () => {
  const folder = 'dist/lib/console/page';
  const sizes = readdirSync(folder).map((name) => gzipSync(readFileSync(`${folder}/${name}`)).length);
  expect(sizes.length).toBeGreaterThan(3);
  expect(sizes.reduce((total, size) => total + size)).toBeLessThan(150_000);
});

describe('outbox console', () => {
  async function start(flags) {
    const cli = cliOf(shop).start(`console ${flags}`);
    onTestFinished(cli.interrupt);
    await expect.poll(() => cli.output.stdout, { timeout: 30_000 }).toContain('#token=');
    return { ...cli, ...clientOf(/http:[^\s"]+/.exec(cli.output.stdout)[0]) };
  }

  it('names the stack, is read-only by default, and closes its port on Ctrl-C', async () => {
    const { post, port, interrupt, ended } = await start('');
    expect((await post('/api/jobs', retryAll)).status).toBe(403);
    interrupt();
    expect(await ended).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/of Test \(\d{12}, us-east-1\).*read-only/s),
    });
    const error = await new Promise((resolve) => connect(port, '127.0.0.1').on('error', resolve));
    expect(error.code).toBe('ECONNREFUSED');
  });

  it('logs each change, and completes the one in progress before it exits', async () => {
    const { post, interrupt, ended } = await start('--allow-changes --actor grace --json');
    const send = shop.aws.faults.hold({ action: 'SendMessageBatch' });
    await post('/api/jobs', { operation: 'retry', options: { ids: [failedId] } });
    await send.reached;
    interrupt();
    send.release();
    expect((await ended).stderr).toMatch(/retry started\n.*retry ended with 1 changed/);
    expect((await shop.operator.listPage('audit')).entries[0]).toMatchObject({ actor: 'grace', changed: 1 });
  });

  it('reports a wrong stack and a port in use in the terminal', async () => {
    const { port } = await serve();
    expect(await cliOf(shop)('console --stack Nope')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no stack named Nope'),
    });
    expect(await cliOf(shop)(`console --port ${port}`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Choose another port'),
    });
  });
});
