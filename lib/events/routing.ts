import { covers, type ExternalType, externalTypeOf, isExternal } from './arrivals.js';
import { correctionOf } from './correction.js';
import type { Envelope } from './envelope.js';
import { testWhere, type Where } from './metadata.js';
import { TIMEOUT_SOURCE } from './saga-timeouts.js';
import type { Ordering, Subscription } from './subscription.js';

export type TypesBySource = Readonly<Record<string, readonly string[]>>;

/** What decides which events reach a subscription's queue. */
export interface Routing {
  readonly types: TypesBySource;
  readonly ordering?: Ordering;
  readonly where?: Where;
  /** Those among `types` that no outbox makes. */
  readonly external?: readonly ExternalType[];
}

export function routingOf({ events, ordering, where }: Subscription): Routing {
  const sources = [...new Set(events.map((event) => event.source))].sort();
  const typesOf = (source: string): string[] =>
    [...new Set(events.filter((event) => event.source === source).map((event) => event.type))].sort();
  const external = events.filter(isExternal).map(externalTypeOf);
  return {
    types: Object.fromEntries(sources.map((source) => [source, typesOf(source)])),
    ordering,
    ...(where && { where }),
    ...(external.length > 0 && { external }),
  };
}

export function listsType(types: TypesBySource, { source, eventType }: Envelope): boolean {
  return Object.hasOwn(types, source) && types[source]?.includes(eventType) === true;
}

/** Whether the event takes a place in the order of an ordered subscription. A correction of it takes none. */
export function isOrdered(ordering: Ordering | undefined, envelope: Envelope): boolean {
  const { aggregate } = envelope;
  return aggregate?.version !== undefined && aggregate.type === ordering?.aggregate && !correctionOf(envelope);
}

export function isSequential({ ordering }: Pick<Routing, 'ordering'>, envelope: Envelope): boolean {
  return ordering?.mode === 'sequential' && isOrdered(ordering, envelope);
}

function isExternalType({ external = [] }: Routing, source: string, type: string): boolean {
  return external.some((each) => covers(each, source, type));
}

/** The types that come from outboxes. */
export function ownTypesOf(routing: Routing): TypesBySource {
  const own = Object.entries(routing.types).map(
    ([source, names]) => [source, names.filter((type) => !isExternalType(routing, source, type))] as const,
  );
  return Object.fromEntries(own.filter(([, names]) => names.length > 0));
}

/** Whether the subscription takes the event's type, whatever its metadata. */
export function takesType(routing: Routing, envelope: Envelope): boolean {
  // An outbox's event of such a type is wrapped like any other, so its own identity means nothing to the subscription.
  if (isExternalType(routing, envelope.source, envelope.eventType)) return envelope.external !== undefined;
  if (listsType(routing.types, envelope)) return true;
  return isSequential(routing, envelope) && Object.hasOwn(ownTypesOf(routing), envelope.source);
}

/** A saga's timeouts are its own, so `where` leaves none out, whatever it was when they were set. */
export function whereFor({ where }: Pick<Routing, 'where'>, source: string): Where | undefined {
  return source === TIMEOUT_SOURCE ? undefined : where;
}

export function passesWhere(routing: Pick<Routing, 'where'>, { source, metadata }: Envelope): boolean {
  return testWhere(whereFor(routing, source), metadata) === 'match';
}

/** Whether the event is for the subscription. For an outbox's event, the rule made by `eventPattern` agrees. */
export function isRouted(routing: Routing, envelope: Envelope): boolean {
  return takesType(routing, envelope) && passesWhere(routing, envelope);
}

/** One branch for all the types that share a source and a pattern, since a rule's pattern is short. */
function externalBranches(external: readonly ExternalType[]): object[] {
  const branches = new Map<string, { 'detail-type': string[] }>();
  for (const { source, type, byPrefix, detail } of external) {
    const shared = { source: [byPrefix ? { prefix: source } : source], ...(detail && { detail }) };
    const key = JSON.stringify(shared);
    branches.set(key, { ...shared, 'detail-type': [...(branches.get(key)?.['detail-type'] ?? []), type] });
  }
  return [...branches.values()];
}

export function eventPattern(routing: Routing): object {
  const { ordering, where, external = [] } = routing;
  const types = ownTypesOf(routing);
  const branches: object[] = Object.entries(types).map(([source, names]) => ({
    source: [source],
    'detail-type': names,
    ...(whereFor(routing, source) && { detail: { metadata: where } }),
  }));
  // A sequential consumer must see every version, or it would wait for ever on a type that it did not ask for.
  if (ordering?.mode === 'sequential') {
    const aggregate = { type: [ordering.aggregate], version: [{ exists: true }] };
    branches.push({ source: Object.keys(types), detail: { aggregate } });
  }
  branches.push(...externalBranches(external));
  return branches.length > 1 ? { $or: branches } : (branches[0] as object);
}
