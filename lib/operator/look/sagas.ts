import { SECOND } from '../../base/time.js';
import { TIMEOUT_SOURCE } from '../../events/saga-timeouts.js';
import { splitKey } from '../../store/dynamo/keys.js';
import { type SagaItem, sagaKey } from '../../store/inbox/sagas.js';
import { type Inspected, inspectSaga } from '../../store/inspection.js';
import { attentionListing, type ListedKey } from '../../store/listing.js';
import { deliveryOf } from '../reading/deliveries.js';
import { type LastError, OVERDUE_MS, type Stamp, stampOf, timeOf } from '../reading/describe.js';
import type { FailureFilter, Filter } from '../reading/failure-filter.js';
import type { Listing } from '../reading/listing.js';
import { notASaga, type SagaId, sagaNamed, sagaNotFound } from '../reading/sagas.js';
import { say } from '../session/advice.js';
import { badArgument, checkChoice, checkFlags, type Keys } from '../session/arguments.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Scope } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';

/** `completed` by its own code, or `ended` by an operator. Either is kept for the inbox's marker retention. */
export type SagaStatus = 'open' | 'completed' | 'ended';

/** A timeout that a saga has set, and not yet handled. */
export interface SagaTimeout {
  readonly name: string;
  readonly dueAt?: string;
  /** That of its scheduled event, which `show` and `retry` take. */
  readonly eventId: string;
  /**
   * `set` until a few minutes after its time, and then `overdue` if it has not reached the saga. Once it has, it is
   * `waiting` to be tried again, or has `failed`, or was `discarded` and will never run.
   */
  readonly state: 'set' | 'overdue' | 'waiting' | 'failed' | 'discarded';
  readonly lastError?: LastError;
}

/** One saga, without its state. Only its id is certain for an item that cannot be read. */
export interface SagaEntry extends SagaId {
  readonly status?: SagaStatus;
  readonly startedAt?: string;
  /** When it last changed. */
  readonly updatedAt?: string;
  /** When it was completed or ended. */
  readonly completedAt?: string;
  /** It is open, and older than its consumer's `maxAge`. */
  readonly overdue?: true;
  /** How many events and timeouts it has handled. */
  readonly steps?: number;
  /** The type of the last event that it handled, or `timeout NAME`. */
  readonly lastStep?: string;
  /** Those that are set, soonest first. */
  readonly timeouts: readonly SagaTimeout[];
  /** That of its first event, or else one made from its name and key. `timeline` takes it. */
  readonly workflowId?: string;
  /** Its state has been erased. */
  readonly erased?: true;
  /** The operator's change that ended it. */
  readonly audit?: Stamp;
  /** Why the item cannot be read. */
  readonly unreadable?: string;
}

/** An event or a timeout that a saga has handled. */
export interface SagaHistoryEntry {
  readonly at?: string;
  readonly eventId: string;
  /** The event's type, or `timeout NAME`. */
  readonly step: string;
}

/** All that is known of one saga. */
export interface SagaReport extends SagaEntry {
  /** Its last 20 steps, oldest first. */
  readonly history: readonly SagaHistoryEntry[];
  /** The version of the schema that the state was stored under. */
  readonly stateVersion?: number;
  /** As it is stored, and only if asked for. */
  readonly state?: unknown;
  readonly omissions: readonly Omission[];
}

/** Which saga to show. */
export interface ShowSagaOptions extends SagaId {
  /** Include the state, which may hold what payloads hold. Default: false. */
  readonly state?: boolean;
}

export const SHOW_SAGA_KEYS: Keys<ShowSagaOptions> = ['subscription', 'key', 'state'];

async function describeTimeout(
  consumer: Consumer,
  { name, dueAt, token: eventId }: SagaItem['timeouts'][number],
): Promise<SagaTimeout> {
  const timeout = { name, dueAt: timeOf(dueAt), eventId };
  const lateMs = consumer.inbox.link.system.now() - dueAt;
  if (lateMs < 0) return { ...timeout, state: 'set' };
  const { state, lastError } = await deliveryOf(consumer, { source: TIMEOUT_SOURCE, eventId });
  if (state === 'waiting' || state === 'failed' || state === 'discarded') return { ...timeout, state, lastError };
  return { ...timeout, state: lateMs >= OVERDUE_MS ? 'overdue' : 'set' };
}

async function describeSaga(consumer: Consumer, { pk, fields, unreadable }: Inspected<SagaItem>): Promise<SagaEntry> {
  const { label, saga, inbox } = consumer;
  const id = { subscription: label, key: splitKey(pk)[2] ?? pk };
  if (!fields || unreadable) return { ...id, timeouts: [], unreadable };
  const { status, since, completedAt, steps, workflowId } = fields;
  const last = fields.history.at(-1);
  const ageSeconds = (inbox.link.system.now() - since) / SECOND;
  return {
    ...id,
    status,
    startedAt: timeOf(since),
    updatedAt: timeOf(Math.max(last?.at ?? since, completedAt ?? 0)),
    completedAt: timeOf(completedAt),
    overdue: (status === 'open' && ageSeconds >= (saga?.maxAgeSeconds ?? Infinity)) || undefined,
    steps,
    lastStep: last?.step,
    timeouts: await mapAll(
      fields.timeouts.toSorted((a, b) => a.dueAt - b.dueAt),
      (timeout) => describeTimeout(consumer, timeout),
    ),
    workflowId,
    erased: fields.state === undefined || undefined,
    audit: stampOf(fields.audit),
  };
}

/** Oldest first, across subscriptions. Those that were completed and those that were ended share their partitions. */
export function sagaListing(
  { consumers }: Session,
  filter: Filter,
  options: Scope & FailureFilter & { readonly status?: SagaStatus },
): Listing<SagaEntry> {
  const { status = 'open', group, types, category } = options;
  checkChoice('status', status, ['open', 'completed', 'ended']);
  if (group ?? types ?? category) throw badArgument('The list sagas has filters only by status and time.');
  const sagas = consumers.filter(({ saga }) => saga);
  if (options.subscription !== undefined && sagas.length === 0) {
    throw notASaga(options.subscription);
  }
  const kind = status === 'open' ? 'saga' : 'completed-saga';
  const parts = sagas.flatMap((consumer) => attentionListing(consumer.inbox, kind).map((each) => ({ consumer, each })));
  const placeOf = (part: number) => parts[part]?.consumer as Consumer;
  async function read({ pk, order, part }: ListedKey): Promise<SagaEntry | undefined> {
    const consumer = placeOf(part);
    const saga = filter.covers(order) ? await inspectSaga(consumer.inbox, pk) : undefined;
    return saga && (saga.unreadable || saga.fields?.status === status) ? describeSaga(consumer, saga) : undefined;
  }
  return [{ partitions: parts.map(({ each }) => each), placeOf, read }];
}

export async function showSaga(session: Session, options: ShowSagaOptions): Promise<SagaReport> {
  checkFlags({ state: options.state });
  const { consumer, key } = sagaNamed(session, options);
  const saga = await inspectSaga(consumer.inbox, sagaKey(consumer.inbox.subscription, key));
  if (!saga) throw sagaNotFound(consumer);
  const { history = [], steps = 0, state, stateVersion } = (!saga.unreadable && saga.fields) || {};
  const omissions = new Omissions();
  if (steps > history.length) {
    const fact = `It keeps only its last ${history.length} steps, of ${steps}.`;
    omissions.add(consumer, say({ code: 'steps-not-kept', count: steps - history.length }, fact), false);
  }
  const report: SagaReport = {
    ...(await describeSaga(consumer, saga)),
    history: history.map(({ at, eventId, step }) => ({ at: timeOf(at), eventId, step })),
    stateVersion,
    omissions: omissions.list,
  };
  try {
    return options.state && state !== undefined ? { ...report, state: JSON.parse(state) } : report;
  } catch {
    // The parser's own message would quote the state.
    return { ...report, unreadable: 'Its state is not JSON.' };
  }
}
