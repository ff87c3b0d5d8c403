import { MINUTE } from '../../base/time.js';

/** No Lambda outlasts it. A process that does must renew its leases, so that a crash holds an effect no longer. */
export const LONGEST_LEASE_MS = 15 * MINUTE;

/** A call to a provider, from its lease to its recorded outcome. */
export interface LeasedCall {
  /** Absent for a held event. */
  readonly messageId: string | undefined;
  readonly ended: Promise<unknown>;
  leaseLeftMs(): number;
  /** Has the lease last this much longer. False if the lease is no longer this call's. */
  renew(milliseconds: number): Promise<boolean>;
}

/**
 * Lambda ends a call with its invocation. A worker cannot, so its context has a function under this key that is told of
 * each call. It is registered, since the worker may be of the other module format.
 */
export const KEEP_CALL: unique symbol = Symbol.for('dynamodb-outbox.keep-call');

export interface KeepsCalls {
  readonly [KEEP_CALL]?: (call: LeasedCall) => void;
}
