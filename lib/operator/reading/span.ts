import { chunk } from '../../base/batches.js';
import { HOUR, MINUTE, SECOND } from '../../base/time.js';
import type { InspectedEvent } from '../../store/inspection.js';
import { inspectEvents, scanPublished } from '../../store/outbox/history.js';
import { LOG_SETTLES_MS, type LogEntry, type LogSpan, readLog } from '../../store/outbox/log.js';
import { gapsIn, readLogCoverage } from '../../store/outbox/log-record.js';
import type { Outbox } from '../session/session.js';

/** By a producer's clock, an event can become available after it was published. */
const CLOCKS_DIFFER_MS = HOUR;
/** A running sweeper vouches for the log up to this long ago, and nothing suggests otherwise of the time since. */
const SWEEPER_BEHIND_MS = 4 * MINUTE;
const EVENTS_A_READ = 400;
const LOG_POSITION = /^log#(\d+)#(.*)$/s;

/** Picks events by when they became available. Whatever else it names may be used to leave some out. */
export interface Span {
  readonly since: number;
  readonly until: number;
  readonly types?: readonly string[];
  /** Only events that were published before this are wanted, and none of those may be missed. */
  readonly publishedBefore?: number;
  /** The `position` of the event after which to go on. */
  readonly after?: string;
}

export type SpanEvent = InspectedEvent & { readonly position: string };

/** The part of the log that has the span's events, unless it may lack some or a scan is the cheaper way. */
async function inLog({ table, eventRetentionSeconds }: Outbox, span: Span): Promise<LogSpan | undefined> {
  const now = table.link.system.now();
  const { publishedBefore = Infinity } = span;
  if (span.since <= now - eventRetentionSeconds * SECOND && span.until >= now - HOUR) return undefined;
  if (span.publishedBefore !== undefined && publishedBefore > now - LOG_SETTLES_MS) return undefined;
  // An event can be published any time after it became available, as when it was parked.
  const published = { since: span.since - CLOCKS_DIFFER_MS, until: publishedBefore };
  const coverage = await readLogCoverage(table);
  const vouched = coverage.until >= Math.min(publishedBefore, now - SWEEPER_BEHIND_MS);
  return vouched && gapsIn(coverage, published).length === 0 ? published : undefined;
}

async function* fromLog({ table }: Outbox, span: Span, published: LogSpan): AsyncGenerator<SpanEvent[]> {
  const [, time = '-1', lastKey = ''] = LOG_POSITION.exec(span.after ?? '') ?? [];
  const lastTime = Number(time);
  const isWanted = ({ pk, eventType, availableAt, publishedAt }: LogEntry): boolean =>
    availableAt >= span.since &&
    availableAt <= span.until &&
    (span.types?.includes(eventType) ?? true) &&
    (publishedAt > lastTime || pk > lastKey);
  for await (const { entries } of readLog(table, { ...published, since: Math.max(published.since, lastTime) })) {
    const parts = chunk(entries.filter(isWanted), EVENTS_A_READ);
    if (parts.length === 0) yield [];
    for (const part of parts) {
      const positions = new Map(part.map(({ pk, publishedAt }) => [pk, `log#${publishedAt}#${pk}`]));
      const events = await inspectEvents(table, [...positions.keys()]);
      const still = events.filter(({ fields }) => !fields || fields.status === 'published');
      yield still.map((event) => ({ ...event, position: positions.get(event.pk) as string }));
    }
  }
}

/** The published events of a span: from the log where that is complete, and otherwise by a scan. A page may be empty. */
export async function* eventsOfSpan(outbox: Outbox, span: Span): AsyncGenerator<SpanEvent[]> {
  const { since, until, after } = span;
  // A scan that has begun goes on as one. A place in the log means nothing to a scan, which so starts from the beginning.
  const scanned = after !== undefined && !LOG_POSITION.test(after) ? after : undefined;
  const published = scanned === undefined && (await inLog(outbox, span));
  if (published) return yield* fromLog(outbox, span, published);
  for await (const page of scanPublished(outbox.table, since, until, scanned)) {
    yield page.map((event) => ({ ...event, position: event.pk }));
  }
}
