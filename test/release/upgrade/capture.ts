// Leaves work in every state, and prints all that the stack then holds. It made release-1.1.json: copy this folder
// into a built checkout of that release, and run `npx tsx test/release/upgrade/capture.ts` there.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startRuntime } from '../../../lib/local/start.js';
import { createOperator } from '../../../lib/operator/index.js';
import { takeSnapshot } from './snapshot.js';
import { synthShop } from './stack.js';

const MINUTE = 60_000;
const [RELAY, SWEEPER] = ['Shop/Outbox/Relay', 'Shop/Outbox/Sweeper'];
const version = (id, version) => ({ id: `${id}${version}`, options: { aggregate: { type: 'thing', id, version } } });

async function capture(aws, folder) {
  const deployedAt = aws.now();
  const { faults, clientConfig } = aws;
  const clock = { now: aws.now, sleep: () => aws.settle() };
  const operator = () => createOperator({ stacks: ['Shop'], clientConfig, clock, actor: 'ada' });
  const after = (minutes) => ({ availableAt: aws.now() + minutes * MINUTE });
  async function commit(...requests) {
    for (const request of requests) {
      await aws.invoke('Shop/Producer', request);
      await aws.settle();
    }
  }
  async function commitUnder(fault, ...requests) {
    await commit(...requests);
    if (fault.hits === 0) throw new Error(`No fault struck ${requests[0].id}.`);
    fault.clear();
  }
  const ship = (detail) => aws.emit({ source: 'carrier', 'detail-type': 'shipped', detail }, 'Shop/Outbox/Bus');
  const queueOf = (name) => (input) => input.QueueUrl === aws.resource(`Shop/${name}/Queue`).url;
  const always = { times: Infinity };

  // What is over, and archived.
  await commit({ id: 'done' }, version('a', 1), { type: 'ChargeDue', id: 'charged' });
  await commit({ type: 'Placed', id: 'over' }, { type: 'Paid', id: 'over' });
  ship({ id: 'shipped' });
  await aws.advanceTime(20 * MINUTE, { step: 5 * MINUTE });
  const assembly = synthShop(join(folder, 'second'));
  await aws.update(assembly);
  await aws.advanceTime(20 * MINUTE, { step: 5 * MINUTE });

  // What needs a person.
  faults.stopMapping('Shop/Outbox/Archiver');
  await commit({ id: 'failed', fault: 'poison' }, { id: 'discarded', fault: 'poison' });
  await commit({ type: 'MailDue', id: 'unknown', fault: 'no-answer' });
  ship({ id: 'shipped-failed', fault: 'poison' });
  const refused = (entry) => (entry.Source === 'shop' ? 'InvalidArgument' : undefined);
  await commitUnder(faults.failEntries({ caller: RELAY, action: 'PutEvents', ...always }, refused), version('a', 2));
  await aws.advanceTime(30 * MINUTE, { step: 2 * MINUTE });
  await operator().discard({ ids: ['Changed-discarded'], reason: 'A test order' });

  // What waits, or is in doubt. A sweep gives the first one its timer.
  await commit({ id: 'soon', options: after(2) }, { id: 'later', options: after(150) });
  await aws.advanceTime(MINUTE);
  await commit(version('a', 3), { id: 'waiting', fault: 'busy' });
  await commit({ type: 'ChargeDue', id: 'half-done', fault: 'busy-after-charge' });
  await commit({ type: 'ChargeDue', id: 'in-doubt', fault: 'no-answer' });
  await commit({ type: 'Placed', id: 'unpaid' }, { type: 'Placed', id: 'open' }, { type: 'Paid', id: 'early' });
  const denied = { error: 'AccessDenied', status: 403 };
  await commitUnder(faults.fail({ caller: 'events', where: queueOf('plain'), ...always }, denied), {
    id: 'undelivered',
  });

  // What is queued.
  for (const name of ['plain', 'ordered', 'checkout', 'latecomer']) faults.stopMapping(`Shop/${name}Handler`);
  await operator().backfill({ subscription: 'latecomer' });
  await operator().replay({ toAll: true, ids: ['Changed-done', 'ChargeDue-charged'] });
  await commit({ id: 'queued' }, version('b', 1), version('b', 2), { id: 'large', body: 'x'.repeat(1500) });
  await commit({ type: 'Paid', id: 'open' });
  ship({ id: 'shipped' });
  ship({ id: 'shipped-queued' });

  // What the outbox has not finished with.
  faults.stopSchedule(SWEEPER);
  const marks = { caller: RELAY, service: 'dynamodb', where: (input) => JSON.stringify(input).includes('"published"') };
  await commitUnder(faults.fail({ ...marks, ...always }, denied), { id: 'unmarked' });
  faults.stopMapping(RELAY);
  await commit({ id: 'pending' }, version('b', 3), { type: 'Placed', id: 'early' });

  faults.stopMapping('Shop/Outbox/Timer');
  faults.stopSchedule('Shop/Inbox/Monitor');
  return takeSnapshot(aws, assembly, deployedAt);
}

async function main() {
  const folder = mkdtempSync(join(tmpdir(), 'outbox-capture-'));
  const { aws } = await startRuntime({ assembly: synthShop(folder, ['plain', 'ordered', 'checkout']) });
  try {
    console.log(JSON.stringify(await capture(aws, folder)));
  } finally {
    await aws.stop();
    rmSync(folder, { recursive: true });
  }
}

void main();
