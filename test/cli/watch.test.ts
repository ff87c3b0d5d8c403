import assert from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Printer } from '../../lib/cli/dev/printer.js';
import { scratchFolder } from '../support/fixture.js';

const built = (path) => JSON.stringify(resolve('dist', path));

const app = (more = '') => `
const cdk = require('aws-cdk-lib');
const { Consumer, Inbox, Outbox } = require(${built('lib/cdk/index.js')});
const { Code, Function, Runtime } = cdk.aws_lambda;
const stack = new cdk.Stack(new cdk.App(), 'Shop');
const props = { runtime: Runtime.NODEJS_24_X, timeout: cdk.Duration.seconds(30), handler: 'index.handler' };
const outbox = new Outbox(stack, 'Outbox');
outbox.grantWrite(new Function(stack, 'Place', { ...props, code: Code.fromAsset('place') }));
const handler = new cdk.aws_lambda_nodejs.NodejsFunction(stack, 'Count', { ...props, entry: 'count.ts' });
new Consumer(stack, 'Counts', { subscription: require('./contracts.js').counts, bus: outbox.bus, inbox: new Inbox(stack, 'Inbox'), handler });
const python = { ...props, runtime: Runtime.PYTHON_3_13, code: Code.fromInline('pass') };
new Function(stack, 'Python', { ...python, environment: { KEY: cdk.Fn.importValue('key') } });
${more}`;

const CONTRACTS = `
const { defineEvent, defineSubscription } = require(${built('lib/index.js')});
const schema = { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } };
exports.Placed = defineEvent({ source: 'shop', type: 'placed', schemaVersion: 1, schema });
exports.counts = defineSubscription({ name: 'counts', events: [exports.Placed] });`;

const place = (result) => `${CONTRACTS}
const outbox = require(${built('lib/index.js')}).createOutbox();
exports.handler = async () => [${result}, await outbox.commit({ idempotencyKey: 'k', events: [exports.Placed.create({ card: 'c-42' })] })];`;

const count = (statement) => `import { createConsumer, RetryLaterError } from ${built('esm/lib/index.js')};
import { counts } from './contracts.js';
export const handler = createConsumer(counts, { placed: ({ data }: { data: { card: string } }) => {
  ${statement};
} });`;

/** How many lines a log entry takes without --json. */
function printedForPerson(entry, flags = {}) {
  const print = vi.fn();
  new Printer({ print } as never, { outputs: '', ...flags }).log(entry);
  return print.mock.calls.length;
}

test('dev --watch reloads code and stacks, keeps data, shows whole errors, retries and moves time', async () => {
  const cwd = scratchFolder();
  const save = (name, text) => writeFileSync(join(cwd, name), text);
  mkdirSync(join(cwd, 'place'));
  symlinkSync(dirname(dirname(require.resolve('esbuild/package.json'))), join(cwd, 'node_modules'), 'junction');
  for (const name of ['package.json', 'package-lock.json']) save(name, '{}');
  save('cdk.json', '{ "app": "node app.js" }');
  save('app.js', app());
  save('contracts.js', CONTRACTS);
  save('place/index.js', place(1));
  save('count.ts', count("throw new Error('No rate for ' + data.card)"));
  save('stand-in.ts', 'export const handler = (_event: unknown, { environment }) => environment.KEY;');

  const env = { PATH: process.env.PATH, HOME: scratchFolder(), CDK_VALIDATION: 'false', npm_config_offline: 'true' };
  const args = ['dev', '--watch', '--json', '--function', 'Shop/Python=stand-in.ts', '--value', 'key=k=1'];
  const dev = spawn(process.execPath, [resolve('dist/bin/outbox.js'), ...args], { cwd, env });
  onTestFinished(() => void dev.kill());
  const entries = [];
  createInterface({ input: dev.stdout }).on('line', (line) => entries.push(JSON.parse(line)));
  dev.stderr.resume();
  /** Takes the first entry of a kind, once there is one. */
  const next = async (kind, fields = {}) => {
    const isWanted = (entry) => Object.entries({ kind, ...fields }).every(([name, value]) => entry[name] === value);
    await vi.waitFor(() => assert(entries.some(isWanted), `No ${kind} in ${JSON.stringify(entries)}`), 60_000);
    return entries.splice(entries.findIndex(isWanted), 1)[0];
  };
  const { functionUrls, outputs, consoleUrl } = await next('ready');
  const call = async (path) => (await fetch(functionUrls[path], { method: 'POST' })).json();
  expect(await call('Shop/Python')).toBe('k=1');

  const [, { eventIds }] = await call('Shop/Place');
  const error = await next('error');
  expect(error).toMatchObject({ path: 'Shop/Count', eventId: eventIds[0] });
  expect(error.text).toMatch(/^Error: No rate for c-42\n.*count\.ts:4:9/);
  const logged = await next('log');
  expect(logged.line).not.toContain('c-42');
  expect([printedForPerson(logged), printedForPerson(logged, { verbose: true })]).toEqual([0, 1]);
  const { origin, hash } = new URL(consoleUrl);
  const headers = { authorization: `Bearer ${hash.replace('#token=', '')}` };
  const shown = await (await fetch(`${origin}/api/read/show?args=${JSON.stringify(eventIds)}`, { headers })).text();
  expect(shown).toMatch(/"frame":"count\.ts:4:9"/);

  save('place/index.js', place('('));
  expect((await next('problem')).detail).toContain('SyntaxError');
  expect((await call('Shop/Place'))[0]).toBe(1);
  save('place/index.js', place(2));
  await next('reloaded');
  expect((await call('Shop/Place'))[0]).toBe(2);

  save('count.ts', count('('));
  expect((await next('problem')).detail).toContain('count.ts:4');
  save('count.ts', count("console.error('later'); throw new RetryLaterError('Closed', { afterSeconds: 3600 })"));
  await next('reloaded');
  dev.stdin.write('retry\n');
  await next('retry');
  await next('log', { line: 'later' });
  // This settles, so the event is in the inbox by its end.
  dev.stdin.write('advance 0s\n');
  await next('advance');
  save('count.ts', count("console.error('counted')"));
  await next('reloaded');
  dev.stdin.write('retry\n');
  await next('retry');
  await next('log', { line: 'counted' });

  save('app.js', app("new Function(stack, 'Added', python);"));
  expect((await next('stacks')).inert).toMatchObject([
    { reason: expect.stringContaining("--function 'Shop/Added=FILE'") },
  ]);
  expect((await call('Shop/Place'))[1].eventIds).toEqual(eventIds);

  dev.stdin.write('advance 2m\n');
  await next('advance');
  expect(JSON.parse(readFileSync(outputs, 'utf8'))['outbox dev'].aheadMs).toBe(120_000);
  dev.kill('SIGINT');
  expect(await once(dev, 'exit')).toEqual([0, null]);
}, 180_000);
