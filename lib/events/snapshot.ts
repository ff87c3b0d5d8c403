import { types } from 'node:util';
import { isPlain, isSparse } from './json.js';
import { LIMITS } from './limits.js';

function copy(value: unknown, depth: number, copies: Map<unknown, unknown>): unknown {
  // What is deeper, or sparse, is refused at the commit, and could exhaust the stack or the heap here.
  if (typeof value !== 'object' || value === null || depth > 2 * LIMITS.depth) return value;
  if (copies.has(value)) return copies.get(value);
  const isList = Array.isArray(value);
  if (!isList && !isPlain(value)) return copyBuiltIn(value, depth, copies);
  if (isList && isSparse(value)) return value;
  const result = (isList ? value.slice() : { ...value }) as Record<PropertyKey, unknown>;
  copies.set(value, result);
  for (const key of isList ? value.keys() : Object.keys(result)) {
    if (typeof result[key] === 'object') result[key] = copy(result[key], depth + 1, copies);
  }
  return result;
}

function copyBuiltIn(value: object, depth: number, copies: Map<unknown, unknown>): unknown {
  const remember = <T>(result: T): T => {
    copies.set(value, result);
    return result;
  };
  if (value instanceof Set) return remember(new Set(value));
  if (value.constructor === Date) return new Date(value as Date);
  // Buffer's own slice would share the memory.
  if (types.isTypedArray(value)) return remember(Uint8Array.prototype.slice.call(value));
  if (value.constructor !== Map) return value;
  const map = remember(new Map());
  for (const [key, member] of value as Map<unknown, unknown>) map.set(key, copy(member, depth + 1, copies));
  return map;
}

/**
 * Copies plain objects, arrays, sets, maps, dates and typed arrays, so that a caller who goes on changing theirs does
 * not change what is committed. Unlike `structuredClone` it leaves other instances and functions for a schema to judge.
 */
export function snapshot<T>(value: T): T {
  return copy(value, 0, new Map()) as T;
}
