/** A place where the package keeps an event's data. */
export type Copy = 'table' | 'archive' | 'failure' | 'held' | 'effect' | 'payload';

/** What an operation on the archive, a backfill or an erasure did not cover. */
export type HistoryOmissionAdvice =
  | { readonly code: 'foreign-object' | 'corrupt-object'; readonly uri: string }
  | {
      readonly code: 'unreadable-lines';
      readonly uri: string;
      readonly count: number;
      readonly firstLine: number;
      readonly why: string;
    }
  | { readonly code: 'unreadable-item'; readonly key: string; readonly why: string }
  | { readonly code: 'skipped-earlier'; readonly names: readonly string[] }
  | { readonly code: 'no-archive' | 'table-begins'; readonly at: string }
  | { readonly code: 'live-since'; readonly at: string; readonly subscription: string }
  | { readonly code: 'history-as-live'; readonly at: string; readonly subscription: string; readonly count: number }
  | { readonly code: 'backfill-expired'; readonly at: string }
  | { readonly code: 'backfill-failing'; readonly count: number; readonly subscription: string }
  | { readonly code: 'beyond-erasure'; readonly place: Unreached; readonly until?: string };

/** Where data may remain after an erasure. */
export type Unreached =
  'queues' | 'stream' | 'backups' | 'object-versions' | 'receipts' | 'effects' | 'sagas' | 'other-stacks' | 'your-own';

/** What became of one event, or of one copy of it. */
export type HistoryChangeAdvice =
  | { readonly code: 'archived' | 'nothing-to-erase' | 'payload-shared' | 'payload-foreign' | 'changed-meanwhile' }
  | { readonly code: 'erased'; readonly copy: Copy }
  | { readonly code: 'erase-too-soon'; readonly writer: 'relay' | 'archiver' | 'producer'; readonly until?: string }
  | { readonly code: 'result-pending'; readonly key: string };

/** What `status` or `doctor` found wrong with an archive. */
export type ArchiveProblemAdvice = { readonly code: 'archiver-not-polling'; readonly state: string };

/** What `doctor` found of an archive. */
export type ArchiveAdvice =
  ArchiveProblemAdvice | { readonly code: 'archive-ok'; readonly location: string; readonly lastWrittenAt?: string };

/** Why a backfill, or a look at the archive, could not run. */
export type HistoryErrorAdvice =
  | { readonly code: 'no-archive-in-view' | 'erase-denied' }
  | { readonly code: 'backfill-starts-anywhere' | 'birth-unknown'; readonly subscription: string }
  | { readonly code: 'birth-forgotten'; readonly subscription: string; readonly at: string };

/** The advice of the archive, backfill and erasure. */
export type HistoryAdvice = HistoryOmissionAdvice | HistoryChangeAdvice | ArchiveAdvice | HistoryErrorAdvice;
