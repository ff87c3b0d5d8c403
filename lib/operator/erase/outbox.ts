import { ALL_TIME, listObjects, readObjects } from '../../archive/reader.js';
import { eraseFromObject } from '../../archive/rewrite.js';
import { settleAll } from '../../base/batches.js';
import { safeError } from '../../base/errors.js';
import { type Envelope, parseEnvelope } from '../../events/envelope.js';
import { INTACT, stageOf } from '../../events/erased.js';
import {
  eraseEvent,
  eraseReceipt,
  eraseSchedule,
  type KeptReceipt,
  type KeptSchedule,
  scanOutbox,
} from '../../store/erasure.js';
import type { InspectedEvent } from '../../store/inspection.js';
import type { EventItem } from '../../store/outbox/events.js';
import { type OutboxArchive, reportDamage } from '../history/archives.js';
import type { Outbox } from '../session/session.js';
import { erasedCopy } from './copies.js';
import type { Erasure } from './erasure.js';
import { inParallel } from './pace.js';
import { isUnclaimed } from './timing.js';
import type { Tombstones } from './tombstones.js';

/** How many archive objects are rewritten at once. Each is held in memory meanwhile. */
const REWRITES_AT_ONCE = 4;

async function eraseEvents(
  erasure: Erasure,
  tombstones: Tombstones,
  outbox: Outbox,
  events: readonly InspectedEvent[],
): Promise<void> {
  const { run, earlierReads } = erasure;
  const { now } = run.session.system;
  for (const event of events) if (!event.envelope) erasure.skip(outbox, event);
  const taken = await erasure.take(outbox, events);
  // Not only those that are taken, since the metadata that named one may have gone with its payload.
  const fuller = new Set(taken.flatMap(({ copy, isFuller }) => (isFuller ? copy : [])));
  for (const event of events) {
    if (event.envelope && stageOf(event.envelope) !== INTACT && !fuller.has(event))
      erasure.foundErased(outbox, event.pk, event.envelope.eventId);
  }
  await tombstones.putAll(taken.flatMap(({ copy, left }) => (isUnclaimed(copy.fields as EventItem) ? [] : left)));
  await inParallel(run, taken, async ({ copy, left, isFuller }) => {
    const fields = copy.fields as EventItem;
    // Another run may have erased it a moment ago, or have been stopped while it waited.
    if (!isFuller) return earlierReads.add(outbox, fields, fields.audit?.at ?? 0);
    const write = () => eraseEvent(outbox.table, copy, left, { ...run.stamp, at: now() });
    const said = erasedCopy('table', stageOf(left));
    await erasure.remove({ place: outbox, key: copy.pk, id: left.eventId, said, write });
    earlierReads.add(outbox, fields, now());
  });
}

async function eraseOther(erasure: Erasure, outbox: Outbox, kept: KeptSchedule | KeptReceipt): Promise<void> {
  const { pk: key } = kept;
  if (!kept.fields) return erasure.skip(outbox, kept);
  if (kept.kind === 'receipt') {
    const id = [kept.fields.eventIds].flat().find((eventId) => erasure.hasMet(eventId));
    const write = () => eraseReceipt(outbox.table, kept);
    if (id) await erasure.remove({ place: outbox, key, id, said: erasedCopy('receipt'), write });
    return;
  }
  let envelope: Envelope | undefined;
  try {
    envelope = kept.fields.event === undefined ? undefined : parseEnvelope(kept.fields.event);
  } catch (error) {
    return erasure.skip(outbox, { pk: key, unreadable: safeError(error).message });
  }
  const [taken] = await erasure.take(outbox, [{ envelope }]);
  if (!taken?.isFuller) return;
  const write = () => eraseSchedule(outbox.table, kept, taken.left);
  await erasure.remove({ place: outbox, key, id: key, said: erasedCopy('schedule', stageOf(taken.left)), write });
}

/** Erases events, recurring schedules, and the results of the commits that made those events. */
export async function eraseTable(erasure: Erasure, tombstones: Tombstones, outbox: Outbox): Promise<void> {
  for await (const { events, others } of scanOutbox(outbox.table)) {
    if (erasure.run.interrupted) return;
    await eraseEvents(erasure, tombstones, outbox, events);
    await inParallel(erasure.run, others, (kept) => eraseOther(erasure, outbox, kept));
  }
}

/** Reads each object once, however many events are named, and writes only those that have one. */
export async function eraseArchive(erasure: Erasure, tombstones: Tombstones, archive: OutboxArchive): Promise<void> {
  const { run, payloads } = erasure;
  const { outbox } = archive;
  const rewrites: Promise<void>[] = [];
  try {
    for await (const object of readObjects(archive, listObjects(archive, ALL_TIME))) {
      const taken = await erasure.take(outbox, object.events());
      reportDamage(run.omissions, archive, object);
      if (run.interrupted) return;
      if (taken.length === 0) continue;
      const all = taken.map(({ left }) => left);
      const lefts = taken.flatMap(({ left, isFuller }) => (isFuller ? left : []));
      const rewrite = async (): Promise<void> => {
        // A backfill may have sent any of them, however old.
        await tombstones.putAll(all);
        if (run.interrupted || lefts.length === 0) return;
        if (object.expires) {
          const others = Array.from(object.events(), ({ envelope }) => (envelope.dataRef ? envelope : [])).flat();
          await payloads.renew(others);
        }
        await run.write(outbox, () => eraseFromObject(archive, object, run.session.system, lefts));
        for (const left of lefts) run.note('changed', outbox, left.eventId, erasedCopy('archive', stageOf(left)));
      };
      const rewriting = rewrite();
      // Its turn reports the failure.
      rewriting.catch(() => {});
      if (rewrites.push(rewriting) === REWRITES_AT_ONCE) await rewrites.shift();
    }
  } finally {
    await settleAll(rewrites);
  }
}
