import { overLimit } from '../base/checks.js';
import { isOutboxError, OutboxError } from '../base/errors.js';
import { budgetOf, type Connection } from '../base/requests.js';
import { againOrThrow, retry } from '../base/retry.js';
import type { WriterSettings } from '../deployment/settings.js';
import type { Aggregate, Envelope } from '../events/envelope.js';
import { LIMITS } from '../events/limits.js';
import { actionBytes } from '../store/dynamo/sizes.js';
import { checkFormat, expiry, type Found } from '../store/dynamo/table.js';
import {
  type Action,
  AFTER_REFUSAL,
  contention,
  failedRead,
  runTransaction,
  type TransactionResult,
} from '../store/dynamo/transaction.js';
import { recognise } from '../store/identity.js';
import { compressEvent } from '../store/outbox/compression.js';
import {
  cancelEvent,
  envelopeTextOf,
  eventKey,
  isScheduled,
  putEvent,
  sourceOf,
  statusOf,
} from '../store/outbox/events.js';
import { headVersion, moveHead, readHead } from '../store/outbox/heads.js';
import { putSchedule } from '../store/outbox/schedule-puts.js';
import { describeWrite, toPlainItem } from '../store/writes/writes.js';
import type { Objects } from '../transport/objects.js';
import { seal } from './drafts.js';
import type { Plan } from './plan.js';
import { needsRead, numberChain, versionConflict } from './versions.js';

export interface CommitTarget {
  readonly connection: Connection;
  readonly objects: Objects;
  /** Called only for a commit that emits or cancels. */
  outbox(): WriterSettings;
  /** Sends a transaction in the caller's own way. Without it, each is sent at once, and retried until the deadline. */
  send?(actions: readonly Action[]): Promise<TransactionResult>;
  /** The last chance to stop the commit, by throwing. Called before each transaction, and for an empty commit. */
  beforeSend?(): void;
}

/** The actions that make a commit happen once: a receipt or a marker. */
export interface Guards {
  /** Goes first in the transaction, and its failure outranks all others. */
  first(events: readonly Envelope[]): Action;
  /** Go last, and their failure outranks the caller's. */
  readonly others?: readonly Action[];
}

export type CommitOutcome =
  | { readonly status: 'committed'; readonly events: readonly Envelope[] }
  | { readonly status: 'repeat'; readonly item?: Found }
  | { readonly status: 'overtaken' };

type Role = 'guard' | 'write' | 'increment' | 'cancel' | 'schedule' | 'copy' | 'head' | 'event' | 'other';

interface Attempt {
  readonly actions: Action[];
  /** For each action: what it is, and its position among its kind. */
  readonly places: { readonly role: Role; readonly index: number }[];
  readonly events: readonly { readonly header: Envelope; readonly json: string }[];
}

/** What a refused attempt teaches the next one, besides the heads. */
interface Corrections {
  readonly keys: string[];
  /** The ids still to be cancelled: all but those that were too late and may be ignored. */
  cancel: readonly string[];
  /** The items of the schedules that were found to be due, by key. */
  readonly due: Map<string, Found | undefined>;
}

/** The keys of the events. Ids are unique within a source, so a second source's use of one gets a longer key. */
function eventKeysOf({ drafts }: Plan): string[] {
  return drafts.map(({ header }, index) => {
    const first = drafts.findIndex((draft) => draft.header.eventId === header.eventId);
    return first === index ? eventKey(header.eventId) : qualifiedKey(header, index);
  });
}

function qualifiedKey(header: Envelope, index: number): string {
  // It is cancelled by its id alone.
  if (isScheduled(header)) throw reusedId(index);
  return eventKey(header.eventId, header.source);
}

function reusedId(index: number): OutboxError {
  return new OutboxError(
    'DUPLICATE_EVENT_ID',
    `events[${index}] has the id of another event in this outbox, so nothing was committed. Give each event an id ` +
      'of its own, and use idempotencyKey to make a commit safe to repeat.',
    { index, path: `events[${index}].eventId` },
  );
}

function assemble(target: CommitTarget, plan: Plan, { keys, cancel, due }: Corrections, guards?: Guards): Attempt {
  const numbered = new Map<number, Aggregate>();
  const heads = plan.chains.map((chain) => {
    const last = numberChain(chain, plan.drafts, numbered);
    return moveHead(target.outbox().tableName, chain.headKey, chain.head, last);
  });
  const events = plan.drafts.map((draft, index) => seal(draft, numbered.get(index)));
  const schedules = plan.schedules.map((put) => putSchedule(target.outbox().tableName, put, plan.now, due.get(put.pk)));
  const groups: [Role, readonly Action[]][] = [
    ['guard', guards ? [guards.first(events.map((event) => event.header))] : []],
    ['write', plan.writes],
    ['increment', plan.increments],
    [
      'cancel',
      cancel.map((eventId) => {
        const { tableName, eventRetentionSeconds } = target.outbox();
        return cancelEvent(tableName, eventId, plan.now, expiry(plan.now, eventRetentionSeconds));
      }),
    ],
    ['schedule', schedules.map(([put]) => put as Action)],
    ['copy', schedules.flatMap((actions) => actions.slice(1))],
    ['head', heads],
    ['event', events.map(({ header, json }, index) => putEvent(target.outbox(), keys[index] as string, header, json))],
    ['other', guards?.others ?? []],
  ];
  const attempt: Attempt = { actions: [], places: [], events };
  for (const [role, group] of groups) {
    attempt.actions.push(...group);
    attempt.places.push(...group.map((_, index) => ({ role, index })));
  }
  const bytes = attempt.actions.reduce((total, action) => total + actionBytes(action), 0);
  if (bytes > LIMITS.transactionBytes) {
    const fix = 'A commit is never split, so make it smaller, or give the Outbox a payloadBucket.';
    throw overLimit('The commit', bytes, LIMITS.transactionBytes, 'bytes', fix);
  }
  return attempt;
}

/** Only now, since the limits apply to the plain size, and an attempt may be assembled and never sent. */
function storedForm(target: CommitTarget, { actions, places, events }: Attempt): readonly Action[] {
  if (events.length === 0 || !target.outbox().compress) return actions;
  return actions.map((action, position) => (places[position]?.role === 'event' ? compressEvent(action) : action));
}

function conditionFailed(
  target: CommitTarget,
  plan: Plan,
  index: number,
  item: Found | undefined,
  cause: unknown,
): OutboxError {
  return new OutboxError(
    'CONDITION_FAILED',
    `The condition of writes[${index}] (${describeWrite(plan.writes[index] as Action)}) failed, so nothing was committed. ` +
      'Read the item again and decide afresh.',
    {
      index,
      path: `writes[${index}]`,
      cause,
      item: item && toPlainItem(item, target.connection.link.client),
    },
  );
}

function tooLate(index: number, item: Found | undefined): OutboxError {
  const status = statusOf(item);
  const why = status ? `is ${status} and no longer scheduled` : 'is not in this outbox, or was published and pruned';
  return new OutboxError(
    'CANCEL_TOO_LATE',
    `It is too late to cancel: the event of cancel[${index}] ${why}, so nothing was committed. To commit all ` +
      "the same, cancel with { ifTooLate: 'ignore' }, and let the event's consumers check the state.",
    { index, path: `cancel[${index}]` },
  );
}

/** Reads a cancellation by position. Returns nothing where it has corrected something for another attempt. */
function interpret(
  target: CommitTarget,
  plan: Plan,
  corrections: Corrections,
  { places, events }: Attempt,
  { failed, unanswered, cause }: TransactionResult,
): CommitOutcome | undefined {
  const failures = (role: Role): { index: number; item?: Found }[] =>
    [...failed].flatMap(([position, item]) =>
      places[position]?.role === role ? [{ index: places[position].index, item }] : [],
    );
  const takenIds = failures('event');
  const landed = unanswered && takenIds.some(({ index, item }) => envelopeTextOf(item) === events[index]?.json);
  if (failed.size === 0 || landed) return { status: 'committed', events: events.map((event) => event.header) };

  const [guard] = failures('guard');
  const others = failures('other');
  for (const { item } of guard ? [guard] : others) checkFormat(item);
  if (guard) return { status: 'repeat', item: guard.item };
  if (others.length > 0) return { status: 'overtaken' };
  const [write] = failures('write');
  if (write) throw conditionFailed(target, plan, write.index, write.item, cause);
  const { keys, cancel } = corrections;
  for (const { index, item } of failures('cancel')) {
    const eventId = cancel[index] as string;
    if (plan.mustCancel.has(eventId)) throw tooLate(plan.cancel.indexOf(eventId), item);
    checkFormat(item);
    corrections.cancel = corrections.cancel.filter((other) => other !== eventId);
  }

  for (const { index, item } of takenIds) {
    const { header } = events[index] as Attempt['events'][number];
    // An unreadable event may be this source's own.
    const sameSource = (sourceOf(item) ?? header.source) === header.source;
    if (sameSource || keys[index] !== eventKey(header.eventId)) throw reusedId(index);
    keys[index] = qualifiedKey(header, index);
  }
  for (const { index, item } of failures('schedule')) corrections.due.set(plan.schedules[index]?.pk as string, item);
  for (const { index, item } of failures('head')) {
    const chain = plan.chains[index] as Plan['chains'][number];
    const head = headVersion(item);
    if (head === chain.head) throw versionConflict(chain);
    chain.head = head;
  }
  return undefined;
}

/** One that went back in time would issue versions again. Only an outbox that was given its table is looked at. */
export async function checkOutbox(connection: Connection, { tableName, tableOrigin }: WriterSettings): Promise<void> {
  await recognise({ ...connection, name: tableName }, tableOrigin).catch((error) => {
    if (isOutboxError(error, 'AWAITS_RECOVERY')) throw error;
    failedRead(error);
  });
}

/** Commits a plan in one transaction. It retries only to correct a head, a key or a schedule, or to drop a late cancellation. */
export async function commitPlan(target: CommitTarget, plan: Plan, guards?: Guards): Promise<CommitOutcome> {
  const { connection, objects } = target;
  const { send = (actions) => runTransaction(connection, actions, { guarded: !!guards }) } = target;
  const corrections = { keys: eventKeysOf(plan), cancel: plan.cancel, due: new Map() };
  // Also checks the commit's size, before the first request.
  let attempt = assemble(target, plan, corrections, guards);
  if (attempt.actions.length === 0) {
    target.beforeSend?.();
    return { status: 'committed', events: [] };
  }

  if (plan.drafts.length + plan.cancel.length + plan.schedules.length > 0)
    await checkOutbox(connection, target.outbox());

  // A payload is stored before the event that refers to it, so that no consumer can find it missing.
  const offloaded = plan.drafts.filter((draft) => draft.header.dataRef);
  if (offloaded.length > 0) {
    await Promise.all(
      offloaded.map(({ header, payload }) => objects.put(header.dataRef?.uri as string, payload, connection.deadline)),
    );
  }

  const unread = plan.chains.filter(needsRead);
  return retry<CommitOutcome>(budgetOf(connection), async (round) => {
    if (unread.length > 0) {
      const table = { ...connection, name: target.outbox().tableName };
      const heads = await Promise.all(unread.map((chain) => readHead(table, chain.headKey))).catch(failedRead);
      for (const [index, chain] of unread.entries()) chain.head = heads[index] ?? null;
      attempt = assemble(target, plan, corrections, guards);
    }
    target.beforeSend?.();
    const result = await send(storedForm(target, attempt)).catch((error) => {
      throw isOutboxError(error, 'INVALID_WRITE') ? blameWrite(error, plan, attempt) : error;
    });
    const outcome = interpret(target, plan, corrections, attempt, result);
    if (outcome) return outcome;
    attempt = assemble(target, plan, corrections, guards);
    if (attempt.actions.length === 0) return { status: 'committed', events: [] };
    const raced = unread.length > 0 || round > 1;
    const error = contention(
      "other commits kept taking the aggregate's next version, or changing a schedule",
      result.cause,
    );
    return againOrThrow(error, { ...AFTER_REFUSAL, immediately: !raced });
  });
}

/** Turns a position in the transaction into one among the caller's writes. */
function blameWrite(error: OutboxError, plan: Plan, { places }: Attempt): OutboxError {
  const place = places[error.index ?? -1];
  if (place?.role === 'increment') {
    const message = `The increment (${describeWrite(plan.increments[place.index] as Action)}): ${error.message}`;
    return new OutboxError(error.code, message, { cause: error.cause });
  }
  if (place?.role !== 'write') return new OutboxError(error.code, error.message, { cause: error.cause });
  const path = `writes[${place.index}]`;
  return new OutboxError(error.code, `${path}: ${error.message}`, { cause: error.cause, index: place.index, path });
}
