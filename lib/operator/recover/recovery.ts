import type { OutboxError } from '../../base/errors.js';
import type { TableIdentity } from '../../store/identity.js';
import type { ChangeRun } from '../change/change-run.js';
import type { KnownTable } from '../reading/tables.js';
import { type Advice, say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Place } from '../session/session.js';
import type { Doubts } from './doubts.js';
import type { Asked } from './options.js';

/** The table that was in use before, and what it has that the restored one has not. */
export interface OldTable extends KnownTable {
  readonly lastWrittenAt: number;
  /** Until when a function that was not yet deployed may have been writing to it. */
  readonly quietAt: number;
  /** How many items that matter it has in a later state. */
  readonly later: number;
  /** It has lost markers, so that it lacks an event's is no proof that the event was not applied. */
  readonly isDamaged: boolean;
}

/** One table's recovery. */
export interface Recovery {
  readonly run: ChangeRun;
  readonly asked: Asked;
  readonly restored: KnownTable;
  /** Nothing if it is gone. */
  readonly old?: OldTable;
  readonly doubts: Doubts;
}

/** What has been read of a table. Nothing has been changed. */
export interface Findings {
  /** The table was restored to this time or a later one. 0 if no item says. */
  readonly lastWrittenAt: number;
  /** Refuses the case before any change, or makes its changes and gives what the table's identity must say of them. */
  mend(): Promise<Pick<TableIdentity, 'forgottenUntil' | 'redoneUntil'>>;
}

export function refusal(advice: Advice | string, fact: string, hint?: string): OutboxError {
  return advisedError('INVALID_ARGUMENT', say(advice, `${fact} Nothing was changed.`, hint));
}

/** Whose audit log has a change to an item, which in an inbox is its subscription's. */
export function placeOf({ places }: KnownTable, [subscription]: readonly string[]): Place {
  return places.find((place) => place.kind === 'consumer' && place.subscription === subscription) ?? places[0];
}
