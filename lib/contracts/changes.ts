import stringify from 'safe-stable-stringify';
import type { Shape } from './shapes.js';

export interface Change {
  /** From the value that was compared. */
  readonly path: string;
  readonly text: string;
  readonly breaks: boolean;
}

export const breaking = (text: string): Change => ({ path: '', text, breaks: true });
export const allowed = (text: string): Change => ({ path: '', text, breaks: false });
export const breaks = (changes: readonly Change[]): boolean => changes.some((change) => change.breaks);
export const under = (step: string, changes: readonly Change[]): Change[] =>
  changes.map((change) => ({ ...change, path: step + change.path }));

export function show(value: unknown): string {
  const text = stringify(value) ?? 'nothing';
  return text.length > 60 ? `${text.slice(0, 57)}...` : text;
}

export function differences(name: string, before: unknown, after: unknown): Change[] {
  if (stringify(before) === stringify(after)) return [];
  return [breaking(`changed its ${name} from ${show(before)} to ${show(after)}`)];
}

/** Says which members came and went, since a long list would be cut short before the difference. */
function enumDifferences(before: unknown[], after: unknown[]): Change[] {
  const missing = (from: unknown[], others: unknown[]): unknown[] => {
    const texts = new Set(others.map((value) => stringify(value)));
    return from.filter((value) => !texts.has(stringify(value)));
  };
  return Object.entries({ lost: missing(before, after), gained: missing(after, before) })
    .filter(([, members]) => members.length > 0)
    .map(([verb, members]) => breaking(`changed its enum, which ${verb} ${show(members)}`));
}

export function factDifferences({ facts: before }: Shape, { facts: after }: Shape): Change[] {
  if (before.integer !== after.integer && !before.enum && !after.enum) {
    return differences('type', before.integer ? 'integer' : 'number', after.integer ? 'integer' : 'number');
  }
  return Object.keys({ ...before, ...after }).flatMap((name) =>
    name === 'enum' && before.enum && after.enum
      ? enumDifferences(before.enum as unknown[], after.enum as unknown[])
      : differences(name, before[name], after[name]),
  );
}
