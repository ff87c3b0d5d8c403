/**
 * Just enough of DynamoDB: every condition passes, unless a marker is in its way. The embedded engine checks
 * everything, and so would be the slowest part of any timed run.
 */
export class Tables {
  readonly #tables = new Map();
  readonly #open = new Map();

  /** How many orders were saved, and how many other items there are of each status or kind. */
  census() {
    const counts = {};
    for (const { orderId, status, kind } of [...this.#tables.values()].flatMap((table) => [...table.values()])) {
      const name = orderId ? 'saved' : (status ?? kind)?.S;
      counts[name] = (counts[name] ?? 0) + 1;
    }
    return { ...counts, revenue: Number(this.#tables.get('domain')?.get('revenue')?.totalMinor.N ?? 0) };
  }

  /** A request that times out is sent again, and only its marker's condition keeps it from counting twice. */
  markerInTheWay({ TableName, Key, Item, ConditionExpression }) {
    const stored = ConditionExpression && this.GetItem({ TableName, Key: Key ?? Item }).Item;
    return stored?.kind?.S === 'marker' ? stored : undefined;
  }

  waiting() {
    const items = [...mapIn(this.#tables, 'inbox').values()];
    return items.filter(({ kind, wait }) => kind.S === 'failure' && wait).map(({ envelope }) => JSON.parse(envelope.S));
  }

  BatchGetItem({ RequestItems }) {
    const Responses = {};
    for (const [TableName, { Keys }] of Object.entries(RequestItems)) {
      Responses[TableName] = Keys.flatMap((Key) => this.GetItem({ TableName, Key }).Item ?? []);
    }
    return { Responses };
  }

  GetItem({ TableName, Key }) {
    return { Item: mapIn(this.#tables, TableName).get(Key.pk.S) };
  }

  PutItem({ TableName, Item }) {
    const table = mapIn(this.#tables, TableName);
    const pk = Item.pk.S;
    this.#open.get(table.get(pk)?.openKey?.S)?.delete(pk);
    table.set(pk, Item);
    if (Item.openKey) mapIn(this.#open, Item.openKey.S).set(pk, Item);
    return {};
  }

  UpdateItem({ TableName, Key, UpdateExpression, ExpressionAttributeNames, ExpressionAttributeValues }) {
    const Item = { ...this.GetItem({ TableName, Key }).Item, ...Key };
    for (const [, name, value] of UpdateExpression.matchAll(/(\w+) = (:\w+)/g)) {
      Item[name] = ExpressionAttributeValues[value];
    }
    const [, added, amount] = /^ADD (\S+) (:\w+)$/.exec(UpdateExpression) ?? [];
    if (added) {
      const name = ExpressionAttributeNames?.[added] ?? added;
      Item[name] = { N: `${Number(Item[name]?.N ?? 0) + Number(ExpressionAttributeValues[amount].N)}` };
    }
    this.PutItem({ TableName, Item });
    return { Attributes: Item };
  }

  BatchWriteItem({ RequestItems }) {
    for (const [TableName, requests] of Object.entries(RequestItems)) {
      for (const { PutRequest } of requests) this.PutItem({ TableName, ...PutRequest });
    }
    return {};
  }

  TransactWriteItems({ TransactItems }) {
    for (const { Put, Update, Delete } of TransactItems) {
      if (Put) this.PutItem(Put);
      if (Update) this.UpdateItem(Update);
      if (Delete) mapIn(this.#tables, Delete.TableName).delete(Delete.Key.pk.S);
    }
    return {};
  }

  Scan({ TableName, ExclusiveStartKey: start, Limit }) {
    const items = [...mapIn(this.#tables, TableName).values()].filter((item) => item.kind.S === 'event');
    const from = start ? items.findIndex((item) => item.pk.S === start.pk.S) + 1 : 0;
    const Items = items.slice(from, from + Limit);
    return { Items, LastEvaluatedKey: from + Limit < items.length ? { pk: Items.at(-1).pk } : undefined };
  }

  /** Of the `open` index. Any other index is empty. */
  Query({ ExpressionAttributeValues: values, ExclusiveStartKey: start, Limit }) {
    const upTo = Number(values[':upTo']?.N ?? Infinity);
    const from = Number(values[':from']?.N ?? -Infinity);
    const Items = [...mapIn(this.#open, values[':partition'].S).values()]
      .filter((item) => item.dueAt.N >= from && item.dueAt.N <= upTo && (!start || byDueTime(item, start) > 0))
      .sort(byDueTime)
      .slice(0, Limit)
      .map(({ pk, openKey, dueAt, availableAt, eventType }) => ({ pk, openKey, dueAt, availableAt, eventType }));
    return { Items, LastEvaluatedKey: Items.length === Limit ? Items.at(-1) : undefined };
  }
}

function mapIn(maps, name) {
  if (!maps.has(name)) maps.set(name, new Map());
  return maps.get(name);
}

function byDueTime(a, b) {
  return a.dueAt.N - b.dueAt.N || Number(a.pk.S > b.pk.S) - Number(a.pk.S < b.pk.S);
}
