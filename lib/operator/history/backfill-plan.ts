import { checkKeys, isRecord } from '../../base/checks.js';
import { sha256 } from '../../base/hash.js';
import { SECOND } from '../../base/time.js';
import type { BackfillMark } from '../../events/message.js';
import type { History } from '../reading/published.js';
import { badArgument } from '../session/arguments.js';
import type { Consumer, Session } from '../session/session.js';

/** A time that is fixed when a backfill starts, and kept when it is resumed. */
export interface Ago {
  /** How long before the backfill's first run. */
  readonly secondsAgo: number;
}

export interface Span {
  readonly since?: Date | number | Ago;
  readonly until?: Date | number | Ago;
}

function isAgo(time: unknown): time is Ago {
  return isRecord(time) && !(time instanceof Date);
}

/** The option `name` as a time, for a run that began at `start`. */
export function fixTime(name: string, time: Span['since'], start: number): Date | number | undefined {
  if (!isAgo(time)) return time;
  checkKeys(time, ['secondsAgo'], name, 'INVALID_ARGUMENT');
  if (Number.isFinite(time.secondsAgo) && time.secondsAgo >= 0) return start - time.secondsAgo * SECOND;
  throw badArgument(`${name}.secondsAgo must be a number of 0 or more.`);
}

export function fixSpan(span: Span, start: number): Record<keyof Span, Date | number | undefined> {
  return { since: fixTime('since', span.since, start), until: fixTime('until', span.until, start) };
}

/** A hash of all that decides which messages are sent, and in what order. Stored places go by it, so it must not change. */
export function planOf(
  { outboxes }: Session,
  consumer: Consumer,
  history: History,
  given: Span,
  mark: Pick<BackfillMark, 'effects' | 'emits'>,
): string {
  const { types, source, workflowId, aggregate } = history;
  // An end that moves with the time of the run moves the other too, which is never before it.
  const [since, until] =
    isAgo(given.since) || isAgo(given.until) ? [given.since, given.until] : [history.since, history.until];
  const filter = [since, until, types?.toSorted(), source, workflowId, aggregate?.type, aggregate?.id];
  const sources = outboxes.map(({ tableName, archive }) => [tableName, archive?.bucket, archive?.prefix]);
  const target = [consumer.queueUrl, consumer.types, consumer.ordering, mark.effects, mark.emits];
  return sha256(JSON.stringify([filter, sources, target, consumer.where]));
}
