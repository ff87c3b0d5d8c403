import { setTimeout as delay } from 'node:timers/promises';
import type { Resource } from '../cloudformation/deployment.js';
import type { Context, Permission, Request, Service } from '../service.js';
import type { Json } from '../wire.js';
import { tableName } from './catalog.js';
import { createDynamoEngine, type DynamoEngine } from './engine.js';
import { TableStream } from './stream.js';

const INNER_ACTIONS = ['Put', 'Update', 'Delete', 'ConditionCheck', 'Get'];
/** About what a transaction takes on AWS. */
const TRANSACTION_MS = 10;

export class DynamoService implements Service {
  readonly #context: Context;
  readonly #engine: DynamoEngine;
  readonly #arns = new Map<string, string>();
  readonly #streams = new Map<string, TableStream>();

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

  async createTable({ name, arn, attributes, properties }: Resource): Promise<void> {
    const { StreamSpecification: stream, TimeToLiveSpecification: ttl } = properties;
    const withoutCapacity = ({ IndexName, KeySchema, Projection }: Json): Json => ({
      IndexName,
      KeySchema,
      Projection,
    });
    this.#arns.set(name, arn);
    await this.#engine.call('CreateTable', {
      TableName: name,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: properties.KeySchema,
      AttributeDefinitions: properties.AttributeDefinitions,
      GlobalSecondaryIndexes: properties.GlobalSecondaryIndexes?.map(withoutCapacity),
      LocalSecondaryIndexes: properties.LocalSecondaryIndexes,
      StreamSpecification: stream && { StreamEnabled: true, StreamViewType: stream.StreamViewType },
    });
    if (ttl?.Enabled) await this.#engine.call('UpdateTimeToLive', { TableName: name, TimeToLiveSpecification: ttl });
    if (stream) this.#streams.set(name, new TableStream(attributes.StreamArn as string, stream.StreamViewType));
  }

  stream(arn: string): TableStream | undefined {
    return [...this.#streams.values()].find((stream) => stream.arn === arn);
  }

  /** Removes what has outlived its TTL or the stream's retention. */
  expire(): void {
    for (const stream of this.#streams.values()) stream.trim(this.#context.clock.now());
    this.#engine.expireItems();
  }

  permissions({ action, input }: Request): Permission[] {
    const on = (name: string, { TableName, IndexName }: Json): Permission => ({
      action: `dynamodb:${name}`,
      resource: TableName ? this.#arn(tableName(TableName)) + (IndexName ? `/index/${IndexName}` : '') : '*',
      context: action.startsWith('Transact') ? { 'dynamodb:EnclosingOperation': action } : {},
    });
    if (input.RequestItems) return Object.keys(input.RequestItems).map((TableName) => on(action, { TableName }));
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

  #arn(name: string): string {
    const { region, account } = this.#context;
    return this.#arns.get(name) ?? `arn:aws:dynamodb:${region}:${account}:table/${name}`;
  }
}
