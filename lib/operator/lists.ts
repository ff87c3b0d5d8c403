import type { AttentionKind } from '../store/attention.js';
import { parseHeldKey } from '../store/cursors.js';
import type { OpenStatus } from '../store/events.js';
import { inspectAudit, inspectCursor, inspectFailure, inspectHeld } from '../store/inspection.js';
import { attentionListing, auditListing, openListing } from '../store/listing.js';
import { checkChoice } from './arguments.js';
import { hasLetters, walkLetters } from './dead-letters.js';
import { describeEvent, describeFailure, headingOf, stampOf, timeOf } from './describe.js';
import { readOpenEffect } from './inbox-items.js';
import { entriesOf, type Listing, pageOf } from './listing.js';
import { Omissions } from './omissions.js';
import type { PageOptions } from './options.js';
import { readOpenEvent } from './outbox-events.js';
import { flatten, mapAll } from './pages.js';
import type { AuditEntry, DeadLetter, HeldEvent, Lists, OutboxEvent, Page, PagedList } from './results.js';
import { type Consumer, logOf, type Place, type Session } from './session.js';

function openEvents(status: OpenStatus): (session: Session) => Listing<OutboxEvent> {
  return ({ outboxes }) =>
    outboxes.map((outbox) => ({
      partitions: openListing(outbox.table, status),
      placeOf: () => outbox,
      read: ({ pk }) => readOpenEvent(outbox, pk, status).then((event) => event && describeEvent(event)),
    }));
}

function inboxItems<Entry>(
  kind: AttentionKind,
  read: (consumer: Consumer, pk: string) => Promise<Entry | undefined>,
): (session: Session) => Listing<Entry> {
  return ({ consumers }) =>
    consumers.map((consumer) => ({
      partitions: attentionListing(consumer.inbox, kind),
      placeOf: () => consumer,
      read: ({ pk }) => read(consumer, pk),
    }));
}

async function readHeldEvent({ inbox, label }: Consumer, pk: string): Promise<HeldEvent | undefined> {
  const held = await inspectHeld(inbox, pk);
  if (!held) return undefined;
  const { stream, previousVersion } = parseHeldKey(pk);
  const { source, ...aggregate } = stream;
  return {
    subscription: label,
    ...(held.envelope ? headingOf(held.envelope) : { source, aggregate, unreadable: held.unreadable }),
    since: timeOf(held.fields?.since),
    waitsFor: previousVersion,
    cursor: (await inspectCursor(inbox, stream))?.fields?.version,
  };
}

async function readAuditEntry(place: Place, pk: string): Promise<AuditEntry | undefined> {
  const entry = await inspectAudit(logOf(place).table, pk);
  if (!entry) return undefined;
  const { fields, unreadable } = entry;
  return { where: place.label, ...stampOf(fields), target: fields?.target, changed: fields?.changed, unreadable };
}

function audit({ outboxes, consumers }: Session): Listing<AuditEntry> {
  const places = [...outboxes, ...consumers];
  const partitions = places.map(logOf).map(({ table, subscription }) => auditListing(table, subscription));
  const placeOf = (part: number) => places[part] as Place;
  return [{ partitions, placeOf, read: ({ pk, part }) => readAuditEntry(placeOf(part), pk) }];
}

const LISTINGS: { readonly [Kind in PagedList]: (session: Session) => Listing<Lists[Kind]> } = {
  pending: openEvents('pending'),
  scheduled: openEvents('scheduled'),
  parked: openEvents('parked'),
  failed: inboxItems('failure', (consumer, pk) =>
    inspectFailure(consumer.inbox, pk).then((failure) => failure && describeFailure(consumer, failure)),
  ),
  held: inboxItems('held', readHeldEvent),
  effects: inboxItems('effect', (consumer, pk) =>
    readOpenEffect(consumer, pk).then((effect) => (effect?.status === 'running' ? undefined : effect)),
  ),
  audit,
};

const DEAD_LETTER_QUEUES = [
  { queue: 'handler', part: 'dead-letter queue' },
  { queue: 'delivery', part: 'delivery dead-letter queue' },
] as const;

async function* deadLetters({ consumers }: Session): AsyncGenerator<DeadLetter> {
  const omissions = new Omissions();
  const queues = consumers.flatMap((consumer) => DEAD_LETTER_QUEUES.map((each) => ({ consumer, ...each })));
  const filled = await mapAll(queues, ({ consumer, queue, part }) =>
    omissions.read(consumer, part, () => hasLetters(consumer.deadLetters[queue])),
  );
  for (const { consumer, queue, part } of queues.filter((_, index) => filled[index])) {
    const onUnseen = (count: number) => omissions.add(consumer, { code: 'letters-unseen', count });
    const pages = omissions.pages(consumer, part, walkLetters(consumer.deadLetters[queue], { onUnseen }));
    for await (const { messageId, envelope, unreadable, errorCode, sentAt } of flatten(pages)) {
      const heading = envelope ? headingOf(envelope) : { unreadable };
      yield { subscription: consumer.label, queue, messageId, ...heading, sentAt: timeOf(sentAt), errorCode };
    }
  }
  omissions.throwIfIncomplete();
}

export function list<Kind extends keyof Lists>(session: Session, kind: Kind): AsyncIterable<Lists[Kind]> {
  checkChoice('The list', kind, [...Object.keys(LISTINGS), 'dead-letters']);
  const entries =
    kind === 'dead-letters' ? deadLetters(session) : entriesOf<unknown>(LISTINGS[kind as PagedList](session));
  return entries as AsyncIterable<Lists[Kind]>;
}

export function listPage<Kind extends PagedList>(
  session: Session,
  kind: Kind,
  options: PageOptions,
): Promise<Page<Lists[Kind]>> {
  checkChoice('A list that has pages', kind, Object.keys(LISTINGS));
  return pageOf(LISTINGS[kind](session), options);
}
