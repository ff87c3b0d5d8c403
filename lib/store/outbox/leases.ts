import { BatchWriteItemCommand, type WriteRequest } from '@aws-sdk/client-dynamodb';
import { cutBatches } from '../../base/batches.js';
import type { SafeError } from '../../base/errors.js';
import { budgetOf, request } from '../../base/requests.js';
import { againOrThrow, retry } from '../../base/retry.js';
import { SECOND } from '../../base/time.js';
import { type Found, type Item, isNewer, type Table, updateItem, updateOf } from '../dynamo/table.js';
import { plainBytesOf, unpackEnvelope } from './compression.js';
import { openKeyOf, READABLE_EVENT } from './events.js';
import { HOLD_MS } from './holding.js';
import { logAttributes } from './log.js';

/** Escaping can double an envelope on the wire, and a request holds 16 MB. */
const MARK_LIMITS = { count: 25, bytes: 2_000_000 };
const MARK_ATTEMPTS = 5;
/** No mark is sent later than this after the time that it gives, or it could land behind the log's readers. */
export const MARK_WITHIN_MS = 30 * SECOND;

/** An event as a publisher needs it. The item may be damaged or of a newer format, so reading it never throws. */
export interface EventRecord {
  readonly pk: string;
  /** It is of a newer format, so nothing else here can be trusted. */
  readonly newer: boolean;
  readonly status?: string;
  /** Of its envelope, once that is unpacked. */
  readonly bytes: number;
  readonly availableAt?: number;
  /** When its lease ends. */
  readonly dueAt?: number;
  /** Absent under the initial lease. */
  readonly leaseToken?: string;
  /** The present one included. A claim counts itself in the item; an initial lease does not. */
  readonly attempts: number;
  /** The attempts that failed through the event's own fault. */
  readonly strikes: number;
  readonly failingSince?: number;
  /** When the item was as it is here, at the latest. */
  readonly readAt: number;
  /** Marking writes it back, with any attributes that this release does not know. */
  readonly item: Found;
}

/** A number that could not be written back counts as absent, or the event could never be retried or parked. */
function numberOf(value: Item[string] | undefined): number | undefined {
  const number = Number(value?.N);
  return Math.abs(number) < Number.MAX_SAFE_INTEGER ? number : undefined;
}

/** The image in a stream's record has no `readAt`, and is as old as its commit. */
export function toEventRecord(item: Item, readAt = numberOf(item.availableAt) ?? 0): EventRecord {
  const leaseToken = item.leaseToken?.S;
  return {
    pk: item.pk?.S ?? '',
    newer: isNewer(item),
    status: item.status?.S,
    bytes: plainBytesOf(item),
    availableAt: numberOf(item.availableAt),
    dueAt: numberOf(item.dueAt),
    leaseToken,
    attempts: leaseToken ? (numberOf(item.attempts) ?? 1) : 1,
    strikes: numberOf(item.strikes) ?? 0,
    failingSince: numberOf(item.failingSince),
    readAt,
    item,
  };
}

/** Its envelope's JSON. Throws if that does not unpack. */
export function detailOf({ item }: EventRecord): string | undefined {
  return unpackEnvelope(item as Item);
}

/** When a publisher must let go of an event: at the end of its lease, or sooner if that is long. */
export function heldUntil({ dueAt = 0, readAt }: EventRecord): number {
  return Math.min(dueAt, readAt + HOLD_MS);
}

export interface Claim {
  readonly token: string;
  readonly now: number;
  readonly until: number;
  /** The stream relay owns initial leases, so it need not wait for one to end. */
  readonly takesInitialLease: boolean;
}

export interface ClaimResult {
  readonly claimed: boolean;
  /** As the claim left it, or as it refused the claim. */
  readonly event?: EventRecord;
}

/** Takes the lease of an event that is due. The index that named it may be stale, so the item itself decides. */
export async function claimEvent(table: Table, pk: string, claim: Claim): Promise<ClaimResult> {
  const untouched = claim.takesInitialLease ? ' OR (#status = :pending AND attempts = :zero)' : '';
  const update = updateOf(
    table.name,
    pk,
    'SET #status = :pending, openKey = :openKey, dueAt = :until, leaseToken = :token ADD attempts :one',
    `${READABLE_EVENT} AND #status IN (:pending, :scheduled) AND (NOT dueAt > :now${untouched})`,
    { ...claim, pending: 'pending', scheduled: 'scheduled', openKey: openKeyOf('pending', pk), zero: 0, one: 1 },
  );
  const { written, item } = await updateItem(table, update, 'ALL_NEW');
  const event = item && toEventRecord(item, claim.now);
  // A retry after a lost response finds its own token.
  return { claimed: written || event?.leaseToken === claim.token, event };
}

export interface FailedAttempt {
  readonly status: 'pending' | 'parked';
  readonly dueAt: number;
  readonly attempts: number;
  readonly strikes: number;
  readonly failingSince: number;
  readonly lastError: SafeError & { readonly at: number };
}

/** Gives up the lease that `event` shows. It changes nothing if another worker has since claimed or published it. */
export async function recordFailedAttempt(table: Table, event: EventRecord, failed: FailedAttempt): Promise<boolean> {
  const { pk, leaseToken: token } = event;
  const holder = token ? 'leaseToken = :token' : 'attribute_not_exists(leaseToken) AND dueAt = :initialLease';
  const update = updateOf(
    table.name,
    pk,
    'SET #status = :status, openKey = :openKey, dueAt = :dueAt, attempts = :attempts, strikes = :strikes, ' +
      'failingSince = :failingSince, lastError = :lastError REMOVE leaseToken',
    `${READABLE_EVENT} AND #status = :pending AND ${holder}`,
    {
      ...failed,
      pending: 'pending',
      openKey: openKeyOf(failed.status, pk),
      token,
      initialLease: event.dueAt ?? 0,
    },
  );
  return (await updateItem(table, update)).written;
}

function writeBatch(table: Table, batch: WriteRequest[]): Promise<void> {
  let remaining = batch;
  return retry<void>(budgetOf(table, MARK_ATTEMPTS), async () => {
    const command = new BatchWriteItemCommand({ RequestItems: { [table.name]: remaining } });
    remaining = (await request(table, command)).UnprocessedItems?.[table.name] ?? [];
    if (remaining.length === 0) return undefined;
    return againOrThrow(Object.assign(new Error('DynamoDB left items unprocessed.'), { name: 'UnprocessedItems' }));
  });
}

export interface Accepted {
  readonly event: EventRecord;
  readonly source: string;
  readonly type: string;
}

/**
 * Marks and logs events that the bus has accepted, 25 a call and with no condition. That is safe even after the lease has
 * ended: published is final, it is true whatever happened since, and a leased event cannot be cancelled.
 * Returns the errors of the calls that failed.
 */
export async function markPublished(
  table: Table,
  events: readonly Accepted[],
  publishedAt: number,
  expiresAt: number,
): Promise<unknown[]> {
  const marks = { status: { S: 'published' }, publishedAt: { N: `${publishedAt}` }, expiresAt: { N: `${expiresAt}` } };
  const puts = events.map((accepted): WriteRequest => {
    const { pk, item, attempts } = accepted.event;
    const logged = logAttributes(pk, accepted, publishedAt);
    // Several spreads in one object take V8 several times as long.
    const marked: Item = Object.assign({} as Item, item, marks, logged, { attempts: { N: `${attempts}` } });
    if (marked.leaseToken) delete marked.leaseToken;
    return { PutRequest: { Item: marked } };
  });
  const batches = cutBatches(puts, MARK_LIMITS, ({ PutRequest }) => {
    const { S, B } = PutRequest?.Item?.envelope ?? {};
    return (S ?? B)?.length ?? 0;
  });
  const held = events.map(({ event }) => event.readAt + HOLD_MS);
  const timely = { ...table, deadline: { at: Math.min(table.deadline.at, publishedAt + MARK_WITHIN_MS, ...held) } };
  const results = await Promise.allSettled(batches.map((batch) => writeBatch(timely, batch)));
  return results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
}
