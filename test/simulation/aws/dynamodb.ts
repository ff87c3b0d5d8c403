import { createDynamoEngine, type DynamoEngine, type ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import { cancellation } from '../../../lib/local/dynamodb/transactions.js';
import { type Json, ServiceError } from '../../../lib/local/wire.js';
import { AGGREGATE_INDEX, ATTENTION_INDEX, OPEN_INDEX, TTL_ATTRIBUTE } from '../../../lib/store/dynamo/schema.js';
import { tableDefinition } from '../../support/tables.js';
import type { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import { LaggingIndex } from './indexes.js';
import type { Service } from './network.js';

const TABLES = { outbox: [OPEN_INDEX, AGGREGATE_INDEX], inbox: [ATTENTION_INDEX], domain: [] };
const NEVER_HOLDS = {
  ConditionCheck: { TableName: 'domain', Key: { pk: { S: 'never' } }, ConditionExpression: 'attribute_exists(pk)' },
};

/** The embedded runtime's engine, with the faults that are DynamoDB's own. */
export class Dynamo implements Service {
  /** The items as they stand, by table and key. */
  readonly tables = {
    outbox: new Map<string, Item>(),
    inbox: new Map<string, Item>(),
    domain: new Map<string, Item>(),
  };
  /** Each is told all that one request changed. TTL has no `caller`. */
  readonly watchers: { watch(changes: readonly ItemChange[], caller?: Process): void }[] = [];
  readonly #engine: DynamoEngine;
  readonly #indexes: LaggingIndex[];
  #changes: ItemChange[] = [];

  /** `lagOf` gives how much later than usual a change shows in an index. */
  constructor(
    private readonly world: World,
    private readonly lagOf: (change: ItemChange) => number = () => 0,
  ) {
    this.#engine = createDynamoEngine({
      now: () => world.now,
      // A transaction holds its items for a while, and others on them are cancelled.
      transactionTime: () =>
        new Promise((resolve) => (world.stormy ? world.scheduler.after(2 * world.latency(), resolve) : resolve())),
    });
    this.#engine.onChange((change) => this.#changes.push(change));
    this.#indexes = Object.values(TABLES).flatMap((indexes) => indexes.map((index) => new LaggingIndex(world, index)));
    for (const [TableName, indexes] of Object.entries(TABLES)) {
      this.#engine.call('CreateTable', tableDefinition(TableName, indexes));
      const TimeToLiveSpecification = { Enabled: true, AttributeName: TTL_ATTRIBUTE };
      this.#engine.call('UpdateTimeToLive', { TableName, TimeToLiveSpecification });
    }
  }

  call(action: string, input: Json, caller: Process): Json {
    if (action === 'Query') {
      const index = this.#indexes.find(({ schema }) => schema.name === input.IndexName);
      return index?.query(input) ?? this.#engine.call(action, input);
    }
    if (action === 'BatchWriteItem') return this.#writeSome(input, caller);
    if (/^(TransactWriteItems|PutItem|UpdateItem)$/.test(action) && this.world.strikes('conflict')) {
      if (action === 'TransactWriteItems') return this.#cancel(input);
      throw new ServiceError('TransactionConflictException', 'Transaction is ongoing for the item');
    }
    return this.#apply(action, input, caller);
  }

  expire(): void {
    this.#engine.expireItems(() => !this.world.strikes('lateTtl'));
    this.world.reach('item expired', this.#changes.length);
    this.#report();
  }

  #apply(action: string, input: Json, caller: Process): Promise<Json> {
    const answer = this.#engine.call(action, input);
    this.#report(caller);
    if (action !== 'TransactWriteItems') return answer;
    return answer.then(
      (output) => {
        this.#report(caller);
        return output;
      },
      (error) => {
        if (error.message.includes('TransactionConflict')) this.world.reach('transactions overlapped');
        throw error;
      },
    );
  }

  #report(caller?: Process): void {
    const changes = this.#changes;
    if (changes.length === 0) return;
    this.#changes = [];
    for (const change of changes) {
      const { tableName, keys, newItem } = change;
      if (newItem) this.tables[tableName].set(keys.pk.S, newItem);
      else this.tables[tableName].delete(keys.pk.S);
      if (change.expired) this.world.log?.(`TTL removes ${keys.pk.S}`);
      const lag = this.lagOf(change);
      for (const index of this.#indexes) index.follow(change, lag);
    }
    for (const watcher of this.watchers) watcher.watch(changes, caller);
  }

  /** One action meets a conflict or a throttle, which hides its own condition. The others report theirs truly. */
  async #cancel({ TransactItems }: Json): Promise<never> {
    const { random } = this.world;
    const error = await this.#engine
      .call('TransactWriteItems', { TransactItems: [...TransactItems, NEVER_HOLDS] })
      .catch((thrown) => thrown);
    const reasons = error.fields.CancellationReasons?.slice(0, -1);
    if (!reasons) throw error;
    reasons[random.between(0, reasons.length - 1)] = { Code: random.pick(['TransactionConflict', 'ThrottlingError']) };
    throw cancellation(reasons);
  }

  async #writeSome({ RequestItems }: Json, caller: Process): Promise<Json> {
    const left = RequestItems.outbox.filter(() => this.world.strikes('unprocessedItem'));
    const taken = RequestItems.outbox.filter((request: Json) => !left.includes(request));
    if (left.length > 0) caller.setbacks++;
    if (taken.length === 0) throw new ServiceError('ProvisionedThroughputExceededException', 'Rate exceeded');
    const { UnprocessedItems } = await this.#apply('BatchWriteItem', { RequestItems: { outbox: taken } }, caller);
    if (UnprocessedItems.outbox?.length > 0 && left.length === 0) caller.setbacks++;
    left.push(...(UnprocessedItems.outbox ?? []));
    return { UnprocessedItems: left.length > 0 ? { outbox: left } : {} };
  }
}
