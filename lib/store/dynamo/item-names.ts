import type { Put, TransactWriteItem, Update } from '@aws-sdk/client-dynamodb';
import type { Item } from './table.js';
import type { Action } from './transaction.js';

function partsOf(action: Action): Partial<Put & Update> {
  const { Put, Update, Delete, ConditionCheck } = action as TransactWriteItem;
  return Put ?? Update ?? Delete ?? ConditionCheck ?? {};
}

export function tableOf(action: Action): string {
  return partsOf(action).TableName as string;
}

/** The action's condition with the values that it uses, for comparing with another's. */
export function conditionOf(action: Action): unknown[] {
  const { ConditionExpression = '', ExpressionAttributeValues: values } = partsOf(action);
  return [ConditionExpression, ConditionExpression.match(/:\w+/g)?.map((name) => values?.[name])];
}

/** A text that is the same for all actions on one item. Nothing if `item` lacks one of `keyNames`. */
export function itemName(table: string, keyNames: readonly string[], item: Item): string | undefined {
  let name = table;
  for (const keyName of keyNames) {
    const { S, N, B } = item[keyName] ?? {};
    const value = S ?? N ?? (B && Buffer.from(B).toString('base64'));
    if (value === undefined) return undefined;
    const type = (B && 'B') ?? (N ? 'N' : 'S');
    // With the attribute and its type, or a key that DynamoDB would refuse could be merged into a valid one's sum.
    name += ` ${keyName.length}:${keyName} ${type}${value.length}:${value}`;
  }
  return name;
}

/** Tells which item an action is on. A `Put` does not say what its key is, so that is learnt from other actions. */
export class TableKeys {
  readonly #keyNames = new Map<string, readonly string[]>();

  /** For an outbox or an inbox. */
  addOwnTable(table: string): void {
    this.#keyNames.set(table, ['pk']);
  }

  /** The name of each action's item, or nothing for a `Put` on a table whose key is not known. */
  itemsOf(actions: readonly Action[]): (string | undefined)[] {
    const parts = actions.map(partsOf);
    for (const { TableName = '', Key } of parts) if (Key) this.#keyNames.set(TableName, Object.keys(Key).sort());
    return parts.map(({ TableName = '', Key, Item }) => {
      const keyNames = this.#keyNames.get(TableName);
      return keyNames && itemName(TableName, keyNames, Key ?? Item ?? {});
    });
  }
}
