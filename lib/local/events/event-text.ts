import type { Json } from '../wire.js';

const sent = new WeakMap<object, string>();

/** Keeps the text of a detail that parsing may have changed: EventBridge delivers a 64-bit id as it was sent. */
export function keepDetail(event: object, text: string): void {
  if (/[\d.]{16}/.test(text)) sent.set(event, text);
}

/** The JSON of an event, or of a part of one. */
export function textOf(value: Json): string {
  const detail = sent.get(value);
  if (detail === undefined) return JSON.stringify(value);
  return `${JSON.stringify({ ...value, detail: undefined }).slice(0, -1)},"detail":${detail}}`;
}
