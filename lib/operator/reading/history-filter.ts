import type { Envelope } from '../../events/envelope.js';
import type { HistoryKey } from '../../store/listing.js';
import { checkAggregate, checkText } from '../session/arguments.js';
import type { AggregateId } from '../session/names.js';
import type { Scope } from '../session/scope.js';

/** Picks the events of a workflow or of an aggregate. A timeline needs exactly one of the two. */
export interface TimelineOptions extends Scope {
  /** Only the events that have this `workflowId`. */
  readonly workflowId?: string;
  /** Only the events of this aggregate. */
  readonly aggregate?: AggregateId;
}

/** Picks published events. Times bound when an event became available: its commit, or its schedule. */
export interface HistoryFilter extends TimelineOptions {
  /** A date or epoch milliseconds. By default the oldest event kept, or for `verify` when each subscription began. */
  readonly since?: Date | number;
  /** A date or epoch milliseconds. By default there is no end. */
  readonly until?: Date | number;
  /** Only these event types. By default, all. */
  readonly types?: readonly string[];
  /** Only this source. By default, all. */
  readonly source?: string;
}

export const HISTORY_KEYS = ['workflowId', 'aggregate', 'since', 'until', 'types', 'source'] as const;

/** The index that answers the filter, if one does. */
export function historyKeyOf({ workflowId, aggregate }: TimelineOptions): HistoryKey | undefined {
  if (workflowId !== undefined) checkText('workflowId', workflowId);
  if (aggregate !== undefined) checkAggregate(aggregate);
  if (aggregate) return { aggregate };
  return workflowId === undefined ? undefined : { workflowId };
}

export function isOfAggregate({ aggregate }: Envelope, { type, id }: AggregateId): boolean {
  return aggregate?.type === type && aggregate.id === id;
}
