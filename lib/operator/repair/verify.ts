import { isoTime, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { testWhere } from '../../events/metadata.js';
import { isRouted, isSequential, takesType, whereFor } from '../../events/routing.js';
import { readQueue } from '../../transport/dead-letters.js';
import {
  CHANGE_KEYS,
  type ChangeOptions,
  type ChangeReport,
  ChangeRun,
  cannotRead,
  MAX_REPORTED,
} from '../change/change-run.js';
import { fromOutbox } from '../change/outgoing.js';
import { SEND_KEYS, type SendOptions, sendersOf } from '../change/sending.js';
import { Coverage } from '../reading/coverage.js';
import { type Delivery, deliveryOf } from '../reading/deliveries.js';
import { type EventHeading, headingOf, type WaitTimes } from '../reading/describe.js';
import { noteExternal } from '../reading/external.js';
import { HISTORY_KEYS, type HistoryFilter } from '../reading/history-filter.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { historyOf, publishedEvents } from '../reading/published.js';
import { type Statement, say } from '../session/advice.js';
import { checkFlags, checkGrace, graceStart, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { INTERRUPTED, type Omission, Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { feeds, SCOPE_KEYS } from '../session/scope.js';
import type { Consumer, Outbox, Session } from '../session/session.js';

const DEFAULT_GRACE_SECONDS = 300;

/** Which published events to compare with the inboxes, and whether to repair. */
export interface VerifyOptions extends HistoryFilter, ChangeOptions<VerifyReport>, SendOptions {
  /** An event published this recently is in flight, and not missing. Default: 300. */
  readonly graceSeconds?: number;
  /** Deliver again what is missing, failed or held. Default: false. */
  readonly repair?: boolean;
  /** Called with every finding, since the report lists only the first 100. */
  readonly onFinding?: (finding: Finding) => void;
  /** Called with the number of comparisons made so far. */
  readonly onProgress?: (checked: number) => void;
}

/** A published event that a subscription should have applied and has not. */
export interface Finding extends EventHeading {
  readonly subscription: string;
  readonly state: 'missing' | 'failed' | 'waiting' | 'held' | 'skipped' | 'unreadable';
  /** Only if it is `waiting`. */
  readonly waiting?: WaitTimes;
}

/** One subscription's comparison with its outboxes. */
export interface Verification {
  readonly subscription: string;
  /** The outboxes it was compared with. With none, nothing was proved. */
  readonly outboxes: readonly string[];
  /** Where the comparison starts. */
  readonly since: string;
  /** Messages in its queue when the comparison began, which may yet account for missing events. */
  readonly queued: number;
  /** `forgotten` events are too old for the inbox to tell. */
  readonly counts: Readonly<Record<Finding['state'] | 'done' | 'inFlight' | 'forgotten', number>>;
  /** Under `where`, the events that were left out only because their metadata lacks one of its keys. */
  readonly withoutMetadata?: number;
}

/** What `verify` found. */
export interface VerifyReport {
  /** Every subscription was compared to the end, and nothing was found. */
  readonly ok: boolean;
  /** The signal ended it early. */
  readonly interrupted: boolean;
  readonly subscriptions: readonly Verification[];
  /** The first 100. */
  readonly findings: readonly Finding[];
  /** What `repair` sent. */
  readonly repair?: ChangeReport;
  /** What was not compared. `ok` is false if any of it needs attention. */
  readonly omissions: readonly Omission[];
}

export const VERIFY_KEYS: Keys<VerifyOptions> = [
  ...SCOPE_KEYS,
  ...CHANGE_KEYS,
  ...HISTORY_KEYS,
  ...SEND_KEYS,
  'graceSeconds',
  'repair',
  'onFinding',
  'onProgress',
];

type Verdict = keyof Verification['counts'];

interface Tally extends Verification {
  readonly consumer: Consumer;
  /** What was published before its queue existed was never meant for it. */
  readonly publishedSince: number;
  readonly counts: Record<Verdict, number>;
  withoutMetadata?: number;
}

async function startTally(session: Session, consumer: Consumer, since: number | undefined): Promise<Tally> {
  const { createdAt, visible, inFlight, delayed } = await readQueue(consumer.queue);
  return {
    consumer,
    publishedSince: since === undefined ? createdAt : 0,
    subscription: consumer.label,
    outboxes: session.outboxes.filter((outbox) => feeds(outbox, consumer)).map(({ label }) => label),
    since: isoTime(since ?? createdAt),
    queued: visible + inFlight + delayed,
    counts: {
      done: 0,
      inFlight: 0,
      missing: 0,
      failed: 0,
      waiting: 0,
      held: 0,
      skipped: 0,
      forgotten: 0,
      unreadable: 0,
    },
    ...(consumer.where && { withoutMetadata: 0 }),
  };
}

function concerns({ consumer, publishedSince }: Tally, { outbox, envelope, fields }: StoredEvent): boolean {
  if (!feeds(outbox, consumer) || (fields?.publishedAt ?? Infinity) < publishedSince) return false;
  return !envelope || takesType(consumer, envelope);
}

/** Erasure removes an event's metadata, which says nothing of its producer. */
function lacksMetadata(consumer: Consumer, envelope: Envelope): boolean {
  return !isErased(envelope) && testWhere(whereFor(consumer, envelope.source), envelope.metadata) === 'lacking';
}

function metadataLacking({ where = {} }: Consumer, count: number): Statement {
  const keys = Object.keys(where);
  return say(
    { code: 'metadata-lacking', count, keys },
    `Its where left out ${count} of the events only because their metadata lacks ${keys.join(' or ')}. A producer may not set it, or a consumer upstream may run a release that does not hand metadata on.`,
  );
}

function judge(
  consumer: Consumer,
  { envelope, fields }: StoredEvent,
  state: Delivery['state'],
  graceFrom: number,
): Verdict {
  if (!envelope) return 'unreadable';
  if (state === 'waiting') return state;
  if (state === 'failed' || state === 'held' || state === 'forgotten' || state === 'unreadable') return state;
  if (state !== 'not-seen' && state !== 'skipped') return 'done';
  if ((fields?.publishedAt ?? 0) > graceFrom) return 'inFlight';
  // Under `latest` a later version passes the cursor as a matter of course, and delivery marks this one as stale.
  return state === 'skipped' && isSequential(consumer, envelope) ? 'skipped' : 'missing';
}

/** What the outboxes and inboxes no longer keep. Nobody can repair that, so it needs no attention. */
function noteTimeLimits(
  omissions: Omissions,
  outboxes: readonly Outbox[],
  tallies: readonly Tally[],
  now: number,
): void {
  for (const outbox of outboxes) {
    const before = now - outbox.eventRetentionSeconds * SECOND;
    if (tallies.some(({ consumer, since }) => feeds(outbox, consumer) && Date.parse(since) < before)) {
      omissions.add(
        outbox,
        say(
          { code: 'events-expired', before: isoTime(before) },
          `Events published before ${isoTime(before)} may have expired, and so are not covered.`,
        ),
        false,
      );
    }
  }
  for (const { consumer, counts } of tallies) {
    if (counts.forgotten > 0)
      omissions.add(
        consumer,
        say(
          { code: 'events-forgotten', count: counts.forgotten },
          `Nothing can be proved of ${counts.forgotten} of its events, being older than it remembers.`,
        ),
        false,
      );
  }
}

export async function verify(session: Session, options: VerifyOptions): Promise<VerifyReport> {
  const { graceSeconds = DEFAULT_GRACE_SECONDS } = options;
  checkFlags({ repair: options.repair });
  checkGrace(graceSeconds);
  if (session.consumers.length === 0)
    throw advisedError(
      'INVALID_ARGUMENT',
      say('no-consumer-in-view', 'These stacks have no consumer.', 'Add theirs with --stack.'),
    );
  const history = historyOf(options);
  const run = new ChangeRun(session, 'verify --repair', options);
  const since = options.since === undefined ? undefined : history.since;
  const omissions = new Omissions();
  const coverage = new Coverage(session, omissions);
  const start = (consumer: Consumer) => omissions.read(consumer, 'queue', () => startTally(session, consumer, since));
  const tallies = (await mapAll(session.consumers, start)).filter((tally) => tally !== undefined);
  omissions.throwIfNothingRead();
  const graceFrom = graceStart(run.stamp.at, graceSeconds);
  const findings: Finding[] = [];
  const senderOf = sendersOf(run, options);
  let checked = 0;

  async function compare(tally: Tally, event: StoredEvent): Promise<void> {
    const { consumer, counts } = tally;
    const { envelope, eventId, unreadable } = event;
    const delivery =
      envelope && (await omissions.read(consumer, 'inbox', () => deliveryOf(consumer, envelope, envelope)));
    if (envelope && !delivery) return;
    const { waiting } = delivery ?? {};
    const state = judge(consumer, event, delivery?.state ?? 'unreadable', graceFrom);
    counts[state]++;
    options.onProgress?.(++checked);
    if (state === 'done' || state === 'inFlight' || state === 'forgotten') return;
    const finding = {
      subscription: consumer.label,
      state,
      waiting,
      ...(envelope ? headingOf(envelope) : { eventId, unreadable }),
    };
    if (findings.length < MAX_REPORTED) findings.push(finding);
    options.onFinding?.(finding);
    if (!options.repair) return;
    if (!envelope) run.note('refused', consumer, eventId, cannotRead(unreadable));
    else if (run.takes(consumer, event.pk)) await senderOf(consumer).send([fromOutbox({ ...event, envelope })]);
  }

  const outboxes = session.outboxes.filter((outbox) => session.consumers.some((each) => feeds(outbox, each)));
  await run.each(publishedEvents(outboxes, history, omissions), async (event) => {
    coverage.see(event.outbox, event.envelope?.source);
    const { envelope } = event;
    for (const tally of tallies.filter((each) => concerns(each, event))) {
      if (!envelope || isRouted(tally.consumer, envelope)) await compare(tally, event);
      else if (lacksMetadata(tally.consumer, envelope)) tally.withoutMetadata = (tally.withoutMetadata ?? 0) + 1;
    }
  });
  if (!run.interrupted) await coverage.report(history, true);
  noteTimeLimits(omissions, outboxes, tallies, run.stamp.at);
  noteExternal(session.consumers, history, omissions);
  for (const { consumer, withoutMetadata: count } of tallies) {
    if (count) omissions.add(consumer, metadataLacking(consumer, count), false);
  }
  const report = await run.finish();
  const { interrupted } = report;
  if (interrupted) omissions.add(undefined, INTERRUPTED);
  return {
    ok: findings.length === 0 && !omissions.needAttention,
    interrupted,
    subscriptions: tallies.map(({ consumer, publishedSince, ...verification }) => verification),
    findings,
    omissions: omissions.list,
    repair: options.repair ? report : undefined,
  };
}
