import { CLOCK_SKEW_MS, HOUR, isoTime, SECOND } from '../../base/time.js';
import type { OutboxDescriptor } from '../../deployment/outputs.js';
import type { EventItem } from '../../store/outbox/events.js';
import { type Statement, say } from '../session/advice.js';

/** By then an archiver that keeps up has read an event, and has counted its span again. */
const ARCHIVER_MS = 12 * HOUR;

type Timed = Pick<OutboxDescriptor, 'leaseSeconds' | 'archive'>;

/** Who may still write an event's payload from a copy of their own, and until when. `Infinity` is until it is published. */
export interface Writer {
  readonly writer: 'relay' | 'archiver';
  readonly until: number;
}

/** How long a function may hold what it read. The second lease is for a request that is still on its way. */
export function holdingMs({ leaseSeconds }: Timed): number {
  return 2 * leaseSeconds * SECOND + CLOCK_SKEW_MS;
}

/**
 * A publisher marks an event by writing the whole item as it claimed it, with no condition, and the archiver writes
 * what it read. Either would undo an erasure that came too soon.
 */
export function lastWriterOf(outbox: Timed, event: Partial<EventItem>): Writer {
  const { status, publishedAt, dueAt, cancelledAt, audit } = event;
  const relay = (from = 0): Writer => ({ writer: 'relay', until: from + holdingMs(outbox) });
  // Nobody has claimed it, and a claim reads the item afresh.
  if (status === 'scheduled' || (status === 'discarded' && cancelledAt !== undefined)) return relay();
  if (status === 'parked') return relay(dueAt);
  if (status === 'discarded') return relay(audit?.at);
  if (status !== 'published') return relay(Infinity);
  if (!outbox.archive) return relay(publishedAt);
  return { writer: 'archiver', until: relay(publishedAt).until + ARCHIVER_MS };
}

export function tooSoon(writer: Writer['writer'] | 'producer', time: number): Statement {
  const until = time < Infinity ? isoTime(time) : undefined;
  const why =
    writer === 'producer' ? 'a producer may be committing the same payload' : `the ${writer} may still write it`;
  const when = until ? `after ${until}` : 'once it is published or parked';
  return say({ code: 'erase-too-soon', writer, until }, `is not erased, since ${why}. Run this again ${when}`);
}
