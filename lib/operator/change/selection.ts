import { isWaiting } from '../../store/inbox/markers.js';
import { type Identity, type InspectedFailure, inspectFailure } from '../../store/inspection.js';
import { attentionListing, listKeys } from '../../store/listing.js';
import type { Queue } from '../../transport/queue.js';
import { hasLetters, lettersUnseen, walkLetters } from '../reading/dead-letters.js';
import { type FailureFilter, FILTER_KEYS, Filter } from '../reading/failure-filter.js';
import { failuresNamed, idInTwoSources, readFailure } from '../reading/inbox-items.js';
import type { OpenLetter } from '../reading/letter.js';
import { findEvent, parkedEvents, type StoredEvent } from '../reading/outbox-events.js';
import { badArgument, checkFlags, checkTexts } from '../session/arguments.js';
import { mapAll, mapPages } from '../session/pages.js';
import { SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Consumer, Outbox } from '../session/session.js';
import { CHANGE_KEYS, type ChangeRun } from './change-run.js';
import { unmatched, type Wanted, whyUnmatched } from './unmatched.js';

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

async function* onePage<T>(page: readonly T[]): AsyncGenerator<readonly T[]> {
  yield page;
}

/** The events that a command names or filters, or all of them, and which of the names have been accounted for. */
export class Chosen {
  readonly ids?: ReadonlySet<string>;
  readonly source?: string;
  readonly filter: Filter;
  readonly #emptyQueues = new Set<Queue>();
  readonly #found = new Set<string>();
  readonly #failures = new Map<Consumer, readonly Identity[]>();

  constructor(selection: Selection) {
    const { ids, all, source } = selection;
    this.filter = new Filter(selection);
    checkFlags({ all });
    checkTexts('ids', ids);
    if ((ids !== undefined) === (all === true || this.filter.narrows)) {
      throw badArgument('Name the events by id, or ask for all or give a filter, not both.');
    }
    this.ids = ids && new Set(ids);
    this.source = source;
  }

  /** Looks up the named failures, and refuses before anything changes if an id could mean two events. */
  async resolve(consumers: readonly Consumer[], everySource = false): Promise<void> {
    if (!this.ids) return;
    const sources = new Map<string, string>();
    for (const consumer of consumers) {
      const identities = await failuresNamed(consumer, [...this.ids], this.source, everySource);
      this.#failures.set(consumer, identities);
      for (const { eventId, source } of identities) {
        const other = sources.get(eventId) ?? source;
        if (other !== source) throw idInTwoSources(eventId, [other, source]);
        sources.set(eventId, source);
      }
    }
  }

  /** Whether an event or a message is among the chosen. */
  takes(event: Partial<Identity> | undefined, messageId?: string): boolean {
    if (this.source !== undefined && event?.source !== this.source) return false;
    const named = [event?.eventId, messageId].filter((id) => id !== undefined && this.ids?.has(id));
    for (const id of named) this.#found.add(id as string);
    return !this.ids || named.length > 0;
  }

  /** Finds the empty ones among the dead-letter queues that `eachLetter` will be given. */
  async survey(queues: readonly Queue[]): Promise<void> {
    await mapAll(queues, async (queue) => (await hasLetters(queue)) || this.#emptyQueues.add(queue));
  }

  /** Works through the chosen messages of one dead-letter queue. */
  async eachLetter(run: ChangeRun, consumer: Consumer, queue: Queue, work: (letter: OpenLetter) => Promise<void>) {
    if (this.#emptyQueues.has(queue)) return;
    const sought = this.ids && new Set(this.ids);
    const letters = walkLetters(consumer, queue, {
      ratePerSecond: run.ratePerSecond,
      isSatisfied: () => sought?.size === 0,
      // A named event that is not found gets a line of its own.
      onUnseen: (count) => sought ?? run.omissions.add(consumer, lettersUnseen(count)),
    });
    await run.each(letters, async (letter) => {
      // This run sent it, and it has failed again already.
      if (letter.runs.includes(run.stamp.id) || !this.takes(letter.envelope ?? letter.external, letter.messageId))
        return;
      if (!(await this.filter.takesLetter(consumer, letter))) return;
      for (const id of [letter.envelope?.eventId ?? '', letter.messageId]) sought?.delete(id);
      await work(letter);
    });
  }

  /** Each is read only now, since the consumer may have applied it since `resolve`. */
  failuresAt(consumer: Consumer, kind: 'failure' | 'waiting' = 'failure'): AsyncIterable<InspectedFailure[]> {
    const named = this.#failures.get(consumer);
    const pages = named
      ? mapPages(onePage(named), (identity) => readFailure(consumer, identity))
      : this.#filtered(consumer, kind);
    return mapPages(pages, async (failure) =>
      isWaiting(failure.fields) === (kind === 'waiting') && this.takes(failure) ? failure : undefined,
    );
  }

  #filtered(consumer: Consumer, kind: 'failure' | 'waiting'): AsyncIterable<InspectedFailure[]> {
    const { filter } = this;
    return mapPages(listKeys(attentionListing(consumer.inbox, kind)), async ({ pk, order }) => {
      const failure = kind === 'waiting' || filter.covers(order) ? await inspectFailure(consumer.inbox, pk) : undefined;
      const taken =
        failure && (kind === 'waiting' ? filter.takesWaiting(failure) : filter.takesFailure(consumer, failure));
      return taken ? failure : undefined;
    });
  }

  parkedIn(outbox: Outbox): AsyncIterable<StoredEvent[]> {
    if (!this.ids) {
      return mapPages(parkedEvents(outbox), async (event) =>
        this.takes(event.envelope) && this.filter.takesParked(event) ? event : undefined,
      );
    }
    return mapPages(onePage([...this.ids]), async (id) => {
      const event = await findEvent(outbox, id, this.source);
      if (!event || (event.fields && event.fields.status !== 'parked')) return undefined;
      this.#found.add(id);
      return event;
    });
  }

  /** Reports each id that led to nothing. One that no outbox knows is probably mistyped. */
  async reportRest(run: ChangeRun, wanted: Wanted): Promise<void> {
    const rest = [...(this.ids ?? [])].filter((id) => !this.#found.has(id));
    await run.each([rest], async (id) => {
      const events = await mapAll(run.session.outboxes, (outbox) => findEvent(outbox, id, this.source));
      const event = events.find((each) => each?.fields);
      if (!event) return run.note('refused', undefined, id, unmatched(wanted));
      const reason = await whyUnmatched(run, event);
      // One that has not been seen may be on its way, as after the same command a moment ago.
      const outcome = reason && reason.advice.code !== 'not-seen' ? 'refused' : 'unchanged';
      run.note(outcome, event.outbox, id, unmatched(wanted, event.fields?.status, reason));
    });
  }
}
