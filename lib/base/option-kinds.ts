import { checkKeys, isRecord } from './checks.js';
import { OutboxError, type OutboxErrorCode } from './errors.js';

/** What an option may be, and the end of the sentence "It must be ...". */
export type Kind = readonly [test: (value: unknown) => boolean, wanted: string];

const isFunction = (value: unknown): boolean => typeof value === 'function';

export const TEXT: Kind = [(value) => typeof value === 'string', 'a string'];
export const FLAG: Kind = [(value) => typeof value === 'boolean', 'true or false'];
export const FUNCTION: Kind = [isFunction, 'a function'];
export const COUNT: Kind = [
  (value) => Number.isSafeInteger(value) && Number(value) >= 1,
  'a whole number of 1 or more',
];

export function withMethods(wanted: string, ...names: string[]): Kind {
  return [(value) => names.every((name) => isFunction(Object(value)[name])), wanted];
}

/** An object whose listed members, where they are set, are of their kinds. It may have others. */
export function withMembers(wanted: string, kinds: Readonly<Record<string, Kind>>): Kind {
  const fits = (members: Record<string, unknown>): boolean =>
    Object.entries(kinds).every(([name, [test]]) => members[name] === undefined || test(members[name]));
  return [(value) => isRecord(value) && fits(value), wanted];
}

export const CLIENT: Kind = /* @__PURE__ */ withMethods('an AWS SDK v3 client', 'send');

export const CLIENT_CONFIG: Kind = [
  (value) => isRecord(value) && !('send' in value),
  'an object such as { region }. Give a client as client',
];

export const CLOCK: Kind = /* @__PURE__ */ withMembers('an object with the functions now and sleep', {
  now: FUNCTION,
  sleep: FUNCTION,
});

/** Refuses an option that is unknown, or is set to another kind of value. An option's name is the error's `path`. */
export function checkOptions(
  options: unknown,
  kinds: Readonly<Record<string, Kind>>,
  owner: string,
  code: OutboxErrorCode,
): void {
  checkKeys(options, Object.keys(kinds), owner, code);
  for (const [path, [test, wanted]] of Object.entries(kinds)) {
    const value = (options as Record<string, unknown>)[path];
    if (value !== undefined && !test(value)) throw new OutboxError(code, `${path} must be ${wanted}.`, { path });
  }
}
