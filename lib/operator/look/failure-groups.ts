import { checkCounts } from '../../base/checks.js';
import { isoTime } from '../../base/time.js';
import { failingSince, isWaiting } from '../../store/inbox/markers.js';
import { type InspectedFailure, inspectFailure } from '../../store/inspection.js';
import { attentionListing, type ListedKey, listKeys } from '../../store/listing.js';
import { timeOf } from '../reading/describe.js';
import { causeOf, type FailureFilter, FILTER_KEYS, Filter, formatGroup, groupIdOf } from '../reading/failure-filter.js';
import { say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';

const DEFAULT_LIMIT = 10_000;
const CONSUMERS_AT_ONCE = 4;

/** The failed and waiting events that have one cause. */
export interface FailureGroup {
  /** The same for as long as the cause is. As a `group`, it takes whatever has that cause by then. */
  readonly id: string;
  /** As a `group`, it takes only the events that had failed when this was counted. */
  readonly group: string;
  readonly subscription: string;
  /** Absent for items that cannot be read. */
  readonly eventType?: string;
  /** Present if the events were applied, and it is their correction of this name that fails. */
  readonly correction?: string;
  /** As in `LastError`, like the class and the frame. */
  readonly category?: string;
  readonly errorClass?: string;
  readonly frame?: string;
  /** The message of its latest failure. Others' may differ. */
  readonly message?: string;
  readonly count: number;
  /** How many of `count` wait in the inbox, and will be tried again by themselves. The others have failed. */
  readonly waiting: number;
  /** When one of its events first failed. */
  readonly firstAt: string;
  /** When one of them last failed. */
  readonly lastAt: string;
}

/** What `failureGroups` counted. */
export interface FailureGroups {
  /** When it began. */
  readonly at: string;
  /** Largest first. */
  readonly groups: readonly FailureGroup[];
  /** How many failures were read. */
  readonly counted: number;
  /** The subscriptions at which the limit or the signal ended the count, which `omissions` name too. */
  readonly partial: readonly string[];
  readonly omissions: readonly Omission[];
}

/** Which failures to count, and how many at most. */
export interface FailureGroupsOptions extends Scope, FailureFilter {
  /** The most failed events to read at each subscription, and the most waiting ones. Each costs a request. Default: 10,000. */
  readonly limit?: number;
  /** Ends the count early. By default it runs to the end or the limit. */
  readonly signal?: AbortSignal;
  /** Called now and then with what has been counted so far. By default there is only the result. */
  readonly onProgress?: (soFar: FailureGroups) => void;
}

export const FAILURE_GROUPS_KEYS: Keys<FailureGroupsOptions> = [
  ...SCOPE_KEYS,
  ...FILTER_KEYS,
  'limit',
  'signal',
  'onProgress',
];

interface Tally {
  readonly heading: Omit<FailureGroup, 'group' | 'message' | 'count' | 'waiting' | 'firstAt' | 'lastAt'>;
  /** The range of the times at which its events first failed. */
  first: number;
  last: number;
  count: number;
  waiting: number;
  latest: { readonly at: number; readonly message?: string };
}

function groupOf({ heading, first, last, count, waiting, latest }: Tally): FailureGroup {
  const times = { firstAt: timeOf(first) ?? '', lastAt: timeOf(latest.at) ?? '' };
  return { ...heading, group: formatGroup(heading.id, first, last), message: latest.message, count, waiting, ...times };
}

function add(tallies: Map<string, Tally>, consumer: Consumer, failure: InspectedFailure, since: number): void {
  const id = groupIdOf(consumer, failure);
  const { at = since, message = failure.unreadable } = failure.fields?.lastError ?? {};
  const heading = { id, subscription: consumer.label, ...causeOf(failure) };
  const tally = tallies.get(id) ?? {
    heading,
    first: since,
    last: since,
    count: 0,
    waiting: 0,
    latest: { at, message },
  };
  tally.first = Math.min(tally.first, since);
  tally.last = Math.max(tally.last, since);
  tally.count++;
  if (isWaiting(failure.fields)) tally.waiting++;
  if (at >= tally.latest.at) tally.latest = { at, message };
  tallies.set(id, tally);
}

export async function failureGroups(session: Session, options: FailureGroupsOptions): Promise<FailureGroups> {
  const { limit = DEFAULT_LIMIT, signal, onProgress } = options;
  checkCounts({ limit }, 'INVALID_ARGUMENT');
  const filter = new Filter(options);
  const at = isoTime(session.system.now());
  const omissions = new Omissions();
  const tallies = new Map<string, Tally>();
  const partial: string[] = [];
  let counted = 0;
  const report = (): FailureGroups => {
    const groups = [...tallies.values()].map(groupOf).sort((a, b) => b.count - a.count || a.id.localeCompare(b.id));
    return { at, groups, counted, partial: partial.toSorted(), omissions: omissions.list };
  };

  /** Whether it reached the end. `seen` keeps an event that moves between the two lists from counting twice. */
  async function countAt(consumer: Consumer, kind: 'failure' | 'waiting', seen: Set<string>): Promise<boolean> {
    let read = 0;
    let lastOrder: number | undefined;
    // It never stops between failures of one millisecond, since a group's bounds could not tell them apart.
    const isWithinLimit = ({ order }: ListedKey): boolean => {
      if (read >= limit && order !== lastOrder) return false;
      read++;
      lastOrder = order;
      return true;
    };
    const partitions = attentionListing(consumer.inbox, kind);
    // Waiting events are listed by when they are due, so only their items say when they first failed.
    for await (const wanted of kind === 'failure' ? filter.keysIn(partitions) : listKeys(partitions)) {
      const keys = wanted.filter(signal?.aborted ? ({ order }) => order === lastOrder : isWithinLimit);
      const failures = await mapAll(keys, ({ pk }) => inspectFailure(consumer.inbox, pk));
      for (const [index, { pk, order }] of keys.entries()) {
        const failure = failures[index];
        if (!failure || seen.has(pk)) continue;
        seen.add(pk);
        // A job that is still running waits like a failure, and is none.
        if (isWaiting(failure.fields) && failure.fields.lastError.category === 'JOB_RUNNING') continue;
        const since = failure.fields ? failingSince(failure.fields) : order;
        if (filter.covers(since) && filter.takesFailure(consumer, failure)) add(tallies, consumer, failure, since);
      }
      counted += keys.length;
      if (keys.length < wanted.length) return false;
      onProgress?.(report());
    }
    return true;
  }

  async function countAll(consumer: Consumer): Promise<void> {
    const seen = new Set<string>();
    const ended = [await countAt(consumer, 'failure', seen), await countAt(consumer, 'waiting', seen)];
    if (ended.every(Boolean)) return;
    partial.push(consumer.label);
    const fact =
      'Its counts are partial: only the oldest failed events were read, and the waiting ones that are due first.';
    const next = signal?.aborted ? 'It was interrupted.' : 'Raise --limit to count more.';
    omissions.add(consumer, say({ code: 'count-partial', limit }, fact, next), false);
  }

  const { consumers } = filter.narrow(session);
  await mapAll(consumers, (each) => omissions.read(each, 'inbox', () => countAll(each)), CONSUMERS_AT_ONCE);
  omissions.throwIfNothingRead();
  return report();
}
