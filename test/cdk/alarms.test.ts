import { readFileSync } from 'node:fs';
import { CreateEventBusCommand, DeleteEventBusCommand, EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { PurgeQueueCommand, StartMessageMoveTaskCommand } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { METRIC_UNITS } from '../../lib/deployment/metric-names.js';
import { cliOf } from '../cli/support.js';
import { startStack, thing } from '../operator/stack.js';
import { Changed, Echoed } from '../support/contracts.js';
import { HOUR, MINUTE, RELAY, SWEEPER } from '../support/fixture.js';

// Each test breaks the stack in the way that an alarm is for, and follows that alarm's entry in the runbook.

const manual = readFileSync('docs/do/operations.md', 'utf8');
const covered = [];

/** Those of the entry's start and, if it has a part for each cause, of `part`. */
function commandsOf(entry, part) {
  const text = manual.split(/^### /m).find((section) => section.startsWith(`${entry}\n`));
  const parts = text.split(/^#### /m).filter((each, index) => index === 0 || each.startsWith(`${part}\n`));
  return parts.join('').match(/(?<=^outbox ).*?(?= +#|$)/gm);
}

function runbook(title, owner, scenario) {
  const [entry, part] = title.split(', ');
  covered.push(entry);
  test(title, async () => {
    const stack = await startStack();
    const { aws } = stack;
    const cli = cliOf(stack);
    const name = entry.split(': ')[1].toLowerCase();
    const alarm = () =>
      aws.alarms().find(({ path }) => path.toLowerCase() === `test/${owner}/alarms/${name}`.toLowerCase());
    const commands = commandsOf(entry, part);
    let fired = false;
    const wait = (minutes) => aws.advanceTime(minutes * MINUTE, { step: MINUTE });

    /** Runs the entry's next command, which must begin with `verb`. */
    async function next(verb, code, values = {}) {
      const line = commands.shift();
      expect(line).toMatch(new RegExp(`^${verb}`));
      const all = { NAME: owner, ...values };
      const result = await cli(line.replace(/\b[A-Z][A-Z_/]+\b/g, (placeholder) => all[placeholder]));
      expect(result, line).toMatchObject({ code, stderr: '' });
      await aws.settle();
      return result.stdout;
    }

    /** The alarm is on, and the command in its description runs. */
    async function fires(eventId = '') {
      const { state, description } = alarm();
      fired = true;
      expect(state).toBe('ALARM');
      const [, line] = description.split('Run: npx outbox ');
      expect(line.split(' ')[0]).toBe(commands[0].split(' ')[0]);
      expect((await cli(line.replace('EVENT_ID', eventId))).code, line).not.toBe(2);
    }

    await wait(1);
    expect(alarm().state).toBe('OK');
    await scenario({ ...stack, next, fires, wait });
    await wait(1);
    expect([fired, alarm().state, commands]).toEqual([true, 'OK', []]);
  });
}

const change = (id) => Changed.create({ id });

runbook('Outbox: iteratorAge', 'Outbox', async ({ aws, commit, next, fires, wait }) => {
  // A new heartbeat at the end of each batch would hide the age of the records before it.
  aws.faults.stopSchedule(SWEEPER);
  for (const id of ['a', 'b', 'c']) {
    const stall = aws.faults.stopMapping(RELAY);
    await commit(change(id));
    await wait(1);
    stall.clear();
    await aws.settle();
  }
  await fires();
  aws.faults.clear();
  expect(await next('status', 0)).toContain('Nothing needs a person');
  await next('doctor', 0);
});

runbook('Outbox: oldestUnpublished', 'Outbox', async ({ aws, emit, seen, next, fires, wait }) => {
  const outage = aws.faults.fail(
    { action: 'PutEvents', times: Infinity },
    { error: 'AccessDeniedException', status: 400 },
  );
  const [EVENT_ID] = await emit(change('a'));
  await aws.advanceTime(5 * MINUTE);
  await wait(2);
  await fires();
  expect(await next('list', 0)).toContain('BUS_UNAVAILABLE: AccessDeniedException');
  expect(await next('show', 0, { EVENT_ID })).toMatch(/Status +pending/);
  outage.clear();
  await aws.advanceTime(5 * MINUTE);
  expect(await seen('plain', 'a')).toEqual([EVENT_ID]);
});

runbook('Outbox: parkedEvents', 'Outbox', async ({ park, seen, next, fires, wait }) => {
  const [EVENT_ID, kept] = await park(change('a'), change('b'));
  await wait(1);
  await fires();
  expect(await next('list', 0)).toContain('REJECTED: InvalidArgument');
  await next('discard', 0, { EVENT_ID });
  await next('retry', 0);
  await wait(1);
  expect([await seen('plain', 'a'), await seen('plain', 'b')]).toEqual([[], [kept]]);
});

runbook('Outbox: sweeperSilent', 'Outbox', async ({ aws, emit, next, fires }) => {
  const fault = aws.faults.stopSchedule(SWEEPER);
  await emit(Changed.create({ id: 'a' }, { availableAt: new Date(aws.now() + MINUTE) }));
  await aws.advanceTime(10 * MINUTE);
  await fires();
  expect((await next('doctor', 1)).match(/(?<=^FAILED +\S+ +)\w+/gm)).toEqual(['rule', 'sweeper']);
  expect(await next('status', 1)).toContain('Events are not being published');
  fault.clear();
});

runbook('Outbox: heartbeat', 'Outbox', async ({ aws, next, fires }) => {
  const fault = aws.faults.stopMapping(RELAY);
  await aws.advanceTime(10 * MINUTE);
  await fires();
  expect(await next('doctor', 1)).toContain('The mapping of the relay is disabled');
  fault.clear();
});

runbook('Outbox: heartbeat', 'Outbox', async ({ aws, next, fires }) => {
  const denied = { error: 'AccessDeniedException', status: 400 };
  const fault = aws.faults.fail({ caller: RELAY, action: 'PutEvents', times: Infinity }, denied);
  await aws.advanceTime(10 * MINUTE);
  await fires();
  expect((await next('doctor', 1)).match(/(?<=^FAILED +\S+ +)\w+/gm)).toEqual(['heartbeat']);
  fault.clear();
});

runbook('Outbox: heartbeat', 'Outbox', async ({ aws, emit, seen, next, fires, wait }) => {
  const client = new EventBridgeClient(aws.clientConfig);
  const { name: Name } = aws.resource('Test/Outbox/Bus');
  await client.send(new DeleteEventBusCommand({ Name }));
  const ids = await emit(change('a'));
  await wait(10);
  await fires();
  expect(await next('doctor', 1)).toContain(`${Name} does not exist`);
  await client.send(new CreateEventBusCommand({ Name }));
  await wait(5);
  expect(await seen('plain', 'a')).toEqual(ids);
});

runbook('Consumer: deadLetters', 'plain', async ({ aws, sqs, poison, send, heal, seen, next, fires, wait }) => {
  const [EVENT_ID, kept] = await poison('a', 'b');
  await send('plain', 'not an event');
  await wait(1);
  await fires();
  const [GROUP] = (await next('failures', 0)).match(/(?<=list failed --group )\S+/);
  expect(await next('list', 0, { GROUP })).toContain('PERMANENT: The thing is broken.');
  expect(await next('show', 0, { EVENT_ID })).toContain('"fail": "hard"');
  await next('discard', 0, { EVENT_ID });
  await heal();
  await next('redrive', 0);
  const [MESSAGE_ID] = (await next('list', 0)).match(/(?<=handler +)\S+/);
  await next('discard', 0, { MESSAGE_ID });
  expect([await seen('plain', 'a'), await seen('plain', 'b')]).toEqual([[], [kept]]);

  // The console's redrive, on the other consumer that gave up on both.
  await sqs.send(new StartMessageMoveTaskCommand({ SourceArn: aws.resource('Test/first/DeadLetterQueue').arn }));
  await aws.settle();
  expect([await seen('first', 'a'), await seen('first', 'b')]).toEqual([[EVENT_ID], [kept]]);
});

runbook('Consumer: delivery', 'plain', async ({ aws, undeliver, seen, next, fires }) => {
  // Past the time in which a loss is put down to the deploy.
  await aws.advanceTime(3 * MINUTE);
  const ids = await undeliver('plain', change('a'));
  await aws.advanceTime(5 * MINUTE);
  await fires();
  expect(await seen('plain', 'a')).toEqual(ids);
  expect(await next('doctor', 0)).toContain('sent 1 again');
  await next('status', 0);
  await aws.advanceTime(15 * MINUTE);
});

runbook('Consumer: queueAge', 'plain', async ({ aws, operator, emit, seen, next, fires, wait }) => {
  await operator.pause({ subscription: 'plain', reason: 'migration' });
  const ids = await emit(change('a'));
  await aws.advanceTime(15 * MINUTE);
  await wait(2);
  await fires();
  expect(await next('status', 1)).toContain('The consumer is paused');
  expect(await next('list', 0)).toMatch(/ada +pause +plain +1 +migration/);
  await next('resume', 0);
  expect(await seen('plain', 'a')).toEqual(ids);
});

runbook('Consumer: stuck, Held', 'first', async ({ aws, operator, emit, park, seen, next, fires }) => {
  await emit(thing('a', 1));
  await operator.discard({ ids: await park(thing('a', 2)), reason: 'never valid' });
  await emit(thing('a', 3));
  await aws.advanceTime(21 * MINUTE);
  await fires();
  const aggregate = { 'TYPE/ID': 'thing/a' };
  expect(await next('status', 1)).toContain('held up');
  expect(await next('list', 0)).toContain('thing/a v3');
  expect(await next('timeline', 0, aggregate)).toMatch(/v2 +discarded/);
  await next('skip', 0, aggregate);
  expect(await seen('first', 'a')).toEqual([1, 3]);
  await aws.advanceTime(10 * MINUTE);
});

runbook('Consumer: stuck, Failing', 'plain', async ({ aws, sqs, queueUrl, poison, heal, seen, next, fires }) => {
  const [EVENT_ID] = await poison('a');
  await sqs.send(new PurgeQueueCommand({ QueueUrl: queueUrl('plain', 'DeadLetterQueue') }));
  await aws.advanceTime(HOUR + MINUTE);
  await fires();
  expect(await next('status', 1)).toContain('failing for long');
  expect(await next('list', 0)).toContain(EVENT_ID);
  await heal();
  await next('retry', 0, { EVENT_ID });
  expect(await seen('plain', 'a')).toEqual([EVENT_ID]);
  await aws.advanceTime(10 * MINUTE);
});

runbook('Consumer: stuck, Waiting', 'plain', async ({ aws, emit, heal, seen, next, fires }) => {
  const ids = await emit(Changed.create({ id: 'a', fail: 'later' }));
  await aws.advanceTime(40 * MINUTE, { step: 20 * MINUTE });
  await fires();
  expect(await next('status', 1)).toContain('Events have been waiting for long');
  expect(await next('list', 0)).toMatch(new RegExp(`${ids[0]}.*RETRY_LATER`));
  await heal();
  await next('retry', 0);
  expect(await seen('plain', 'a')).toEqual(ids);
  await aws.advanceTime(10 * MINUTE);
});

runbook('Consumer: stuck, A silent monitor', 'plain', async ({ aws, next, fires }) => {
  const fault = aws.faults.stopSchedule('Test/Inbox/Monitor');
  await aws.advanceTime(16 * MINUTE);
  await fires();
  expect(await next('status', 1)).toContain('monitor has not run');
  expect(await next('doctor', 1)).toMatch(/FAILED +plain +rule +.* is disabled/);
  fault.clear();
});

runbook('Consumer: unknownEffects', 'paying', async ({ loseEffect, heal, seen, next, fires, wait }) => {
  const [done, absent] = [await loseEffect('a'), await loseEffect('b')];
  await wait(3);
  await fires();
  expect(await next('list', 0)).toContain(done.key);
  await heal('provider');
  await next('effect', 0, { KEY: done.key });
  await next('effect', 0, { KEY: absent.key });
  expect([await seen('paying', 'a'), await seen('paying', 'b')]).toEqual([['ch_1'], ['fresh']]);
});

runbook('Outbox: lostWork', 'Outbox', async ({ aws, next, fires, wait }) => {
  const [EVENT_ID] = await aws.invoke('Test/Late');
  await wait(1);
  await fires(EVENT_ID);
  expect(aws.logs('Test/Late').join()).toContain('LOST_WORK');
  expect(await next('show', 0, { EVENT_ID })).toContain('thing.noted');
  await aws.advanceTime(15 * MINUTE);
});

runbook('Consumer: lostWork', 'paying', async ({ aws, emit, heal, next, fires, wait }) => {
  await heal('provider');
  const [EVENT_ID] = await emit(Echoed.create({ id: 'a' }));
  await emit(Echoed.create({ id: 'late' }));
  await wait(1);
  await fires(EVENT_ID);
  expect(aws.logs().find((line) => line.includes('LOST_WORK'))).toContain(EVENT_ID);
  expect(await next('show', 0, { EVENT_ID })).toContain('applied');
  await aws.advanceTime(15 * MINUTE);
});

test('a healthy stack emits the very metric of every alarm, none is on, and each has a runbook entry', async () => {
  const { aws, emit } = await startStack();
  await emit(thing('a', 1));
  await aws.advanceTime(MINUTE);
  const alarms = aws.alarms();

  expect(alarms.filter(({ state }) => state !== 'OK')).toEqual([]);
  // A recovery, an unknown effect or a loss is reported only when there is one, so their entries above test those metrics.
  for (const { path, metrics } of alarms.filter((alarm) => !/(Delivery|UnknownEffects|LostWork)$/.test(alarm.path))) {
    const emitted = aws.metrics(metrics[0]).map(({ dimensions }) => dimensions);
    expect(emitted, path).toContainEqual(metrics[0].dimensions);
  }
  const entries = alarms.map(({ path }) => {
    const [, owner, , name] = path.split('/');
    return `${owner === 'Outbox' ? 'Outbox' : 'Consumer'}: ${name[0].toLowerCase()}${name.slice(1)}`;
  });
  expect(new Set(entries)).toEqual(new Set(covered));
  expect(Object.keys(METRIC_UNITS).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});
