import { setMaxListeners } from 'node:events';
import type { Context } from 'aws-lambda';
import { SECOND, timedOut, within } from '../../base/time.js';
import { GatheredReads } from '../../store/dynamo/gathered-reads.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { type Queue, queueUrlOf } from '../../transport/queue.js';
import { BatchCommits } from '../commit/batch-commits.js';
import type { Consumer } from '../process.js';
import { Tally } from './tally.js';

/** Kept back from handlers, to record failures and answer. A timed-out invocation would fail its whole batch. */
const RESERVE_MS = 2 * SECOND;

/** How long an invocation has. */
export interface InvocationTime {
  readonly startedAt: number;
  /** Lambda's own deadline. */
  readonly endsAt: number;
  /** Aborts when handlers must stop. */
  readonly signal: AbortSignal;
  /** Whether handlers must stop. */
  isUp(): boolean;
}

/** What the deliveries of one batch share. */
export interface Invocation {
  /** For handlers and their commits. Its deadline leaves time to record what happened. */
  readonly inbox: Inbox;
  /** The same inbox for recording what happened, until just before Lambda's own deadline. */
  readonly bookkeeping: Inbox;
  readonly commits: BatchCommits;
  /** For the batch's markers, cursors and held events. */
  readonly reads: GatheredReads;
  /** The consumer's own queue. */
  queue(): Queue;
  readonly time: InvocationTime;
  readonly tally: Tally;
  readonly lambdaContext: Context;
  /** Keeps the invocation open for `work` as long as it can, even if the handler that began it was given up. */
  waitFor<T>(work: Promise<T>): Promise<T>;
}

/** Runs `work` under the deadlines of one Lambda invocation, whose records came from `queueArn`. */
export async function withInvocation<Result>(
  consumer: Pick<Consumer, 'subscription' | 'settings' | 'system' | 'dynamo' | 'sqs' | 'reporting'>,
  lambdaContext: Context,
  queueArn: string | undefined,
  work: (invocation: Invocation) => Promise<Result>,
): Promise<Result> {
  const { settings, system } = consumer;
  const remaining = lambdaContext.getRemainingTimeInMillis();
  const reserve = Math.min(RESERVE_MS, remaining / 5);
  const startedAt = system.now();
  const endsAt = startedAt + remaining;
  const table = { name: settings.inboxTableName, subscription: settings.subscription, link: consumer.dynamo };
  const inbox = { ...table, deadline: { at: endsAt - reserve } };
  const bookkeeping = { ...table, deadline: { at: endsAt - reserve / 4 } };

  const abort = new AbortController();
  setMaxListeners(0, abort.signal);
  const cancelTimer = system.setTimer(() => abort.abort(timedOut('The handler')), remaining - reserve);
  const tally = new Tally(consumer);
  const unfinished = new Set<Promise<unknown>>();
  const result = await work({
    inbox,
    bookkeeping,
    commits: new BatchCommits(inbox),
    reads: new GatheredReads(),
    queue: () => ({
      url: settings.queueUrl ?? queueUrlOf(queueArn),
      link: consumer.sqs(),
      deadline: bookkeeping.deadline,
    }),
    time: {
      startedAt,
      endsAt,
      signal: abort.signal,
      isUp: () =>
        abort.signal.aborted ||
        system.now() >= inbox.deadline.at ||
        lambdaContext.getRemainingTimeInMillis() <= reserve,
    },
    tally,
    lambdaContext,
    waitFor(promise) {
      unfinished.add(promise);
      return promise.finally(() => unfinished.delete(promise));
    },
  }).finally(cancelTimer);
  tally.emit();
  // Lambda freezes the process once it has its answer, and an outcome that was about to be recorded would be lost.
  if (unfinished.size > 0)
    await within(Promise.allSettled(unfinished), bookkeeping.deadline, system, 'An effect').catch(() => {});
  return result;
}
