import { isObject, type Json } from '../wire.js';
import { copy } from './item.js';

const MAX_ENTRIES = 1000;
const ACTIONS = new Set(['GetItem', 'PutItem', 'UpdateItem', 'DeleteItem', 'Query']);
/** The parser checks the values of these operators, and only the types of all others. */
const VALUE_DEPENDENT = /between|attribute_type/i;
const BOUNDS = /between (:\w+) and (:\w+)/i;
/** A number within DynamoDB's range, spelled as it is stored. */
const PLAIN_NUMBER = /^(0|-?[1-9]\d{0,19})(\.\d{0,16}[1-9])?$/;

type Builder = (values: Json) => Json;

/** Makes a function that gives a parse tree with other values in place of the named ones, if it holds any of them. */
function builder(node: Json, names: Map<Json, string>): Builder | undefined {
  const name = names.get(node);
  if (name) return (values) => values[name];
  if (typeof node !== 'object' || node === null) return undefined;
  const members = Object.entries(node).flatMap(([key, member]) => {
    const build = builder(member, names);
    return build ? [[key, build] as const] : [];
  });
  if (members.length === 0) return undefined;
  return (values) => {
    const result = Array.isArray(node) ? node.slice() : Object.assign({}, node);
    for (const [key, build] of members) result[key] = build(values);
    return result;
  };
}

/** dynalite sorts an update's sections, and puts each one's result in place of its operand. */
const withOwnSections = (data: Json): Json =>
  Object.assign(
    {},
    data,
    data._updates && {
      _updates: {
        ...data._updates,
        sections: data._updates.sections.map((section: Json) => Object.assign({}, section)),
      },
    },
  );

const isPlainMap = (map: Json): boolean => isObject(map) && Object.values(map).every(isPlain);

/** Whether validation would surely accept an attribute value, and leave it as it is. */
function isPlain(value: Json): boolean {
  if (!isObject(value) || Object.keys(value).length !== 1) return false;
  if (typeof value.S === 'string' || typeof value.BOOL === 'boolean' || value.NULL === true) return true;
  if (typeof value.N === 'string') return PLAIN_NUMBER.test(value.N);
  return Array.isArray(value.L) ? value.L.every(isPlain) : isPlainMap(value.M);
}

/** Whether a query is valid or not whatever its values are. Only numbers in order are sure to pass as its bounds. */
function isPlainQuery(query: Json, values: Json): boolean {
  const keys = query.KeyConditionExpression;
  if (typeof keys !== 'string' || query.ExclusiveStartKey || VALUE_DEPENDENT.test(query.FilterExpression)) return false;
  const [bounds, low = '', high = ''] = BOUNDS.exec(keys) ?? [];
  if (!bounds) return !VALUE_DEPENDENT.test(keys);
  return Number(values?.[low]?.N) < Number(values?.[high]?.N);
}

/**
 * Keeps the checked and parsed form of queries and requests for one item, which mostly differ only in their values. dynalite's
 * validation, and its parser that backtracks, otherwise take most of a request's time.
 */
export class RequestCache {
  readonly #builders = new Map<string, Builder>();

  /** All that a request's validation depends on, or undefined if it is not to be kept. */
  keyOf(action: string, input: Json): string | undefined {
    const { Item, Key, ExpressionAttributeValues: values, ...shape } = input;
    if (!ACTIONS.has(action) || shape.Expected || shape.AttributeUpdates) return undefined;
    const plain =
      action === 'Query'
        ? isPlainQuery(shape, values)
        : !VALUE_DEPENDENT.test(shape.ConditionExpression) && isPlainMap(action === 'PutItem' ? Item : Key);
    if (!plain) return undefined;
    if (values !== undefined && !isPlainMap(values)) return undefined;
    let key = action + JSON.stringify(shape) + (values ? '+' : '');
    for (const name in values) key += `${name.length}${name}${Object.keys(values[name])[0]},`;
    return key;
  }

  /** What dynalite's validation would return. */
  get(key: string, { Item, Key, ExpressionAttributeValues }: Json): Json {
    const build = this.#builders.get(key);
    if (!build) return undefined;
    const data = withOwnSections(build(copy(ExpressionAttributeValues)));
    if (data.Item) data.Item = copy(Item);
    else if (data.Key) data.Key = copy(Key);
    return data;
  }

  set(key: string, { ExpressionAttributeValues = {}, ExpressionAttributeNames, ...data }: Json): void {
    if (this.#builders.size >= MAX_ENTRIES) this.#builders.clear();
    const names = new Map(Object.entries(ExpressionAttributeValues).map(([name, value]) => [value, name]));
    const shape = withOwnSections({ ...data, ...(data.Item && { Item: true }), ...(data.Key && { Key: true }) });
    this.#builders.set(key, builder(shape, names) ?? (() => shape));
  }
}
