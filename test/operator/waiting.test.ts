import { DeleteCommand } from '@aws-sdk/lib-dynamodb';
import { afterEach, expect, it } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { cliOf } from '../cli/support.js';
import { Changed } from '../support/contracts.js';
import { unique } from '../support/deliveries.js';
import { MINUTE, useFixture } from '../support/fixture.js';
import { collect, hurriedSqs } from './stack.js';

const t = useFixture();
afterEach(async () => {
  await t.db.send(new DeleteCommand({ TableName: t.tables.domain, Key: { pk: 'healed' } }));
});

const settings = () => ({
  outputs: t.aws.outputs,
  clientConfig: t.aws.clientConfig,
  clients: { sqs: hurriedSqs(t.aws) },
  clock: { now: t.aws.now },
  actor: 'ada',
});
const heal = () => t.put('domain', { pk: 'healed' });

/** An event that the deployed consumer `plain` puts off for ten minutes each time, until `heal`. */
async function waitingEvent() {
  const id = unique();
  const { eventIds } = await t.commit(Changed.create({ id, fail: 'later' }));
  await t.aws.settle();
  return { eventId: eventIds[0], applied: () => t.aws.settle().then(() => t.seen('plain', id)) };
}

it('shows a waiting event apart from failed ones, and retry sends it at once', async () => {
  const cli = cliOf({ aws: t.aws, clock: { now: t.aws.now } });
  const operator = createOperator(settings());
  const { eventId, applied } = await waitingEvent();
  expect(await operator.status()).toMatchObject({
    subscriptions: [{ waiting: 1, failed: 0, inFlight: 0 }],
    problems: [],
  });
  const [entry] = await collect(operator.list('waiting', { category: 'RETRY_LATER' }));
  const minutesTo = (time) => Math.round((Date.parse(time) - Date.parse(entry.since)) / MINUTE);
  expect([entry.eventId, minutesTo(entry.dueAt), minutesTo(entry.until)]).toEqual([eventId, 10, 1440]);
  expect(await collect(operator.list('waiting', { category: 'TIMEOUT' }))).toEqual([]);
  expect((await cli(`show ${eventId}`)).stdout).toMatch(/plain +waiting .*RETRY_LATER: The thing is busy/);
  expect(await cli('verify')).toMatchObject({ code: 1, stdout: expect.stringContaining(`waiting  plain  ${eventId}`) });

  expect(await operator.retry({ all: true, only: 'failed' })).toMatchObject({ changed: 0 });
  expect(await operator.retry({ all: true })).toMatchObject({ changed: 1 });
  await t.aws.settle();
  expect(await collect(operator.list('waiting'))).toMatchObject([{ since: entry.since, failures: 2 }]);
  await heal();
  expect(await operator.retry({ ids: [eventId] })).toMatchObject({ changed: 1, refused: 0 });
  expect(await applied()).toEqual([eventId]);
});

it('discards a waiting event only by name, or when waiting ones are asked for', async () => {
  const operator = createOperator(settings());
  const [{ eventId }] = [await waitingEvent(), await waitingEvent()];
  const changed = [];
  for (const aim of [{ all: true }, { ids: [eventId] }, { all: true, only: 'waiting' }]) {
    changed.push((await operator.discard({ ...aim, reason: 'test' })).changed);
  }
  expect([changed, await collect(operator.list('waiting'))]).toEqual([[0, 1, 1], []]);
});
