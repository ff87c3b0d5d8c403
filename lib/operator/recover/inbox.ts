import { DAY, HOUR } from '../../base/time.js';
import { ownTypesOf } from '../../events/routing.js';
import { TIMEOUT_SOURCE } from '../../events/saga-timeouts.js';
import { tableNameOf } from '../../store/dynamo/table.js';
import { markerKey } from '../../store/inbox/markers.js';
import { readRecord, saveRecord } from '../../store/inbox/subscriptions.js';
import { copyEntry, deleteHeld, envelopeIn, readEntries, scanEntries } from '../../store/recovery.js';
import { outboxTablesOn } from '../../transport/wiring.js';
import { say } from '../session/advice.js';
import { mapAll } from '../session/pages.js';
import type { Consumer } from '../session/session.js';
import { laterItems } from './old-table.js';
import { type Findings, type OldTable, placeOf, type Recovery, refusal } from './recovery.js';
import { applyAgain, checkMarkable, markApplied } from './redelivery.js';
import { findUnmarked, outboxTablesOf, type Subscriber, subscriberOf } from './unmarked.js';

/** For this long each delivery pays up to two reads. */
const REDO_MS = 7 * DAY;
const COPIED = say('copied', 'copied from the old table');
const RELEASED = say('released', 'is no longer held, since it has been applied');

interface Survey {
  readonly lastWrittenAt: number;
  /** The marker keys of its failed and held events. */
  readonly unsettled: ReadonlySet<string>;
  readonly held: readonly { readonly pk: string; readonly parts: readonly string[]; readonly marker: string }[];
  /** The subscriptions that were deployed at the time that was restored. */
  readonly deployed: readonly string[];
}

async function survey({ run, restored }: Recovery): Promise<Survey> {
  const unsettled = new Set<string>();
  const held: Survey['held'][number][] = [];
  const seen = new Map<string, number>();
  const restoredAt = restored.awaits === 'restored' ? restored.description.CreationDateTime?.getTime() : undefined;
  let lastWrittenAt = 0;
  await run.eachPage(scanEntries(restored.table), async (page) => {
    for (const entry of page) {
      const { pk, kind, parts, writtenAt } = entry;
      const [subscription = ''] = parts;
      // A run that was stopped may have copied or written those.
      const isOfRecovery = kind === 'effect' || entry.state === 'discarded' || writtenAt > (restoredAt ?? Infinity);
      if (!isOfRecovery) lastWrittenAt = Math.max(lastWrittenAt, writtenAt);
      if (kind === 'subscription') seen.set(subscription, writtenAt);
      if (kind === 'failure') unsettled.add(pk);
      const envelope = kind === 'held' && envelopeIn(entry);
      if (envelope) held.push({ pk, parts, marker: markerKey(subscription, envelope) });
    }
  });
  for (const { marker } of held) unsettled.add(marker);
  const deployed = [...seen].filter(([, at]) => lastWrittenAt - at < HOUR).map(([name]) => name);
  return { lastWrittenAt, unsettled, held, deployed };
}

/** Brings the whole table up to where the old one stopped, and keeps whatever that one has lost. */
async function copyLater(recovery: Recovery, old: OldTable, { held }: Survey): Promise<void> {
  const { run, restored } = recovery;
  await run.each(laterItems(recovery), async ({ old: entry }) => {
    // Its checkpoint vouches for markers that are gone, and a run that resumes would not look for their events.
    if (old.isDamaged && entry.kind === 'subscription') return;
    const place = placeOf(restored, entry.parts);
    await run.write(place, () => copyEntry(restored.table, entry));
    run.note('changed', place, entry.pk, COPIED);
  });
  await run.each([held], async ({ pk, parts, marker }) => {
    const there = await readEntries(old.table, [pk, marker]);
    if (there.has(pk) || there.get(marker)?.kind !== 'marker') return;
    const place = placeOf(restored, parts);
    await run.write(place, () => deleteHeld(restored.table, pk));
    run.note('changed', place, pk, RELEASED);
  });
}

/** Or the time in which no monitor saw the subscription would count as history, and its events as lost. */
async function noteDeployed({ run }: Recovery, { consumer, record }: Subscriber): Promise<void> {
  const { inbox } = consumer;
  const now = inbox.link.system.now();
  // It may just have been copied.
  const stored = (await readRecord(inbox)) ?? record;
  const seen = { ...stored, routings: record.routings, seenAt: now, changedAt: now };
  await run.write(consumer, () => saveRecord(inbox, seen), 0);
}

function checkAllInView({ asked, restored }: Recovery, { deployed }: Survey, consumers: readonly Consumer[]): void {
  const unseen = deployed.filter((name) => !consumers.some(({ subscription }) => subscription === name));
  if (unseen.length === 0 || asked.force) return;
  throw refusal(
    { code: 'subscriptions-unseen', subscriptions: unseen },
    `${restored.table.name} also serves ${unseen.join(', ')}, which these stacks do not have.`,
    'Add their stacks with --stack, or give --force if they have been removed.',
  );
}

/** The events of an outbox that is not in view would be neither marked nor applied again. */
async function checkOutboxesInView({ run, asked }: Recovery, consumer: Consumer): Promise<void> {
  const { session, omissions } = run;
  if (Object.keys(ownTypesOf(consumer)).every((source) => source === TIMEOUT_SOURCE)) return;
  const inView = outboxTablesOf(session, consumer).map(tableNameOf);
  // Another account's bus may not be ours to list.
  const onBuses = await mapAll(consumer.busArns, (arn) => outboxTablesOn(session.eventBridge(), arn).catch(() => []));
  const unseen = onBuses.flat().filter((table) => !inView.includes(table));
  if (inView.length > 0 && unseen.length === 0) return;
  const fact = `${consumer.label} takes events from ${unseen.join(', ') || 'an outbox'}, which these stacks do not have.`;
  if (!asked.force)
    throw refusal('outboxes-unseen', fact, 'Add its stack with --stack, or give --force to leave its events out.');
  omissions.add(consumer, say('outboxes-unseen', `${fact} Those are not covered.`), false);
}

export async function readInbox(recovery: Recovery): Promise<Findings> {
  const { run, asked, restored, old, doubts } = recovery;
  const consumers = restored.places.filter((place) => place.kind === 'consumer');
  const surveyed = await survey(recovery);
  const since = surveyed.lastWrittenAt;
  const subscribers = await mapAll(consumers, (consumer) => subscriberOf(recovery, consumer, since));
  const copies = asked.case === 'inbox-alone' && old;
  const needsEvents = asked.case !== 'as-it-stood' && (!copies || copies.isDamaged);
  const causes = needsEvents ? await findUnmarked(recovery, subscribers, since, surveyed.unsettled) : new Map();
  for (const { consumer, unmarked } of subscribers) {
    for (const { eventId, failed } of unmarked) doubts.add(consumer, failed ? 'failed-before' : 'not-marked', eventId);
  }

  async function mend(): ReturnType<Findings['mend']> {
    if (old && !old.isDamaged && asked.appliedUntil !== undefined) {
      throw refusal('old-table-knows', `${old.table.name} says what was applied, so give no time.`);
    }
    if (needsEvents) {
      checkAllInView(recovery, surveyed, consumers);
      await mapAll(consumers, (consumer) => checkOutboxesInView(recovery, consumer));
    }
    const marksUntil = asked.case === 'inbox-alone' && needsEvents ? checkMarkable(recovery, subscribers) : undefined;
    const { forgottenUntil: earlier, redoneUntil } = (copies ? old.identity : undefined) ?? restored.identity ?? {};
    let until = Math.min(run.session.system.now(), old?.quietAt ?? Infinity);
    if (copies) await copyLater(recovery, old, surveyed);
    if (marksUntil !== undefined) await markApplied(recovery, subscribers, marksUntil);
    if (asked.case === 'inbox-and-tables') {
      const lostUntil = Math.min(until, asked.appliedUntil ?? until);
      await applyAgain(recovery, subscribers, causes, lostUntil);
      if (!old) until = lostUntil;
    }
    await run.each([subscribers], (subscriber) => noteDeployed(recovery, subscriber));
    return {
      forgottenUntil: needsEvents ? Math.max(until, earlier ?? 0) : earlier,
      redoneUntil: asked.case === 'inbox-and-tables' ? run.session.system.now() + REDO_MS : redoneUntil,
    };
  }
  return { lastWrittenAt: since, mend };
}
