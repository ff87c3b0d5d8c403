import { setTimeout as delay } from 'node:timers/promises';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import type { Permission } from '../iam.js';
import { Unsupported } from '../inert.js';
import type { Context, Deployed, Request, Service } from '../service.js';
import { asList, isTrue, type Json } from '../wire.js';
import { tableName } from './catalog.js';
import { createDynamoEngine, type DynamoEngine } from './engine.js';
import { TableStream } from './stream.js';

export const TABLE_TYPES = ['AWS::DynamoDB::Table', 'AWS::DynamoDB::GlobalTable'];
const INNER_ACTIONS = ['Put', 'Update', 'Delete', 'ConditionCheck', 'Get'];
/** About what a transaction takes on AWS. */
const TRANSACTION_MS = 10;

export class DynamoService implements Service, Deployed {
  readonly #context: Context;
  readonly #engine: DynamoEngine;
  readonly #tables = new Map<string, Resource>();
  readonly #planned = new WeakMap<Resource, TableStream>();
  #streams = new Map<string, TableStream>();
  #declared: string[] = [];

  constructor(context: Context, onRecord: () => void) {
    this.#context = context;
    this.#engine = createDynamoEngine({
      now: () => context.clock.now(),
      tableArn: (name) => this.#arn(name),
      // Tracked, since the transaction still commits if its function is killed meanwhile.
      transactionTime: context.conflicts ? () => context.activity.track(delay(TRANSACTION_MS)) : undefined,
    });
    this.#engine.onChange((change) => {
      if (this.#streams.get(change.tableName)?.append(change)) onRecord();
    });
  }

  prepare(deployment: Deployment): () => void {
    const tables = TABLE_TYPES.flatMap((type) =>
      deployment.build(type, (table) => ({ table, define: this.#define(table) })),
    );
    return () => {
      const gone = this.#declared.filter((name) => !tables.some(({ table }) => table.name === name));
      // A test may have deleted the table already.
      for (const TableName of gone) this.#engine.call('DeleteTable', { TableName }).catch(() => {});
      this.#declared = tables.map(({ table }) => table.name);
      this.#streams = new Map(
        tables.flatMap(({ table }) => (table.attributes.StreamArn ? [[table.name, this.streamOf(table)]] : [])),
      );
      for (const { define } of tables) define();
    };
  }

  /** The stream that a table will have once its deployment is in effect. A new view type makes a new one. */
  streamOf(table: Resource): TableStream {
    const { StreamViewType } = table.properties.StreamSpecification;
    const current = this.#streams.get(table.name);
    const kept = current?.viewType === StreamViewType ? current : undefined;
    const stream =
      this.#planned.get(table) ?? kept ?? new TableStream(table.attributes.StreamArn as string, StreamViewType);
    this.#planned.set(table, stream);
    return stream;
  }

  #define(table: Resource): () => void {
    const { name, properties } = table;
    const { StreamSpecification: stream, TimeToLiveSpecification: ttl } = properties;
    const indexes = properties.GlobalSecondaryIndexes?.map(({ IndexName, KeySchema, Projection }: Json) => {
      const types = KeySchema.map(({ KeyType }: Json) => KeyType);
      if (new Set(types).size < types.length) throw new Unsupported(`its index ${IndexName} has a multi-attribute key`);
      return { IndexName, KeySchema, Projection };
    });
    this.#tables.set(name, table);
    const input = {
      TableName: name,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: properties.KeySchema,
      AttributeDefinitions: properties.AttributeDefinitions,
      GlobalSecondaryIndexes: indexes,
      LocalSecondaryIndexes: properties.LocalSecondaryIndexes,
      StreamSpecification: stream && { StreamEnabled: true, StreamViewType: stream.StreamViewType },
    };
    return this.#engine.defineTable(input, isTrue(ttl?.Enabled) ? ttl.AttributeName : undefined);
  }

  /** Removes what has outlived its TTL or the stream's retention. */
  expire(): void {
    for (const stream of this.#streams.values()) stream.trim(this.#context.clock.now());
    this.#engine.expireItems();
  }

  permissions({ action, input }: Request): Permission[] {
    const on = (name: string, { TableName, IndexName, Key, Item }: Json): Permission => ({
      action: `dynamodb:${name}`,
      resource: TableName ? this.#arn(tableName(TableName)) + (IndexName ? `/index/${IndexName}` : '') : '*',
      context: {
        'dynamodb:EnclosingOperation': action.startsWith('Transact') ? action : undefined,
        'dynamodb:LeadingKeys': this.#partitionKey(tableName(TableName), Key ?? Item),
      },
    });
    if (input.RequestItems) {
      return Object.entries<Json>(input.RequestItems).flatMap(([TableName, requests]) =>
        asList<Json>(requests?.Keys?.map((Key: Json) => ({ Key })) ?? requests).map((each) =>
          on(action, { TableName, ...(each?.PutRequest ?? each?.DeleteRequest ?? each) }),
        ),
      );
    }
    if (!Array.isArray(input.TransactItems)) return [on(action, input)];
    return input.TransactItems.flatMap((item: Json) =>
      INNER_ACTIONS.filter((kind) => item[kind]).map((kind) => on(`${kind}Item`, item[kind])),
    );
  }

  async call({ action, input, usage, entryErrors }: Request): Promise<Json> {
    if (entryErrors) return this.#writeSome(input, entryErrors, usage);
    const output = await this.#engine.call(action, input, usage);
    // The template's stream ARN was fixed before the table existed.
    const stream = action === 'DescribeTable' && this.#streams.get(output.Table.TableName);
    if (stream)
      Object.assign(output.Table, { LatestStreamArn: stream.arn, LatestStreamLabel: stream.arn.split('/')[3] });
    return output;
  }

  async #writeSome(input: Json, entryErrors: (string | undefined)[], usage: Request['usage']): Promise<Json> {
    const RequestItems: Record<string, Json[]> = {};
    const UnprocessedItems: Record<string, Json[]> = {};
    let index = 0;
    for (const [name, requests] of Object.entries<Json[]>(input.RequestItems)) {
      for (const request of requests) {
        const side = entryErrors[index++] ? UnprocessedItems : RequestItems;
        side[name] = [...(side[name] ?? []), request];
      }
    }
    const any = Object.keys(RequestItems).length > 0;
    return {
      ...(any && (await this.#engine.call('BatchWriteItem', { ...input, RequestItems }, usage))),
      UnprocessedItems,
    };
  }

  #partitionKey(name: string, item: Json): string | undefined {
    const value = item?.[this.#tables.get(name)?.properties.KeySchema[0].AttributeName];
    return value?.S ?? value?.N ?? value?.B;
  }

  #arn(name: string): string {
    const { region, account } = this.#context;
    return this.#tables.get(name)?.arn ?? `arn:aws:dynamodb:${region}:${account}:table/${name}`;
  }
}
