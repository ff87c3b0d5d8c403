import { OutboxError } from '../../base/errors.js';
import { sha256 } from '../../base/hash.js';
import { failingSince, isWaiting, markerKey } from '../../store/inbox/markers.js';
import type { InspectedEvent, InspectedFailure } from '../../store/inspection.js';
import { type ListedKey, listKeys, type Partition } from '../../store/listing.js';
import { badArgument, checkText, checkTexts, timeRangeOf } from '../session/arguments.js';
import type { Consumer, Session } from '../session/session.js';
import { lastErrorOf } from './describe.js';
import { readFailure } from './inbox-items.js';
import type { OpenLetter } from './letter.js';

export const FILTER_KEYS = ['group', 'types', 'category', 'since', 'until'] as const;

/** Picks failed events, parked events and dead letters by their cause. A dead letter goes with its event's failure. */
export interface FailureFilter {
  /** The `group` or the `id` of one of `failureGroups`. By default, any. */
  readonly group?: string;
  /** Only these event types. By default, all. */
  readonly types?: readonly string[];
  /** The category of the last error, such as `TIMEOUT`. By default, any. */
  readonly category?: string;
  /**
   * A date or epoch milliseconds. It bounds when an event first failed, when a parked one became available, and when a
   * dead letter with no failure was sent. By default, however long ago.
   */
  readonly since?: Date | number;
  /** The other end of `since`. By default there is none. */
  readonly until?: Date | number;
}

/** A group's id, and then in base 36 the first of the times at which its events first failed, and their span. */
const GROUP = /^([0-9a-f]{12})(?:-([0-9a-z]{1,11})-([0-9a-z]{1,11}))?$/;
const MAX_REMEMBERED = 100_000;

/** Starts each of the consumer's group ids, so that a group leads to its consumer with no request. */
function prefixOf({ inbox }: Consumer): string {
  return sha256(JSON.stringify([inbox.name, inbox.subscription])).slice(0, 4);
}

/** What the failures of a group have in common. */
export function causeOf({ envelope, fields, backfill }: InspectedFailure) {
  const { category, errorClass, frame } = lastErrorOf(fields?.lastError) ?? {};
  const correction = backfill?.correction;
  return { eventType: envelope?.eventType, category, errorClass, frame, ...(correction && { correction }) };
}

export function groupIdOf(consumer: Consumer, failure: InspectedFailure): string {
  return prefixOf(consumer) + sha256(JSON.stringify([consumer.inbox.subscription, causeOf(failure)])).slice(0, 8);
}

/** The bounds are the failures' own times, so this machine's clock has no part in what is covered. */
export function formatGroup(id: string, first: number, last: number): string {
  return [id, Math.floor(first).toString(36), (Math.ceil(last) - Math.floor(first)).toString(36)].join('-');
}

function parseGroup(group: unknown): { id: string; first: number; last: number } {
  const [, id, first, span] = (typeof group === 'string' && GROUP.exec(group)) || [];
  if (!id) throw badArgument('That is not a group. Give one whole, as the list of failure groups has it.');
  if (!first || !span) return { id, first: 0, last: Infinity };
  return { id, first: Number.parseInt(first, 36), last: Number.parseInt(first, 36) + Number.parseInt(span, 36) };
}

/** Tests failures, parked events and dead letters against a `FailureFilter`. */
export class Filter {
  /** It leaves something out. */
  readonly narrows: boolean;
  readonly #groupId?: string;
  readonly #since: number;
  readonly #until: number;
  /** Events whose dead letter matched. Their failure may be gone by the time that a second letter is met. */
  readonly #matched = new Set<string>();

  constructor(private readonly filter: FailureFilter) {
    checkTexts('types', filter.types);
    if (filter.category !== undefined) checkText('category', filter.category);
    const group = filter.group === undefined ? undefined : parseGroup(filter.group);
    const { since, until } = timeRangeOf(filter);
    this.narrows = FILTER_KEYS.some((key) => filter[key] !== undefined);
    this.#groupId = group?.id;
    this.#since = Math.max(since, group?.first ?? 0);
    this.#until = Math.min(until, group?.last ?? Infinity);
  }

  /** A group is of one consumer's failures, so nothing else need be read. */
  narrow(session: Session): Session {
    const id = this.#groupId;
    if (id === undefined) return session;
    const consumers = session.consumers.filter((consumer) => id.startsWith(prefixOf(consumer)));
    if (consumers.length > 0) return { ...session, consumers };
    throw new OutboxError(
      'NOT_FOUND',
      `The group ${id} is of no subscription in view. Check the stacks and the subscription.`,
    );
  }

  /** Decides from an index entry alone, which spares a read of its item. */
  covers(time: number | undefined): boolean {
    return !this.narrows || (time !== undefined && time >= this.#since && time <= this.#until);
  }

  /** The keys that it covers, of partitions that are sorted by the time that it bounds. It reads no others. */
  async *keysIn(partitions: readonly Partition[]): AsyncGenerator<ListedKey[]> {
    // A position before every partition, so that each starts at that time.
    const start = this.#since > 0 ? { order: this.#since, part: -1, pk: '' } : undefined;
    for await (const page of listKeys(partitions, start)) {
      const covered = page.filter(({ order }) => this.covers(order));
      yield covered;
      if (covered.length < page.length) return;
    }
  }

  /** The caller has tested its time, with `covers`. */
  takesFailure(consumer: Consumer, failure: InspectedFailure): boolean {
    if (this.#groupId !== undefined && groupIdOf(consumer, failure) !== this.#groupId) return false;
    return this.#describes(failure.envelope?.eventType, failure.fields?.lastError?.category);
  }

  /** An index entry has only its due time, so this tests the time too. */
  takesWaiting(consumer: Consumer, failure: InspectedFailure): boolean {
    const { fields } = failure;
    return isWaiting(fields) && this.covers(failingSince(fields)) && this.takesFailure(consumer, failure);
  }

  takesParked({ fields }: InspectedEvent): boolean {
    if (this.#groupId !== undefined || !this.covers(fields?.availableAt)) return false;
    return this.#describes(fields?.eventType, fields?.lastError?.category);
  }

  /** A dead letter goes with its event's failure. One that has none is in no group and has no category. */
  async takesLetter(consumer: Consumer, { envelope, external, sentAt }: OpenLetter): Promise<boolean> {
    if (!this.narrows) return true;
    const failure = envelope && (await readFailure(consumer, envelope));
    const key = envelope && `${consumer.path} ${markerKey(consumer.inbox.subscription, envelope)}`;
    if (key && this.#matched.has(key)) return true;
    if (!failure)
      return this.#groupId === undefined && this.covers(sentAt) && this.#describes((envelope ?? external)?.eventType);
    const taken = this.covers(failure.fields && failingSince(failure.fields)) && this.takesFailure(consumer, failure);
    if (taken && key && this.#matched.size < MAX_REMEMBERED) this.#matched.add(key);
    return taken;
  }

  #describes(eventType = '', category = ''): boolean {
    const { types, category: wanted } = this.filter;
    return (!types || types.includes(eventType)) && (wanted === undefined || wanted.toUpperCase() === category);
  }
}
