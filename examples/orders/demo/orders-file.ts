import { readFileSync, statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { createOutbox } from 'dynamodb-outbox';
import { type Order, orderRequest } from '../src/order.js';
import { placementOf } from '../src/placement.js';
import { describeIssue } from '../support/http.js';

/** The embedded runtime keeps everything in memory. */
const MAX_FILE_BYTES = 20_000_000;
const MAX_PROBLEMS = 10;

/** A fault in the file, which its message explains in full. */
export class OrdersFileError extends Error {}

/** Makes every check that a real commit would, with room for a trace header, and sends nothing. */
const dryRun = createOutbox({
  tableName: 'outbox',
  client: { send: async () => ({}) },
  trace: () => ({ xray: 'x'.repeat(500) }),
});

function readText(path: string): string {
  try {
    const { size } = statSync(path);
    if (size > MAX_FILE_BYTES) {
      throw new OrdersFileError(`${path} has ${size} bytes; the limit is ${MAX_FILE_BYTES}. Split the file.`);
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (cause) {
    if (cause instanceof OrdersFileError) throw cause;
    const why = cause instanceof TypeError ? 'it is not UTF-8' : (cause as NodeJS.ErrnoException).code;
    throw new OrdersFileError(`Cannot read ${path}: ${why}. Give a UTF-8 file with one JSON order a line.`, { cause });
  }
}

async function readOrder(text: string): Promise<Order> {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw new Error('it is not JSON. Put each order on one line, as a JSON object.');
  }
  const parsed = orderRequest.safeParse(json);
  if (!parsed.success) throw new Error(describeIssue(parsed.error));
  // So that no order is refused once others are written.
  await dryRun.commit({ idempotencyKey: parsed.data.orderId, ...placementOf(parsed.data, 'orders') });
  return parsed.data;
}

/** Every order in a file of JSON lines, repeats included. Throws, naming the lines at fault, unless all are good. */
export async function readOrders(path: string): Promise<Order[]> {
  const orders: Order[] = [];
  const firsts = new Map<string, { order: Order; number: number }>();
  const problems: string[] = [];
  for (const [index, text] of readText(path)
    .split(/\r\n?|\n/)
    .entries()) {
    if (text.trim() === '') continue;
    try {
      const order = await readOrder(text.trim());
      const first = firsts.get(order.orderId) ?? { order, number: index + 1 };
      if (!isDeepStrictEqual(first.order, order)) {
        throw new Error(`it has the orderId of line ${first.number}, but other content. Remove one, or change its id.`);
      }
      firsts.set(order.orderId, first);
      orders.push(order);
    } catch (error) {
      if (problems.push(`line ${index + 1}: ${(error as Error).message}`) === MAX_PROBLEMS) break;
    }
  }
  if (problems.length > 0) throw new OrdersFileError([`Nothing was written. In ${path}:`, ...problems].join('\n  '));
  if (orders.length === 0) throw new OrdersFileError(`${path} has no orders. Put one JSON order on each line.`);
  return orders;
}
