import pLimit from 'p-limit';
import { settleAll } from '../base/batches.js';
import { createLogger, type Logger } from '../base/logger.js';
import type { Link } from '../base/requests.js';
import { createSystem, type Deadline, isPast, MINUTE, SECOND, type TimeBudget } from '../base/time.js';
import { ARCHIVER_VARIABLE, type ArchiverSettings } from '../deployment/archive.js';
import { outboxDimensions } from '../deployment/metric-names.js';
import { createMetrics, type EmitMetrics } from '../deployment/metrics.js';
import { requireSettings, type TableSettings } from '../deployment/settings.js';
import { createDynamoLink, type Table } from '../store/dynamo/table.js';
import { recognise } from '../store/identity.js';
import {
  type ArchiveRecord,
  type Arrears,
  archiveLagMs,
  type PublishedRecord,
  type PublishedRecords,
  putArchiveRecord,
  readArchiveRecord,
  readPublished,
  readUnlogged,
} from '../store/outbox/archive-record.js';
import { cutPages, isSameTally, type LogSpan, readLog, tallyLog } from '../store/outbox/log.js';
import { readLogCoverage } from '../store/outbox/log-record.js';
import { createBuckets } from '../transport/bucket.js';
import { type Archive, createObject, planObjects, uriOf } from './format.js';
import { beginning, RECOUNT_AFTER_MS, withArrears, withGaps, withTally } from './progress.js';

/** How far it stays behind the present, for marks that are on their way and for the index. */
const BEHIND_MS = 2 * MINUTE;
/** It takes at least this much of the log at a time, since S3 bills by the object. */
const GATHER_MS = 3 * MINUTE;
/** Kept back from reading, to write what has been read. */
const WRITING_RESERVE_MS = 15 * SECOND;
/** These two bound its memory: an event can have 400 KB. */
const EVENTS_A_READ = 400;
const BYTES_A_WRITE = 8_388_608;
const CONCURRENT_WRITES = 8;

export interface ArchiverDependencies extends TableSettings {
  readonly tableName: string;
  readonly dynamo: Link;
  readonly archive: Archive;
  readonly logger: Logger;
  readonly emitMetrics: EmitMetrics;
}

/** One invocation. The record in the table moves only after the objects that it speaks of are written. */
class Run {
  /** As it will be saved with the next write. */
  #record: ArchiveRecord;
  #saved?: ArchiveRecord;
  #unwritten: PublishedRecord[] = [];
  #bytes = 0;
  #overtaken = false;

  constructor(
    private readonly dependencies: ArchiverDependencies,
    private readonly table: Table,
    private readonly deadline: Deadline,
    stored: ArchiveRecord | undefined,
  ) {
    const location = uriOf(dependencies.archive, dependencies.archive.prefix);
    this.#saved = stored?.location === location ? stored : undefined;
    this.#record = this.#saved ?? beginning(location, this.#now - BEHIND_MS, this.#now, stored?.revision);
  }

  get #now(): number {
    return this.table.link.system.now();
  }

  get #stopped(): boolean {
    return this.#overtaken || isPast(this.deadline, this.table.link.system);
  }

  get lagMs(): number | undefined {
    return this.#saved && archiveLagMs(this.#saved, this.#now);
  }

  async work(): Promise<void> {
    const { checkpoint: since } = this.#record;
    const until = this.#now - BEHIND_MS;
    if (this.#saved && until - since < GATHER_MS && this.#record.arrears.length === 0) return;

    await this.#copyLog({ since, until }, (checkpoint) => ({ checkpoint }));
    await this.#flush();
    this.#record = withGaps(this.#record, await readLogCoverage(this.table), this.#now);
    await this.#recount();
    while (this.#record.arrears.length > 0 && !this.#stopped) await this.#copyArrears();
    await this.#flush();
  }

  async #recount(): Promise<void> {
    for (const tally of this.#record.tallies) {
      if (this.#stopped || tally.until > this.#now - RECOUNT_AFTER_MS) continue;
      const { since, until } = tally;
      const changed = !isSameTally(tally, await tallyLog(this.table, tally));
      const tallies = this.#record.tallies.filter((each) => each !== tally);
      this.#record = withArrears({ ...this.#record, tallies }, changed ? [{ since, until }] : [], this.#now);
    }
  }

  async #copyArrears(): Promise<void> {
    const [span, ...rest] = this.#record.arrears as [Arrears, ...Arrears[]];
    const leaving = (left: Arrears | false) => ({ arrears: left ? [left, ...rest] : rest, headwayAt: this.#now });
    if (!span.unlogged) return this.#copyLog(span, (since) => leaving(since < span.until && { ...span, since }));
    const page = await readUnlogged(this.table, span);
    await this.#take(page, leaving(page.after !== undefined && { ...span, after: page.after }));
  }

  async #copyLog(span: LogSpan, reached: (time: number) => Partial<ArchiveRecord>): Promise<void> {
    for await (const page of cutPages(readLog(this.table, span), EVENTS_A_READ)) {
      const events = await readPublished(
        this.table,
        page.entries.map(({ pk }) => pk),
      );
      this.#record = withTally(this.#record, page, this.#now);
      await this.#take(events, reached(page.until));
      if (this.#stopped) return;
    }
  }

  async #take({ records, unreadable }: PublishedRecords, progress: Partial<ArchiveRecord>): Promise<void> {
    for (const key of unreadable) {
      this.dependencies.logger.error('A published event is damaged, and was not archived', { key });
    }
    this.#unwritten.push(...records);
    for (const { envelope } of records) this.#bytes += envelope.length;
    this.#record = { ...this.#record, ...progress };
    if (this.#bytes >= BYTES_A_WRITE) await this.#flush();
  }

  async #flush(): Promise<void> {
    if (this.#record === this.#saved || this.#overtaken) return;
    const { archive } = this.dependencies;
    const limit = pLimit(CONCURRENT_WRITES);
    const objects = planObjects(archive, this.#unwritten.splice(0));
    this.#bytes = 0;
    await settleAll(objects.map((object) => limit(createObject, archive, object)));
    this.#record = { ...this.#record, revision: this.#record.revision + 1 };
    if (await putArchiveRecord(this.table, this.#record)) this.#saved = this.#record;
    else this.#overtaken = true;
  }
}

/** The handler that runs each minute. Of two runs at once, one stops at its first write, which may leave duplicates. */
export function createArchiver(
  dependencies: ArchiverDependencies,
): (event: unknown, context: TimeBudget) => Promise<void> {
  const { tableName, dynamo, emitMetrics } = dependencies;
  return async (_event, context) => {
    const remaining = context.getRemainingTimeInMillis();
    const end = dynamo.system.now() + remaining;
    const table = { name: tableName, link: dynamo, deadline: { at: end } };
    const deadline = { at: end - Math.min(WRITING_RESERVE_MS, remaining / 4) };
    // A restored table may have payloads that have since been erased.
    await recognise(table, dependencies.tableOrigin);
    const run = new Run(dependencies, table, deadline, await readArchiveRecord(table));
    try {
      await run.work();
    } finally {
      // With no record there is no figure, and the alarm takes silence for lag.
      if (run.lagMs !== undefined) emitMetrics(outboxDimensions(tableName), { ArchiveLag: run.lagMs / SECOND });
    }
  };
}

export function archiverFromEnvironment(): ArchiverDependencies {
  const settings = requireSettings<ArchiverSettings>(ARCHIVER_VARIABLE);
  const system = createSystem();
  return {
    tableName: settings.tableName,
    tableOrigin: settings.tableOrigin,
    // An answer can have 16 MB.
    dynamo: createDynamoLink({ timeoutMs: 10 * SECOND }, system),
    archive: { bucket: createBuckets({}, system)(settings.bucket), prefix: settings.prefix },
    logger: createLogger(),
    emitMetrics: createMetrics(settings),
  };
}
