import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { itemBytes } from '../../../lib/store/dynamo/sizes.js';
import { logAttributes } from '../../../lib/store/outbox/log.js';

/** Assumed, not measured on AWS. */
const DELAYS_MS = { s3: 25, other: 5 };
const SCAN_PAGE = 1000;

const md5 = (content) => createHash('md5').update(content).digest('hex');

/**
 * S3, and as much of DynamoDB and SQS as the archiver, a backfill and an erasure use, on the happy path. The queue is always empty.
 * It keeps its objects and `state.events` from run to run.
 */
export async function startHistoryServer() {
  const state = { objects: new Map(), events: [], birth: undefined };
  let counts = {};
  let byKey = new Map();
  let log = new Map();
  const count = (name, by = 1) => {
    counts[name] = (counts[name] ?? 0) + by;
  };

  const json = {
    GetItem: ({ Key }) => ({ Item: Key.pk.S.startsWith('birth#') ? state.birth : undefined }),
    BatchGetItem({ RequestItems }) {
      // A backfill asks for some attributes only of what it has sent, which is applied at once.
      const { Keys, ProjectionExpression } = RequestItems.inbox ?? {};
      if (ProjectionExpression) return { Responses: { inbox: Keys.map(({ pk }) => ({ pk, kind: { S: 'marker' } })) } };
      if (Keys) return { Responses: { inbox: [] } };
      const items = RequestItems.outbox?.Keys.flatMap(({ pk }) => byKey.get(pk.S) ?? []) ?? [];
      count('itemsRead', items.length);
      for (const item of items) count('readUnits', Math.ceil(itemBytes(item) / 4096));
      return { Responses: { outbox: items } };
    },
    Query({ ExpressionAttributeValues: values, ExclusiveStartKey, Limit }) {
      const shard = log.get(values[':partition']?.S) ?? [];
      const inRange = ({ dueAt }) => +dueAt.N >= +values[':from'].N && +dueAt.N <= +values[':upTo'].N;
      const from = Number(ExclusiveStartKey?.next.N ?? 0);
      const Items = shard.filter(inRange).slice(from, from + Limit);
      count('readUnits', Math.ceil(Items.reduce((bytes, item) => bytes + itemBytes(item), 1) / 4096) / 2);
      return { Items, LastEvaluatedKey: Items.length === Limit ? { next: { N: `${from + Limit}` } } : undefined };
    },
    Scan({ TableName, ExclusiveStartKey }) {
      const items = TableName === 'outbox' ? state.events : [];
      const from = items.findIndex(({ pk }) => pk.S === ExclusiveStartKey?.pk.S) + 1;
      const more = from + SCAN_PAGE < items.length;
      return {
        Items: items.slice(from, from + SCAN_PAGE),
        LastEvaluatedKey: more ? { pk: items[from + SCAN_PAGE - 1].pk } : undefined,
      };
    },
    UpdateItem({ Key, ExpressionAttributeValues: values }) {
      const erased = values[':to'] && byKey.get(Key.pk.S);
      if (erased) Object.assign(erased, { envelope: values[':to'], format: values[':format'] });
    },
    SendMessageBatch({ Entries }) {
      count('queued', Entries.length);
      return {
        Successful: Entries.map(({ Id, MessageBody }) => ({ Id, MessageId: Id, MD5OfMessageBody: md5(MessageBody) })),
      };
    },
  };

  function s3({ method, url }, body, response) {
    const { pathname, searchParams } = new URL(url, 'http://127.0.0.1');
    const key = decodeURIComponent(pathname.split('/').slice(2).join('/'));
    if (method === 'PUT') {
      count('puts');
      state.objects.set(key, body);
      return '';
    }
    if (key) {
      count('gets');
      response.setHeader('ETag', '"1"');
      return state.objects.get(key);
    }
    const listed = [...state.objects.keys()]
      .filter(
        (each) => each.startsWith(searchParams.get('prefix') ?? '') && each > (searchParams.get('start-after') ?? ''),
      )
      .sort()
      .map((each) => `<Contents><Key>${each}</Key><Size>${state.objects.get(each).length}</Size></Contents>`);
    return `<ListBucketResult>${listed.join('')}</ListBucketResult>`;
  }

  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const [, action] = request.headers['x-amz-target']?.split('.') ?? [];
    const output = action ? JSON.stringify(json[action]?.(JSON.parse(body)) ?? {}) : s3(request, body, response);
    setTimeout(() => response.end(output), action ? DELAYS_MS.other : DELAYS_MS.s3);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    state,
    endpoint: `http://127.0.0.1:${server.address().port}`,
    /** Puts `state.events`, which are in order of time, in the log. */
    index() {
      byKey = new Map(state.events.map((item) => [item.pk.S, item]));
      log = new Map();
      for (const { pk, availableAt } of state.events) {
        const entry = { pk, availableAt, ...logAttributes(pk.S, { source: 'shop', type: 'placed' }, +availableAt.N) };
        if (!log.has(entry.openKey.S)) log.set(entry.openKey.S, []);
        log.get(entry.openKey.S).push(entry);
      }
    },
    reset() {
      counts = { gets: 0, puts: 0 };
    },
    totals: () => counts,
    stop: () => server.close().closeAllConnections(),
  };
}
