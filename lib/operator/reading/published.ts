import { chunk } from '../../base/batches.js';
import { LIMITS } from '../../events/limits.js';
import { historyListing, listKeys } from '../../store/listing.js';
import { checkTexts, timeRangeOf } from '../session/arguments.js';
import type { Omissions } from '../session/omissions.js';
import { mapPages, PAGE_SIZE, readAll } from '../session/pages.js';
import type { Outbox } from '../session/session.js';
import { type HistoryFilter, historyKeyOf, isOfAggregate } from './history-filter.js';
import { findEvent, readEvent, type StoredEvent } from './outbox-events.js';
import { eventsOfSpan, type Span } from './span.js';

export interface History extends Omit<HistoryFilter, 'since' | 'until'>, Span {
  readonly ids?: readonly string[];
}

export function historyOf(filter: HistoryFilter & { readonly ids?: readonly string[] }): History {
  checkTexts('types', filter.types, LIMITS.referenceBytes);
  checkTexts('ids', filter.ids);
  historyKeyOf(filter);
  return { ...filter, ...timeRangeOf(filter) };
}

/** An unreadable event matches as far as it can be read, so that it is reported and not passed over. */
export function matches({ fields, envelope }: StoredEvent, history: History): boolean {
  if (!fields) return true;
  const { since, until, types, source, workflowId, aggregate } = history;
  if (fields.status !== 'published' || fields.availableAt < since || fields.availableAt > until) return false;
  if (types && !types.includes(fields.eventType)) return false;
  if (!envelope) return true;
  if (source !== undefined && envelope.source !== source) return false;
  if (workflowId !== undefined && envelope.workflowId !== workflowId) return false;
  return !aggregate || isOfAggregate(envelope, aggregate);
}

async function* candidates(outbox: Outbox, history: History): AsyncGenerator<(StoredEvent | undefined)[]> {
  const key = historyKeyOf(history);
  if (history.ids) {
    for (const ids of chunk([...new Set(history.ids)], PAGE_SIZE)) {
      yield await readAll(ids, (id) => findEvent(outbox, id, history.source));
    }
  } else if (key) {
    yield* mapPages(listKeys([historyListing(outbox.table, key)]), ({ pk }) => readEvent(outbox, pk));
  } else {
    for await (const page of eventsOfSpan(outbox, history)) {
      yield page.map((event) => ({ ...event, outbox }));
    }
  }
}

/** The published events that match, by key or index where one fits, and otherwise by their span of time. */
export async function* publishedEvents(
  outboxes: readonly Outbox[],
  history: History,
  omissions: Omissions,
): AsyncGenerator<StoredEvent[]> {
  for (const outbox of outboxes) {
    for await (const page of omissions.pages(outbox, 'table', candidates(outbox, history))) {
      yield page.filter((event) => event !== undefined).filter((event) => matches(event, history));
    }
  }
}
