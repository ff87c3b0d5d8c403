// A transact function that returns before its work has ended.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { defineEvent } from '../../lib/index.js';
import { Changed, source } from '../support/contracts.js';
import { unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: [] });
const LATE = 'tx.write was called after its function ended';
const create = (pk) => ({
  Put: { TableName: t.tables.domain, Item: { pk }, ConditionExpression: 'attribute_not_exists(pk)' },
});

it('fails with nothing committed if the commit has not been sent', async () => {
  const pk = unique();
  let kept = {};
  // The schema runs between the function's end and the request.
  const schema = z.any().refine(() => kept.write(create('late')) ?? true);
  const Checked = defineEvent({ source, type: 'checked', schemaVersion: 1, schema });
  const attempt = t.writer().transact({ idempotencyKey: pk }, (tx) => {
    kept = tx;
    tx.write(create(pk));
    tx.emit(Checked.create({}));
  });
  await expect(attempt).rejects.toMatchObject({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(LATE) });
  expect(await t.get('domain', pk)).toBeUndefined();
  expect(await t.writer().transact({ idempotencyKey: pk }, () => 1)).toMatchObject({ duplicate: false });
});

it.each([
  ['full', 1],
  ['none', 0],
])("logs the events' ids once, and throws, after it has been: monitoring %s counts %i", async (monitoring, count) => {
  const stdout = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  vi.stubEnv('OUTBOX_WRITERS', JSON.stringify([{ tableName: t.tables.outbox, monitoring }]));
  onTestFinished(() => void [stdout.mockRestore(), vi.unstubAllEnvs()]);
  const logger = { error: vi.fn() };
  let kept = {};
  const { eventIds } = await t.writer({ logger }).transact({}, (tx) => {
    kept = tx;
    tx.emit(Changed.create({ id: 'a' }));
  });
  for (const pk of ['late', 'later']) expect(() => kept.write(create(pk))).toThrow(LATE);
  expect(stdout.mock.calls.filter(([line]) => `${line}`.includes('"LostWork":1'))).toHaveLength(count);
  expect(logger.error.mock.calls).toEqual([[expect.any(String), expect.objectContaining({ eventIds })]]);
});

it('does not run again after a conflict, since that run would lose the same work', async () => {
  const pk = unique();
  await t.put('domain', { pk });
  const runs = [];
  const client = new DynamoDBClient(t.aws.clientConfig);
  const inFlight = (next) => (args) => {
    expect(() => runs[0].write(create('late'))).toThrow(LATE);
    return next(args);
  };
  client.middlewareStack.add(inFlight, { step: 'build' });
  const attempt = t.writer({ client, logger: { error() {} } }).transact({}, (tx) => {
    runs.push(tx);
    tx.write(create(pk));
  });
  await expect(attempt).rejects.toThrow(LATE);
  expect(runs).toHaveLength(1);
});
