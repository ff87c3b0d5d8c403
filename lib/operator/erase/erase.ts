import { checkMayErase } from '../../store/erasure.js';
import { type ChangeReport, ChangeRun, requireReason } from '../change/change-run.js';
import { archiveOf } from '../history/archives.js';
import { say } from '../session/advice.js';
import { advisedError, meaningOf } from '../session/errors.js';
import { mapAll } from '../session/pages.js';
import { logOf, type Place, type Session } from '../session/session.js';
import { Erasure } from './erasure.js';
import { eraseInbox, inboxesOf } from './inbox.js';
import { eraseArchive, eraseTable } from './outbox.js';
import { DEFAULT_RATE } from './pace.js';
import { type EraseOptions, Selector } from './selector.js';
import { Tombstones } from './tombstones.js';
import { reportUnreached } from './unreached.js';

/** Enough for an event that a publisher wrote back, and for a chain of events that handlers had just emitted. */
const MOST_ROUNDS = 8;

const STILL_WRITTEN = say(
  'still-written',
  'Events that match keep being committed, so not all is erased. Stop what writes them, and run this again.',
);

/** What an erasure removed, with a change for each copy of each event. Its `omissions` say what remains, and until when. */
export interface EraseReport extends ChangeReport {
  /** By then no queue has a copy. There is no need to run the erasure again. */
  readonly runAgainAfter: string;
}

async function checkGrant(places: readonly Place[]): Promise<void> {
  try {
    await mapAll(places, (place) => checkMayErase(logOf(place).table));
  } catch (error) {
    if (meaningOf(error).advice.code !== 'access-denied') throw error;
    const fact = 'Nothing was erased, since these credentials may not. Each outbox and inbox has a grantErase.';
    throw advisedError('REQUEST_FAILED', say('erase-denied', fact), error);
  }
}

/**
 * Goes through the tables until a whole round finds nothing to do. Before each further round it waits until nothing can
 * hold an earlier read, so that round sees whatever was written back. False if it never came to an end.
 */
async function settle(erasure: Erasure, round: (isFirst: boolean) => Promise<void>): Promise<boolean> {
  for (let count = 1; count <= MOST_ROUNDS; count++) {
    const startedAt = erasure.run.session.system.now();
    erasure.stirred = false;
    await round(count === 1);
    if (erasure.run.interrupted) return false;
    if (!erasure.stirred && !erasure.earlierReads.outlast(startedAt)) return true;
    await erasure.earlierReads.outwait();
  }
  erasure.run.omissions.add(undefined, STILL_WRITTEN);
  return false;
}

export async function erase(session: Session, options: EraseOptions): Promise<EraseReport> {
  requireReason(options);
  const selector = new Selector(session, options);
  const run = new ChangeRun(session, 'erase', {
    ...selector.audited,
    ratePerSecond: options.ratePerSecond ?? DEFAULT_RATE,
  });
  const erasure = new Erasure(run, selector, options);
  const tombstones = new Tombstones(erasure);
  const outboxes = selector.namesEvents ? session.outboxes : [];
  const inboxes = inboxesOf(session);
  if (!run.dryRun) await checkGrant([...outboxes, ...inboxes]);
  await erasure.requests.read([...outboxes, ...inboxes]);

  async function eraseInboxes(): Promise<void> {
    for (const inbox of inboxes) await eraseInbox(erasure, tombstones, inbox);
  }
  // The tables come first, since the archiver copies from them.
  const settled = await settle(erasure, async (isFirst) => {
    for (const outbox of isFirst || !run.dryRun ? outboxes : []) await eraseTable(erasure, tombstones, outbox);
    await eraseInboxes();
  });
  await tombstones.putAtCorrections();
  erasure.stirred = false;
  for (const archive of outboxes.flatMap((outbox) => archiveOf(session, outbox) ?? [])) {
    if (!run.interrupted) await eraseArchive(erasure, tombstones, archive);
  }
  if (outboxes.some((outbox) => outbox.archive)) await tombstones.putAtCorrections();
  // An event that only the archive has may have left an effect's result, or a saga's state.
  const ended = (!erasure.stirred || (await settle(erasure, eraseInboxes))) && settled;
  // A run that stopped short has not seen every event that may refer to a payload.
  if (ended) await erasure.payloads.deleteReleased();
  if (ended) await erasure.requests.finish();
  reportUnreached(run);
  const report = await run.finish();
  const queues = report.omissions.find(({ advice }) => advice.place === 'queues');
  return { ...report, runAgainAfter: queues?.advice.until as string };
}
