import type { Envelope } from '../../events/envelope.js';
import { joinKey } from '../../store/dynamo/keys.js';

interface Sortable {
  readonly pk: string;
  readonly envelope?: Envelope;
}

const NATURAL = new Intl.Collator('en', { numeric: true });

function streamOf({ envelope }: Sortable): string | undefined {
  if (envelope?.aggregate?.version === undefined) return undefined;
  return joinKey(envelope.source, envelope.aggregate.type, envelope.aggregate.id);
}

/** The ids that `create` makes rise as text. In the caller's own, `line-9` comes before `line-10`. */
function byId({ pk: a }: Sortable, { pk: b }: Sortable): number {
  const [madeA, madeB] = [a, b].map((pk) => /#[0-9a-f]{8}-[0-9a-f]{4}-7/.test(pk));
  if (madeA !== madeB) return madeA ? -1 : 1;
  return madeA ? Number(a > b) - Number(a < b) : NATURAL.compare(a, b);
}

/**
 * Sorts the events of one millisecond, such as those of one commit: a cause before what it caused, an aggregate's by
 * version, and otherwise as they were created.
 */
export function inCommitOrder<Event extends Sortable>(events: readonly Event[]): Event[] {
  const sorted = events.toSorted((a, b) => (a.envelope?.hops ?? 0) - (b.envelope?.hops ?? 0) || byId(a, b));
  const versionOf = ({ envelope }: Event): number => envelope?.aggregate?.version ?? 0;
  // Each aggregate's events keep the places that they have, and take them in order.
  const streams = new Map<string | undefined, Event[]>();
  for (const event of sorted.toSorted((a, b) => versionOf(a) - versionOf(b))) {
    streams.set(streamOf(event), [...(streams.get(streamOf(event)) ?? []), event]);
  }
  return sorted.map((event) => streams.get(streamOf(event))?.shift() as Event);
}
