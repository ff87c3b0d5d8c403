import { createObject, planObjects } from '../../archive/format.js';
import { ArchivedIdentities } from '../../archive/identities.js';
import { type ArchiveObject, listObjects, readObject, readObjects, type Span } from '../../archive/reader.js';
import { eraseFromObject } from '../../archive/rewrite.js';
import { isoTime, SECOND } from '../../base/time.js';
import { stageOf } from '../../events/erased.js';
import { type InspectedEvent, inspectEvent } from '../../store/inspection.js';
import type { PublishedRecord } from '../../store/outbox/archive-record.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun, MAX_REPORTED } from '../change/change-run.js';
import type { ArchiveSpan } from '../reading/archive-search.js';
import { type EventHeading, headingOf } from '../reading/describe.js';
import { eventsOfSpan } from '../reading/span.js';
import { say } from '../session/advice.js';
import { checkFlags, checkGrace, graceStart, type Keys, timeRangeOf } from '../session/arguments.js';
import { type Omission, unreadableItem } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Scope } from '../session/scope.js';
import type { Session } from '../session/session.js';
import { archiveOf, noArchive, type OutboxArchive, reportDamage, requireArchives } from './archives.js';

/** The archiver is up to six minutes behind. */
const DEFAULT_GRACE_SECONDS = 900;
const REPAIR_BYTES = 4_194_304;

/** Which part of the archive to compare with its table, and whether to repair. */
export interface VerifyArchiveOptions
  extends Pick<Scope, 'outbox'>,
    Partial<ArchiveSpan>,
    ChangeOptions<VerifyArchiveReport> {
  /** An event published this recently is on its way, and not missing. Default: 900. */
  readonly graceSeconds?: number;
  /** Write what is missing to the archive. Default: false. */
  readonly repair?: boolean;
  /** Called with every missing event, since the report lists only the first 100. */
  readonly onFinding?: (finding: MissingEvent) => void;
  /** Called with the number of events compared so far. */
  readonly onProgress?: (checked: number) => void;
}

/** A published event that its outbox's archive lacks. */
export interface MissingEvent extends EventHeading {
  /** The outbox's construct path. */
  readonly outbox: string;
  readonly publishedAt?: string;
}

/** One archive's comparison with its table. */
export interface ArchiveVerification {
  /** The outbox's construct path. */
  readonly outbox: string;
  /** How many of the archive's objects were read. */
  readonly objects: number;
  /** Of the table's published events. */
  readonly counts: Readonly<Record<'archived' | 'inFlight' | 'missing', number>>;
}

/** What `verifyArchive` found. */
export interface VerifyArchiveReport {
  /** It ran to the end, everything could be read, and nothing is missing or all that was has been repaired. */
  readonly ok: boolean;
  /** The signal ended it early. */
  readonly interrupted: boolean;
  readonly archives: readonly ArchiveVerification[];
  /** The first 100. */
  readonly findings: readonly MissingEvent[];
  /** Corrupt and foreign objects, and what could not be compared. */
  readonly omissions: readonly Omission[];
  /** What `repair` wrote. */
  readonly repair?: ChangeReport;
}

export const VERIFY_ARCHIVE_KEYS: Keys<VerifyArchiveOptions> = [
  ...CHANGE_KEYS,
  'outbox',
  'since',
  'until',
  'graceSeconds',
  'repair',
  'onFinding',
  'onProgress',
];

type Missing = PublishedRecord & { readonly eventId: string };

async function repair(run: ChangeRun, archive: OutboxArchive, missing: readonly Missing[]): Promise<void> {
  const { outbox } = archive;
  for (const object of planObjects(archive, missing, run.stamp.id)) {
    await run.write(outbox, async () => {
      await createObject(archive, object);
      // An erasure takes the table first. One that came since the scan may have passed this day before it was written.
      const current = await mapAll(object.records, ({ pk }) => inspectEvent(outbox.table, pk));
      const erased = current.flatMap((event) => (event?.envelope && stageOf(event.envelope) ? event.envelope : []));
      if (erased.length === 0) return;
      await eraseFromObject(archive, await readObject(archive, object.key), run.session.system, erased);
    });
    for (const { eventId } of object.records as Missing[])
      run.note('changed', outbox, eventId, say('archived', 'written to the archive'));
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
    for await (const page of eventsOfSpan(outbox, span)) {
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
      return this.run.omissions.add(outbox, unreadableItem(pk, unreadable));
    }
    const { availableAt, publishedAt = availableAt } = fields;
    const archived = await this.#identities.has(envelope, availableAt);
    const state = archived ? 'archived' : publishedAt > graceFrom ? 'inFlight' : 'missing';
    this.#counts[state]++;
    onCompared();
    if (state !== 'missing') return;
    onFinding?.({ outbox: outbox.label, ...headingOf(envelope), publishedAt: isoTime(publishedAt) });
    if (!this.options.repair || !this.run.takes(outbox, pk)) return;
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
    const at = isoTime(keptSince);
    if (!archive) run.omissions.add(outbox, noArchive(at), false);
    else if (span.since < keptSince) {
      const fact = `The table keeps events from about ${at}, so no gap before that can be found.`;
      run.omissions.add(outbox, say({ code: 'table-begins', at }, fact), false);
    }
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
