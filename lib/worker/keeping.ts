import type { SQSRecord } from 'aws-lambda';
import { HOUR, MINUTE, SECOND } from '../base/time.js';
import { type LeasedCall, LONGEST_LEASE_MS } from '../consumer/effects/keeper.js';
import type { PolledQueue } from '../transport/polling.js';
import { setVisibility } from '../transport/queue.js';

/** SQS refuses to hide a message for more than 12 hours from its receive. */
const LONGEST_HIDDEN_MS = 12 * HOUR - MINUTE;
/** A renewed lease outlasts a short outage of DynamoDB, however short the worker's timeout. */
const SHORTEST_RENEWAL_MS = MINUTE;

export type OnTrouble = (action: string, error: unknown) => void;

/**
 * Repeats `step` after each `pauseMs()`, until it gives false or `ended` settles. It resolves once no step is under
 * way, and keeps no process alive.
 */
async function repeatUntil(
  ended: Promise<unknown>,
  pauseMs: () => number,
  step: () => Promise<boolean>,
): Promise<void> {
  const over = Promise.allSettled([ended]).then(() => false);
  for (;;) {
    let timer: NodeJS.Timeout | undefined;
    const due = new Promise<boolean>((resolve) => {
      timer = setTimeout(resolve, pauseMs(), true).unref();
    });
    const goesOn = await Promise.race([over, due]);
    clearTimeout(timer);
    if (!goesOn || !(await step())) return;
  }
}

/** Renews a call's lease for as long as the call runs, so that nobody else makes it meanwhile. */
export function keepLeased(call: LeasedCall, timeoutMs: number, onTrouble: OnTrouble): Promise<void> {
  const term = Math.min(Math.max(timeoutMs, SHORTEST_RENEWAL_MS), LONGEST_LEASE_MS);
  return repeatUntil(
    call.ended,
    // Half of what is left, so that a renewal that fails is tried again ever sooner.
    () => Math.max(call.leaseLeftMs() / 2, SECOND),
    () =>
      call.renew(term).catch((error) => {
        onTrouble("renew an effect's lease", error);
        return true;
      }),
  );
}

/** The visibility of one receive's messages. */
export class Hiding {
  readonly #termMs: number;
  readonly #limit: number;

  constructor(
    private readonly queue: PolledQueue,
    private readonly onTrouble: OnTrouble,
  ) {
    // Short, since it is how long the messages of a worker that dies are late.
    this.#termMs = Math.min(queue.visibilitySeconds * SECOND, LONGEST_LEASE_MS);
    this.#limit = queue.link.system.now() + LONGEST_HIDDEN_MS;
  }

  /** Keeps messages that are hidden now from any other worker, until `ended` settles. */
  keep(records: readonly SQSRecord[], ended: Promise<unknown>): Promise<void> {
    return repeatUntil(
      ended,
      () => this.#termMs / 3,
      () => this.hide(records),
    );
  }

  /** False once SQS would refuse. */
  async hide(records: readonly SQSRecord[], milliseconds = this.#termMs): Promise<boolean> {
    const seconds = Math.floor(Math.min(milliseconds, this.#limit - this.queue.link.system.now()) / SECOND);
    if (seconds < 1) return false;
    const messages = records.map(({ receiptHandle }) => ({ receiptHandle, seconds }));
    await setVisibility(this.queue, messages).catch((error) => this.onTrouble('keep messages hidden', error));
    return true;
  }
}
