import type { Envelope } from '../../events/envelope.js';
import type { Staging } from '../../writer/staging.js';
import type { LateWork } from './late-work.js';
import type { TxCalls } from './tx-calls.js';

/** Under which name, and for how long, a delivery is remembered. */
export interface Memory {
  /** The stored name. */
  readonly subscription: string;
  /** The correction that is being applied, which is remembered apart from the event itself. */
  readonly correction?: string;
  readonly now: number;
  readonly endsAt: number;
  readonly retentionSeconds: number;
  /** A record of the event could have expired, and no operator has accepted that. */
  readonly forgettable: boolean;
}

/** Registered, since a bundle may hold this package twice: as CommonJS and as ES modules. */
export const HANDLER_RUN: unique symbol = Symbol.for('dynamodb-outbox.handler-run');

/** What a `tx` shows of its run to the parts of this package that are imported on their own. */
export interface HandlerRun {
  readonly envelope: Envelope;
  readonly around: { memory(): Memory };
  readonly staging: Pick<Staging, 'checkOpen'>;
  readonly late: LateWork;
  readonly calls: TxCalls;
  /** Errors that fail the delivery, whether or not the handler catches them. */
  readonly unsettled: unknown[];
}
