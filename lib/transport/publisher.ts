import type { BatchLimits } from '../base/batches.js';
import type { Deadline } from '../base/time.js';

export interface Publication {
  readonly source: string;
  readonly type: string;
  /** JSON. */
  readonly detail: string;
  readonly traceHeader?: string;
}

export interface PublishFailure {
  /**
   * `rejected`: the fault is this event's own and cannot heal. `outage`: it is no event's.
   * `unexplained`: it could be either.
   */
  readonly kind: 'rejected' | 'outage' | 'unexplained';
  /** The bus's name for the error. */
  readonly code: string;
}

/** A bus, as the relay needs it. */
export interface Publisher {
  readonly limits: BatchLimits;
  sizeOf(publication: Publication): number;
  /** One attempt at one batch within the limits. Never throws: it gives each entry a failure, or nothing if accepted. */
  publish(batch: readonly Publication[], deadline: Deadline): Promise<(PublishFailure | undefined)[]>;
  /** False only if the bus surely does not exist. */
  mayExist(deadline: Deadline): Promise<boolean>;
}
