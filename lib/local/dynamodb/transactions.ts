import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { invalid, type Json, ServiceError } from '../wire.js';

const MAX_ACTIONS = 100;
const TOKEN_LIFE_MS = 10 * 60_000;
export const MAX_TRANSACTION_BYTES = 4 * 1024 * 1024;

const REASON_MESSAGES: Record<string, string> = {
  ConditionalCheckFailed: 'The conditional request failed',
  TransactionConflict: 'Transaction is ongoing for the item',
  ThrottlingError: 'Throughput exceeds the current capacity of your table or index',
};

export interface Reason {
  Code: string;
  Message?: string;
  Item?: Json;
}

export function cancellation(reasons: Reason[]): ServiceError {
  const codes = reasons.map(({ Code }) => Code).join(', ');
  return new ServiceError(
    'TransactionCanceledException',
    `Transaction cancelled, please refer cancellation reasons for specific reasons [${codes}]`,
    400,
    {
      CancellationReasons: reasons.map((reason) =>
        REASON_MESSAGES[reason.Code] ? { Message: REASON_MESSAGES[reason.Code], ...reason } : reason,
      ),
    },
  );
}

/** What a single write gets when a transaction holds its item. */
export function conflictError(): ServiceError {
  return new ServiceError('TransactionConflictException', 'Transaction is ongoing for the item');
}

/** Unwraps `TransactItems`, each of which must hold exactly one of `kinds`. */
export function transactionMembers(input: Json, kinds: string[]): { kind: string; request: Json }[] {
  const items = input.TransactItems;
  if (!Array.isArray(items) || items.length < 1 || items.length > MAX_ACTIONS) {
    const bound = items?.length > 0 ? `less than or equal to ${MAX_ACTIONS}` : 'greater than or equal to 1';
    throw invalid(
      `1 validation error detected: Value at 'transactItems' failed to satisfy constraint: Member must have length ${bound}`,
    );
  }
  return items.map((item) => {
    const [kind, ...others] = kinds.filter((name) => item?.[name]);
    if (!kind || others.length > 0) throw invalid(`TransactItems can only contain one of ${kinds.join(' or ')}`);
    const required = { Update: 'UpdateExpression', ConditionCheck: 'ConditionExpression' }[kind];
    if (required && item[kind][required] == null) {
      throw invalid(
        `1 validation error detected: Value null at '${kind}.${required}' failed to satisfy constraint: Member must not be null`,
      );
    }
    return { kind, request: item[kind] };
  });
}

export function requireDistinct(keys: (string | undefined)[], message: string): void {
  const known = keys.filter((key) => key !== undefined);
  if (new Set(known).size < known.length) throw invalid(message);
}

/** Remembers the transactions that committed under a ClientRequestToken. A cancelled one leaves no trace. */
export class RequestTokens {
  readonly #committed = new Map<string, { digest: string; expiresAt: number }>();
  readonly #inFlight = new Set<string>();

  /** Says whether this request has already committed. If it has not, tell the result how far it gets. */
  check(input: Json, now: number): { repeated: boolean; begun(): void; abandoned(): void; committed(): void } {
    const token = input.ClientRequestToken;
    if (token == null) return { repeated: false, begun() {}, abandoned() {}, committed() {} };
    if (typeof token !== 'string' || token.length < 1 || token.length > 36) {
      throw invalid(
        "1 validation error detected: Value at 'clientRequestToken' failed to satisfy constraint: Member must have length from 1 to 36",
      );
    }
    if (this.#inFlight.has(token)) {
      throw new ServiceError('TransactionInProgressException', 'The transaction with this token is still in progress.');
    }
    for (const [old, { expiresAt }] of this.#committed) {
      if (expiresAt > now) break;
      this.#committed.delete(old);
    }
    const digest = createHash('sha1')
      .update(stringify(input) as string)
      .digest('base64');
    const earlier = this.#committed.get(token);
    if (earlier && earlier.digest !== digest) {
      throw new ServiceError(
        'IdempotentParameterMismatchException',
        'The request uses the same client token as a previous, but non-identical request.',
      );
    }
    return {
      repeated: earlier !== undefined,
      begun: () => this.#inFlight.add(token),
      abandoned: () => this.#inFlight.delete(token),
      committed: () => {
        this.#inFlight.delete(token);
        this.#committed.set(token, { digest, expiresAt: now + TOKEN_LIFE_MS });
      },
    };
  }
}
