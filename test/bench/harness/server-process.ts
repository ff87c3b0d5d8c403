import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { delayOf } from './loopback.js';
import { Tables } from './tables.js';

const [certificate, key] = process.argv.slice(2).map((file) => readFileSync(file));

let tables: Tables | undefined;
const noCounts = () => ({ requests: 0, sockets: 0, transactions: 0, accepted: 0, queued: 0 });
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

function answer(action, input) {
  counts.requests++;
  if (action === 'TransactWriteItems') return transact(input);
  const Item = tables?.markerInTheWay(input);
  if (Item) return { status: 400, output: { __type: 'ConditionalCheckFailedException', Item } };
  const service = action in messaging ? messaging : tables;
  return { output: service?.[action]?.(input) };
}

const options = { keepAliveTimeout: 600_000 };
const server = key ? createTlsServer({ ...options, cert: certificate, key }) : createServer(options);
server.on('connection', () => counts.sockets++);
server.on('request', (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const action = request.headers['x-amz-target']?.split('.')[1];
    const input = JSON.parse(Buffer.concat(chunks));
    const { status = 200, output = {}, holds = [] } = answer(action, input);
    const text = JSON.stringify(output);
    setTimeout(
      () => {
        for (const item of holds) held.delete(item);
        response.statusCode = status;
        response.end(text);
      },
      delayOf(action, input),
    );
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
server.listen(0, '127.0.0.1', () =>
  process.send({ value: `${key ? 'https' : 'http'}://127.0.0.1:${server.address().port}` }),
);
