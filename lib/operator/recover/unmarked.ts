import { isDeepStrictEqual } from 'node:util';
import { HOUR, isoTime, MINUTE, SECOND } from '../../base/time.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import { isOrdered, isRouted, listsType } from '../../events/routing.js';
import { TIMEOUT_SOURCE, type TimeoutData } from '../../events/saga-timeouts.js';
import type { Table } from '../../store/dynamo/table.js';
import { markerKey } from '../../store/inbox/markers.js';
import { flowOf } from '../../store/inbox/redo.js';
import {
  askedFor,
  currentRouting,
  markerMayHaveExpired,
  type SubscriptionRecord,
  verifiedUntil,
  wasAskedFor,
} from '../../store/inbox/subscription-record.js';
import { readRecord } from '../../store/inbox/subscriptions.js';
import type { Identity, InspectedEvent } from '../../store/inspection.js';
import { hasFailed, readEntries, scanEveryEvent } from '../../store/recovery.js';
import { recordOrDraft } from '../reading/drafted-record.js';
import { say } from '../session/advice.js';
import { unreadableItem } from '../session/omissions.js';
import { feeds } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import type { Recovery } from './recovery.js';

/** A consumer's clock may be behind the one that made the table's last write. */
const CLOCKS_DIFFER_MS = 5 * MINUTE;
const BACKLOG_MS = HOUR;

/** A published event that a subscription asked for, and has no marker of. It holds no payload, since there may be millions. */
export interface Unmarked extends Identity {
  readonly outbox: Table;
  readonly pk: string;
  readonly publishedAt: number;
  readonly availableAt: number;
  readonly hops: number;
  /** Its workflow or correlation. */
  readonly flow?: string;
  /** Only if the subscription takes it in order. */
  readonly aggregate?: Envelope['aggregate'];
  /** It only moves a sequential subscription's cursor. */
  readonly passed: boolean;
  /** The restored inbox has a failure of it, which may be one that waits. */
  readonly failed: boolean;
  /** The saga whose timeout it is. */
  readonly sagaKey?: string;
}

/** One subscription of the inbox that is being recovered. */
export interface Subscriber {
  readonly consumer: Consumer;
  /** The restored one, with what the old table knows of later changes to the subscription. */
  readonly record: SubscriptionRecord;
  readonly unmarked: Unmarked[];
}

/** An event that another caused. `timeout` is the name of one that is a saga's. */
interface Caused {
  readonly eventId: string;
  readonly eventType: string;
  readonly timeout?: string;
  readonly occurredAt: number;
}

/** By the id of each event that has caused others since. */
export type Causes = Map<string, Caused[]>;

/** The tables of every outbox that can have sent it an event. */
export function outboxTablesOf({ allOutboxes }: Session, consumer: Consumer): string[] {
  const inView = allOutboxes.filter((outbox) => feeds(outbox, consumer)).map(({ tableName }) => tableName);
  return [...new Set([...inView, ...(consumer.outboxTables ?? [])])];
}

/** With no record, as under release 1.1, it is taken to have asked for the same since a little before `restoredTo`. */
function assumedRoutings({ run }: Recovery, consumer: Consumer, draft: SubscriptionRecord, restoredTo: number) {
  // No earlier, or the history of a type that it added would be applied as if it were live.
  const since = Math.max(draft.queue.createdAt, restoredTo - BACKLOG_MS);
  if (since > draft.queue.createdAt) {
    const fact = `The table has no record of what it asked for, so events from before ${isoTime(since)} are not covered.`;
    run.omissions.add(consumer, say('no-record', fact, 'Look for them with: outbox verify'), false);
  }
  return [{ since, routing: currentRouting(draft) }];
}

export async function subscriberOf(recovery: Recovery, consumer: Consumer, restoredTo: number): Promise<Subscriber> {
  const { run, old } = recovery;
  const own = await recordOrDraft(consumer);
  const later = old && (await readRecord({ ...consumer.inbox, name: old.table.name }));
  const earlier = own.revision === 0 ? assumedRoutings(recovery, consumer, own, restoredTo) : own.routings;
  // The old table's record may have begun since, at an upgrade or because it was deleted.
  const { routings = [] } = later ?? {};
  const laterSince = routings[0]?.since ?? Infinity;
  const record = { ...own, routings: [...earlier.filter(({ since }) => since < laterSince), ...routings] };
  const { busArns = [], ...before } = currentRouting(record);
  const plain = (value: object): unknown => JSON.parse(JSON.stringify(value));
  if (!isDeepStrictEqual(plain({ ...before, busArns }), plain(askedFor(consumer, busArns)))) {
    const fact = 'It has changed since the time that was restored. Events of what it added are not covered.';
    run.omissions.add(consumer, say('routing-changed', fact, 'Look for them with: outbox verify'), false);
  }
  return { consumer, record, unmarked: [] };
}

function noteCause(causes: Causes, envelope: Envelope, since: number): void {
  const { causationId, occurredAt, source, eventType, eventId, data } = envelope;
  if (causationId === undefined || Date.parse(occurredAt) < since - CLOCKS_DIFFER_MS) return;
  const caused = causes.get(causationId) ?? [];
  causes.set(causationId, caused);
  const timeout = source === TIMEOUT_SOURCE ? (data as TimeoutData | undefined)?.name : undefined;
  caused.push({ eventId, eventType, timeout, occurredAt: Date.parse(occurredAt) });
}

/** `unsettled` are the marker keys of the events that had failed or were held, which verification had passed. */
async function compare(
  { asked: { case: given }, old }: Recovery,
  { consumer, record, unmarked }: Subscriber,
  outbox: Table,
  page: readonly InspectedEvent[],
  unsettled: ReadonlySet<string>,
): Promise<void> {
  const { inbox, subscription, ordering, types } = consumer;
  const [now, verified = 0] = [inbox.link.system.now(), verifiedUntil(record)];
  const asked = page.flatMap(({ pk, envelope, fields }) => {
    const publishedAt = fields?.status === 'published' ? fields.publishedAt : undefined;
    if (!envelope || publishedAt === undefined) return [];
    const key = markerKey(subscription, envelope);
    const isLive = wasAskedFor(record, envelope, publishedAt);
    const wanted = (unsettled.has(key) || (isLive && publishedAt >= verified)) && isRouted(consumer, envelope);
    return wanted && !markerMayHaveExpired(record, availableSince(envelope), now)
      ? [{ pk, key, envelope, publishedAt, isLive }]
      : [];
  });
  const keys = asked.map(({ key }) => key);
  const marks = await readEntries(inbox, keys);
  const toBeCopied = given === 'inbox-alone' && old ? await readEntries(old.table, keys) : undefined;
  for (const { pk, key, envelope, publishedAt, isLive } of asked) {
    const { source, eventId, aggregate, data } = envelope;
    const items = [marks.get(key), toBeCopied?.get(key)];
    const failed = items.some(hasFailed);
    // A failure keeps its own copy, which says whether it is history. Any other event would be sent as live.
    if (items.some((item) => item?.kind === 'marker') || !(isLive || failed)) continue;
    unmarked.push({
      ...{ outbox, pk, source, eventId, publishedAt, failed },
      aggregate: isOrdered(ordering, envelope) ? aggregate : undefined,
      ...{ availableAt: availableSince(envelope), hops: envelope.hops ?? 0, flow: flowOf(envelope) },
      passed: !listsType(types, envelope),
      sagaKey: source === TIMEOUT_SOURCE ? (data as TimeoutData | undefined)?.key : undefined,
    });
  }
}

/** Scans each outbox once. It fills in the subscribers' `unmarked`, and gives what has been caused `since`. */
export async function findUnmarked(
  recovery: Recovery,
  subscribers: readonly Subscriber[],
  since: number,
  unsettled: ReadonlySet<string>,
): Promise<Causes> {
  const { run, restored, asked } = recovery;
  const { session, omissions } = run;
  const causes: Causes = new Map();
  // What a consumer has emitted may be in an outbox of a bus that it does not listen to.
  const tablesOf = ({ consumer }: Subscriber): string[] => [
    ...outboxTablesOf(session, consumer),
    ...(asked.case === 'inbox-and-tables' && consumer.emitsTo ? [consumer.emitsTo] : []),
  ];
  for (const name of new Set(subscribers.flatMap(tablesOf))) {
    const outbox = { ...restored.table, name };
    const fed = subscribers.filter(({ consumer }) => outboxTablesOf(session, consumer).includes(name));
    await run.eachPage(scanEveryEvent(outbox), async (page) => {
      for (const { pk, envelope, unreadable } of page) {
        if (envelope) noteCause(causes, envelope, since);
        else omissions.add(restored.places[0], unreadableItem(pk, unreadable), false);
      }
      await Promise.all(fed.map((subscriber) => compare(recovery, subscriber, outbox, page, unsettled)));
    });
    const place = session.allOutboxes.find(({ tableName }) => tableName === name);
    const keptSince = session.system.now() - (place?.eventRetentionSeconds ?? Infinity) * SECOND;
    if (since > 0 && since < keptSince) {
      const fact = `It no longer has the events from ${isoTime(since)} to ${isoTime(keptSince)}, so those are not covered.`;
      omissions.add(place, say('events-expired', fact), false);
    }
  }
  return causes;
}
