import type { Context, SQSRecord } from 'aws-lambda';
import { OutboxError } from '../base/errors.js';
import { type System, within } from '../base/time.js';
import type { ConsumerHandler } from '../consumer/consumer.js';

/**
 * Runs a batch as Lambda would, and returns the ids of the messages that are dealt with. The consumer takes its
 * deadlines, and the leases of effects, from the time that the context reports.
 */
export async function runBatch(
  handler: ConsumerHandler,
  records: SQSRecord[],
  timeoutMs: number,
  system: System,
): Promise<string[]> {
  const at = system.now() + timeoutMs;
  const context = {
    functionName: 'worker',
    awsRequestId: system.token(),
    getRemainingTimeInMillis: () => Math.max(0, at - system.now()),
  } as Context;
  const answer = await within(Promise.resolve(handler({ Records: records }, context)), { at }, system, 'The batch');
  const ids = records.map(({ messageId }) => messageId);
  const failed = answer?.batchItemFailures?.map(({ itemIdentifier }) => itemIdentifier);
  // Lambda takes no answer for success, which would delete the failures of a wrapper that forgot to return.
  if (!failed?.every((id) => ids.includes(id))) {
    const message = "The handler did not say which messages failed. A wrapper must return the consumer's answer.";
    throw new OutboxError('INVALID_CONFIG', message);
  }
  return ids.filter((id) => !failed.includes(id));
}
