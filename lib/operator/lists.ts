import type { AttentionKind } from '../store/attention.js';
import { parseHeldKey } from '../store/cursors.js';
import type { OpenStatus } from '../store/events.js';
import { inspectAudit, inspectCursor, inspectFailure, inspectHeld } from '../store/inspection.js';
import { attentionListing, auditListing, openListing } from '../store/listing.js';
import { checkChoice } from './arguments.js';
import { walkLetters } from './dead-letters.js';
import { describeEvent, describeFailure, headingOf, stampOf, timeOf } from './describe.js';
import { readOpenEffect } from './inbox-items.js';
import { entriesOf, type Listing, pageOf } from './listing.js';
import type { PageOptions } from './options.js';
import { readOpenEvent } from './outbox-events.js';
import { flatten } from './pages.js';
import type { AuditEntry, DeadLetter, HeldEvent, Lists, OutboxEvent, Page, PagedList } from './results.js';
import { type Consumer, logOf, type Place, type Session } from './session.js';

function openEvents(status: OpenStatus): (session: Session) => Listing<OutboxEvent> {
  return ({ outboxes }) =>
    outboxes.map((outbox) => ({
      partitions: openListing(outbox.table, status),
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
  return [{ partitions, read: ({ pk, part }) => readAuditEntry(places[part] as Place, pk) }];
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

async function* deadLetters({ consumers }: Session): AsyncGenerator<DeadLetter> {
  for (const consumer of consumers) {
    for (const queue of ['handler', 'delivery'] as const) {
      for await (const letter of flatten(walkLetters(consumer.deadLetters[queue]))) {
        const { messageId, envelope, unreadable, errorCode } = letter;
        const heading = envelope ? headingOf(envelope) : { unreadable };
        yield { subscription: consumer.label, queue, messageId, ...heading, sentAt: timeOf(letter.sentAt), errorCode };
      }
    }
  }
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
