import { MINUTE } from '../../base/time.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import type { Stream } from '../../store/inbox/cursors.js';
import { inspectFailure } from '../../store/inspection.js';
import { attentionListing, historyListing, listKeys } from '../../store/listing.js';
import { headKey, readHead } from '../../store/outbox/heads.js';
import { isOfAggregate } from '../reading/history-filter.js';
import { readEvent } from '../reading/outbox-events.js';
import { type Statement, say } from '../session/advice.js';
import { aggregateName, quoted } from '../session/names.js';
import { Omissions } from '../session/omissions.js';
import { flatten, mapAll, mapPages } from '../session/pages.js';
import type { Consumer, Outbox, Session } from '../session/session.js';

/** An event that is older than this is taken to be in the outbox's index. */
const INDEX_LAG_MS = 5 * MINUTE;

/** The versions of an aggregate that a skip would pass. */
export interface Gap {
  readonly consumer: Consumer;
  readonly stream: Stream;
  /** The cursor, or -1 before the first version. */
  readonly after: number;
  readonly upTo: number;
  /** The first event that is held behind them. */
  readonly held: Envelope;
}

interface Version {
  readonly version: number;
  readonly previousVersion: number;
  readonly eventId: string;
  readonly status: string;
}

function isIn({ after, upTo }: Gap, version = -1): boolean {
  return version > after && version <= upTo;
}

function stillKept(
  { consumer, stream }: Gap,
  { version, eventId, status }: Omit<Version, 'previousVersion'>,
): Statement {
  const steps: Record<string, string> = {
    published: `run: outbox replay --to ${consumer.label} --aggregate ${quoted(aggregateName(stream))}`,
    pending: 'wait for it',
    scheduled: 'wait for it',
    unreadable: 'upgrade dynamodb-outbox',
  };
  const hint = `To lose it, add --force. Otherwise ${steps[status] ?? `run: outbox retry ${quoted(eventId)}`}`;
  const fact = `was not skipped, since version ${version} can still be applied: its event ${eventId} is ${status}.`;
  return say({ code: 'version-kept', version, eventId, status }, fact, hint);
}

/** A failure outlives the outbox's copy. No index has it by its version, so this reads them all. */
async function inInbox(gap: Gap): Promise<Statement | undefined> {
  const { consumer, stream } = gap;
  for (const [kind, status] of [['failure', 'failed'] as const, ['waiting', 'waiting'] as const]) {
    const keys = listKeys(attentionListing(consumer.inbox, kind));
    for await (const { envelope } of flatten(mapPages(keys, ({ pk }) => inspectFailure(consumer.inbox, pk)))) {
      if (envelope?.source !== stream.source || !isOfAggregate(envelope, stream)) continue;
      const { version = -1 } = envelope.aggregate ?? {};
      if (isIn(gap, version)) return stillKept(gap, { version, eventId: envelope.eventId, status });
    }
  }
  return undefined;
}

/** The gap's events in an outbox, lowest first. Nothing if the outbox has never had the aggregate. */
async function inOutbox(gap: Gap, outbox: Outbox): Promise<Version[] | undefined> {
  const { stream } = gap;
  if ((await readHead(outbox.table, headKey(stream.source, stream))) === null) return undefined;
  const keys = listKeys([historyListing(outbox.table, { aggregate: stream })]);
  const pages = mapPages(keys, async ({ pk, order }): Promise<Version | undefined> => {
    const event = isIn(gap, order) ? await readEvent(outbox, pk) : undefined;
    if (!event || (event.envelope?.source ?? stream.source) !== stream.source) return undefined;
    const { version, previousVersion } = event.envelope?.aggregate ?? { version: order, previousVersion: order - 1 };
    const status = event.fields?.status ?? 'unreadable';
    return version === order
      ? { version, previousVersion: previousVersion ?? -1, eventId: event.eventId, status }
      : undefined;
  });
  const versions = [];
  for await (const page of pages) versions.push(...page);
  return versions;
}

/** Whether the events follow one another through the whole gap, so that none is unaccounted for. */
function fill({ after, upTo }: Gap, versions: readonly Version[]): boolean {
  let reached = after;
  for (const { version, previousVersion } of versions) if (previousVersion <= reached) reached = version;
  return reached >= upTo;
}

/** Why the gap must not be skipped: a version in it can still be applied, or nothing shows that none can. */
export async function whyNotSkip({ outboxes, system }: Session, gap: Gap): Promise<Statement | undefined> {
  const omissions = new Omissions();
  const read = await mapAll(outboxes, (outbox) => omissions.read(outbox, 'table', () => inOutbox(gap, outbox)));
  const versions = read.flatMap((each) => each ?? []).sort((a, b) => a.version - b.version);
  const kept = versions.find(({ status }) => status !== 'discarded');
  const failed = await inInbox(gap);
  if (failed || kept) return failed ?? (kept && stillKept(gap, kept));

  const own = outboxes.filter((_, at) => read[at]);
  if (own.length === 0 || omissions.needAttention) {
    const fact = 'was not skipped, since the outbox that may still have the missing versions cannot be read from here.';
    return say('outbox-unseen', fact, 'Add its stack with --stack. To lose them, add --force');
  }
  if (fill(gap, versions)) return undefined;
  if (own.some(({ archive }) => archive)) {
    const look = `outbox timeline --aggregate ${quoted(aggregateName(gap.stream))} --archive --since TIME`;
    const fact = 'was not skipped, since the archive may have the missing versions, which a backfill sends.';
    return say('version-archived', fact, `To lose them, add --force. To look, run: ${look}`);
  }
  if (system.now() - availableSince(gap.held) > INDEX_LAG_MS) return undefined;
  const fact = 'was not skipped, since the missing versions may be too new to be listed.';
  return say('gap-too-new', fact, 'Try again in five minutes. To lose them, add --force');
}
