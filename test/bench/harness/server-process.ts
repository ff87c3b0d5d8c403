import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { Tables } from './tables.js';

/** Assumed, not measured on AWS. */
const DELAYS_MS = { PutEvents: 25, TransactWriteItems: 12, BatchWriteItem: 10 };
const OTHER_DELAY_MS = 5;

let tables: Tables | undefined;
const noCounts = () => ({ requests: 0, transactions: 0, accepted: 0, queued: 0 });
let counts = noCounts();
/** The items of the transactions in flight. */
const held = new Set();

const messaging = {
  PutEvents: ({ Entries }) => ({
    FailedEntryCount: 0,
    Entries: Entries.map(() => ({ EventId: `${++counts.accepted}` })),
  }),
  SendMessageBatch: ({ Entries }) => ({
    Successful: Entries.map((entry) => ({ Id: entry.Id, ...messaging.SendMessage(entry) })),
  }),
  SendMessage: ({ MessageBody }) => ({
    MessageId: `${++counts.queued}`,
    MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex'),
  }),
};

const cancelled = (CancellationReasons) => ({
  status: 400,
  output: { __type: 'TransactionCanceledException', Message: 'Cancelled', CancellationReasons },
});

/** A transaction holds its items until it is answered, and one that meets it is cancelled. */
function transact(input) {
  counts.transactions++;
  const items = input.TransactItems.flatMap(Object.values).map(
    ({ TableName, Key, Item }) => `${TableName} ${(Key ?? Item).pk.S}`,
  );
  if (items.some((item) => held.has(item))) {
    return cancelled(items.map((item) => ({ Code: held.has(item) ? 'TransactionConflict' : 'None' })));
  }
  const markers = input.TransactItems.flatMap(Object.values).map((write) => tables?.markerInTheWay(write));
  if (markers.some(Boolean)) {
    return cancelled(markers.map((Item) => ({ Code: Item ? 'ConditionalCheckFailed' : 'None', Item })));
  }
  for (const item of items) held.add(item);
  return { output: tables?.TransactWriteItems(input), holds: items };
}

function answer(action, body) {
  counts.requests++;
  if (action === 'TransactWriteItems') return transact(JSON.parse(body));
  const input = JSON.parse(body);
  const Item = tables?.markerInTheWay(input);
  if (Item) return { status: 400, output: { __type: 'ConditionalCheckFailedException', Item } };
  const service = action in messaging ? messaging : tables;
  return { output: service?.[action]?.(input) };
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const action = request.headers['x-amz-target']?.split('.')[1];
    const { status = 200, output = {}, holds = [] } = answer(action, Buffer.concat(chunks));
    const text = JSON.stringify(output);
    setTimeout(() => {
      for (const item of holds) held.delete(item);
      response.statusCode = status;
      response.end(text);
    }, DELAYS_MS[action] ?? OTHER_DELAY_MS);
  });
});

const commands = {
  reset(items) {
    counts = noCounts();
    tables = items && new Tables();
    for (const put of items ?? []) tables.PutItem(put);
  },
  totals: () => ({ ...counts, ...tables?.census() }),
  waiting: () => tables.waiting(),
};

process.on('message', ({ command, argument }) => process.send({ value: commands[command](argument) }));
process.on('disconnect', () => process.exit());
server.listen(0, '127.0.0.1', () => process.send({ value: `http://127.0.0.1:${server.address().port}` }));
