import { createObject, planObjects } from '../../archive/format.js';
import { ArchivedIdentities, identityKey } from '../../archive/identities.js';
import { type ArchiveObject, listObjects, readObject, readObjects, type Span } from '../../archive/reader.js';
import { eraseFromObject } from '../../archive/rewrite.js';
import { isoTime, SECOND } from '../../base/time.js';
import { isErased } from '../../events/erased.js';
import { type InspectedEvent, inspectEvent } from '../../store/inspection.js';
import { scanPublished } from '../../store/outbox/history.js';
import type { PublishedRecord } from '../../store/outbox/stream.js';
import { ChangeRun, MAX_REPORTED } from '../change/change-run.js';
import type { VerifyArchiveOptions } from '../history-options.js';
import type { ArchiveVerification, MissingEvent, VerifyArchiveReport } from '../history-results.js';
import { headingOf } from '../reading/describe.js';
import { checkFlags, checkGrace, graceStart, timeRangeOf } from '../session/arguments.js';
import { mapAll } from '../session/pages.js';
import type { Session } from '../session/session.js';
import { archiveOf, type OutboxArchive, reportDamage, requireArchives } from './archives.js';

/** The archiver gathers a batch for five minutes. */
const DEFAULT_GRACE_SECONDS = 900;
const REPAIR_BYTES = 4_194_304;

type Missing = PublishedRecord & { readonly eventId: string };

async function repair(run: ChangeRun, archive: OutboxArchive, missing: readonly Missing[]): Promise<void> {
  const { outbox } = archive;
  for (const object of planObjects(archive, missing, run.stamp.id)) {
    await run.write(outbox, async () => {
      await createObject(archive, object);
      // An erasure takes the table first. One that came since the scan may have passed this day before it was written.
      const current = await mapAll(object.records, ({ pk }) => inspectEvent(outbox.table, pk));
      const erased = new Set(
        current.flatMap((event) => (event?.envelope && isErased(event.envelope) ? identityKey(event.envelope) : [])),
      );
      if (erased.size === 0) return;
      await eraseFromObject(archive, await readObject(archive, object.key), run.session.system, ({ envelope }) =>
        erased.has(identityKey(envelope)),
      );
    });
    for (const { eventId } of object.records as Missing[]) run.note('changed', outbox, eventId, { code: 'archived' });
  }
}

/** One archive's comparison with its table. */
class Comparison {
  readonly #counts = { archived: 0, inFlight: 0, missing: 0 };
  readonly #identities: ArchivedIdentities;
  #objects = 0;
  #unwritten: Missing[] = [];
  #unwrittenBytes = 0;

  constructor(
    private readonly run: ChangeRun,
    private readonly archive: OutboxArchive,
    private readonly options: VerifyArchiveOptions & { readonly graceFrom: number; readonly onCompared: () => void },
  ) {
    this.#identities = new ArchivedIdentities(archive, (object) => this.#see(object));
  }

  async take(span: Span): Promise<ArchiveVerification> {
    const { run, archive } = this;
    const { outbox } = archive;
    for await (const page of scanPublished(outbox.table, span.since, span.until)) {
      for (const event of page) if (!run.interrupted) await this.#compare(event);
      if (run.interrupted) break;
    }
    await this.#flush();
    for await (const object of readObjects(archive, this.#unread(span))) this.#see(object);
    return { outbox: outbox.label, objects: this.#objects, counts: this.#counts };
  }

  /** The table has nothing to compare these with, but they can still be found damaged. */
  async *#unread(span: Span): ReturnType<typeof listObjects> {
    for await (const listed of listObjects(this.archive, span)) {
      if (this.run.interrupted) return;
      if (!this.#identities.covers(listed.key)) yield listed;
    }
  }

  #see(object: ArchiveObject): void {
    this.#objects++;
    reportDamage(this.run.omissions, this.archive, object);
  }

  async #compare({ pk, eventId, envelope, fields, unreadable }: InspectedEvent): Promise<void> {
    const { outbox } = this.archive;
    const { graceFrom, onCompared, onFinding } = this.options;
    if (!envelope || !fields) {
      return this.run.omissions.add(outbox, { code: 'unreadable-item', key: pk, why: unreadable ?? '' });
    }
    const { availableAt, publishedAt = availableAt } = fields;
    const archived = await this.#identities.has(envelope, availableAt);
    const state = archived ? 'archived' : publishedAt > graceFrom ? 'inFlight' : 'missing';
    this.#counts[state]++;
    onCompared();
    if (state !== 'missing') return;
    onFinding?.({ outbox: outbox.label, ...headingOf(envelope), publishedAt: isoTime(publishedAt) });
    if (!this.options.repair) return;
    this.#unwritten.push({ pk, eventId, envelope: fields.envelope, availableAt, publishedAt });
    this.#unwrittenBytes += fields.envelope.length;
    if (this.#unwrittenBytes >= REPAIR_BYTES) await this.#flush();
  }

  #flush(): Promise<void> {
    this.#unwrittenBytes = 0;
    return repair(this.run, this.archive, this.#unwritten.splice(0));
  }
}

export async function verifyArchive(session: Session, options: VerifyArchiveOptions): Promise<VerifyArchiveReport> {
  const { graceSeconds = DEFAULT_GRACE_SECONDS } = options;
  checkFlags({ repair: options.repair });
  checkGrace(graceSeconds);
  const span = timeRangeOf(options);
  requireArchives(session);
  const run = new ChangeRun(session, 'verify --archive --repair', options);
  const graceFrom = graceStart(run.stamp.at, graceSeconds);
  const findings: MissingEvent[] = [];
  let compared = 0;
  const onCompared = (): void => options.onProgress?.(++compared);
  const onFinding = (finding: MissingEvent): void => {
    if (findings.length < MAX_REPORTED) findings.push(finding);
    options.onFinding?.(finding);
  };

  const archives: ArchiveVerification[] = [];
  for (const outbox of session.outboxes) {
    const archive = archiveOf(session, outbox);
    const keptSince = run.stamp.at - outbox.eventRetentionSeconds * SECOND;
    const code = archive ? 'table-begins' : 'no-archive';
    if (!archive || span.since < keptSince) run.omissions.add(outbox, { code, at: isoTime(keptSince) }, false);
    if (archive)
      archives.push(await new Comparison(run, archive, { ...options, graceFrom, onCompared, onFinding }).take(span));
  }
  const report = await run.finish();
  const { interrupted, dryRun } = report;
  const whole = findings.length === 0 || (options.repair === true && !dryRun);
  return {
    ok: whole && !interrupted && !run.omissions.needAttention,
    interrupted,
    archives,
    findings,
    omissions: run.omissions.list,
    repair: options.repair ? report : undefined,
  };
}
