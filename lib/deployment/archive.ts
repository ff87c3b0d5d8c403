/** The archiver's environment variable. It holds an `ArchiveLocation` as JSON. */
export const ARCHIVER_VARIABLE = 'OUTBOX_ARCHIVE';

/** Where an outbox keeps its history. */
export interface ArchiveLocation {
  readonly bucket: string;
  /** Empty, or ending in a slash. */
  readonly prefix: string;
}

/**
 * The mapping drops an older record. That is short of the stream's 24 hours, since a record that Lambda drops is
 * counted and one that the stream trims is not. It also tells erasure when the archiver has let go of an event.
 */
export const ARCHIVER_RECORD_AGE_SECONDS = 82_800;
export const ARCHIVER_TIMEOUT_SECONDS = 120;

export const OBJECT_SUFFIX = '.jsonl.gz';
/** An operator may write only such keys, and so cannot overwrite what the archiver wrote. */
export const REPAIR_SUFFIX = '.repair.jsonl.gz';
