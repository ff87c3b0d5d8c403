import { SendMessageBatchCommand, type SendMessageBatchRequestEntry } from '@aws-sdk/client-sqs';
import type { BatchLimits } from '../base/batches.js';
import { errorName, OutboxError, safeName } from '../base/errors.js';
import { budgetOf, request } from '../base/requests.js';
import { againOrThrow, retry } from '../base/retry.js';
import type { Queue } from './queue.js';

export const SEND_LIMITS: BatchLimits = { count: 10, bytes: 1_048_576 };
const SEND_ATTEMPTS = 4;
/** SQS will never take this message, for its size or its characters. That says nothing of any other. */
const UNFIT = /InvalidMessageContents|InvalidParameterValue|BatchRequestTooLong/;

export type BatchMessage = Omit<SendMessageBatchRequestEntry, 'Id'>;

const notTaken = (code: string): OutboxError =>
  new OutboxError('REQUEST_FAILED', `SQS did not take a message (${code}).`);

function sendEntries(queue: Queue, messages: readonly BatchMessage[]): Promise<(string | undefined)[]> {
  const unfit = messages.map((): string | undefined => undefined);
  let Entries = messages.map((message, at) => ({ ...message, Id: `${at}` }));
  return retry<typeof unfit>(budgetOf(queue, SEND_ATTEMPTS), async () => {
    const command = new SendMessageBatchCommand({ QueueUrl: queue.url, Entries });
    const { Successful = [], Failed = [] } = await request(queue, command);
    for (const { Id, Code = '' } of Failed) unfit[Number(Id)] = UNFIT.exec(Code)?.[0];
    Entries = Entries.filter((entry) => !unfit[Number(entry.Id)] && !Successful.some(({ Id }) => Id === entry.Id));
    if (Entries.length === 0) return unfit;
    return againOrThrow(notTaken(safeName(Failed.find(({ Id }) => !unfit[Number(Id)])?.Code, 'NoResult')));
  });
}

/**
 * Sends one batch within `SEND_LIMITS`, and gives SQS's code in the place of each message that is unfit for the queue.
 * It throws unless SQS took all the others.
 */
export async function offerBatch(queue: Queue, messages: readonly BatchMessage[]): Promise<(string | undefined)[]> {
  try {
    return await sendEntries(queue, messages);
  } catch (error) {
    const code = UNFIT.exec(errorName(error))?.[0];
    if (!code) throw error;
    if (messages.length === 1) return [code];
    // The request was refused whole, which does not say for which message.
    return (await Promise.all(messages.map((message) => offerBatch(queue, [message])))).flat();
  }
}

/** Sends one batch within `SEND_LIMITS`. Its entries can fail one by one, so it throws unless SQS took them all. */
export async function sendBatch(
  queue: Queue,
  bodies: readonly string[],
  delaySeconds?: readonly number[],
): Promise<void> {
  const messages = bodies.map((MessageBody, at) => ({ MessageBody, DelaySeconds: delaySeconds?.[at] }));
  const code = (await offerBatch(queue, messages)).find(Boolean);
  if (code) throw notTaken(code);
}
