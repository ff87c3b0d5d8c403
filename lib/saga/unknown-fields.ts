import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { formatPath } from '../events/json.js';

type Path = readonly (string | number)[];

/** Whether `stored` has a field, at any depth, that its schema left out of `read`. */
function hasUnknown(stored: unknown, read: unknown): boolean {
  if (Array.isArray(stored)) return Array.isArray(read) && stored.some((member, at) => hasUnknown(member, read[at]));
  if (!isRecord(stored) || !isRecord(read)) return false;
  return Object.keys(stored).some((key) => !Object.hasOwn(read, key) || hasUnknown(stored[key], read[key]));
}

/** A member has no name, and may have moved. So it is known only by being unchanged. */
function keepInList(stored: unknown[], read: unknown[], next: unknown[], path: Path): unknown[] {
  const places = new Map<string, number[]>();
  for (let at = read.length - 1; at >= 0; at--) {
    const json = JSON.stringify(read[at]);
    if (!places.get(json)?.push(at)) places.set(json, [at]);
  }
  const origins = next.map((member) => places.get(JSON.stringify(member))?.pop());
  const isGone = [...places.values()].flat().some((at) => hasUnknown(stored[at], read[at]));
  if (isGone && origins.includes(undefined)) {
    throw new OutboxError(
      'UNKNOWN_VERSION',
      `The step changed a member of ${formatPath('saga.state', path.slice(0, 1))} that has a field which this code's ` +
        'schema does not know. Deploy a saga that knows it, or remove it with an upcast in defineSagaState.',
    );
  }
  return origins.map((from, at) => (from === undefined ? next[at] : keepUnknown(stored[from], read[from], next[at])));
}

/**
 * Gives `next` the fields of `stored` that the schema left out of `read`, which other code put there. They go only
 * with the object that holds them. All three are parsed JSON.
 */
export function keepUnknown(stored: unknown, read: unknown, next: unknown, path: Path = []): unknown {
  if (!hasUnknown(stored, read)) return next;
  if (Array.isArray(stored)) return Array.isArray(next) ? keepInList(stored, read as unknown[], next, path) : next;
  if (!isRecord(next)) return next;
  const [before, known] = [stored, read] as [Record<string, unknown>, Record<string, unknown>];
  const kept = Object.entries(next).map(([key, value]) => [
    key,
    Object.hasOwn(known, key) ? keepUnknown(before[key], known[key], value, [...path, key]) : value,
  ]);
  const unknown = Object.entries(before).filter(([key]) => !Object.hasOwn(known, key) && !Object.hasOwn(next, key));
  return Object.fromEntries([...kept, ...unknown]);
}
