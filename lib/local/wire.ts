/** JSON from a template or a request. The service that reads it checks its shape. */
// biome-ignore lint/suspicious/noExplicitAny: the shapes belong to AWS and are checked at run time
export type Json = any;

export const DEFAULT_ACCOUNT = '000000000000';
export const DEFAULT_REGION = 'us-east-1';

/** An error as a service sends it. `name` is the error code, and `fields` are the body's other members. */
export class ServiceError extends Error {
  constructor(
    name: string,
    message: string,
    readonly status = 400,
    readonly fields: Record<string, Json> = {},
  ) {
    super(message);
    this.name = name;
  }
}

export function unsupportedAction(service: string, action: string): ServiceError {
  return new ServiceError('UnsupportedOperation', `The local runtime does not support ${service} ${action}.`);
}

export function invalid(message: string): ServiceError {
  return new ServiceError('ValidationException', message);
}

/** Templates and policies write a list of one as the bare value. */
export function asList<T>(value: T | T[] | undefined): T[] {
  if (value === undefined) return [];
  return Array.isArray(value) ? value : [value];
}

export function isObject(value: unknown): value is Record<string, Json> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value of a JSON text, or undefined if it is not JSON. */
export function tryParse(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Templates write some objects as JSON text. */
export const parsed = (value: Json): Json => (typeof value === 'string' ? JSON.parse(value) : value);

/** Templates write some booleans as text. */
export const isTrue = (value: Json): boolean => String(value) === 'true';

export const asUuid = (hex: string): string => hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
