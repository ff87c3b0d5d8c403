import { budgetOf, type Connection } from '../base/requests.js';
import { againOrThrow, retry } from '../base/retry.js';
import { within } from '../base/time.js';

const ATTEMPTS = 3;

interface Answer {
  readonly Body?: { transformToByteArray(): Promise<Uint8Array> };
}

/**
 * Reads the body of the object that `get` requests, within `limitMs` an attempt. A request is over once its headers
 * are in, so its own retries do not cover a body that breaks off.
 */
export function download<Output extends Answer>(
  connection: Connection,
  limitMs: number,
  get: () => Promise<Output>,
): Promise<{ answer: Output; body: Uint8Array }> {
  const { deadline, link } = connection;
  return retry<{ answer: Output; body: Uint8Array }>(budgetOf(connection, ATTEMPTS), async () => {
    const answer = await get();
    const limit = { ...deadline, at: Math.min(deadline.at, link.system.now() + limitMs) };
    const reading = answer.Body?.transformToByteArray() ?? Promise.resolve(new Uint8Array());
    return within(reading, limit, link.system, 'A download').then((body) => ({ answer, body }), againOrThrow);
  });
}
