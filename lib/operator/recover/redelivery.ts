import { chunk } from '../../base/batches.js';
import { isoTime, MINUTE } from '../../base/time.js';
import { BATCH_KEYS } from '../../store/dynamo/batch-reads.js';
import { cursorKey, heldKey, readCursor, type Stream } from '../../store/inbox/cursors.js';
import { isWaiting, markerKey, putMarker, readMarker } from '../../store/inbox/markers.js';
import { putRedo, type Redo, type Redone } from '../../store/inbox/redo.js';
import { putStamped } from '../../store/inbox/stamped.js';
import { giveUpWait, recordLost, startWait } from '../../store/inbox/waiting.js';
import { inspectEvents } from '../../store/outbox/history.js';
import { copyEntry, correctionIn, deleteHeld, raiseVersion } from '../../store/recovery.js';
import { type Statement, say } from '../session/advice.js';
import type { Consumer } from '../session/session.js';
import { laterItems } from './old-table.js';
import { type Recovery, refusal } from './recovery.js';
import { groupBy, turnsOf } from './turns.js';
import type { Causes, Subscriber, Unmarked } from './unmarked.js';

/** How far a standard queue is taken to reorder its messages. */
const REORDERING_MS = MINUTE;
const DELIVERED = say('delivered', 'waits, and is delivered within three minutes');
const SILENT = say('delivered-silent', 'waits, and is applied again within three minutes. It will emit nothing');
const MARKED = say('marked-applied', 'marked as applied, so no handler will run');
const STOPPED = say('wait-ended', 'may have been applied, so it is a failure now, for a person to retry or discard');

/** Makes waiting events of them, which the monitor sends once the table is recovered. One that has a failure stays so. */
async function deliver(
  { run }: Recovery,
  consumer: Consumer,
  events: readonly Unmarked[],
  silent?: Set<string>,
): Promise<void> {
  const unfailed = events.filter(({ failed }) => !failed);
  for (const [name, ofOutbox] of groupBy(unfailed, ({ outbox }) => outbox.name)) {
    for (const part of chunk(ofOutbox, BATCH_KEYS)) {
      const pks = run.interrupted ? [] : part.map(({ pk }) => pk);
      await run.each([await inspectEvents({ ...consumer.inbox, name }, pks)], async ({ envelope, fields }) => {
        if (!envelope || !fields) return;
        await run.write(consumer, () => recordLost(consumer.inbox, envelope, fields.envelope, true));
        run.note('changed', consumer, envelope.eventId, silent?.has(envelope.eventId) ? SILENT : DELIVERED, envelope);
      });
    }
  }
}

/** Gives the ids of the events that the old table applied later, by subscription, and copies what must not happen twice. */
async function takeFromOld(
  recovery: Recovery,
  subscribers: readonly Subscriber[],
): Promise<Map<Consumer, Set<string>>> {
  const { run, restored, doubts } = recovery;
  const applied = new Map(subscribers.map(({ consumer }) => [consumer, new Set<string>()]));
  await run.each(laterItems(recovery), async ({ old: entry }) => {
    const { kind, state, parts } = entry;
    const consumer = subscribers.find((each) => each.consumer.subscription === parts[0])?.consumer;
    if (!consumer) return;
    if (correctionIn(entry)) return doubts.add(consumer, 'corrections-undone', entry.pk);
    if (kind === 'marker' && state === 'applied') applied.get(consumer)?.add(parts[2] ?? '');
    if (kind !== 'effect' && state !== 'discarded') return;
    await run.write(consumer, () => copyEntry(restored.table, entry));
    run.note('changed', consumer, entry.pk, say('copied', 'copied from the old table'));
  });
  return applied;
}

/** With no markers to say which were applied, those that have caused an event are taken to have been. */
function appliedByCause({ consumer, unmarked }: Subscriber, causes: Causes, until: number): Set<string> {
  const later = new Set(unmarked.filter(({ publishedAt }) => publishedAt > until).map(({ eventId }) => eventId));
  // An external event is in no outbox, but its source may send it again.
  const candidates = consumer.external ? [...causes.keys()] : unmarked.map(({ eventId }) => eventId);
  const causing = new Set(candidates.filter((id) => causes.has(id) && !later.has(id)));
  if (!consumer.saga) return causing;
  // A saga emits at whichever of its events comes first or last, which may be another one now. So those count too
  // that its queue had got past.
  let heardUntil = -Infinity;
  for (const { eventId, availableAt } of unmarked.filter((event) => causing.has(event.eventId))) {
    for (const { occurredAt } of causes.get(eventId) ?? [])
      heardUntil = Math.max(heardUntil, Math.min(occurredAt, availableAt + REORDERING_MS));
  }
  const heard = unmarked.filter(({ failed, availableAt }) => !failed && availableAt <= heardUntil);
  return new Set([...causing, ...heard.map(({ eventId }) => eventId).filter((id) => !later.has(id))]);
}

/** For an event that had failed at the time that was restored, and was applied since. Its message is gone. */
async function endFailure({ run }: Recovery, consumer: Consumer, event: Unmarked, said: Statement): Promise<void> {
  const item = await readMarker(consumer.inbox, event);
  if (item?.kind !== 'failure') return;
  await run.write(consumer, () => startWait(consumer.inbox, item));
  run.note('changed', consumer, event.eventId, said, {});
}

/** For an inbox that went back with its consumers' tables. The old table has lost no marker of an event after `until`. */
export async function applyAgain(
  recovery: Recovery,
  subscribers: readonly Subscriber[],
  causes: Causes,
  until: number,
): Promise<void> {
  const { run, asked, old, doubts } = recovery;
  const known = old && (await takeFromOld(recovery, subscribers));
  for (const subscriber of subscribers) {
    const { consumer, unmarked } = subscriber;
    const { inbox, subscription, markerRetentionSeconds } = consumer;
    const recorded = known?.get(consumer) ?? new Set<string>();
    const applied = new Set([
      ...recorded,
      ...(old?.isDamaged === false ? [] : appliedByCause(subscriber, causes, until)),
    ]);
    const inOutbox = new Set(unmarked.map(({ eventId }) => eventId));
    for (const id of applied) {
      if (recorded.has(id) && !inOutbox.has(id)) doubts.add(consumer, 'cannot-deliver', id);
      if (!recorded.has(id) && !asked.allowEmits && inOutbox.has(id)) doubts.add(consumer, 'emits-assumed', id);
    }
    const timedOut = unmarked.flatMap(({ eventId, sagaKey }) => (sagaKey && applied.has(eventId) ? [sagaKey] : []));
    for (const key of new Set(timedOut)) doubts.add(consumer, 'saga-may-differ', key);

    const silent = asked.allowEmits ? new Set<string>() : applied;
    const redos = new Map<Redone, Redo>(turnsOf(subscriber, causes, recorded));
    for (const id of silent) {
      const fired = (causes.get(id) ?? []).flatMap(({ eventId: token, eventType, timeout: name }) =>
        name && eventType === `${subscription}.timeout` && applied.has(token) ? [{ name, token }] : [],
      );
      redos.set(id, { after: redos.get(id)?.after, fired });
    }
    await run.each([[...redos]], async ([of, redo]) => {
      await run.write(consumer, () => putRedo(inbox, of, redo, markerRetentionSeconds));
    });
    await deliver(recovery, consumer, unmarked, silent);
    await run.each([unmarked.filter(({ failed, eventId }) => failed && recorded.has(eventId))], (event) =>
      endFailure(recovery, consumer, event, silent.has(event.eventId) ? SILENT : DELIVERED),
    );
  }
}

function streamOf({ source, aggregate }: Unmarked): Stream {
  return { source, type: aggregate?.type ?? '', id: aggregate?.id ?? '' };
}

/** Marks one event, or one aggregate's in version order. Gives those that a missing version must have held up. */
async function markInTurn({ run }: Recovery, consumer: Consumer, events: readonly Unmarked[]): Promise<Unmarked[]> {
  const { inbox, subscription, ordering, markerRetentionSeconds } = consumer;
  const inOrder = [...events].sort((a, b) => (a.aggregate?.version ?? 0) - (b.aggregate?.version ?? 0));
  const [first] = inOrder as [Unmarked];
  const stream = streamOf(first);
  let cursor = first.aggregate && (await readCursor(inbox, stream)).version;
  if (ordering?.mode === 'sequential' && ordering.start === 'any')
    cursor ??= first.aggregate?.previousVersion ?? undefined;
  for (const [index, event] of inOrder.entries()) {
    const { source, eventId, aggregate: { version, previousVersion } = {}, publishedAt: at, passed } = event;
    const follows =
      typeof previousVersion === 'number' && ordering?.mode === 'sequential' ? previousVersion : undefined;
    if (follows !== undefined && follows > (cursor ?? -1)) return inOrder.slice(index);
    const marker = { outcome: passed ? 'passed' : 'applied', at, audit: run.stamp } as const;
    await run.write(consumer, async () => {
      // The marker comes last, so that a run that is stopped finds the event again.
      if (version !== undefined) await raiseVersion(inbox, 'cursor', cursorKey(subscription, stream), version);
      if (follows !== undefined) await deleteHeld(inbox, heldKey(subscription, stream, follows));
      await putStamped(inbox, putMarker(inbox, { source, eventId }, marker, markerRetentionSeconds).Put, run.stamp);
    });
    cursor = Math.max(cursor ?? -1, version ?? -1);
    run.note('changed', consumer, eventId, MARKED, {});
  }
  return [];
}

async function stopWaiting({ run }: Recovery, consumer: Consumer, event: Unmarked): Promise<void> {
  const item = await readMarker(consumer.inbox, event);
  if (!isWaiting(item)) return;
  await run.write(consumer, () => giveUpWait(consumer.inbox, item));
  run.note('changed', consumer, event.eventId, STOPPED, {});
}

/** Gives the time for `markApplied`, or refuses. */
export function checkMarkable({ asked, restored, old }: Recovery, subscribers: readonly Subscriber[]): number {
  const { appliedUntil } = asked;
  if (appliedUntil === undefined && old) {
    throw refusal(
      'needs-applied-until',
      `${old.table.name} has lost markers, so it cannot say all that was applied since.`,
      'Give --applied-until with the time that the consumers had reached when it was damaged.',
    );
  }
  if (appliedUntil === undefined) {
    throw refusal(
      'needs-applied-until',
      `The table that ${restored.table.name} came from is gone, so nothing says what was applied since.`,
      'Give --from with a copy of it, or --applied-until with the time that the consumers had reached.',
    );
  }
  const isEarlier = ({ publishedAt }: Unmarked): boolean => publishedAt <= appliedUntil;
  const saga = subscribers.find(({ consumer, unmarked }) => consumer.saga && unmarked.some(isEarlier))?.consumer;
  if (saga) {
    throw refusal(
      { code: 'saga-state-lost', subscription: saga.label },
      `${saga.label} is a saga, and the state that its events up to ${isoTime(appliedUntil)} made is lost with the old table.`,
      "Restore the inbox to a later time. Or restore the consumers' tables to its time too, and give --case inbox-and-tables.",
    );
  }
  return appliedUntil;
}

/** For an inbox that went back alone, and whose old table is gone or damaged. */
export async function markApplied(
  recovery: Recovery,
  subscribers: readonly Subscriber[],
  appliedUntil: number,
): Promise<void> {
  const { run } = recovery;
  const isEarlier = ({ publishedAt }: Unmarked): boolean => publishedAt <= appliedUntil;
  for (const { consumer, unmarked } of subscribers) {
    const { subscription } = consumer;
    const rest = unmarked.filter((event) => !isEarlier(event));
    const earlier = unmarked.filter(isEarlier);
    await run.each([earlier.filter(({ failed }) => failed)], (event) => stopWaiting(recovery, consumer, event));
    const turns = groupBy(
      earlier.filter(({ failed }) => !failed),
      (event) => (event.aggregate ? cursorKey(subscription, streamOf(event)) : markerKey(subscription, event)),
    );
    await run.each([[...turns.values()]], async (events) => {
      for (const event of await markInTurn(recovery, consumer, events)) rest.push(event);
    });
    await deliver(recovery, consumer, rest);
  }
}
