import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parseAggregate, parseTime } from '../../lib/cli/flags/values.js';
import { startStack, thing } from '../operator/stack.js';
import { Changed, Noted } from '../support/contracts.js';
import { DAY, HOUR, scratchFolder } from '../support/fixture.js';
import { cliOf, startCli } from './support.js';

test('bulk work is counted and confirmed, and without a terminal needs --yes', async () => {
  const stack = await startStack();
  const cli = cliOf(stack);
  await stack.park(thing('a', 1), thing('b', 1));
  const since = stack.aws.calls.length;

  expect(await cli('retry --all')).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
  expect((await cli('retry --all --dry-run')).stdout).toContain('Dry run: 2 would change');
  for (const typed of ['n\n', '\n', '']) {
    expect(await cli('retry --all', { typed })).toMatchObject({ code: 1, stdout: '' });
  }
  expect(stack.writes(since)).toEqual([]);

  const { code, stdout, stderr } = await cli('retry --all --json --actor bo --reason "quota raised"', {
    typed: 'y\r\n',
  });
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { changed: 2, dryRun: false }]);
  expect(stderr).toMatch(/retry will make 2 changes\. Go on\?.*Working \[.*\/2/s);
  expect(await stack.list('audit')).toMatchObject([{ actor: 'bo', reason: 'quota raised', changed: 2 }]);
});

test('verify prints every finding, and repairs only once that is confirmed', async () => {
  const stack = await startStack();
  const cli = cliOf(stack);
  for (const part of ['a', 'b', 'c']) {
    await stack.undeliver('plain', ...Array.from({ length: 35 }, (_, index) => Changed.create({ id: part + index })));
  }

  const declined = await cli('verify --grace 0s --repair --json', { typed: 'n\n' });
  const { findings, ok, repair } = JSON.parse(declined.stdout);
  expect([declined.code, findings.length, ok, repair.dryRun]).toEqual([1, 105, false, true]);
  const { stdout } = await cli('verify --grace 0s --repair --rate 1000', { typed: 'yes\n' });
  expect([stdout.match(/^missing/gm).length, stdout]).toEqual([105, expect.stringContaining('And 5 more')]);
  await stack.aws.settle();
  expect(await cli('verify --grace 0s')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Nothing is missing'),
  });

  const page = await cli('list dead-letters --limit 3');
  expect([page.stdout.trim().split('\n').length, page.stderr]).toEqual([4, expect.stringContaining('more than 3')]);
  expect(JSON.parse((await cli('list dead-letters --json')).stdout)).toHaveLength(105);
});

test('replay of an event older than the inbox remembers is refused without --force', async () => {
  const stack = await startStack();
  const cli = cliOf(stack);
  const [id] = await stack.undeliver('plain', Changed.create({ id: 'a' }));
  const { expiresAt, ...lingering } = await stack.event(id);
  await stack.put('outbox', lingering);
  await stack.aws.advanceTime(46 * DAY);

  expect(await cli('replay --to plain --yes')).toMatchObject({ code: 1, stdout: expect.stringContaining('--force') });
  await stack.aws.settle();
  expect([await stack.seen('plain', 'a'), await stack.list('failed')]).toEqual([[], []]);
  expect((await cli('replay --to plain --yes --force')).code).toBe(0);
  await stack.aws.settle();
  expect(await stack.seen('plain', 'a')).toEqual([id]);
});

test('stored text cannot act on the terminal, and JSON keeps its value', async () => {
  const stack = await startStack();
  const cli = cliOf(stack);
  const text = '\u001b[2J\u009b31m\u202e\nFAKE';
  const [id] = await stack.park(Changed.create({ id: 'a', body: text }));
  await stack.put('outbox', { ...(await stack.event(id)), lastError: { category: 'REJECTED', message: text, at: 0 } });

  for (const line of ['list parked', `show ${id} --payload`, 'list parked --json', `show ${id} --payload --json`]) {
    const { stdout } = await cli(line);
    expect(stdout, line).toContain('\\u001b[2J\\u009b31m\\u202e');
    expect(stdout, line).not.toMatch(/[^\n -~]|^FAKE/m);
  }
  expect(JSON.parse((await cli(`show ${id} --payload --json`)).stdout).payload.body).toBe(text);
  expect((await cli(`show ${id}`)).stdout).not.toContain('"body"');
});

test('status --watch follows the stack until Ctrl-C, and an interrupted replay says how far it came', async () => {
  const stack = await startStack();
  const cli = cliOf(stack);
  const watch = cli.start('status --watch --interval 1s --json');
  await vi.waitFor(() => expect(watch.output.stdout).toContain('"problems":[]'), 20_000);
  await stack.park(thing('a', 1));
  await vi.waitFor(() => expect(watch.output.stdout).toContain('Events are parked'), 20_000);
  watch.interrupt();
  expect((await watch.ended).code).toBe(1);

  await stack.emit(...['a', 'b', 'c'].map((id) => Noted.create({ id })));
  const second = stack.aws.faults.hold({
    action: 'PutEvents',
    skip: 1,
    where: ({ Entries }) => Entries[0].DetailType === 'thing.noted',
  });
  const replay = cli.start('replay --to-all --yes --rate 1', { clock: { sleep: async () => {} } });
  await second.reached;
  replay.interrupt();
  second.release();
  expect(await replay.ended).toMatchObject({ code: 130, stdout: expect.stringMatching(/2 changed.*Interrupted/) });
});

test('an outputs file is read as editors save it, and each mistake gets one line', async () => {
  const stack = await startStack();
  const cli = cliOf(stack);
  const cwd = scratchFolder();
  const save = (name, text) => writeFileSync(join(cwd, name), text);
  save('saved.json', `\ufeff${JSON.stringify(stack.aws.outputs, null, 2).replaceAll('\n', '\r\n')}`);
  save('cut.json', '{"Test":');
  save('remote.json', JSON.stringify({ 'outbox dev': { endpoint: 'not-loopback' } }));
  expect((await cli('status --outputs saved.json', { cwd })).code).toBe(0);

  const mistakes = {
    'status --stack Tset': 'no stack named Tset',
    'status --outputs cut.json': 'is not JSON',
    'status --outputs none.json': 'cannot be read (ENOENT)',
    'status --outputs remote.json': 'not on 127.0.0.1',
    'list parkd': 'Allowed choices',
    'show nothing': 'No outbox or inbox has',
    retry: 'either ids or --all',
    'discard x': '--reason',
    'discard x --reason --dry-run': '--reason needs a value',
    'pause plain --actor --dry-run': '--actor needs a value',
    timeline: '--workflow ID or --aggregate TYPE/ID',
    'replay --yes': 'either --to SUBSCRIPTION or --to-all',
    'replay --to plain --since 2027-02-30': 'ISO time',
    'replay --to plain --since 1h --until 2h --yes': 'since is after until',
    'redrive --all --rate 0': '1 or more',
    'skip a --subscription first --reason x': 'order/42',
    'effect resolve k --reason x': 'either --done or --absent',
    'effect resolve k --done --result {x --reason x': 'Give JSON',
    'effect resolve k --absent --result null --reason x': 'has no result',
    'effect resolve --absent --reason x': 'either keys or --all',
    'effect resolve k --absent --name charge --reason x': 'narrows all effects',
    'effect show k': 'no effect with the key k',
  };
  for (const [line, message] of Object.entries(mistakes)) {
    const { code, stdout, stderr } = await cli(line, { cwd });
    expect([code, stdout, stderr.trim().split('\n')], line).toEqual([2, '', [expect.stringContaining(message)]]);
  }
  expect((await startCli(['status']).ended).stderr).toContain('--stack NAME or --outputs FILE');
});

test('a usage error shows control characters as text', async () => {
  for (const args of [['list', '\u001b[31mx\nFAKE'], ['list', 'held', '--limit', '\u001b[2J'], ['statu\u001b']]) {
    const { code, stderr } = await startCli(args).ended;
    expect([code, stderr]).toEqual([2, expect.stringContaining('\\u001b')]);
    expect(stderr).not.toMatch(/[^\n -~]|^FAKE/m);
  }
});

test('verify says so when its filters leave nothing to compare', async () => {
  const stack = await startStack();
  await stack.emit(thing('a', 1));
  expect((await cliOf(stack)('verify')).stdout).toContain('Nothing is missing.');
  expect((await cliOf(stack)('verify --type thing.chagned')).stdout).toContain('nothing was compared');
});

test('times read as ISO dates, in UTC unless they say otherwise, or as how long ago', () => {
  const now = Date.parse('2027-03-01T12:00:00Z');
  const ago = (text) => (now - parseTime(text, now).getTime()) / HOUR;
  const times = ['2h', '90m', '1.5d', '2027-03-01', '2027-03-01 08:00', '2027-03-01T08:00:00+01:00'];
  expect(times.map(ago)).toEqual([2, 1.5, 36, 12, 4, 5]);
  for (const text of ['2', 'yesterday', '2027-13-01', '2027-03-01T25:00', '-2h'])
    expect(() => ago(text)).toThrow('ISO');
  expect(parseAggregate('shop%2Forder/a/b')).toEqual({ type: 'shop/order', id: 'a/b' });
});
