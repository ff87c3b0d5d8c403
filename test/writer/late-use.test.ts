// A transact function that returns before its work has ended.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect, it, vi } from 'vitest';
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

it("logs an error with the events' ids, and throws, once it has been", async () => {
  const logger = { error: vi.fn() };
  let kept = {};
  const { eventIds } = await t.writer({ logger }).transact({}, (tx) => {
    kept = tx;
    tx.emit(Changed.create({ id: 'a' }));
  });
  expect(() => kept.write(create('late'))).toThrow(LATE);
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
