import { checkCounts } from '../../base/checks.js';
import { isoTime } from '../../base/time.js';
import { type InspectedFailure, inspectFailure } from '../../store/inspection.js';
import { attentionListing, type ListedKey } from '../../store/listing.js';
import { timeOf } from '../reading/describe.js';
import { causeOf, type FailureFilter, FILTER_KEYS, Filter, formatGroup, groupIdOf } from '../reading/failure-filter.js';
import type { Keys } from '../session/arguments.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';

const DEFAULT_LIMIT = 10_000;
const CONSUMERS_AT_ONCE = 4;

/** The failed events that have one cause. */
export interface FailureGroup {
  /** The same for as long as the cause is. As a `group`, it takes whatever has that cause by then. */
  readonly id: string;
  /** As a `group`, it takes only the events that had failed when this was counted. */
  readonly group: string;
  readonly subscription: string;
  /** Absent for items that cannot be read. */
  readonly eventType?: string;
  /** As in `LastError`, like the class and the frame. */
  readonly category?: string;
  readonly errorClass?: string;
  readonly frame?: string;
  /** The message of its latest failure. Others' may differ. */
  readonly message?: string;
  readonly count: number;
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
  /** The subscriptions at which the limit or the signal ended the count. It has their oldest failures. */
  readonly partial: readonly string[];
  readonly omissions: readonly Omission[];
}

/** Which failures to count, and how many at most. */
export interface FailureGroupsOptions extends Scope, FailureFilter {
  /** The most failures to read at each subscription, oldest first. Each costs a request. Default: 10,000. */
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
  readonly heading: Omit<FailureGroup, 'group' | 'message' | 'count' | 'firstAt' | 'lastAt'>;
  /** The range of the times at which its events first failed. */
  readonly first: number;
  last: number;
  count: number;
  latest: { readonly at: number; readonly message?: string };
}

function groupOf({ heading, first, last, count, latest }: Tally): FailureGroup {
  const times = { firstAt: timeOf(first) ?? '', lastAt: timeOf(latest.at) ?? '' };
  return { ...heading, group: formatGroup(heading.id, first, last), message: latest.message, count, ...times };
}

/** Failures come oldest first. */
function add(tallies: Map<string, Tally>, consumer: Consumer, failure: InspectedFailure, since: number): void {
  const id = groupIdOf(consumer, failure);
  const { at = since, message = failure.unreadable } = failure.fields?.lastError ?? {};
  const heading = { id, subscription: consumer.label, ...causeOf(failure) };
  const tally = tallies.get(id) ?? { heading, first: since, last: since, count: 0, latest: { at, message } };
  tally.last = since;
  tally.count++;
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

  /** Whether it reached the end. */
  async function countAt(consumer: Consumer): Promise<boolean> {
    let read = 0;
    let lastSince: number | undefined;
    // It never stops between failures of one millisecond, since a group's bounds could not tell them apart.
    const isWithinLimit = ({ order }: ListedKey): boolean => {
      if (read >= limit && order !== lastSince) return false;
      read++;
      lastSince = order;
      return true;
    };
    for await (const wanted of filter.keysIn(attentionListing(consumer.inbox, 'failure'))) {
      const keys = wanted.filter(signal?.aborted ? ({ order }) => order === lastSince : isWithinLimit);
      const failures = await mapAll(keys, ({ pk }) => inspectFailure(consumer.inbox, pk));
      for (const [index, { order }] of keys.entries()) {
        const failure = failures[index];
        if (failure && filter.takesFailure(consumer, failure)) add(tallies, consumer, failure, order);
      }
      counted += keys.length;
      if (keys.length < wanted.length) return false;
      onProgress?.(report());
    }
    return true;
  }

  await mapAll(
    filter.narrow(session).consumers,
    async (consumer) => {
      if ((await omissions.read(consumer, 'inbox', () => countAt(consumer))) === false) partial.push(consumer.label);
    },
    CONSUMERS_AT_ONCE,
  );
  omissions.throwIfNothingRead();
  return report();
}
