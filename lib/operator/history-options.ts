import type { BackfillProgress, MissingEvent } from './history-results.js';
import type { AggregateId, ChangeOptions, HistoryFilter, Scope } from './options.js';
import type { SagaId } from './saga-types.js';

/** A span of time, which bounds when events became available. Each end is a date or epoch milliseconds. */
export interface ArchiveSpan {
  /** The archive is read from this day on, so give no more than you need. */
  readonly since: Date | number;
  /** By default there is no end. */
  readonly until?: Date | number;
}

/** For the operations that can find expired events. */
export interface ArchiveOption {
  /** Where to look in the archive for events that have expired. By default the archive is not read. */
  readonly archive?: ArchiveSpan;
}

/** Which part of the archive to compare with its table, and whether to repair. */
export interface VerifyArchiveOptions extends Pick<Scope, 'outbox'>, Partial<ArchiveSpan>, ChangeOptions {
  /** An event published this recently is on its way, and not missing. Default: 900. */
  readonly graceSeconds?: number;
  /** Write what is missing to the archive. Default: false. */
  readonly repair?: boolean;
  /** Called with every missing event, since the report lists only the first 100. */
  readonly onFinding?: (finding: MissingEvent) => void;
  /** Called with the number of events compared so far. */
  readonly onProgress?: (checked: number) => void;
}

/** Which history to send to a subscription, and what its handlers may do with it. */
export interface BackfillOptions extends Omit<HistoryFilter, 'since'>, Omit<ChangeOptions, 'ratePerSecond'> {
  /** A subscription's name, or its consumer's construct path. */
  readonly subscription: string;
  /** A date or epoch milliseconds. By default, the oldest event kept. */
  readonly since?: Date | number;
  /** Let `tx.effect` run for history. By default it fails the event for good. */
  readonly allowEffects?: boolean;
  /** Let `tx.emit` and `tx.cancel` commit for history. By default they fail the event for good. */
  readonly allowEmits?: boolean;
  /** Go on although the inbox may have forgotten what it applied, so that events can be applied twice. Default: false. */
  readonly force?: boolean;
  /** Start from the beginning. By default an unfinished backfill with the same options is resumed. */
  readonly restart?: boolean;
  /** Wait while this many messages are in the queue, and stop once as many have been dead-lettered. Default: 1,000. */
  readonly maxQueueDepth?: number;
  /** The most events to send in a second. Default: 1,000. */
  readonly ratePerSecond?: number;
  /** Called each time that the backfill has moved on or is waiting. */
  readonly onProgress?: (progress: BackfillProgress) => void;
}

/** Whose data to erase, from every outbox and inbox of the stacks. An event that matches any of the four is erased. */
export interface EraseOptions extends ChangeOptions {
  /** Every event of these aggregates. */
  readonly aggregates?: readonly AggregateId[];
  /** Every event of these workflows. */
  readonly workflowIds?: readonly string[];
  /** These events. */
  readonly ids?: readonly string[];
  /** Every event whose `metadata` has one of these values under one key, such as `{ customer: ['c7', 'c9'] }`. */
  readonly metadata?: Readonly<Record<string, string | readonly string[]>>;
  /** The states of these sagas, which must be over. By default no saga's state is erased, whatever its events. */
  readonly sagas?: readonly SagaId[];
  /** Only events of this source. By default, those of any source. */
  readonly source?: string;
  /** Why, for the audit log, which keeps it for 400 days. So give a ticket's number and not a name. */
  readonly reason: string;
}
