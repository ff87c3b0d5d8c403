import { once } from '../../base/once.js';
import { joinKey } from '../../store/dynamo/keys.js';
import { attentionEntries, attentionPartitions } from '../../store/inbox/attention.js';
import { heldKey, parseHeldKey, type Stream } from '../../store/inbox/cursors.js';
import { inspectCursor, inspectHeld } from '../../store/inspection.js';
import { historyListing, listKeys } from '../../store/listing.js';
import { type Statement, say } from '../session/advice.js';
import { aggregateName, quoted } from '../session/names.js';
import type { Omissions } from '../session/omissions.js';
import { flatten, mapAll } from '../session/pages.js';
import { feeds } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { deliveryOf } from './deliveries.js';
import { readEvent, type StoredEvent } from './outbox-events.js';

/** Each costs a read, and versions that are not consecutive make one of every held event. */
const MOST_BREAKS = 20;

/** Versions that have not reached a consumer. Under `allowGap`, not every number in it need exist. */
export interface VersionRange {
  /** Absent if it begins with the aggregate's first version, and no outbox in view says which that is. */
  readonly from?: number;
  readonly to: number;
}

/** Why an aggregate's events are held. Its words say where the first missing version is, and what to do. */
export interface Gap extends Statement {
  /** Lowest first. It has the first gap, and any among the next 20 places where held versions are not consecutive. */
  readonly missing: readonly VersionRange[];
  /** The first missing version's event, if an outbox in view has it. */
  readonly next?: {
    readonly eventId: string;
    readonly version: number;
    /** Its status in the outbox or, once it is published, its state at this consumer. */
    readonly state: string;
  };
}

export interface HeldAggregate {
  /** The last version that was applied or skipped. */
  readonly cursor?: number;
  readonly gap: Gap;
}

const keyOf = ({ source, type, id }: Stream): string => joinKey(source, type, id);

/** For each aggregate, the versions that its held events wait for. */
async function readAwaited({ inbox }: Consumer): Promise<Map<string, number[]>> {
  const awaited = new Map<string, number[]>();
  await mapAll(attentionPartitions(inbox.subscription, 'held'), async (partition) => {
    for await (const { pk } of flatten(attentionEntries(inbox, partition))) {
      const { stream, previousVersion } = parseHeldKey(pk);
      const versions = awaited.get(keyOf(stream)) ?? [];
      awaited.set(keyOf(stream), versions);
      versions.push(previousVersion);
    }
  });
  return awaited;
}

function advise({ label }: Consumer, stream: Stream, upTo: number, next: Gap['next']): Statement {
  const aggregate = quoted(aggregateName(stream));
  const skip = (to: number): string => `outbox skip ${aggregate} --subscription ${label} --to ${to} --reason TEXT`;
  if (!next) {
    const fact = 'No outbox in these stacks has the missing version. It has expired, or is in another stack.';
    return say('gap-not-found', fact, `Add that stack with --stack or, if it will never come, run: ${skip(upTo)}`);
  }
  const { version, state } = next;
  const id = quoted(next.eventId);
  const so = (code: string, fact: string, hint?: string) => say({ code, version }, `Version ${version} ${fact}`, hint);
  switch (state) {
    case 'parked':
      return so('gap-parked', 'is parked in its outbox.', `Run: outbox retry ${id}`);
    case 'failed':
      return so('gap-failed', 'has failed here.', `Once the cause is fixed, run: outbox retry ${id}`);
    case 'pending':
      return so('gap-pending', 'is still being published.');
    case 'waiting':
      return so('gap-waiting', 'waits in the inbox, and will be tried again by itself.');
    case 'not-seen':
      return so(
        'gap-not-seen',
        'was published, and has not arrived.',
        `To send it now, run: outbox replay ${id} --to ${label}`,
      );
    case 'discarded':
      return so('gap-discarded', 'was discarded, so it will never come.', `Run: ${skip(version)}`);
    default:
      return so('gap-other', `is ${state}.`, `Run: outbox show ${id}`);
  }
}

/** Finds what one consumer's held aggregates wait for. It reads the whole index of held events once, and no more. */
export class Gaps {
  readonly #awaited = once(() => readAwaited(this.consumer));
  readonly #found = new Map<string, Promise<HeldAggregate>>();

  constructor(
    private readonly session: Session,
    private readonly consumer: Consumer,
  ) {}

  /** `waitsFor` is that of one held event, which the index may have dropped since. */
  of(stream: Stream, waitsFor: number, omissions: Omissions): Promise<HeldAggregate> {
    const found = this.#found.get(keyOf(stream)) ?? this.#find(stream, waitsFor, omissions);
    this.#found.set(keyOf(stream), found);
    return found;
  }

  async #find(stream: Stream, waitsFor: number, omissions: Omissions): Promise<HeldAggregate> {
    const { consumer } = this;
    const { version: cursor, waitingSince } = (await inspectCursor(consumer.inbox, stream))?.fields ?? {};
    if (cursor === undefined && waitingSince !== undefined) {
      return { gap: { missing: [], ...say('gap-none', 'Nothing is missing: the aggregate is about to start.') } };
    }
    const listed = (await this.#awaited()).get(keyOf(stream)) ?? [waitsFor];
    // The index may still list what the cursor has passed.
    const awaited = listed.filter((version) => version >= (cursor ?? 0)).sort((a, b) => a - b);
    const [lowest = cursor ?? waitsFor] = awaited;
    const later = await this.#laterGaps(stream, awaited);
    if (lowest === cursor) {
      return {
        cursor,
        gap: { missing: later, ...say('gap-none', 'The next version is held, and its turn has come.') },
      };
    }
    const from = cursor === undefined ? undefined : cursor + 1;
    const next = await this.#locate(stream, { from, to: lowest }, omissions);
    const missing = [{ from: from ?? next?.version, to: lowest }, ...later];
    return { cursor, gap: { missing, next, ...advise(consumer, stream, lowest, next) } };
  }

  async #laterGaps(stream: Stream, awaited: readonly number[]): Promise<VersionRange[]> {
    const { inbox } = this.consumer;
    const breaks = awaited
      .slice(1)
      .map((to, index) => ({ before: awaited[index] as number, to }))
      .filter(({ before, to }) => to > before + 1);
    const gaps = await mapAll(breaks.slice(0, MOST_BREAKS), async ({ before, to }) => {
      const held = await inspectHeld(inbox, heldKey(inbox.subscription, stream, before));
      const version = held?.envelope?.aggregate?.version ?? before + 1;
      return version < to ? [{ from: version + 1, to }] : [];
    });
    return gaps.flat();
  }

  async #locate(stream: Stream, range: VersionRange, omissions: Omissions): Promise<Gap['next']> {
    const { consumer } = this;
    for (const outbox of this.session.outboxes.filter((each) => feeds(each, consumer))) {
      const event = await omissions.read(outbox, 'table', async (): Promise<StoredEvent | undefined> => {
        const start = { part: -1, order: range.from ?? 0, pk: '' };
        for await (const { pk, order } of flatten(
          listKeys([historyListing(outbox.table, { aggregate: stream })], start),
        )) {
          if (order > range.to) return undefined;
          const found = await readEvent(outbox, pk);
          if (found?.envelope?.source === stream.source && found.envelope.aggregate?.version === order) return found;
        }
        return undefined;
      });
      const { envelope, fields } = event ?? {};
      if (!envelope || !fields) continue;
      const state =
        fields.status === 'published' ? (await deliveryOf(consumer, envelope, envelope)).state : fields.status;
      return { eventId: envelope.eventId, version: envelope.aggregate?.version as number, state };
    }
    return undefined;
  }
}
