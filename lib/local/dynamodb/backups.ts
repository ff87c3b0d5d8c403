import { invalid, type Json, ServiceError } from '../wire.js';
import type { Entry } from './item.js';
import { RECOVERY_DAYS, RECOVERY_MS, Recovery } from './recovery.js';
import { type Table, tableName } from './table.js';

/** What backups need of the catalog. */
interface Tables {
  readonly tables: ReadonlyMap<string, Table>;
  /** Makes a new table with the keys and indexes of `source`. */
  copy(source: Table, name: string, entries: ReadonlyMap<string, Entry>): Table;
}

interface Backup {
  /** In the form that ListBackups returns. */
  readonly summary: Json;
  readonly table: Table;
  readonly entries: ReadonlyMap<string, Entry>;
}

/** Point-in-time recovery and on-demand backups. A restore is complete as soon as it is asked for. */
export class Backups {
  readonly #backups: Backup[] = [];

  constructor(
    private readonly catalog: Tables,
    private readonly now: () => number,
  ) {}

  readonly actions: Record<string, (input: Json) => Json> = {
    DescribeContinuousBackups: ({ TableName }) => this.#describe(this.#find(TableName)),
    UpdateContinuousBackups: ({ TableName, PointInTimeRecoverySpecification }) => {
      const table = this.#find(TableName);
      const enabled = PointInTimeRecoverySpecification?.PointInTimeRecoveryEnabled;
      if (typeof enabled !== 'boolean') throw invalid('PointInTimeRecoveryEnabled must be true or false');
      table.recovery = enabled ? (table.recovery ?? new Recovery(this.now())) : undefined;
      return this.#describe(table);
    },
    RestoreTableToPointInTime: (input) => {
      const source = this.#find(input.SourceTableName ?? input.SourceTableArn);
      if (!source.recovery) {
        const message = `Point in time recovery is not enabled for table '${source.name}'`;
        throw new ServiceError('PointInTimeRecoveryUnavailableException', message);
      }
      const time = this.#restoreTime(source.recovery, input);
      const entries = source.recovery.entriesAt(time, source.items.byKey);
      return this.#restore(source, entries, input, { RestoreDateTime: time / 1000 });
    },
    CreateBackup: ({ TableName, BackupName }) => {
      if (!BackupName) throw invalid('BackupName must be given');
      return { BackupDetails: this.#take(this.#find(TableName), { BackupName, BackupType: 'USER' }) };
    },
    ListBackups: ({ TableName, BackupType = 'USER' }) => ({
      BackupSummaries: this.#live()
        .map(({ summary }) => summary)
        .filter((each) => [undefined, each.TableName].includes(tableName(TableName)))
        .filter((each) => ['ALL', each.BackupType].includes(BackupType)),
    }),
    RestoreTableFromBackup: (input) => {
      const backup = this.#live().find(({ summary }) => summary.BackupArn === input.BackupArn);
      if (!backup) throw new ServiceError('BackupNotFoundException', `Backup not found: ${input.BackupArn}`);
      const { BackupArn: SourceBackupArn, BackupCreationDateTime: RestoreDateTime } = backup.summary;
      return this.#restore(backup.table, backup.entries, input, { SourceBackupArn, RestoreDateTime });
    },
  };

  /** DynamoDB backs up a table with point-in-time recovery as it deletes it. */
  keepDeleted(table: Table): void {
    if (!table.recovery) return;
    table.recovery = undefined;
    const BackupExpiryDateTime = (this.now() + RECOVERY_MS) / 1000;
    this.#take(table, { BackupName: `${table.name}$DeletedTableBackup`, BackupType: 'SYSTEM', BackupExpiryDateTime });
  }

  #find(name: string): Table {
    const table = this.catalog.tables.get(tableName(name));
    if (table) return table;
    throw new ServiceError('TableNotFoundException', `Table not found: ${name}`);
  }

  #live(): Backup[] {
    return this.#backups.filter(({ summary }) => !(summary.BackupExpiryDateTime <= this.now() / 1000));
  }

  #take(table: Table, details: Json): Json {
    const { TableName, TableId, TableArn } = table.description;
    const BackupArn = `${TableArn}/backup/0${this.now()}-${String(this.#backups.length).padStart(8, '0')}`;
    const whole = { ...details, BackupArn, BackupStatus: 'AVAILABLE', BackupCreationDateTime: this.now() / 1000 };
    const summary = { ...whole, TableName, TableId, TableArn };
    this.#backups.push({ summary, table, entries: new Map(table.items.byKey) });
    return whole;
  }

  #describe({ recovery }: Table): Json {
    const window = recovery?.window(this.now());
    const PointInTimeRecoveryDescription = {
      PointInTimeRecoveryStatus: window ? 'ENABLED' : 'DISABLED',
      ...(window && {
        RecoveryPeriodInDays: RECOVERY_DAYS,
        EarliestRestorableDateTime: window.earliest / 1000,
        LatestRestorableDateTime: window.latest / 1000,
      }),
    };
    return { ContinuousBackupsDescription: { ContinuousBackupsStatus: 'ENABLED', PointInTimeRecoveryDescription } };
  }

  #restoreTime(recovery: Recovery, { RestoreDateTime, UseLatestRestorableTime }: Json): number {
    if (Boolean(UseLatestRestorableTime) === (RestoreDateTime !== undefined)) {
      throw invalid('Give one of RestoreDateTime and UseLatestRestorableTime');
    }
    const { earliest, latest } = recovery.window(this.now());
    const time = UseLatestRestorableTime ? latest : Math.round(RestoreDateTime * 1000);
    if (time >= earliest && time <= latest) return time;
    const [from, to] = [earliest, latest].map((each) => new Date(each).toISOString());
    throw new ServiceError('InvalidRestoreTimeException', `RestoreDateTime must be between ${from} and ${to}`);
  }

  #restore(source: Table, entries: ReadonlyMap<string, Entry>, input: Json, summary: Json): Json {
    const { TargetTableName: name } = input;
    if (input.GlobalSecondaryIndexOverride || input.LocalSecondaryIndexOverride) {
      throw new ServiceError('UnsupportedOperation', 'The local runtime restores a table with all of its indexes.');
    }
    if (this.catalog.tables.has(name)) {
      throw new ServiceError('TableAlreadyExistsException', `Table already exists: ${name}`);
    }
    const { description } = this.catalog.copy(source, name, entries);
    // Only in the answer, since DynamoDB is not known to keep it once a restore is complete.
    const RestoreSummary = { SourceTableArn: source.description.TableArn, RestoreInProgress: false, ...summary };
    return { TableDescription: { ...description, RestoreSummary } };
  }
}
