// What the checklist's steps share. A step throws if it fails, and may return what it measured.
import { SECOND } from '../../lib/base/time.js';
import type { System } from './system.js';

export interface Step {
  readonly name: string;
  /** It is not checked unless this one passed. */
  readonly needs?: Step;
  run(system: System): Promise<string | undefined>;
}

export function check(holds: unknown, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}

export const seconds = (milliseconds: number): string => `${(milliseconds / SECOND).toFixed(1)} s`;

export async function appliedOnce({ within, read }: System, id: string, subscription = 'plain') {
  const item = await within(10, async () => {
    const found = await read(`${subscription}#${id}`);
    check(found, `${subscription} has not applied the event.`);
    return found;
  });
  check(item.applied === 1, `${subscription} applied the event ${item.applied} times.`);
  return item;
}

export async function commitOne(system: System, data: object, more = {}): Promise<string> {
  return (await system.commit({ data, ...more })).eventIds[0];
}

export const delivery: Step = {
  name: 'An event committed straight after the deploy is applied at each subscription, and `show` says so',
  async run(system) {
    const eventId = await commitOne(system, { id: 'first' }, { versioned: true });
    const { afterMs } = await appliedOnce(system, eventId);
    await appliedOnce(system, eventId, 'first');
    const { deliveries } = await system.operate('show', eventId);
    const states = deliveries.flatMap(({ subscription, state }) => (subscription === 'saga' ? [] : state)).join();
    check(states === 'applied,applied', `show gives: ${states}`);
    return `after ${seconds(afterMs)}`;
  },
};
