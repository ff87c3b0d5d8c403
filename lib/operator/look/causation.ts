import { MINUTE } from '../../base/time.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import { type HistoryKey, historyListing, listKeys } from '../../store/listing.js';
import { type Delivery, deliveriesOf } from '../reading/deliveries.js';
import { describeEvent, headingOf, type OutboxEvent, timeOf } from '../reading/describe.js';
import { findEvent, readEvent, type StoredEvent } from '../reading/outbox-events.js';
import { type Statement, say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { flatten, mapAll, readAll } from '../session/pages.js';
import { consumersFedBy, SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Outbox, Session } from '../session/session.js';
import { type ShowOptions, show } from './show.js';

const MAX_ANCESTORS = 20;
/** Of each index. */
const MAX_SEARCHED = 300;
const MAX_DESCENDANTS = 80;

/** An event, with those that its consumers emitted. */
export interface CausalEvent extends Omit<OutboxEvent, 'outbox'> {
  /** The id of the event whose consumer emitted it. */
  readonly causationId?: string;
  readonly deliveries: readonly Delivery[];
  readonly caused: readonly CausalEvent[];
}

/** What caused an event, and what it caused. */
export interface Causation {
  /** The earliest cause that was found, or the event itself. If it has a `causationId`, the chain goes further back. */
  readonly root: CausalEvent;
  /** Nothing indexes events by their cause, so an event outside these is not found. */
  readonly searched: readonly ('workflow' | 'aggregate')[];
  /** There were more events than it reads or returns. */
  readonly partial: boolean;
  readonly omissions: readonly Omission[];
}

/** Where to look for the event. */
export type CausationOptions = Pick<ShowOptions, keyof Scope | 'source'>;

export const CAUSATION_KEYS: Keys<CausationOptions> = [...SCOPE_KEYS, 'source'];

class Search {
  readonly omissions = new Omissions();
  partial = false;

  constructor(private readonly session: Session) {}

  /** Nearest first. */
  async ancestorsOf({ eventId, causationId }: Pick<CausalEvent, 'eventId' | 'causationId'>): Promise<StoredEvent[]> {
    const chain: StoredEvent[] = [];
    const seen = new Set([eventId]);
    for (let id = causationId; id !== undefined && !seen.has(id) && chain.length < MAX_ANCESTORS; ) {
      const wanted = id;
      seen.add(wanted);
      const found = await mapAll(this.session.outboxes, (outbox) =>
        this.#read(outbox, () => findEvent(outbox, wanted)),
      );
      const cause = found.find((each) => each !== undefined);
      if (cause) chain.push(cause);
      id = cause?.envelope?.causationId;
    }
    return chain;
  }

  /** The events of a workflow or an aggregate, from the time or version `from`. */
  async eventsOf(key: HistoryKey, from: number): Promise<StoredEvent[]> {
    const { outboxes } = this.session;
    const outboxOf = (part: number) => outboxes[part] as Outbox;
    const pages = listKeys(
      outboxes.map(({ table }) => historyListing(table, key)),
      { part: -1, order: from, pk: '' },
      (part, error) => this.omissions.failed(outboxOf(part), 'table', error),
    );
    const keys = [];
    for await (const listed of flatten(pages)) if (keys.push(listed) > MAX_SEARCHED) break;
    this.partial ||= keys.splice(MAX_SEARCHED).length > 0;
    const events = await readAll(keys, ({ pk, part }) =>
      this.#read(outboxOf(part), () => readEvent(outboxOf(part), pk)),
    );
    return events.filter((event) => event !== undefined);
  }

  async describe(event: StoredEvent): Promise<Omit<CausalEvent, 'caused'>> {
    const { envelope, outbox } = event;
    const consumers = consumersFedBy(this.session, outbox);
    const deliveries = envelope ? await deliveriesOf(consumers, this.omissions, envelope, envelope) : [];
    return { ...describeEvent(event), causationId: envelope?.causationId, deliveries };
  }

  #read<T>(outbox: Outbox, read: () => Promise<T>): Promise<T | undefined> {
    return this.omissions.read(outbox, 'table', read);
  }
}

/** Each is taken once, so ids that name one another as their cause cannot make a loop. */
function descendantsOf(eventId: string, candidates: readonly StoredEvent[], taken: Set<string>): StoredEvent[] {
  const found: StoredEvent[] = [];
  const causes = new Set([eventId]);
  for (const cause of causes) {
    for (const event of candidates) {
      if (event.envelope?.causationId !== cause || taken.has(event.eventId)) continue;
      taken.add(event.eventId);
      causes.add(event.eventId);
      found.push(event);
    }
  }
  return found;
}

function* limitsOf({ root: { causationId }, searched, partial }: Omit<Causation, 'omissions'>): Generator<Statement> {
  if (causationId) {
    yield say({ code: 'cause-not-shown', causationId }, `The first was caused by ${causationId}, which is not shown.`);
  }
  if (searched.length === 0) {
    yield say('effects-not-searched', 'It has no workflow and no aggregate, so what it caused cannot be found.');
  }
  if (partial)
    yield say('too-many-events', 'There are too many events to show them all.', 'outbox timeline lists them.');
}

export async function causation(session: Session, eventId: string, options: ShowOptions): Promise<Causation> {
  const { stored, deliveries, ...report } = await show(session, eventId, options);
  const envelope = report.envelope as Envelope | undefined;
  const { workflowId, aggregate, causationId } = envelope ?? {};
  const since = envelope ? availableSince(envelope) : 0;
  const heading = envelope && { ...headingOf(envelope), availableAt: timeOf(since) };
  const self = { eventId, ...heading, ...stored, causationId, deliveries };

  const search = new Search(session);
  const [ancestors, inWorkflow, inAggregate] = await Promise.all([
    search.ancestorsOf(self),
    // A minute earlier, since the clocks of two functions differ.
    workflowId === undefined ? [] : search.eventsOf({ workflowId }, since - MINUTE),
    aggregate ? search.eventsOf({ aggregate }, aggregate.version ?? 0) : [],
  ]);
  const taken = new Set([eventId, ...ancestors.map((event) => event.eventId)]);
  const descendants = descendantsOf(eventId, [...inWorkflow, ...inAggregate], taken);
  const tooMany = descendants.splice(MAX_DESCENDANTS).length > 0;
  const describe = (events: readonly StoredEvent[]) => readAll(events, (event) => search.describe(event));
  const [before, after] = await Promise.all([describe(ancestors), describe(descendants)]);
  const treeOf = (event: Omit<CausalEvent, 'caused'>): CausalEvent => ({
    ...event,
    caused: after.filter((each) => each.causationId === event.eventId).map(treeOf),
  });
  const found = {
    root: before.reduce<CausalEvent>((effect, cause) => ({ ...cause, caused: [effect] }), treeOf(self)),
    searched: [
      ...(workflowId === undefined ? [] : ['workflow' as const]),
      ...(aggregate ? ['aggregate' as const] : []),
    ],
    partial: search.partial || tooMany,
  };
  for (const limit of limitsOf(found)) search.omissions.add(undefined, limit, false);
  return { ...found, omissions: [...report.omissions, ...search.omissions.list] };
}
