import { SECOND } from '../../../lib/base/time.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Json } from '../../../lib/local/wire.js';
import type { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import type { Dynamo } from './dynamodb.js';
import type { Service } from './network.js';

interface Place {
  readonly table: string;
  readonly pk: string;
}

const idOf = ({ table, pk }: Place) => `${table}/${pk}`;
const placeOf = (table: string, { Key, Item }: Json): Place => ({ table, pk: (Key ?? Item).pk.S });

/** The items that a request writes or checks. */
function placesOf(action: string, input: Json): Place[] {
  if (/^(Put|Update|Delete)Item$/.test(action)) return [placeOf(input.TableName, input)];
  const only = (entry: Json): Json => Object.values(entry).find(Boolean);
  if (action === 'TransactWriteItems') return input.TransactItems.map(only).map((one) => placeOf(one.TableName, one));
  if (action !== 'BatchWriteItem') return [];
  return Object.entries<Json[]>(input.RequestItems).flatMap(([table, all]) =>
    all.map((one) => placeOf(table, only(one))),
  );
}

/**
 * DynamoDB commits a transaction's items one by one, and answers after the last. Until then `BatchGetItem`, or two
 * `GetItem` in a row, can find one item new and another old, even if strongly consistent. A write never acts on the
 * old item: here the commit reaches it just before.
 */
export class HalfCommits implements Service {
  /** The items that a commit has yet to reach, as they were. */
  readonly #behind = new Map<string, { readonly item?: Item }>();

  constructor(
    private readonly world: World,
    private readonly dynamo: Dynamo,
  ) {}

  call(action: string, input: Json, caller: Process): Json {
    if (this.#behind.size > 0) {
      if (action === 'GetItem') return this.#get(input, caller);
      if (action === 'BatchGetItem') return this.#getMany(input, caller);
      for (const place of placesOf(action, input)) this.#behind.delete(idOf(place));
    }
    if (action === 'TransactWriteItems' && this.world.strikes('halfCommit')) return this.#commitSlowly(input, caller);
    return this.dynamo.call(action, input, caller);
  }

  async #commitSlowly(input: Json, caller: Process): Promise<Json> {
    const { world, dynamo } = this;
    const itemAt = ({ table, pk }: Place): Item | undefined => dynamo.tables[table].get(pk);
    const places = placesOf('TransactWriteItems', input).filter(() => world.random.chance(0.6));
    const late = places.map((place) => ({ place, item: itemAt(place) }));
    const output = await dynamo.call('TransactWriteItems', input, caller);
    const changed = late.filter(({ place, item }) => itemAt(place) !== item);
    for (const entry of changed) this.#behind.set(idOf(entry.place), entry);
    world.log?.(`reads do not yet see the commit of ${changed.map(({ place }) => place.pk).join(' ')}`);
    await new Promise<void>((resolve) => world.scheduler.after(world.random.scale(20, 2 * SECOND), resolve));
    for (const entry of changed)
      if (this.#behind.get(idOf(entry.place)) === entry) this.#behind.delete(idOf(entry.place));
    return output;
  }

  #oldAt(table: string, Key: Json) {
    const old = this.#behind.get(idOf(placeOf(table, { Key })));
    if (old) this.world.reach('read saw half a transaction');
    return old && { item: structuredClone(old.item) };
  }

  #get(input: Json, caller: Process): Json {
    const old = this.#oldAt(input.TableName, input.Key);
    return old ? { Item: old.item } : this.dynamo.call('GetItem', input, caller);
  }

  async #getMany(input: Json, caller: Process): Promise<Json> {
    const output = await this.dynamo.call('BatchGetItem', input, caller);
    for (const [table, { Keys }] of Object.entries<Json>(input.RequestItems)) {
      for (const Key of Keys) {
        const old = this.#oldAt(table, Key);
        if (!old) continue;
        const others = output.Responses[table].filter(({ pk }: Item) => pk.S !== Key.pk.S);
        output.Responses[table] = old.item ? [...others, old.item] : others;
      }
    }
    return output;
  }
}
