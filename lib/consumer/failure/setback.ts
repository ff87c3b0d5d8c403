import { isOutboxError, OutboxError, type OutboxErrorCode, type RetryLaterError } from '../../base/errors.js';
import { classify } from '../../base/requests.js';

/** What an error means for the event's next delivery. */
export type Setback =
  /** It may pass. A delivery after `retryBy` would come too late. */
  | { readonly kind: 'fault'; readonly retryBy?: number }
  /** Another delivery could only end the same way. */
  | { readonly kind: 'permanent' }
  /** The handler asked to wait. A wait that is `expected` has a limit of its own, as a job's has. */
  | { readonly kind: 'asked'; readonly afterSeconds?: number; readonly expected?: true }
  /** It met contention or throttling, and has no fault of its own. A delivery before `retryAt` would meet it too. */
  | { readonly kind: 'busy'; readonly retryAt?: number }
  /** The work did not fit in this invocation, and was not begun. */
  | { readonly kind: 'not-tried' }
  /** The commit went unanswered, and may yet land. */
  | { readonly kind: 'unanswered' };

const KINDS: { readonly [Code in OutboxErrorCode]?: Setback['kind'] } = {
  PERMANENT: 'permanent',
  INVALID_EVENT: 'permanent',
  INVALID_WRITE: 'permanent',
  LIMIT_EXCEEDED: 'permanent',
  HASH_MISMATCH: 'permanent',
  EVENT_TOO_OLD: 'permanent',
  OUT_OF_ORDER: 'permanent',
  JOB_TIMEOUT: 'permanent',
  CONTENTION: 'busy',
  EFFECT_IN_PROGRESS: 'busy',
  OUTCOME_UNKNOWN: 'unanswered',
};

/** An error whose code alone does not say what kind of setback it is. */
export class DeliveryError extends OutboxError {
  readonly #setback: Setback;

  constructor(setback: Setback, ...error: ConstructorParameters<typeof OutboxError>) {
    super(...error);
    this.#setback = setback;
  }

  get setback(): Setback {
    return this.#setback;
  }

  /** For an error of a lower layer, which knows nothing of deliveries. */
  static from(error: OutboxError, setback: Setback): DeliveryError {
    return new DeliveryError(setback, error.code, error.message, error);
  }
}

export function setbackOf(error: unknown): Setback {
  if (error instanceof DeliveryError) return error.setback;
  if (!isOutboxError(error)) {
    // The handler's own request to AWS was throttled.
    return { kind: classify(error) === 'busy' && '$metadata' in Object(error) ? 'busy' : 'fault' };
  }
  if (error.code === 'RETRY_LATER') return { kind: 'asked', afterSeconds: (error as RetryLaterError).afterSeconds };
  return { kind: KINDS[error.code] ?? 'fault' };
}

/** Whether it only puts the event off, and is no failure. */
export function isDeferral({ kind }: Setback): boolean {
  return kind === 'asked' || kind === 'not-tried';
}

/** For an event whose marker could have expired. */
export function tooOld(): OutboxError {
  return new OutboxError(
    'EVENT_TOO_OLD',
    'The event is older than the inbox remembers, so it may have been applied already. If it was not, run: ' +
      'outbox redrive --force.',
  );
}

/** For an event whose turn did not come. */
export function notTried(): OutboxError {
  const message =
    "The invocation ended before the event's turn came. Raise the function's timeout, or lower batchSize.";
  return new DeliveryError({ kind: 'not-tried' }, 'TIMEOUT', message);
}
