import { once } from 'node:events';
import { createServer } from 'node:http';

const DELAYS_MS = { PutEvents: 25, BatchWriteItem: 10 };
const OTHER_DELAY_MS = 5;
const TRANSACTION_MS = 10;
const ACTION_MS = 1;

/** How long AWS takes to answer. Assumed, not measured. */
export function delayOf(action, { TransactItems }) {
  return TransactItems ? TRANSACTION_MS + ACTION_MS * TransactItems.length : (DELAYS_MS[action] ?? OTHER_DELAY_MS);
}

/** Answers the JSON protocols with `actions`, in this process. An action that is not among them gets an empty answer. */
export async function serveActions(actions, delays = {}) {
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const input = JSON.parse(Buffer.concat(await request.toArray()));
    const [, action] = request.headers['x-amz-target'].split('.');
    const output = JSON.stringify(actions[action]?.(input) ?? {});
    setTimeout(() => response.end(output), delays[action] ?? delayOf(action, input));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { endpoint: `http://127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}
