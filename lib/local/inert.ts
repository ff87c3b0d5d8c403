import type { Advice, LocalInert } from './types.js';

/** Thrown for what AWS would run and the runtime cannot. It makes a resource inert; any other error refuses the app. */
export class Unsupported extends Error {}

export const OPTION_ADVICE: Advice = {
  value: (name) => `Give it in startLocal's values: { '${name}': ... }`,
  standIn: (path) => `Give a stand-in in startLocal's functions: { '${path}': handler }`,
  otherPort: 'Give another port, or none',
};

export const UNKNOWN_TYPE = 'the local runtime does not run this type';

export const describeInert = ({ path, type, reason }: LocalInert): string => `${path} (${type}) is inert: ${reason}.`;

export function refuseInert(inert: readonly LocalInert[]): void {
  if (inert.length === 0) return;
  const lines = inert.map(({ type, path, reason }) => `\n  ${type} at ${path}: ${reason}.`);
  const types = new Set(inert.filter(({ reason }) => reason === UNKNOWN_TYPE).map(({ type }) => `'${type}'`));
  const ignore = types.size > 0 ? `, or pass ignoreResourceTypes: [${[...types].join(', ')}]` : '';
  throw new Error(
    `startLocal cannot run all of the app:${lines.join('')}\nTo run the rest, leave out strict${ignore}.`,
  );
}
