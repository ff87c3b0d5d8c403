import type { MonitoringSettings, TableSettings } from './settings.js';

/** The archiver's environment variable. It holds `ArchiverSettings` as JSON. */
export const ARCHIVER_VARIABLE = 'OUTBOX_ARCHIVE';

/** Where an outbox keeps its history. */
export interface ArchiveLocation {
  readonly bucket: string;
  /** Empty, or ending in a slash. */
  readonly prefix: string;
}

export interface ArchiverSettings extends ArchiveLocation, MonitoringSettings, TableSettings {
  readonly tableName: string;
}

export const OBJECT_SUFFIX = '.jsonl.gz';
/** An operator may write only such keys, and so cannot overwrite what the archiver wrote. */
export const REPAIR_SUFFIX = '.repair.jsonl.gz';
