import { Token } from 'aws-cdk-lib';
import { checkKeys, isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';

/** What a prop must be, for callers that no compiler has checked. */
export type Kind = readonly [what: string, fits: (value: unknown) => boolean];

/** A kind for every prop, or for each of its own props. The compiler finds one that is missing. */
export type Kinds<Props> = { readonly [Name in keyof Props]-?: Kind | Kinds<NonNullable<Props[Name]>> };

export const FLAG: Kind = ['true or false', (value) => typeof value === 'boolean'];
export const NAME: Kind = ['a name', (value) => typeof value === 'string' && value !== ''];
export const COUNT: Kind = [
  'a whole number of 1 or more',
  (value) => typeof value === 'number' && (Token.isUnresolved(value) || (Number.isInteger(value) && value >= 1)),
];
/** For a prop whose range is among the construct's requirements. */
export const NUMBER: Kind = ['a number', (value) => typeof value === 'number'];
export const DURATION = having('toSeconds', 'a Duration of aws-cdk-lib');
export const BUS = having('eventBusArn', 'an event bus');
/** For a prop that has a check of its own, with better advice. */
export const CHECKED_ELSEWHERE: Kind = ['', () => true];

/** By a member and not by class, since an app may have several copies of the CDK. */
export function having(member: string, what: string): Kind {
  return [what, (value) => isRecord(value) && member in value];
}

export function oneOf(values: readonly unknown[], what: string): Kind {
  return [what, (value) => values.includes(value)];
}

export function listOf([what, fits]: Kind): Kind {
  return [`a list, each ${what}`, (value) => Array.isArray(value) && value.every(fits)];
}

export function either(...kinds: Kind[]): Kind {
  return [kinds.map(([what]) => what).join(', or '), (value) => kinds.some(([, fits]) => fits(value))];
}

function shown(value: unknown): string {
  if (typeof value === 'string') return `the text ${JSON.stringify(value.slice(0, 64))}`;
  if (Array.isArray(value)) return 'another list';
  return Object(value) === value ? 'another kind of object' : String(value);
}

/** Refuses a prop that is misspelt or of the wrong kind: `preciseTimers: 'false'` must not turn them on. */
export function checkProps<Props>(owner: string, props: Props, kinds: Kinds<Props>): void {
  checkKeys(props, Object.keys(kinds), owner, 'INVALID_CONFIG');
  for (const [name, kind] of Object.entries<Kind | object>(kinds)) {
    const path = `${owner}.${name}`;
    const value = props[name as keyof Props];
    if (value === undefined) continue;
    if (!Array.isArray(kind)) checkProps<unknown>(path, value, kind);
    else if (!kind[1](value)) {
      throw new OutboxError('INVALID_CONFIG', `${path} must be ${kind[0]}, and is ${shown(value)}.`, { path });
    }
  }
}
