// The cases use short names, such as `Table` and `missing`, which in a real account could be somebody's. So every
// name in a request gets the stack's prefix on its way out.

const NAMING = new Set([
  'Bucket',
  'ClientRequestToken',
  'EventBusName',
  'FunctionName',
  'Name',
  'Names',
  'Path',
  'QueueName',
  'SecretId',
  'TableName',
]);

export const prefixOf = (stackName: string): string => `${stackName}-`;

const isPlain = (value: unknown): boolean => value?.constructor === Object;
const mapEntries = (object: object, change) => Object.fromEntries(Object.entries(object).map(change));

export function withPrefix(input, prefix: string, field = '') {
  if (Array.isArray(input)) return input.map((each) => withPrefix(each, prefix, field));
  if (field === 'RequestItems') return mapEntries(input, ([table, requests]) => [prefix + table, requests]);
  if (isPlain(input)) return mapEntries(input, ([key, value]) => [key, withPrefix(value, prefix, key)]);
  const isName = NAMING.has(field) && typeof input === 'string' && !input.startsWith('arn:');
  // A parameter's name starts with a slash.
  return isName ? input.replace(/^\/?/, `$&${prefix}`) : input;
}

export function withoutPrefix(shown, prefix: string) {
  if (Array.isArray(shown)) return shown.map((each) => withoutPrefix(each, prefix));
  if (isPlain(shown)) return mapEntries(shown, ([key, value]) => [key, withoutPrefix(value, prefix)]);
  return typeof shown === 'string' ? shown.replaceAll(prefix, '') : shown;
}
