import type { ChangeReport, EventHeading, Omission } from './results.js';

/** The state of one outbox's archive. It says nothing of gaps, which only `verifyArchive` finds. */
export interface ArchiveStatus {
  /** The outbox's construct path. */
  readonly outbox: string;
  /** Such as `s3://bucket/prefix/`. */
  readonly location: string;
  /** The state of the archiver's event source mapping, as Lambda names it, or `Missing`. */
  readonly mapping: string;
  /** The mapping is polling, and Lambda reports no problem with it. */
  readonly ok: boolean;
  /** How many days have events. */
  readonly days: number;
  /** The first and the last of them, such as `2027-01-31`. Absent while it is empty. */
  readonly firstDay?: string;
  readonly lastDay?: string;
  /** When an object of the last day was last written. */
  readonly lastWrittenAt?: string;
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

/** How far a subscription's latest backfill has come, whichever process ran it. */
export interface BackfillProgress {
  readonly subscription: string;
  /**
   * `starting` lasts until the subscription is two leases old. `waiting` is for the queue to drain. `stopped` can be
   * resumed. `done` means sent, which is not yet applied.
   */
  readonly state: 'starting' | 'running' | 'waiting' | 'stopped' | 'done';
  /** Who last started or resumed it. */
  readonly actor: string;
  readonly startedAt: string;
  readonly updatedAt: string;
  /** Events sent, over all of its runs. */
  readonly sent: number;
  /** What it is reading. It takes what only the table has, and then the archive. */
  readonly source: 'table' | 'archive';
  readonly objectsRead: number;
  /** The archive's objects in its span of time. */
  readonly objects: number;
  /** The day that it has reached in the archive. */
  readonly day?: string;
  /** Objects and items that could not be read. It counts to 50. */
  readonly skipped: number;
}

/** What one run of a backfill sent. */
export interface BackfillReport extends ChangeReport {
  /** The subscription's birth. Only what was published before it is sent. */
  readonly birth: string;
  /** It went on from an earlier run, whose events `changed` leaves out. */
  readonly resumed: boolean;
  readonly progress: BackfillProgress;
  /** What it left out. Those that need attention are among the refused changes too. */
  readonly omissions: readonly Omission[];
}

/** What an erasure removed, with a change for each copy of each event. */
export interface EraseReport extends ChangeReport {
  /** By then no queued copy is left that could be stored again, so run the same erasure once more. */
  readonly runAgainAfter: string;
  /** Where data may remain, and until when. Those that need attention are among the refused changes too. */
  readonly omissions: readonly Omission[];
}
