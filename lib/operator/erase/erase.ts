import { identityKey } from '../../archive/identities.js';
import { ALL_TIME, listObjects, readObjects } from '../../archive/reader.js';
import { eraseFromObject } from '../../archive/rewrite.js';
import { DAY, isoTime, SECOND } from '../../base/time.js';
import { erasedFrom } from '../../events/erased.js';
import { checkMayErase, eraseEvent, scanEvents } from '../../store/erasure.js';
import type { Identity } from '../../store/inspection.js';
import { type ChangeReport, ChangeRun, requireReason } from '../change/change-run.js';
import { archiveOf, type OutboxArchive, reportDamage } from '../history/archives.js';
import { outboxNotInView } from '../reading/coverage.js';
import { takesOnlyExternal } from '../reading/external.js';
import { sagaNamed } from '../reading/sagas.js';
import { say } from '../session/advice.js';
import { advisedError, meaningOf } from '../session/errors.js';
import type { Omission } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { feeds } from '../session/scope.js';
import type { Outbox, Session } from '../session/session.js';
import { erasedCopy } from './copies.js';
import { Erasure } from './erasure.js';
import { eraseInboxes, inboxesOf } from './inbox.js';
import { eraseSaga } from './sagas.js';
import { type EraseOptions, Selector } from './selector.js';

/** The bus retries for a day, and SQS then keeps a message for at most 14. */
const QUEUED_MS = 15 * DAY;
const RECOVERY_MS = 35 * DAY;

const UNREACHED = {
  queues: 'messages on the bus, in queues and in dead-letter queues',
  stream: "the table's stream",
  backups: "point-in-time recovery, and for as long as you keep them the tables' other backups and exports",
  'object-versions': 'old versions and replicas of objects, where a bucket of yours keeps them',
  receipts: 'results that transact stored under an idempotency key',
  effects: 'the results of effects whose events are external, or have expired from an outbox that has no archive',
  sagas: 'the states of sagas that were not named',
  'other-stacks': 'outboxes and inboxes of stacks that were not named, and other targets of the bus',
  'your-own': 'your own tables, artifacts and logs, and what outside providers were sent',
};

/** What an erasure removed, with a change for each copy of each event. */
export interface EraseReport extends ChangeReport {
  /** By then no queued copy is left that could be stored again, so run the same erasure once more. */
  readonly runAgainAfter: string;
  /** Where data may remain, and until when. Those that need attention are among the refused changes too. */
  readonly omissions: readonly Omission[];
}

function eraseTable(erasure: Erasure, outbox: Outbox): Promise<void> {
  const { run } = erasure;
  return run.each(scanEvents(outbox.table), async (event) => {
    const { envelope, fields } = event;
    if (!envelope || !fields) return erasure.skip(outbox, event);
    if (!erasure.takes(envelope, { outbox, event: fields })) return;
    await erasure.eraseItem(outbox, 'table', envelope, () =>
      eraseEvent(outbox.table, event, erasedFrom(envelope), run.stamp),
    );
  });
}

/** Reads each object once, however many events are named, and writes only those that have one. */
async function eraseArchive(erasure: Erasure, archive: OutboxArchive): Promise<void> {
  const { run } = erasure;
  const { outbox } = archive;
  for await (const object of readObjects(archive, listObjects(archive, ALL_TIME))) {
    if (run.interrupted) return;
    const taken: Identity[] = [];
    for (const { envelope, publishedAt } of object.events()) {
      if (!erasure.takes(envelope, { outbox, event: { status: 'published', publishedAt } })) continue;
      taken.push({ source: envelope.source, eventId: envelope.eventId });
    }
    reportDamage(run.omissions, archive, object);
    if (taken.length === 0) continue;
    const keys = new Set(taken.map(identityKey));
    await run.write(outbox, () =>
      eraseFromObject(archive, object, run.session.system, ({ envelope }) => keys.has(identityKey(envelope))),
    );
    for (const { eventId } of taken) run.note('changed', outbox, eventId, erasedCopy('archive'));
  }
}

function reportUnreached({ session, omissions }: ChangeRun, now: number): void {
  const { outboxes, consumers } = session;
  const longest = (seconds: number[]): number => now + Math.max(0, ...seconds) * SECOND;
  const add = (place: keyof typeof UNREACHED, time?: number): void => {
    const until = time === undefined ? undefined : isoTime(time);
    const again = place === 'queues' ? ' A queued copy can be stored again, so run this again after that time.' : '';
    const fact = `Not reached${until ? ` until ${until}` : ''}: ${UNREACHED[place]}.${again}`;
    omissions.add(undefined, say({ code: 'beyond-erasure', place, until }, fact), false);
  };
  add('queues', now + QUEUED_MS);
  add('stream', now + DAY);
  add('backups', now + RECOVERY_MS);
  add('receipts', longest(outboxes.map((outbox) => outbox.receiptRetentionSeconds)));
  // An effect names only its event's id, so it is found only through a copy of the event. No outbox has an external one.
  const archived = outboxes.length > 0 && outboxes.every(({ archive }) => archive);
  const uncovered = consumers.filter(({ external }) => external || !archived);
  if (uncovered.length > 0) add('effects', longest(uncovered.map((consumer) => consumer.markerRetentionSeconds)));
  if (consumers.some(({ saga }) => saga)) add('sagas');
  add('object-versions');
  add('other-stacks');
  add('your-own');
  for (const consumer of consumers) {
    if (takesOnlyExternal(consumer) || outboxes.some((outbox) => feeds(outbox, consumer))) continue;
    omissions.add(consumer, outboxNotInView(consumer), false);
  }
}

export async function erase(session: Session, options: EraseOptions): Promise<EraseReport> {
  requireReason(options);
  const selector = new Selector(options);
  const sagas = options.sagas?.map((id) => sagaNamed(session, id)) ?? [];
  const run = new ChangeRun(session, 'erase', selector.audited);
  const erasure = new Erasure(run, selector);
  const inboxes = inboxesOf(session.consumers);
  const tables = [...session.outboxes.map(({ table }) => table), ...inboxes.map(([{ inbox }]) => inbox)];
  await mapAll(run.dryRun ? [] : tables, checkMayErase).catch((error) => {
    throw meaningOf(error).advice.code === 'access-denied'
      ? advisedError(
          'REQUEST_FAILED',
          say(
            'erase-denied',
            'Nothing was erased, since these credentials may not. grantErase gives a role what it needs.',
          ),
          error,
        )
      : error;
  });

  await run.each([sagas], (saga) => eraseSaga(run, saga));
  // Sources before their copies: a repair writes the archive from the table, and a backfill the inboxes from both.
  for (const outbox of selector.namesEvents ? session.outboxes : []) {
    await eraseTable(erasure, outbox);
    const archive = archiveOf(session, outbox);
    if (archive) await eraseArchive(erasure, archive);
  }
  if (selector.namesEvents) await eraseInboxes(erasure, inboxes);
  // An interrupted run skips this, as it must: it has not seen every event that may share a payload.
  await erasure.payloads.deleteReleased();
  for (const name of run.interrupted ? [] : selector.unmatched) {
    run.note('unchanged', undefined, name, say('nothing-to-erase', 'matches no event that is kept'));
  }
  const now = session.system.now();
  reportUnreached(run, now);
  return { ...(await run.finish()), runAgainAfter: isoTime(now + QUEUED_MS), omissions: run.omissions.list };
}
