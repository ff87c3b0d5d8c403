import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import type { EventDefinition } from '../events/definition.js';

/** A name as one file name on any system, whatever it holds. */
function fileName(name: string): string {
  return encodeURIComponent(name).replace(/^\.|\*/g, (character) => (character === '.' ? '%2E' : '%2A'));
}

export function sourceFolder(directory: string, source: string): string {
  return join(directory, fileName(source));
}

export function schemaPath(directory: string, { source, type, schemaVersion }: EventDefinition): string {
  return join(sourceFolder(directory, source), `${fileName(type)}.v${schemaVersion}.schema.json`);
}

export function fixturesFolder(directory: string, source: string): string {
  return join(sourceFolder(directory, source), 'fixtures');
}

export function subscriptionPath(directory: string, storedName: string): string {
  return join(directory, 'subscriptions', `${fileName(storedName)}.subscription.json`);
}

/** Without hidden ones, such as .gitkeep. */
function entriesOf(folder: string): string[] {
  const names = statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder).sort() : [];
  return names.filter((name) => !name.startsWith('.')).map((name) => join(folder, name));
}

export function filesUnder(folder: string): string[] {
  return entriesOf(folder).flatMap((path) => (statSync(path).isDirectory() ? filesUnder(path) : [path]));
}

/** The published schemas of every source. */
export function schemaFiles(directory: string): string[] {
  return entriesOf(directory)
    .flatMap(entriesOf)
    .filter((path) => /\.schema\.json$/i.test(path));
}

export function subscriptionFiles(directory: string): string[] {
  return entriesOf(join(directory, 'subscriptions')).filter((path) => /\.subscription\.json$/i.test(path));
}

export function readJson(path: string, fix: string): Record<string, unknown> {
  const bytes = readFileSync(path);
  let why = 'is not UTF-8. Save it as UTF-8.';
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    why = `is not a JSON object. ${fix}`;
    const value: unknown = JSON.parse(text);
    if (isRecord(value)) return value;
  } catch {
    // The parser's message would quote a payload.
  }
  throw new OutboxError('INVALID_ARGUMENT', `${path} ${why}`);
}

export function writeJson(path: string, value: unknown): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`);
}
