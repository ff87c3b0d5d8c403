import { isDeepStrictEqual } from 'node:util';
import { once } from '../base/once.js';
import type { AwsClient } from '../base/requests.js';
import { Dynalite } from '../local/dynamodb/dynalite.js';
import { findInstalled } from '../local/packages.js';
import { TableKeys, tableOf } from '../store/dynamo/item-names.js';
import type { Action } from '../store/dynamo/transaction.js';

const OPERATIONS = { Put: 'PutItem', Update: 'UpdateItem', Delete: 'DeleteItem', ConditionCheck: 'DeleteItem' };

const engine = /* @__PURE__ */ once(() => {
  if (findInstalled('dynalite')) return new Dynalite();
  console.warn("The expressions of a handler's writes are not checked, since dynalite is not installed.");
  return undefined;
});

function asOnTheWire(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  return original instanceof Uint8Array ? Buffer.from(original).toString('base64') : value;
}

/** Why DynamoDB would refuse the action on any table: a reserved word, bad syntax, an unused name, and so on. */
function flawOf(action: Action): string | undefined {
  const [kind, fields] = Object.entries(action)[0] as [keyof typeof OPERATIONS, object];
  // A test may name its table anything.
  const input = JSON.parse(JSON.stringify({ ...fields, TableName: 'table' }, asOnTheWire));
  try {
    engine()?.validate(OPERATIONS[kind], input);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

function flawsOf(actions: readonly Action[], ownTables: readonly string[]): (string | undefined)[] {
  const items = new TableKeys().itemsOf(actions);
  return actions.map((action, position) => {
    if (ownTables.includes(tableOf(action))) return undefined;
    const item = items[position];
    // A `Put` does not say what its key is. Unless another action does, only its twin is known to be on its item.
    const first = item ? items.indexOf(item) : actions.findIndex((other) => isDeepStrictEqual(other, action));
    return first < position ? 'Transaction request cannot include multiple operations on one item' : flawOf(action);
  });
}

/**
 * A DynamoDB with no tables. It finds nothing, stores nothing, and refuses each transaction that DynamoDB would refuse
 * whatever the tables held. It marshals as `like` does, and trusts the package's own actions on `ownTables`.
 */
export function dryDynamoDb(like: AwsClient | undefined, ownTables: readonly string[]): AwsClient {
  async function send({ input }: { input: { TransactItems?: Action[] } }): Promise<object> {
    const flaws = flawsOf(input.TransactItems ?? [], ownTables);
    if (!flaws.some(Boolean)) return {};
    throw Object.assign(new Error(flaws.find(Boolean)), {
      name: 'TransactionCanceledException',
      CancellationReasons: flaws.map((Message) => ({ Code: Message ? 'ValidationError' : 'None', Message })),
    });
  }
  return Object.assign({ send }, { config: (like as { config?: object } | undefined)?.config });
}
