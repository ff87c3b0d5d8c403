import { DAY, HOUR, MINUTE, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { isRouted, listsType, type Routing } from '../../events/routing.js';
import type { LogSpan, LogTally } from '../outbox/log.js';

/** A queue that is made within this time of its name being seen is a move, and one that is older than this is not new. */
const DEPLOY_MS = HOUR;
/** While the record's queue is seen this often, an older queue of the same name is one that is being replaced. */
const RIVALRY_MS = 15 * MINUTE;
/** A function may go on writing markers with the retention before, as behind an alias. */
const ROLLOUT_MS = 24 * HOUR;
/** Beyond this the oldest routings go, and their events count as history. */
const ROUTINGS_CHARACTERS = 60_000;
const MOST_UNVERIFIED = 10;

/** What a subscription asks for, and on which buses. */
export interface AskedFor extends Routing {
  readonly busArns?: readonly string[];
}

/** The one form in which a routing is recorded. An external event's pattern is left out, since no log has those. */
export function askedFor({ types, ordering, where, external }: Routing, busArns: readonly string[]): AskedFor {
  return { types, ordering, where, external: external?.map(({ detail, ...type }) => type), busArns };
}

/** It holds until the next one's `since`. With no `routing`, the subscription was not deployed. */
export interface DatedRouting {
  readonly since: number;
  readonly routing?: AskedFor;
}

/** How far one outbox's log has been compared with the inbox. All are times of publication. */
export interface Checkpoint {
  /** The outbox's table. */
  readonly outbox: string;
  /** Nothing earlier was verified. */
  readonly since: number;
  /** Every event from `since` to here is accounted for, outside the record's `unverified` spans. */
  readonly verifiedUntil: number;
  /** Where reading goes on. It is past `verifiedUntil` while the log is not known to be complete. */
  readonly readUntil: number;
  /** What was read, and is yet to be counted again. One with no tally has been found to differ. */
  readonly spans: readonly (LogSpan & { readonly tally?: LogTally })[];
}

/** A time whose events the monitor has passed over, and will not come back to. */
export interface UnverifiedSpan extends LogSpan {
  readonly reason: 'not-deployed' | 'not-logged' | 'expired' | 'unreadable';
  /** None if it concerns every outbox. */
  readonly outbox?: string;
  readonly foundAt: number;
}

/** What an inbox knows of a subscription, under its stored name. It never expires. */
export interface SubscriptionRecord {
  /** Raised by every write, and the condition of the next. */
  readonly revision: number;
  /** When its first known queue was made. */
  readonly bornAt: number;
  /** Whether the name had markers before `bornAt`. Absent until a backfill has looked. */
  readonly usedBefore?: boolean;
  /** Oldest first. The last is what is deployed. */
  readonly routings: readonly DatedRouting[];
  /** Each marker retention that it has had, oldest first. */
  readonly retentions: readonly { readonly since: number; readonly seconds: number }[];
  readonly queue: { readonly url: string; readonly createdAt: number };
  /** The queue that the monitor has claimed for this name. */
  readonly claimedUrl?: string;
  /** Its event source mapping, by which an operator can tell at once that it has been removed. */
  readonly mappingId?: string;
  /** When an operator gave it up, unless it has been deployed since. */
  readonly retiredAt?: number;
  /** When the monitor last saw it deployed, which it notes every few minutes. */
  readonly seenAt: number;
  /** When its routing or its queue was last seen to change. */
  readonly changedAt: number;
  /** One for each outbox that is verified. Absent until the monitor first runs. */
  readonly checkpoints?: readonly Checkpoint[];
  /** The last few, oldest first. */
  readonly unverified: readonly UnverifiedSpan[];
  /** How many lost events the monitor sent in each hour of the day up to the last such, and when it last did. */
  readonly recoveries?: readonly { readonly at: number; readonly count: number }[];
}

/** A subscription as it is deployed now. */
export interface Deployed {
  readonly routing: AskedFor;
  readonly markerRetentionSeconds: number;
  readonly queue: SubscriptionRecord['queue'];
  /** It has just taken over the queue, whose events were another subscription's until then. */
  readonly inheritedAt?: number;
}

/** What release 1.1 stored of a subscription, at its first backfill. */
export interface Birth {
  readonly at: number;
  /** The marker retention as it was then. 0 if the name had been used before. */
  readonly rememberedSeconds: number;
}

/** Whether the record alone shows that the queue's events are applied under its name. */
export function hasClaimed(record: SubscriptionRecord | undefined, queueUrl: string): boolean {
  return record?.claimedUrl === queueUrl && record.retiredAt === undefined;
}

export function routingAt({ routings }: SubscriptionRecord, time: number): AskedFor | undefined {
  return routings.findLast(({ since }) => since <= time)?.routing;
}

export function currentRouting({ routings }: SubscriptionRecord): AskedFor {
  return routings.at(-1)?.routing ?? { types: {} };
}

/** Whether the subscription asked for the event when it was published, and on `busArn` if that is given. */
export function wasAskedFor(
  record: SubscriptionRecord,
  envelope: Envelope,
  publishedAt: number,
  busArn?: string,
): boolean {
  const routing = routingAt(record, publishedAt);
  if (!routing || (busArn !== undefined && routing.busArns?.includes(busArn) === false)) return false;
  return isRouted(routing, envelope);
}

/** Whether the event must be marked as history by whoever sends it. What the rule itself delivers is live. */
export function isHistory(
  record: SubscriptionRecord,
  envelope: Envelope,
  publishedAt: number,
  busArn?: string,
): boolean {
  if (!wasAskedFor(record, envelope, publishedAt, busArn)) return true;
  // A sequential subscription gets the types that it does not list too, but only to move its cursor.
  const listedThen = listsType(routingAt(record, publishedAt)?.types ?? {}, envelope);
  return !listedThen && listsType(currentRouting(record).types, envelope);
}

export type Remembering = Pick<SubscriptionRecord, 'retentions'> &
  Partial<Pick<SubscriptionRecord, 'bornAt' | 'usedBefore'>>;

/**
 * Until when a missing marker proves that an event which became available at `availableAt` was never applied, with an
 * hour for skew and for work in flight. With 0, it is the time until which that holds of any event.
 */
export function rememberedUntil({ retentions, bornAt = 0, usedBefore }: Remembering, availableAt: number): number {
  const firstWrite = Math.max(availableAt, usedBefore === false ? bornAt : 0);
  const expiries = retentions
    .filter((_, index) => firstWrite < (retentions[index + 1]?.since ?? Infinity) + ROLLOUT_MS)
    .map(({ since, seconds }) => Math.max(firstWrite, since) + seconds * SECOND);
  return Math.min(...expiries) - HOUR;
}

/** Whether the lack of a marker leaves open that the event was applied. */
export function markerMayHaveExpired(record: Remembering, availableAt: number, now: number): boolean {
  return now > rememberedUntil(record, availableAt);
}

/** Every event of the verified outboxes that was published before this is accounted for. Nothing if there is none. */
export function verifiedUntil({ checkpoints = [] }: SubscriptionRecord): number | undefined {
  return checkpoints.length > 0 ? Math.min(...checkpoints.map((checkpoint) => checkpoint.verifiedUntil)) : undefined;
}

export function checkpointAt(outbox: string, since: number): Checkpoint {
  return { outbox, since, verifiedUntil: since, readUntil: since, spans: [] };
}

export function withUnverified(record: SubscriptionRecord, spans: readonly UnverifiedSpan[]): SubscriptionRecord {
  return { ...record, unverified: [...record.unverified, ...spans].slice(-MOST_UNVERIFIED) };
}

export function withRecovered(record: SubscriptionRecord, count: number, now: number): SubscriptionRecord {
  const recent = record.recoveries?.filter(({ at }) => now - at < DAY) ?? [];
  const same = recent.find(({ at }) => Math.floor(at / HOUR) === Math.floor(now / HOUR));
  const entry = { at: now, count: count + (same?.count ?? 0) };
  return { ...record, recoveries: [...recent.filter((each) => each !== same), entry] };
}

/** Nothing says what an old queue's rule asked for, so only a new one's routing is dated back to its creation. */
export function firstRecord(deployed: Deployed, birth: Birth | undefined, now: number): SubscriptionRecord {
  const { routing, markerRetentionSeconds: seconds, queue } = deployed;
  const ownedSince = deployed.inheritedAt ?? queue.createdAt;
  const isNew = !birth && now - ownedSince < DEPLOY_MS;
  const earlier = birth?.rememberedSeconds || seconds;
  return {
    revision: 0,
    bornAt: birth?.at ?? ownedSince,
    usedBefore: birth && birth.rememberedSeconds === 0,
    routings: [{ since: isNew ? Math.min(ownedSince, now) : now, routing }],
    retentions: [{ since: 0, seconds: earlier }, ...(earlier === seconds ? [] : [{ since: now, seconds }])],
    queue,
    seenAt: now,
    changedAt: now,
    unverified: [],
  };
}

function sameRouting(a: AskedFor | undefined, b: AskedFor): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

/** Whether the record already says all of this, so that only `seenAt` would change. */
export function describes(
  record: SubscriptionRecord,
  { routing, markerRetentionSeconds }: Omit<Deployed, 'queue'>,
  queueUrl: string,
): boolean {
  return (
    record.queue.url === queueUrl &&
    record.retentions.at(-1)?.seconds === markerRetentionSeconds &&
    sameRouting(currentRouting(record), routing)
  );
}

/** While a consumer moves to another stack, both are deployed. The one with the newer queue speaks for the name. */
export function isReplaced(record: SubscriptionRecord, queue: Deployed['queue'], now: number): boolean {
  return queue.url !== record.queue.url && queue.createdAt < record.queue.createdAt && now - record.seenAt < RIVALRY_MS;
}

function trimmed(routings: readonly DatedRouting[]): readonly DatedRouting[] {
  return routings.length > 1 && JSON.stringify(routings).length > ROUTINGS_CHARACTERS
    ? trimmed(routings.slice(1))
    : routings;
}

/** The record after the subscription has been seen deployed. A change counts from `now`, when its rule is live. */
export function seenDeployed(record: SubscriptionRecord, deployed: Deployed, now: number): SubscriptionRecord {
  const { routing, markerRetentionSeconds: seconds, queue } = deployed;
  const away = { since: record.seenAt, until: Math.max(record.seenAt, deployed.inheritedAt ?? queue.createdAt) };
  // What it was given up with, or another name applied, must not be found missing and sent.
  const startsAfresh = record.retiredAt !== undefined || deployed.inheritedAt !== undefined;
  const wasAway = startsAfresh || away.until - away.since > DEPLOY_MS;
  const rerouted = !sameRouting(currentRouting(record), routing);
  const moved = queue.url !== record.queue.url || queue.createdAt !== record.queue.createdAt;
  const added: DatedRouting[] = [];
  if (wasAway) added.push({ since: away.since }, { since: away.until, routing });
  else if (rerouted) added.push({ since: now, routing });
  const sameRetention = record.retentions.at(-1)?.seconds === seconds;
  return {
    ...withUnverified(record, wasAway && !startsAfresh ? [{ ...away, reason: 'not-deployed', foundAt: now }] : []),
    ...(startsAfresh && {
      retiredAt: undefined,
      checkpoints: (record.checkpoints ?? []).map(({ outbox }) => checkpointAt(outbox, away.until)),
    }),
    routings: trimmed([...record.routings, ...added]),
    retentions: sameRetention ? record.retentions : [...record.retentions, { since: now, seconds }],
    queue,
    seenAt: now,
    changedAt: rerouted || moved ? now : record.changedAt,
  };
}
