import { invalid, type Json } from '../wire.js';

/** An item in DynamoDB's typed JSON. */
export type Item = Record<string, Json>;

export interface Entry {
  readonly item: Item;
  readonly size: number;
}

const MAX_DEPTH = 32;

/** The size that DynamoDB bills and limits. dynalite's own measure counts UTF-16 units. */
export function itemSize(item: Item, depth = 1): number {
  let size = 0;
  for (const name in item) size += Buffer.byteLength(name) + valueSize(item[name], depth);
  return size;
}

export function valueSize(value: Json, depth = 1): number {
  if (depth > MAX_DEPTH) throw invalid('Nesting Levels have exceeded supported limits');
  if (value.S !== undefined) return Buffer.byteLength(value.S);
  if (value.N !== undefined) return numberSize(value.N);
  if (value.B !== undefined) return binarySize(value.B);
  if (value.M) return 3 + Object.keys(value.M).length + itemSize(value.M, depth + 1);
  if (value.L) return 3 + sum(value.L, (member) => 1 + valueSize(member, depth + 1));
  if (value.SS) return sum(value.SS, (member) => Buffer.byteLength(member));
  if (value.NS) return sum(value.NS, numberSize);
  if (value.BS) return sum(value.BS, binarySize);
  return 1;
}

function sum(members: Json[], size: (member: Json) => number): number {
  return members.reduce((total: number, member) => total + size(member), 0);
}

function binarySize(base64: string): number {
  return Buffer.byteLength(base64, 'base64');
}

function numberSize(text: string): number {
  const digits = text.replace(/[-.]/g, '').replace(/^0+|0+$/g, '').length;
  return 1 + Math.ceil(digits / 2) + (text.startsWith('-') ? 1 : 0);
}

export function writeUnits(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / 1024));
}

export function readUnits(bytes: number, consistent: boolean | undefined): number {
  return Math.max(1, Math.ceil(bytes / 4096)) * (consistent ? 1 : 0.5);
}

/** Copies JSON without its undefined members. Unlike `structuredClone`, it shares strings. */
export function copy<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copy) as T;
  const result = {} as T;
  for (const name in value) if (value[name] !== undefined) result[name] = copy(value[name]);
  return result;
}

export function same(a: Json, b: Json): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return a === b;
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((name) => same(a[name], b[name]));
}
