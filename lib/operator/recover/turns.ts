import type { Redo, Redone } from '../../store/inbox/redo.js';
import type { Causes, Subscriber } from './unmarked.js';

export function groupBy<T, Key>(items: readonly T[], keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    groups.set(keyOf(item), group);
    group.push(item);
  }
  return groups;
}

/** Gives one name for all that `links` connect. */
function connected(links: Iterable<readonly [string, string]>): (name: string) => string {
  const parents = new Map<string, string>();
  function rootOf(name: string): string {
    const path: string[] = [];
    let root = name;
    for (; parents.has(root); root = parents.get(root) as string) path.push(root);
    for (const each of path) parents.set(each, root);
    return root;
  }
  for (const [a, b] of links) if (rootOf(a) !== rootOf(b)) parents.set(rootOf(a), rootOf(b));
  return rootOf;
}

/**
 * Has each event wait for the one before it, among those that a workflow or a cause connects. Sagas and ordered events
 * keep their own order, and could wait for ever on another. A failed event has a turn only if it was `applied` since.
 */
export function* turnsOf(
  { consumer, unmarked }: Subscriber,
  causes: Causes,
  applied: ReadonlySet<string>,
): Generator<[Redone, Redo]> {
  if (consumer.saga) return;
  const groupOf = connected([
    ...[...causes].flatMap(([id, caused]) => caused.map(({ eventId }) => [eventId, id] as const)),
    ...unmarked.flatMap(({ eventId, flow }) => (flow ? [[eventId, flow] as const] : [])),
  ]);
  const free = unmarked.filter(({ eventId, failed, aggregate }) => (!failed || applied.has(eventId)) && !aggregate);
  free.sort((a, b) => a.availableAt - b.availableAt || a.hops - b.hops);
  for (const events of groupBy(free, ({ eventId }) => groupOf(eventId)).values()) {
    let after: Redo['after'];
    for (const { source, eventId } of events) {
      yield [eventId, { emits: true, after }];
      after = { source, eventId };
    }
    for (const flow of new Set(events.map((event) => event.flow))) if (flow) yield [{ flow }, { after }];
  }
}
