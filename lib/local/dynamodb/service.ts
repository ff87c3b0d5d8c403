import { setTimeout as delay } from 'node:timers/promises';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { deletedBy } from '../cloudformation/removal.js';
import type { Permission } from '../iam.js';
import { Unsupported } from '../inert.js';
import type { Context, Deployed, Request, Service } from '../service.js';
import { asList, isTrue, type Json } from '../wire.js';
import { createDynamoEngine, type DynamoEngine } from './engine.js';
import { same } from './item.js';
import { TableStream } from './stream.js';
import { tableName } from './table.js';

export const TABLE_TYPES = ['AWS::DynamoDB::Table', 'AWS::DynamoDB::GlobalTable'];
const INNER_ACTIONS = ['Put', 'Update', 'Delete', 'ConditionCheck', 'Get'];
/** About what a transaction takes on AWS. */
const TRANSACTION_MS = 10;

export class DynamoService implements Service, Deployed {
  readonly #context: Context;
  readonly #engine: DynamoEngine;
  readonly #tables = new Map<string, Resource>();
  readonly #planned = new WeakMap<Resource, TableStream>();
  /** By table, the stream that it writes to. */
  readonly #streams = new Map<string, TableStream>();
  /** By table, the stream that its template gave it. A table that is restored under that name does not write to it. */
  readonly #declaredStreams = new Map<string, TableStream>();
  #declared: Resource[] = [];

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
      const old = this.#declared;
      this.#declared = tables.map(({ table }) => table);
      // As under CloudFormation, the update goes on if the table is protected or already gone.
      for (const { name } of deletedBy(this.#declared, old)) {
        this.#engine.call('DeleteTable', { TableName: name }).catch(() => {});
        this.#followStream(name);
      }
      for (const { table, define } of tables) {
        const unchanged = old.some(({ name, properties }) => name === table.name && same(properties, table.properties));
        if (unchanged && this.#engine.describe(table.name)) continue;
        define();
        const stream = table.attributes.StreamArn ? this.streamOf(table) : undefined;
        for (const streams of [this.#streams, this.#declaredStreams]) {
          if (stream) streams.set(table.name, stream);
          else streams.delete(table.name);
        }
        // The template's stream ARN was fixed before the table existed.
        const latest = { LatestStreamArn: stream?.arn, LatestStreamLabel: stream?.arn.split('/')[3] };
        Object.assign(this.#engine.describe(table.name), latest);
      }
    };
  }

  /** The stream of a table that no stack has, such as a restored one. Undefined if there is no such table here. */
  importedStream(arn: string): TableStream | undefined {
    const name = tableName(arn);
    if (!arn.startsWith(`${this.#engine.describe(name)?.TableArn}/`)) return undefined;
    const stream = this.#streams.get(name);
    if (stream?.arn === arn) return stream;
    const fix = stream ? `Its stream is ${stream.arn}` : 'Turn one on with UpdateTable';
    throw new Error(`the table ${name} has no stream ${arn}. ${fix}`);
  }

  /** Starts or ends a table's stream, after a call that may have changed it. */
  #followStream(name: string): void {
    const { StreamSpecification: wanted, LatestStreamArn: arn } = this.#engine.describe(name) ?? {};
    if (!wanted) this.#streams.delete(name);
    else if (this.#streams.get(name)?.arn !== arn) this.#streams.set(name, new TableStream(arn, wanted.StreamViewType));
  }

  /** The stream that a table will have once its deployment is in effect. A new view type makes a new one. */
  streamOf(table: Resource): TableStream {
    const { StreamViewType } = table.properties.StreamSpecification;
    const current = this.#declaredStreams.get(table.name);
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
    // A global table has these settings on each replica.
    const own = asList<Json>(properties.Replicas).find(({ Region }) => Region === table.stack.region) ?? properties;
    const input = {
      TableName: name,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: properties.KeySchema,
      AttributeDefinitions: properties.AttributeDefinitions,
      GlobalSecondaryIndexes: indexes,
      LocalSecondaryIndexes: properties.LocalSecondaryIndexes,
      StreamSpecification: stream && { StreamEnabled: true, StreamViewType: stream.StreamViewType },
      DeletionProtectionEnabled: isTrue(own.DeletionProtectionEnabled),
    };
    const recoverable = isTrue(own.PointInTimeRecoverySpecification?.PointInTimeRecoveryEnabled);
    return this.#engine.defineTable(input, isTrue(ttl?.Enabled) ? ttl.AttributeName : undefined, recoverable);
  }

  trimStreams(): void {
    for (const stream of this.#streams.values()) stream.trim(this.#context.clock.now());
  }

  /** Removes what has outlived its TTL, and counts it. */
  expireItems(): number {
    return this.#engine.expireItems();
  }

  permissions({ action, input }: Request): Permission[] {
    const on = (name: string, { TableName, IndexName, Key, Item, Select }: Json): Permission => ({
      action: `dynamodb:${name}`,
      resource: TableName ? this.#arn(tableName(TableName)) + (IndexName ? `/index/${IndexName}` : '') : '*',
      context: {
        'dynamodb:EnclosingOperation': action.startsWith('Transact') ? action : undefined,
        'dynamodb:LeadingKeys': this.#partitionKey(tableName(TableName), Key ?? Item),
        'dynamodb:Select': Select,
      },
    });
    if (input.RequestItems) {
      return Object.entries<Json>(input.RequestItems).flatMap(([TableName, requests]) =>
        asList<Json>(requests?.Keys?.map((Key: Json) => ({ Key })) ?? requests).map((each) =>
          on(action, { TableName, ...(each?.PutRequest ?? each?.DeleteRequest ?? each) }),
        ),
      );
    }
    if (action.startsWith('RestoreTable')) {
      const source = input.BackupArn ?? this.#arn(tableName(input.SourceTableName ?? input.SourceTableArn));
      return [{ action: `dynamodb:${action}`, resource: source }];
    }
    if (!Array.isArray(input.TransactItems)) return [on(action, input)];
    return input.TransactItems.flatMap((item: Json) =>
      INNER_ACTIONS.filter((kind) => item[kind]).map((kind) => on(`${kind}Item`, item[kind])),
    );
  }

  async call({ action, input, usage, entryErrors }: Request): Promise<Json> {
    if (entryErrors) return this.#writeSome(input, entryErrors, usage);
    const output = await this.#engine.call(action, input, usage);
    if (output.TableDescription) this.#followStream(output.TableDescription.TableName);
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
    const value = item?.[this.#engine.describe(name)?.KeySchema[0].AttributeName];
    return value?.S ?? value?.N ?? value?.B;
  }

  #arn(name: string): string {
    const { region, account } = this.#context;
    return this.#tables.get(name)?.arn ?? `arn:aws:dynamodb:${region}:${account}:table/${name}`;
  }
}
