import { SendMessageBatchCommand } from '@aws-sdk/client-sqs';
import type { BatchLimits } from '../base/batches.js';
import { OutboxError, safeName } from '../base/errors.js';
import { budgetOf, request } from '../base/requests.js';
import { againOrThrow, retry } from '../base/retry.js';
import type { Queue } from './queue.js';

export const SEND_LIMITS: BatchLimits = { count: 10, bytes: 1_048_576 };
const SEND_ATTEMPTS = 4;

/** Sends one batch within `SEND_LIMITS`. Its entries can fail one by one, so it throws unless SQS took them all. */
export function sendBatch(queue: Queue, bodies: readonly string[], delaySeconds?: readonly number[]): Promise<void> {
  let Entries = bodies.map((MessageBody, at) => ({ Id: `${at}`, MessageBody, DelaySeconds: delaySeconds?.[at] }));
  return retry<void>(budgetOf(queue, SEND_ATTEMPTS), async () => {
    const { Successful = [], Failed } = await request(
      queue,
      new SendMessageBatchCommand({ QueueUrl: queue.url, Entries }),
    );
    Entries = Entries.filter((entry) => !Successful.some(({ Id }) => Id === entry.Id));
    if (Entries.length === 0) return undefined;
    const code = safeName(Failed?.[0]?.Code, 'NoResult');
    return againOrThrow(new OutboxError('REQUEST_FAILED', `SQS did not take a message (${code}).`));
  });
}
