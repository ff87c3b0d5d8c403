import type { Context, SQSRecord } from 'aws-lambda';
import { OutboxError } from '../base/errors.js';
import { SECOND, within } from '../base/time.js';
import type { ConsumerHandler } from '../consumer/consumer.js';
import { KEEP_CALL, type KeepsCalls, type LeasedCall } from '../consumer/effects/keeper.js';
import type { PolledQueue } from '../transport/polling.js';
import { Hiding, keepLeased, type OnTrouble } from './keeping.js';

/** What a worker's batches share. */
export interface Runner {
  readonly handler: ConsumerHandler;
  readonly queue: PolledQueue;
  readonly timeoutMs: number;
  readonly onTrouble: OnTrouble;
  onBatchFailed(error: unknown): void;
  /** A call is still running though its batch is over. `ended` never rejects. */
  onOverdue(ended: Promise<unknown>): void;
}

/** The ids of the messages that are dealt with. */
async function answerOf(handler: ConsumerHandler, records: SQSRecord[], context: Context): Promise<string[]> {
  const answer = await handler({ Records: records }, context);
  const ids = records.map(({ messageId }) => messageId);
  const failed = answer?.batchItemFailures?.map(({ itemIdentifier }) => itemIdentifier);
  // Lambda takes no answer for success, which would delete the failures of a wrapper that forgot to return.
  if (!failed?.every((id) => ids.includes(id))) {
    const message = "The handler did not say which messages failed. A wrapper must return the consumer's answer.";
    throw new OutboxError('INVALID_CONFIG', message);
  }
  return ids.filter((id) => !failed.includes(id));
}

/** Another delivery could only find the effect leased, and use up a receive. Afterwards it finds the outcome. */
async function hideDuring(hiding: Hiding, record: SQSRecord, calls: Promise<unknown>): Promise<void> {
  await hiding.hide([record]);
  await hiding.keep([record], calls);
  // SQS may have let it go before now.
  await calls;
  await hiding.hide([record], SECOND);
}

/**
 * Runs a batch as Lambda would, and returns the ids of the messages to delete. The consumer takes its deadlines from
 * the time that the context reports. Unlike Lambda, this cannot end a call at that time, so it looks after each one
 * until it ends by itself. Never throws.
 */
export async function runBatch(runner: Runner, records: SQSRecord[]): Promise<string[]> {
  const { handler, queue, timeoutMs, onTrouble } = runner;
  const { system } = queue.link;
  const at = system.now() + timeoutMs;
  const calls = new Map<LeasedCall, Promise<unknown>>();
  const context: KeepsCalls & Partial<Context> = {
    functionName: 'worker',
    awsRequestId: system.token(),
    getRemainingTimeInMillis: () => Math.max(0, at - system.now()),
    [KEEP_CALL](call) {
      void keepLeased(call, timeoutMs, onTrouble);
      const forget = (): boolean => calls.delete(call);
      calls.set(call, call.ended.then(forget, forget));
    },
  };
  const hiding = new Hiding(queue, onTrouble);
  const answered = within(answerOf(handler, records, context as Context), { at }, system, 'The batch');
  await hiding.keep(records, answered);
  const done = await answered.catch((error): string[] => {
    runner.onBatchFailed(error);
    return [];
  });

  for (const messageId of new Set(Array.from(calls.keys(), (call) => call.messageId))) {
    const ended = Promise.all([...calls].filter(([call]) => call.messageId === messageId).map(([, end]) => end));
    const record = records.findLast((each) => each.messageId === messageId && !done.includes(messageId));
    runner.onOverdue(record ? hideDuring(hiding, record, ended) : ended);
  }
  return done;
}
