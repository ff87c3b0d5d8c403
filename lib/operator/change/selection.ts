import { isWaiting, markerKey } from '../../store/inbox/markers.js';
import { type Identity, type InspectedFailure, inspectFailure } from '../../store/inspection.js';
import { attentionListing, listKeys } from '../../store/listing.js';
import type { Queue } from '../../transport/queue.js';
import { hasLetters, lettersUnseen, walkLetters } from '../reading/dead-letters.js';
import { type FailureFilter, FILTER_KEYS, Filter } from '../reading/failure-filter.js';
import { failuresNamed, idInTwoSources, readFailure } from '../reading/inbox-items.js';
import type { OpenLetter } from '../reading/letter.js';
import { findEvent, parkedEvents, type StoredEvent } from '../reading/outbox-events.js';
import { badArgument, checkChoice, checkFlags, checkTexts } from '../session/arguments.js';
import { mapAll, mapPages } from '../session/pages.js';
import { SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Consumer, Outbox } from '../session/session.js';
import { CHANGE_KEYS, type ChangeRun } from './change-run.js';
import { reportUnmatched } from './unmatched.js';

/** Give `ids`, `all` or a filter. */
export interface Selection extends Scope, FailureFilter {
  /** Event ids, or the SQS message ids of dead letters. */
  readonly ids?: readonly string[];
  /** Take everything in scope. Default: false. */
  readonly all?: boolean;
  /** Only events of this source. By default any, and an id that two sources have used is refused. */
  readonly source?: string;
}

export const SELECTION_KEYS = [...SCOPE_KEYS, ...CHANGE_KEYS, ...FILTER_KEYS, 'ids', 'all', 'source'] as const;

/** Where an event can be stuck: its outbox, one of the two dead-letter queues, or one of the inbox's two lists. */
export type Spot = 'parked' | 'handler' | 'delivery' | 'failure' | 'waiting';

const SPOTS_BY_STATE = {
  parked: ['parked'],
  failed: ['handler', 'failure'],
  undelivered: ['delivery'],
  waiting: ['waiting'],
} as const;

export type StuckState = keyof typeof SPOTS_BY_STATE;

export const STUCK_STATES = Object.keys(SPOTS_BY_STATE) as StuckState[];

/** Where events in these states are. Parked ones belong to no subscription or group, so naming one leaves them out. */
export function spotsOf(
  { only, subscription, group }: Selection & { readonly only?: StuckState },
  byDefault: readonly StuckState[] = STUCK_STATES,
): Spot[] {
  const ofConsumer = subscription !== undefined || group !== undefined;
  const possible = STUCK_STATES.filter((state) => !ofConsumer || state !== 'parked');
  checkChoice(ofConsumer ? 'With a subscription or a group, only' : 'only', only, [undefined, ...possible]);
  const states = only ? [only] : byDefault.filter((state) => possible.includes(state));
  return states.flatMap((state) => SPOTS_BY_STATE[state]);
}

/** What an operation does with the chosen events of one consumer, a page at a time. */
export interface Taker {
  letters(page: readonly OpenLetter[]): Promise<unknown>;
  failures(page: readonly InspectedFailure[]): Promise<unknown>;
}

export interface Work {
  parked?(event: StoredEvent): Promise<void>;
  at(consumer: Consumer): Taker;
  /** Make sure that each id means one event, which reads the whole list of failures. */
  readonly isFinal?: boolean;
}

async function* onePage<T>(page: readonly T[]): AsyncGenerator<readonly T[]> {
  yield page;
}

/** The stuck events that an operation names or filters, or all of them. */
export class Chosen {
  readonly #ids?: ReadonlySet<string>;
  readonly #source?: string;
  readonly #filter: Filter;
  readonly #found = new Set<string>();

  constructor(
    private readonly run: ChangeRun,
    selection: Selection,
    private readonly spots: readonly Spot[],
  ) {
    const { ids, all, source } = selection;
    this.#filter = new Filter(selection);
    checkFlags({ all });
    checkTexts('ids', ids);
    if ((ids !== undefined) === (all === true || this.#filter.narrows)) {
      throw badArgument('Name the events by id, or ask for all or give a filter, not both.');
    }
    this.#ids = ids && new Set(ids);
    this.#source = source;
  }

  /** Hands each to `work`. Dead letters come before failures, since only a letter's own copy can remove it. */
  async take(work: Work, among = this.#filter.narrow(this.run.session).consumers): Promise<void> {
    const { run, spots } = this;
    const { parked } = work;
    const consumers = spots.some((spot) => spot !== 'parked') ? among : [];
    const named = await this.#resolve(consumers, work.isFinal);
    const queues = spots.filter((spot) => spot === 'handler' || spot === 'delivery');
    const queuesOf = ({ deadLetters }: Consumer): Queue[] => queues.map((spot) => deadLetters[spot]);
    const filled = await mapAll(consumers.flatMap(queuesOf), async (queue) => (await hasLetters(queue)) && queue);

    if (parked && spots.includes('parked')) {
      for (const outbox of run.session.outboxes) await run.each(this.#parkedIn(outbox), parked);
    }
    for (const consumer of consumers) {
      const taker = work.at(consumer);
      for (const queue of queuesOf(consumer).filter((each) => filled.includes(each))) {
        await run.eachPage(this.#lettersIn(consumer, queue), (page) => taker.letters(page));
      }
      for (const kind of spots.filter((spot) => spot === 'failure' || spot === 'waiting')) {
        await run.eachPage(this.#failuresAt(consumer, kind, named.get(consumer)), (page) => taker.failures(page));
      }
    }
  }

  /** Reports each id that led to nothing. */
  reportRest(): Promise<void> {
    const rest = [...(this.#ids ?? [])].filter((id) => !this.#found.has(id));
    const wanted = STUCK_STATES.filter((state) => SPOTS_BY_STATE[state].some((spot) => this.spots.includes(spot)));
    return this.run.each([rest], (id) => reportUnmatched(this.run, id, this.#source, wanted));
  }

  /** Looks up the named failures, and refuses before anything changes if an id could mean two events. */
  async #resolve(consumers: readonly Consumer[], everySource = false): Promise<Map<Consumer, Identity[]>> {
    const named = new Map<Consumer, Identity[]>();
    const sources = new Map<string, string>();
    for (const consumer of this.#ids ? consumers : []) {
      const identities = await failuresNamed(consumer, [...(this.#ids ?? [])], this.#source, everySource);
      named.set(consumer, identities);
      for (const { eventId, source } of identities) {
        const other = sources.get(eventId) ?? source;
        if (other !== source) throw idInTwoSources(eventId, [other, source]);
        sources.set(eventId, source);
      }
    }
    return named;
  }

  /** Whether the ids and the source take an event or a message. */
  #names(event: Partial<Identity> | undefined, messageId?: string): boolean {
    if (this.#source !== undefined && event?.source !== this.#source) return false;
    const named = [event?.eventId, messageId].filter((id) => id !== undefined && this.#ids?.has(id));
    for (const id of named) this.#found.add(id as string);
    return !this.#ids || named.length > 0;
  }

  #lettersIn(consumer: Consumer, queue: Queue): AsyncIterable<OpenLetter[]> {
    const { run } = this;
    const sought = this.#ids && new Set(this.#ids);
    const letters = walkLetters(consumer, queue, {
      ratePerSecond: run.ratePerSecond,
      isSatisfied: () => sought?.size === 0,
      // A named event that is not found gets a line of its own.
      onUnseen: (count) => sought ?? run.omissions.add(consumer, lettersUnseen(count)),
    });
    return mapPages(letters, async (letter) => {
      const { envelope, external, messageId } = letter;
      // This run sent it, and it has failed again already.
      if (letter.runs.includes(run.stamp.id) || !this.#names(envelope ?? external, messageId)) return undefined;
      if (!(await this.#filter.takesLetter(consumer, letter))) return undefined;
      for (const id of [envelope?.eventId ?? '', messageId]) sought?.delete(id);
      return run.takes(consumer, envelope ? markerKey(consumer.subscription, envelope) : messageId)
        ? letter
        : undefined;
    });
  }

  /** A named one is read only now, since the consumer may have applied it since it was looked up. */
  #failuresAt(consumer: Consumer, kind: 'failure' | 'waiting', named?: Identity[]): AsyncIterable<InspectedFailure[]> {
    const pages = named
      ? mapPages(onePage(named), (identity) => readFailure(consumer, identity))
      : this.#filtered(consumer, kind);
    return mapPages(pages, async (failure) => {
      const isOfKind = isWaiting(failure.fields) === (kind === 'waiting');
      return isOfKind && this.#names(failure) && this.run.takes(consumer, failure.pk) ? failure : undefined;
    });
  }

  #filtered(consumer: Consumer, kind: 'failure' | 'waiting'): AsyncIterable<InspectedFailure[]> {
    const filter = this.#filter;
    return mapPages(listKeys(attentionListing(consumer.inbox, kind)), async ({ pk, order }) => {
      const failure = kind === 'waiting' || filter.covers(order) ? await inspectFailure(consumer.inbox, pk) : undefined;
      if (!failure) return undefined;
      const taken =
        kind === 'waiting' ? filter.takesWaiting(consumer, failure) : filter.takesFailure(consumer, failure);
      return taken ? failure : undefined;
    });
  }

  #parkedIn(outbox: Outbox): AsyncIterable<StoredEvent[]> {
    const counted = (event: StoredEvent) => (this.run.takes(outbox, event.pk) ? event : undefined);
    if (!this.#ids) {
      return mapPages(parkedEvents(outbox), async (event) =>
        this.#names(event.envelope) && this.#filter.takesParked(event) ? counted(event) : undefined,
      );
    }
    return mapPages(onePage([...this.#ids]), async (id) => {
      const event = await findEvent(outbox, id, this.#source);
      if (!event || (event.fields && event.fields.status !== 'parked')) return undefined;
      this.#found.add(id);
      return counted(event);
    });
  }
}
