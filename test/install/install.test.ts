// Each test is a new user in an empty folder outside the checkout, who installs from the registry.
import { exec, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { beforeAll, expect, it, vi } from 'vitest';
import { startLocal } from '../../lib/testing.js';
import { scratchFolder, synthFixture } from '../support/fixture.js';
import { samplesIn } from '../support/samples.js';

// Without what `npm run` adds, which would lead a child back to the checkout's own tools.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(package|config_local)|INIT_CWD|NODE_PATH|VITEST|POWERTOOLS)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};

async function sh(cwd, script, more = {}) {
  const run = promisify(exec)(`set -e\n${script}`, { cwd, env: { ...env, ...more } });
  const { stdout, stderr } = await run.catch((error) => expect.unreachable(`${error.message}\n${error.stdout}`));
  return stdout + stderr;
}

function write(folder, name, content) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content);
}

let tarball = '';
let source = '';

beforeAll(async () => {
  const folder = scratchFolder();
  await sh('.', `npm pack --pack-destination ${folder}`);
  tarball = (await sh(folder, 'ls "$PWD"/*.tgz')).trim();
  source = process.env.OUTBOX_INSTALL_FROM === 'git' ? `git+${pathToFileURL(resolve('.'))}` : tarball;
});

const readmeCommands = (start) => samplesIn('README.md', 'sh').find(({ code }) => code.startsWith(start)).code;
const readmeInstall = () => readmeCommands('npm install').replace(/\/path\/to\/\S+/, source);

it('packs what publint and attw accept, and nothing of the examples or tests', async () => {
  await sh('.', `npx publint run ${tarball} --strict && npx attw ${tarball}`);
  expect(await sh('.', `tar -tzf ${tarball}`)).not.toMatch(/dist\/scripts|package\/(dist\/)?(examples|test)/);
});

it.each(['module', 'commonjs'])('follows the README in a project of type %s', async (type) => {
  const app = scratchFolder();
  write(app, 'package.json', JSON.stringify({ type }));
  for (const { name, code } of samplesIn('README.md')) write(app, name, code);
  await sh(app, readmeInstall());
  expect(await sh(app, readmeCommands('echo').replace('cdk synth', 'cdk synth --no-notices'))).toContain(
    'Published 2 times, applied once.',
  );
  expect(
    await sh(app, 'npx outbox contracts export src/contracts.ts && npx outbox contracts check src/contracts.ts'),
  ).toContain('order.placed.v1');

  const dev = spawn(join(app, 'node_modules/.bin/outbox'), ['dev'], { cwd: app, env });
  const exited = once(dev, 'exit');
  let printed = '';
  for (const stream of [dev.stdout, dev.stderr]) {
    stream.on('data', (text) => {
      printed += text;
    });
  }
  try {
    await vi.waitFor(() => expect(printed).toContain('Ready'), 180_000);
    const [url] = /(?<=Shop\/PlaceOrder +)http:\S+/.exec(printed);
    const [, curl, status] = readmeCommands('npx outbox dev').split('\n');
    expect(await sh(app, curl.replace('URL', url))).toContain('eventIds');
    await vi.waitFor(() => expect(printed).toContain('order.placed'), 60_000);
    expect(await sh(app, status)).toContain('revenue');
  } finally {
    dev.kill('SIGINT');
  }
  expect((await exited)[0]).toBe(0);
});

it.each(['orders', 'approvals'])('runs a copy of the %s example by its README', async (name) => {
  const app = scratchFolder();
  cpSync(join('examples', name), app, { recursive: true });
  const [{ code }] = samplesIn(join(app, 'README.md'), 'sh');
  const script = `${code.replace(/\/path\/to\/\S+/, source)}npx cdk synth --quiet --no-notices`;
  expect(await sh(app, script)).toContain('Everything took effect exactly once.');
});

it('works in a fresh cdk init app, under its tsc and its jest', async () => {
  const app = join(scratchFolder(), 'shop');
  mkdirSync(app);
  await sh(
    app,
    `${resolve('node_modules/.bin/cdk')} init app --language typescript --generate-only --no-notices\n${readmeInstall()}`,
  );
  for (const { name, code } of samplesIn('README.md')) write(app, name, code.replace('./contracts.js', './contracts'));
  cpSync('test/install/jest-suite.ts', join(app, 'test/outbox.test.ts'));
  expect(
    await sh(app, `npx tsc --noEmit\nnpx cdk synth --quiet --no-notices --app 'npx tsx src/app.ts'\nnpx jest`),
  ).toMatch(/Tests: +4 passed/);
});

it('needs no optional peer at run time or to operate, and knows its errors across formats', async () => {
  const app = scratchFolder();
  write(app, 'package.json', '{}');
  await sh(app, `npm install ${source}`);
  cpSync('test/install/both-formats.mjs', join(app, 'check.mjs'));
  const aws = await startLocal({ assembly: synthFixture() });
  try {
    const settings = {
      ASSEMBLY: synthFixture(),
      OUTBOX_TABLE: aws.resource('Test/Outbox/Table').name,
      INBOX_TABLE: aws.resource('Test/Inbox/Table').name,
    };
    expect(await sh(app, 'node check.mjs', { ...aws.environment, ...settings })).toContain('both formats work');
    await aws.settle();
    const { category } = aws.calls.find((call) => call.action === 'UpdateItem').input.ExpressionAttributeValues[
      ':lastError'
    ].M;
    expect(category).toEqual({ S: 'PERMANENT' });
    expect(await sh(app, 'npx outbox doctor --stack Test', aws.environment)).toContain('Test/Outbox');
  } finally {
    await aws.stop();
  }
});
