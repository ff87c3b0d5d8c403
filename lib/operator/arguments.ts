import { OutboxError, type OutboxErrorCode } from '../base/errors.js';

export function badArgument(message: string): OutboxError {
  return new OutboxError('INVALID_ARGUMENT', message);
}

export function checkChoice(name: string, value: unknown, choices: readonly unknown[]): void {
  if (choices.includes(value)) return;
  throw badArgument(`${name} must be one of ${choices.filter((choice) => choice !== undefined).join(', ')}.`);
}

export function checkText(name: string, value: unknown): void {
  if (typeof value !== 'string' || value === '') throw badArgument(`${name} is required, and must be text.`);
}

export function checkTexts(name: string, values: unknown): void {
  if (values === undefined) return;
  if (!Array.isArray(values) || values.length === 0) throw badArgument(`${name} must list one or more.`);
  for (const value of values) checkText(`Each of ${name}`, value);
}

/** A text such as 'false' would count as true. */
export function checkFlags(flags: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(flags)) checkChoice(name, value, [undefined, true, false]);
}

export function checkActor(actor: unknown, code: OutboxErrorCode): void {
  if (actor === undefined || (typeof actor === 'string' && actor.length >= 1 && actor.length <= 256)) return;
  throw new OutboxError(code, 'actor must be text of 1 to 256 characters.');
}
