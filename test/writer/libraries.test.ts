import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import {
  item,
  number,
  PutTransaction,
  string,
  Entity as ToolboxEntity,
  Table as ToolboxTable,
  UpdateTransaction,
} from 'dynamodb-toolbox';
import { Entity } from 'electrodb';
import { expect, it } from 'vitest';
import { Changed } from '../support/contracts.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: [] });

const electro = () =>
  new Entity(
    {
      model: { entity: 'task', version: '1', service: 'test' },
      attributes: { id: { type: 'string' }, tags: { type: 'set', items: 'string' }, done: { type: 'boolean' } },
      indexes: { primary: { pk: { field: 'pk', composite: ['id'] } } },
    },
    { client: t.db, table: t.tables.domain },
  );

const toolbox = () =>
  new ToolboxEntity({
    name: 'note',
    table: new ToolboxTable({
      name: t.tables.domain,
      partitionKey: { name: 'pk', type: 'string' },
      documentClient: t.db,
    }),
    schema: item({ pk: string().key(), count: number() }),
  });

const commit = (...writes) => t.writer().commit({ writes, events: [Changed.create({ id: 'a' })] });

it("takes ElectroDB's items", async () => {
  const tasks = electro();
  await commit(tasks.create({ id: 'a', tags: ['x'] }).commit(), { Put: tasks.put({ id: 'b' }).params() });
  await commit(tasks.patch({ id: 'a' }).set({ done: true }).commit(), tasks.remove({ id: 'b' }).commit());
  expect((await tasks.get({ id: 'a' }).go()).data).toEqual({ id: 'a', tags: ['x'], done: true });
  await expect(
    commit(
      tasks
        .check({ id: 'b' })
        .where(({ id }, { exists }) => exists(id))
        .commit(),
    ),
  ).rejects.toMatchObject({ code: 'CONDITION_FAILED', index: 0 });
});

it("takes ElectroDB's params, which its types offer outside a transaction", async () => {
  const tasks = electro();
  await commit({ Put: tasks.create({ id: 'c', tags: ['x'] }).params() }, { Put: tasks.put({ id: 'd' }).params() });
  const Update = tasks.patch({ id: 'c' }).set({ done: true }).params();
  await commit({ Update }, { Delete: tasks.remove({ id: 'd' }).params() });
  expect((await tasks.get({ id: 'c' }).go()).data).toEqual({ id: 'c', tags: ['x'], done: true });
  expect((await tasks.get({ id: 'd' }).go()).data).toBeNull();
  await expect(commit({ Put: tasks.create({ id: 'c' }).params() })).rejects.toMatchObject({ code: 'CONDITION_FAILED' });
});

it("takes DynamoDB-Toolbox's items", async () => {
  await commit(toolbox().build(PutTransaction).item({ pk: 'note', count: 1 }).params());
  await commit(toolbox().build(UpdateTransaction).item({ pk: 'note', count: 2 }).params());
  expect(await t.get('domain', 'note')).toMatchObject({ count: 2 });
});

it('never guesses the operation', async () => {
  const TableName = t.tables.domain;
  const refused = [
    [electro().remove({ id: 'a' }).params(), /Wrap it as/],
    [toolbox().build(PutTransaction).item({ pk: 'x', count: 1 }), /Call \.params\(\)/],
    [{ Put: { TableName, Item: { pk: 'x' } }, Delete: { TableName, Key: { pk: 'x' } } }, /exactly one/],
    [{ Put: { Item: { pk: 'x' } } }, /has no TableName/],
    [{ Put: { TableName, Item: { pk: { S: 'x' } } } }, /already marshalled/],
    [undefined, /exactly one/],
  ];
  const before = t.aws.calls.length;
  for (const [write, message] of refused) {
    await expect(commit(write)).rejects.toMatchObject({
      code: 'INVALID_WRITE',
      index: 0,
      message: expect.stringMatching(message),
    });
  }
  expect(t.calls('TransactWriteItems', before)).toEqual([]);
});

it("respects the caller's client and its marshalling options", async () => {
  const writes = [{ Put: { TableName: t.tables.domain, Item: { pk: 'own', map: { kept: '', gone: undefined } } } }];
  await expect(t.writer().commit({ writes })).rejects.toMatchObject({
    code: 'INVALID_WRITE',
    path: 'writes[0].Put.Item.map',
  });

  const marshallOptions = { removeUndefinedValues: true, convertEmptyValues: true };
  const client = DynamoDBDocumentClient.from(new DynamoDBClient(t.aws.clientConfig), { marshallOptions });
  let requests = 0;
  client.middlewareStack.add((next) => (args) => ++requests && next(args), { step: 'build' });
  const event = Changed.create({ id: '' });
  await t.writer({ client }).commit({ writes, events: [event] });
  expect(requests).toBe(1);
  expect(await t.get('domain', 'own')).toEqual({ pk: 'own', map: { kept: null } });
  expect(JSON.parse((await t.event(event.eventId)).envelope).data).toEqual({ id: '' });
});
