import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { scratchFolder } from '../support/fixture.js';
import { startCli } from './support.js';

const BIN = resolve('dist/bin/outbox.js');

/** No credentials, no region, and nowhere to look for any but this machine's closed port. */
function bareEnvironment() {
  const home = scratchFolder();
  const offline = { AWS_EC2_METADATA_DISABLED: 'true', AWS_ENDPOINT_URL: 'http://127.0.0.1:9' };
  return { PATH: process.env.PATH, HOME: home, TMPDIR: home, ...offline };
}

function outbox(args, cwd?) {
  return new Promise((done) => {
    execFile(process.execPath, [BIN, ...args], { cwd, env: bareEnvironment() }, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

const APP = `
const { App, Duration, Stack } = require(${JSON.stringify(require.resolve('aws-cdk-lib'))});
const lambda = require(${JSON.stringify(require.resolve('aws-cdk-lib/aws-lambda'))});
const { Outbox } = require(${JSON.stringify(resolve('dist/lib/cdk/index.js'))});
const app = new App();
const stack = new Stack(app, app.node.getContext('name') + app.node.getContext('stage'));
const code = lambda.Code.fromAsset('code');
const props = { code, handler: 'index.handler', runtime: lambda.Runtime.NODEJS_24_X, timeout: Duration.seconds(30) };
const api = new lambda.Function(stack, 'Api', props);
new Outbox(stack, 'Outbox').grantWrite(api);
api.addFunctionUrl({ authType: 'NONE' });
new lambda.Function(stack, 'Plain', props);
`;

const HANDLER = `
const { createOutbox, defineEvent } = require(${JSON.stringify(resolve('dist/lib/index.js'))});
const schema = { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } };
const Greeted = defineEvent({ source: 'shop', type: 'shop.greeted', schemaVersion: 1, schema });
exports.handler = async ({ rawPath }) => {
  if (rawPath === '/fail') throw new Error('It broke', { cause: 'hour ' + new Date(0).getHours() });
  return createOutbox().commit({ events: [Greeted.create({ card: 'secret' })] });
};
`;

test('dev runs the app of cdk.json, prints its events and errors, serves other commands, and stops cleanly', async () => {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, 'code'));
  writeFileSync(join(cwd, 'app.js'), APP);
  writeFileSync(join(cwd, 'code/index.js'), HANDLER);
  writeFileSync(join(cwd, 'cdk.json'), `\ufeff${JSON.stringify({ app: 'node app.js', context: { name: 'Shop' } })}`);
  const env = { ...bareEnvironment(), TZ: 'Asia/Tokyo' };
  const dev = spawn(process.execPath, [BIN, 'dev', '-c', 'stage=Dev'], { cwd, env });
  onTestFinished(() => void dev.kill());
  let printed = '';
  for (const stream of [dev.stdout, dev.stderr]) {
    stream.on('data', (text) => {
      printed += text;
    });
  }
  const prints = (text) => vi.waitFor(() => expect(printed).toContain(text), 60_000);
  await prints('Ready');

  const [url] = printed.match(/(?<=ShopDev\/Api +)http:\/\/127\.0\.0\.1:\d+\//);
  const [eventId] = (await (await fetch(url)).json()).eventIds;
  await prints(`shop.greeted  ${eventId}`);
  await fetch(`${url}fail`);
  await prints('hour 0');
  expect(printed).toMatch(/It broke\n.*\(code.index\.js:6:/);
  expect(printed).not.toMatch(/secret|Relay|Sweeper/);
  const [plain] = printed.match(/(?<=ShopDev\/Plain +)http:\S+/);
  const post = (headers) => fetch(plain, { method: 'POST', body: '{"rawPath":"/fail"}', headers });
  expect(await (await post({})).json()).toMatchObject({ errorMessage: 'It broke' });
  expect((await post({ origin: 'null' })).status).toBe(403);
  const flags = ['--outputs', 'outbox.outputs.json'];
  expect(await outbox(['doctor', ...flags], cwd)).toMatchObject({ code: 0, stderr: '' });

  dev.kill('SIGINT');
  expect(await once(dev, 'exit')).toEqual([0, null]);
  expect(readdirSync(env.TMPDIR).filter((name) => name.startsWith('outbox-dev'))).toEqual([]);
  expect((await outbox(['status', ...flags], cwd)).stderr).toMatch(/^error: .*outbox dev is still running\.\n$/);
});

test("dev says why it cannot start, and leaves a deploy's outputs alone", async () => {
  const cwd = scratchFolder();
  const dev = async (...args) => (await startCli(['dev', ...args], { cwd, env: bareEnvironment() }).ended).stderr;
  expect(await dev()).toContain('There is no cdk.json');
  expect(await dev('--app', 'node -e "console.log(6 * 7); process.exit(3)"')).toMatch(/42\n.*ended with 3/);
  expect(await dev('--app', 'node -e 0')).toContain('wrote no assembly');

  writeFileSync(join(cwd, 'outbox.outputs.json'), '{"Prod":{}}');
  expect(await dev('--app', 'node -e 0')).toContain('was not written by outbox dev');
  expect(readFileSync(join(cwd, 'outbox.outputs.json'), 'utf8')).toBe('{"Prod":{}}');
});

test.each([
  [[], 'No AWS region is set'],
  [['--region', 'us-east-1'], 'No AWS credentials were found'],
])('missing settings get one line, and no warning from the SDK: %j', async (flags, message) => {
  const { code, stderr } = await outbox(['status', '--stack', 'Orders', ...flags]);
  expect([code, stderr.trim().split('\n')]).toEqual([2, [expect.stringContaining(message)]]);
});
