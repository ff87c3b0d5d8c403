import type { Resource } from './cloudformation/deployment.js';
import type { EventsService } from './events/service.js';
import type { FaultTargets } from './faults.js';
import type { Mapping } from './lambda/mapping.js';
import type { Mappings } from './lambda/mappings.js';
import { StreamMapping } from './lambda/stream-mapping.js';

function some<T>(path: string, what: string, found: T[]): T[] {
  if (found.length === 0) throw new Error(`${path} has no ${what}.`);
  return found;
}

/** Finds what invokes a function, itself or through a version or an alias. */
export function faultTargets(
  functionAt: (path: string) => Resource,
  parts: () => { mappings: Mappings; events: EventsService },
): FaultTargets {
  const mappings = (path: string): Mapping[] => {
    const wanted = functionAt(path).path;
    return parts().mappings.all.filter(({ target }) => target.resource.path === wanted);
  };
  return {
    functionPath: (path) => functionAt(path).path,
    mappings: (path) => some(path, 'event source mapping', mappings(path)),
    streams: (path) =>
      some(
        path,
        'stream mapping',
        mappings(path).filter((mapping) => mapping instanceof StreamMapping),
      ),
    schedules: (path) => {
      const { arn } = functionAt(path);
      const { rules } = parts().events;
      const aimedAt = (to: string) =>
        rules.filter(({ targets }) => targets.some(({ settings: { Arn } }) => `${Arn}:`.startsWith(`${to}:`)));
      const ticksOn = (bus: string) =>
        rules.filter(({ targets }) => targets.some(({ settings: { Arn } }) => Arn.endsWith(`:event-bus/${bus}`)));
      // A schedule invokes the function itself, or through a rule on the bus that it sends to.
      const reaching = new Set(aimedAt(arn).flatMap((rule) => [rule, ...ticksOn(rule.bus)]));
      const invoking = [...reaching].filter(({ nextFiring }) => nextFiring);
      return some(path, 'schedule', invoking);
    },
  };
}
