import { invalid, type Json, ServiceError } from '../wire.js';
import type { Dynalite } from './dynalite.js';
import { same } from './item.js';
import { Table } from './table.js';

/** A request may name its table by ARN. */
export function tableName(nameOrArn: Json): Json {
  return typeof nameOrArn === 'string' && nameOrArn.startsWith('arn:') ? nameOrArn.split('/')[1] : nameOrArn;
}

/** The tables, and the actions on tables as a whole. A table is active as soon as it is created. */
export class Catalog {
  readonly tables = new Map<string, Table>();

  constructor(
    private readonly dynalite: Dynalite,
    private readonly now: () => number,
    private readonly tableArn: (name: string) => string,
  ) {}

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
    DeleteTable: (input) => {
      const { name, description } = this.find(input.TableName);
      this.tables.delete(name);
      return { TableDescription: { ...description, TableStatus: 'DELETING' } };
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
    const label = new Date(this.now()).toISOString().slice(0, -1);
    return new Table({
      ...data,
      TableArn,
      TableStatus: 'ACTIVE',
      CreationDateTime: this.now() / 1000,
      BillingModeSummary: { BillingMode },
      LocalSecondaryIndexes: data.LocalSecondaryIndexes?.map(describeIndex),
      GlobalSecondaryIndexes: data.GlobalSecondaryIndexes?.map((index: Json) => ({
        ...describeIndex(index),
        IndexStatus: 'ACTIVE',
      })),
      ...(input.StreamSpecification?.StreamEnabled && {
        StreamSpecification: input.StreamSpecification,
        LatestStreamLabel: label,
        LatestStreamArn: `${TableArn}/stream/${label}`,
      }),
    });
  }

  /** Puts a table in the place of any with its name. The items move over, unless the key has changed. */
  replace(table: Table): void {
    const old = this.tables.get(table.name);
    if (old && same(old.schema, table.schema)) {
      old.ttlAttribute = table.ttlAttribute;
      Object.assign(old.description, table.description);
      return;
    }
    this.tables.set(table.name, table);
    if (!old || !same(old.schema.key, table.schema.key)) return;
    for (const [key, entry] of old.items.byKey) {
      const { write, error } = this.dynalite.stage('PutItem', table, { Item: entry.item });
      // As on DynamoDB, an item that does not fit a new index stays in the table, and out of the indexes.
      if (write && !error) table.apply(write);
      else table.items.set(key, entry);
    }
  }

  #create(input: Json): Table {
    const table = this.build(input);
    if (this.tables.has(table.name))
      throw new ServiceError('ResourceInUseException', `Table already exists: ${table.name}`);
    this.tables.set(table.name, table);
    return table;
  }
}
