import { createHash } from 'node:crypto';
import { asUuid, invalid, type Json, ServiceError, unsupportedAction } from '../wire.js';
import { Backups } from './backups.js';
import type { Dynalite } from './dynalite.js';
import { type Entry, same } from './item.js';
import { Table, tableName } from './table.js';

const VIEW_TYPES = ['NEW_IMAGE', 'OLD_IMAGE', 'NEW_AND_OLD_IMAGES', 'KEYS_ONLY'];

/** The tables, and the actions on tables as a whole. A table is active as soon as it is created. */
export class Catalog {
  readonly tables = new Map<string, Table>();
  readonly backups: Backups;
  #built = 0;

  constructor(
    private readonly dynalite: Dynalite,
    private readonly now: () => number,
    private readonly tableArn: (name: string) => string,
  ) {
    this.backups = new Backups(this, now);
  }

  find(name: string): Table {
    const table = this.tables.get(tableName(name));
    if (table) return table;
    throw new ServiceError('ResourceNotFoundException', `Requested resource not found: Table: ${name} not found`);
  }

  readonly actions: Record<string, (input: Json) => Json> = {
    CreateTable: (input) => ({ TableDescription: this.#create(input).description }),
    DescribeTable: (input) => {
      const { description, items } = this.find(input.TableName);
      return { Table: { ...description, ItemCount: items.byKey.size } };
    },
    UpdateTable: ({ TableName, StreamSpecification: stream, DeletionProtectionEnabled, ...rest }) => {
      const { description } = this.find(TableName);
      const [other] = Object.keys(rest);
      if (other) throw unsupportedAction('DynamoDB', `UpdateTable with ${other}`);
      if (stream && Boolean(stream.StreamEnabled) === Boolean(description.StreamSpecification)) {
        throw invalid(`Table ${stream.StreamEnabled ? 'already has an enabled stream' : 'has no stream to disable'}`);
      }
      if (stream) Object.assign(description, this.#describeStream(description.TableArn, stream));
      description.DeletionProtectionEnabled = DeletionProtectionEnabled ?? description.DeletionProtectionEnabled;
      return { TableDescription: description };
    },
    DeleteTable: (input) => {
      const table = this.find(input.TableName);
      if (table.description.DeletionProtectionEnabled) {
        throw invalid(
          'Resource cannot be deleted as it is currently protected against deletion. Disable deletion protection first.',
        );
      }
      this.tables.delete(table.name);
      this.backups.keepDeleted(table);
      return { TableDescription: { ...table.description, TableStatus: 'DELETING' } };
    },
    ListTables: ({ ExclusiveStartTableName = '', Limit = 100 }) => {
      const names = [...this.tables.keys()].filter((name) => name > ExclusiveStartTableName).sort();
      const LastEvaluatedTableName = names.length > Limit ? names[Limit - 1] : undefined;
      return { TableNames: names.slice(0, Limit), LastEvaluatedTableName };
    },
    DescribeTimeToLive: (input) => {
      const AttributeName = this.find(input.TableName).ttlAttribute;
      return { TimeToLiveDescription: { TimeToLiveStatus: AttributeName ? 'ENABLED' : 'DISABLED', AttributeName } };
    },
    UpdateTimeToLive: ({ TableName, TimeToLiveSpecification }) => {
      const table = this.find(TableName);
      const { Enabled, AttributeName } = TimeToLiveSpecification ?? {};
      if (!AttributeName || typeof Enabled !== 'boolean') {
        throw invalid('TimeToLiveSpecification needs Enabled and AttributeName');
      }
      if (Enabled === Boolean(table.ttlAttribute)) {
        throw invalid(`TimeToLive is already ${Enabled ? 'enabled' : 'disabled'}`);
      }
      table.ttlAttribute = Enabled ? AttributeName : undefined;
      return { TimeToLiveSpecification };
    },
  };

  /** Makes a table that is not in the catalog yet. */
  build(input: Json): Table {
    const { BillingMode = 'PROVISIONED', ...data } = this.dynalite.validate('CreateTable', input);
    const TableArn = this.tableArn(data.TableName);
    const describeIndex = (index: Json): Json => ({ ...index, IndexArn: `${TableArn}/index/${index.IndexName}` });
    return new Table({
      ...data,
      TableArn,
      TableId: asUuid(
        createHash('sha256')
          .update(`${TableArn} ${this.now()} ${this.#built++}`)
          .digest('hex'),
      ),
      TableStatus: 'ACTIVE',
      CreationDateTime: this.now() / 1000,
      BillingModeSummary: { BillingMode },
      DeletionProtectionEnabled: input.DeletionProtectionEnabled ?? false,
      LocalSecondaryIndexes: data.LocalSecondaryIndexes?.map(describeIndex),
      GlobalSecondaryIndexes: data.GlobalSecondaryIndexes?.map((index: Json) => ({
        ...describeIndex(index),
        IndexStatus: 'ACTIVE',
      })),
      ...this.#describeStream(TableArn, input.StreamSpecification),
    });
  }

  /** Puts a table in the place of any with its name. Unless the key has changed, it stays the same table. */
  replace(table: Table): void {
    const old = this.tables.get(table.name);
    if (!old || !same(old.schema.key, table.schema.key)) return void this.tables.set(table.name, table);
    const { TableId, CreationDateTime } = old.description;
    Object.assign(table.description, { TableId, CreationDateTime });
    table.recovery &&= old.recovery ?? table.recovery;
    if (same(old.schema, table.schema)) {
      Object.assign(old, { ttlAttribute: table.ttlAttribute, recovery: table.recovery });
      Object.assign(old.description, table.description);
      return;
    }
    this.tables.set(table.name, table);
    this.#fill(table, old.items.byKey);
  }

  copy({ description }: Table, TableName: string, entries: ReadonlyMap<string, Entry>): Table {
    const { KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, LocalSecondaryIndexes } = description;
    const table = this.#create({
      ...{ TableName, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, LocalSecondaryIndexes },
      BillingMode: description.BillingModeSummary.BillingMode,
      ProvisionedThroughput: description.ProvisionedThroughput,
    });
    this.#fill(table, entries);
    return table;
  }

  #fill(table: Table, entries: ReadonlyMap<string, Entry>): void {
    for (const [key, entry] of entries) {
      const { write, error } = this.dynalite.stage('PutItem', table, { Item: entry.item });
      // As on DynamoDB, an item that does not fit a new index stays in the table, and out of the indexes.
      if (write && !error) table.apply(write);
      else table.items.set(key, entry);
    }
  }

  #describeStream(tableArn: string, stream: Json): Json {
    if (!stream?.StreamEnabled) return { StreamSpecification: undefined };
    if (!VIEW_TYPES.includes(stream.StreamViewType)) throw invalid(`StreamViewType must be one of ${VIEW_TYPES}`);
    const label = new Date(this.now()).toISOString().slice(0, -1);
    return { StreamSpecification: stream, LatestStreamLabel: label, LatestStreamArn: `${tableArn}/stream/${label}` };
  }

  #create(input: Json): Table {
    const table = this.build(input);
    if (this.tables.has(table.name))
      throw new ServiceError('ResourceInUseException', `Table already exists: ${table.name}`);
    this.tables.set(table.name, table);
    return table;
  }
}
