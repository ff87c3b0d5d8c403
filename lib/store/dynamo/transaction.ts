import { type CancellationReason, type TransactWriteItem, TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import { errorName, isOutboxError, OutboxError } from '../../base/errors.js';
import { type Connection, classify, isNamed, sendOnce } from '../../base/requests.js';
import { again, type Pause, retry } from '../../base/retry.js';
import { isPast, MINUTE } from '../../base/time.js';
import { checkFormat, type Found } from './table.js';

/** DynamoDB forgets a request token after ten minutes, and would then apply a repeat again. */
const TOKEN_TRUSTED_MS = 9 * MINUTE;
/** A retry with no time left for its answer would turn a sure refusal into an unknown outcome. */
export const AFTER_REFUSAL: Pause = { reserveMs: 200 };

/** One part of a transaction. Only the store makes one or looks inside it. */
export type Action = { readonly [Operation in keyof TransactWriteItem]?: unknown };

export interface TransactionOptions {
  /** The first action is a receipt or a marker, whose reason outranks all others. */
  readonly guarded?: boolean;
  readonly maxAttempts?: number;
  /** Whether a conflict or throttle at this position goes back to the caller as `blocked`, and is not retried. */
  yieldsAt?(position: number): boolean;
}

export interface TransactionResult {
  /** The actions whose conditions failed, by position, each with its item if there is one. */
  readonly failed: ReadonlyMap<number, Found | undefined>;
  /** The positions that yielded, if any did. With none, and no failed condition, the transaction committed. */
  readonly blocked?: readonly number[];
  /** An attempt went unanswered, so a failed condition may be that attempt's own doing. */
  readonly unanswered: boolean;
  readonly cause?: unknown;
}

/** Counts the attempts inside one call to a caller's client, whose own retries report only their last error. */
function watchAttempts(command: TransactWriteItemsCommand): { started: number; denied: number } {
  const attempts = { started: 0, denied: 0 };
  command.middlewareStack.add(
    (next) => async (args) => {
      attempts.started++;
      try {
        return await next(args);
      } catch (error) {
        if (classify(error) !== 'unclear') attempts.denied++;
        throw error;
      }
    },
    { step: 'finalizeRequest', priority: 'low' },
  );
  return attempts;
}

function mayHaveLanded(error: unknown, attempts?: { started: number; denied: number }): boolean {
  if (attempts?.started) return attempts.started > attempts.denied;
  return (
    classify(error) === 'unclear' || ((error as { $metadata?: { attempts?: number } })?.$metadata?.attempts ?? 1) > 1
  );
}

/** DynamoDB's explanation, without the values that it quotes. */
function explanation(message = ''): string {
  const [, field, rule] = /.* at '([\w.]+)' failed to satisfy constraint: (Member must [^'"]*)$/s.exec(message) ?? [];
  const [beforeValues = ''] = message.split(/['"{[]/, 1);
  return (rule ? rule.replace('Member', field as string) : beforeValues).trim().replace(/\.$/, '');
}

function refusal(cause: unknown, reasons: readonly CancellationReason[]): OutboxError {
  const index = reasons.findIndex(isInvalid);
  if (index >= 0 || isNamed(cause, 'ValidationException')) {
    const why = explanation(reasons[index]?.Message ?? (cause as Error).message);
    const message = `DynamoDB refused the transaction, and nothing was written: ${why}. Correct the write.`;
    return new OutboxError('INVALID_WRITE', message, { cause, index: index >= 0 ? index : undefined });
  }
  return new OutboxError(
    'REQUEST_FAILED',
    `DynamoDB refused the request (${errorName(cause)}), and nothing was written. Check the credentials and ` +
      'region, that every table exists, and that this function may write to each.',
    { cause },
  );
}

function isInvalid({ Code }: CancellationReason): boolean {
  return Code === 'ValidationError' || Code === 'ItemCollectionSizeLimitExceeded';
}

function isPassing(reason: CancellationReason): boolean {
  return ![undefined, 'None', 'ConditionalCheckFailed'].includes(reason.Code) && !isInvalid(reason);
}

/** Whether a cancellation settles the matter, or another attempt could end otherwise. */
function isSettled(reasons: readonly CancellationReason[], guarded: boolean, unanswered: boolean): boolean {
  const [first] = reasons;
  if (guarded && first?.Code === 'ConditionalCheckFailed') return true;
  // A concurrent call may be in flight. If it lands, the failure of a later condition only means that this one is a duplicate.
  if (guarded && first && isPassing(first)) return false;
  // The conflict may be with our own earlier attempt.
  if (unanswered && reasons.some(isPassing)) return false;
  return reasons.some((reason) => reason.Code === 'ConditionalCheckFailed' || isInvalid(reason));
}

export function contention(why: string, cause?: unknown): OutboxError {
  return new OutboxError('CONTENTION', `Nothing was committed: ${why}. It is safe to try again.`, { cause });
}

/** A read that comes before a transaction failed, so the transaction was never sent. */
export function failedRead(cause: unknown): never {
  if (isOutboxError(cause, 'UNSUPPORTED_FORMAT')) throw cause;
  if (classify(cause) === 'refused') throw refusal(cause, []);
  throw contention(`DynamoDB did not answer a read (${errorName(cause)})`, cause);
}

function gaveUp(unanswered: boolean, cause: unknown): OutboxError {
  if (!unanswered) {
    const last = cause === undefined ? '' : `, after ${errorName(cause)}`;
    return contention(`time ran out before DynamoDB could take the transaction${last}`, cause);
  }
  return new OutboxError(
    'OUTCOME_UNKNOWN',
    'The transaction may or may not have committed: DynamoDB left an attempt unanswered. Repeat it under the same ' +
      'idempotency key to find out.',
    { cause },
  );
}

/** Sends one transaction until it commits, a condition fails, or the deadline passes. */
export async function runTransaction(
  connection: Connection,
  actions: readonly Action[],
  { guarded = false, maxAttempts = Infinity, yieldsAt }: TransactionOptions = {},
): Promise<TransactionResult> {
  const { system, own } = connection.link;
  const at = Math.min(connection.deadline.at, system.now() + TOKEN_TRUSTED_MS);
  const deadline = { at, signal: connection.deadline.signal };
  let token = system.token();
  let unanswered = false;
  let cause: unknown;
  const giveUp = (): never => {
    throw gaveUp(unanswered, cause);
  };

  return retry<TransactionResult>({ deadline, system, maxAttempts }, async () => {
    if (isPast(deadline, system)) return giveUp();
    const command = new TransactWriteItemsCommand({
      TransactItems: actions as TransactWriteItem[],
      ClientRequestToken: token,
    });
    const attempts = own ? undefined : watchAttempts(command);
    try {
      await sendOnce({ link: connection.link, deadline }, command);
      return { failed: new Map(), unanswered };
    } catch (error) {
      cause = error;
    }
    unanswered ||= mayHaveLanded(cause, attempts);

    if (isNamed(cause, 'TransactionCanceledException')) {
      const reasons = (cause as { CancellationReasons?: CancellationReason[] }).CancellationReasons ?? [];
      const yielded = reasons.flatMap((reason, at) => (isPassing(reason) && yieldsAt?.(at) ? [at] : []));
      // After an unanswered attempt, only the same request under the same token can tell whether it landed.
      const blocked = yielded.length > 0 && !unanswered ? yielded : undefined;
      if (isSettled(reasons, guarded, unanswered)) {
        const failed = new Map<number, Found | undefined>();
        for (const [index, { Code, Item }] of reasons.entries()) {
          if (Code === 'ConditionalCheckFailed') failed.set(index, Item);
        }
        if (failed.size === 0) throw refusal(cause, reasons);
        return { failed, blocked, unanswered, cause };
      }
      if (blocked) return { failed: new Map(), blocked, unanswered, cause };
    } else if (classify(cause) === 'refused') {
      if (!unanswered) throw refusal(cause, []);
      return giveUp();
    }

    // Only the same token can tell whether an unanswered attempt landed. A cancelled one's is not defined for reuse.
    if (!unanswered) token = system.token();
    return again(giveUp, unanswered ? {} : AFTER_REFUSAL);
  });
}

/** Whether the transaction committed. False means that a condition failed. */
export async function commitActions(
  connection: Connection,
  actions: readonly Action[],
  options?: TransactionOptions,
): Promise<boolean> {
  const { failed } = await runTransaction(connection, actions, options);
  for (const found of failed.values()) checkFormat(found);
  return failed.size === 0;
}
