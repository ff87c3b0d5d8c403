import { isoTime, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { testWhere } from '../../events/metadata.js';
import { isRouted, takesType, whereFor } from '../../events/routing.js';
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
import { deliveryOf } from '../reading/deliveries.js';
import { noteExternal } from '../reading/external.js';
import { HISTORY_KEYS, type HistoryFilter } from '../reading/history-filter.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { historyOf, publishedEvents } from '../reading/published.js';
import { recordOf } from '../reading/record.js';
import { type Statement, say } from '../session/advice.js';
import { checkChoice, checkFlags, checkGrace, graceStart, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { INTERRUPTED, type Omission, Omissions } from '../session/omissions.js';
import { mapAll, PAGE_SIZE } from '../session/pages.js';
import { feeds, SCOPE_KEYS } from '../session/scope.js';
import type { Consumer, Outbox, Session } from '../session/session.js';
import { type Finding, findingOf, isFinding, judge, REPAIRABLE, type Subject, type Verdict } from './findings.js';

const DEFAULT_GRACE_SECONDS = 300;

/** Which published events to compare with the inboxes, and whether to repair. */
export interface VerifyOptions extends HistoryFilter, ChangeOptions<VerifyReport>, SendOptions {
  /** An event published this recently and not yet applied is in flight: neither missing nor proved. Default: 300. */
  readonly graceSeconds?: number;
  /** Deliver again what is missing, failed or held. Default: false. */
  readonly repair?: boolean;
  /** Repair only the findings with this `advice.code`. All are still reported. By default, any. */
  readonly only?: (typeof REPAIRABLE)[number];
  /** Called with every finding, since the report lists only the first 100. */
  readonly onFinding?: (finding: Finding) => void;
  /** Called with the number of comparisons made so far. */
  readonly onProgress?: (checked: number) => void;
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
  /** Those `inFlight` are too recent to judge, and the `forgotten` too old for the inbox to tell. */
  readonly counts: Readonly<Record<Verdict, number>>;
  /** When all that are in flight can be judged. */
  readonly askAgainAt?: string;
  /** Under `where`, the events that were left out only because their metadata lacks one of its keys. */
  readonly withoutMetadata?: number;
}

/** What `verify` found. */
export interface VerifyReport {
  /** Every subscription was compared to the end, nothing was found, and no event was too recent to judge. */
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
  'only',
  'onFinding',
  'onProgress',
];

interface Tally extends Verification, Subject {
  /** What was published before it existed was never meant for it. */
  readonly publishedSince: number;
  readonly counts: Record<Verdict, number>;
  withoutMetadata?: number;
  /** When the last of those in flight was published. */
  lastInFlightAt?: number;
  askAgainAt?: string;
}

async function startTally(
  session: Session,
  consumer: Consumer,
  omissions: Omissions,
  { since, graceFrom }: { readonly since?: number; readonly graceFrom: number },
): Promise<Tally | undefined> {
  const [queue, record] = await Promise.all([
    omissions.read(consumer, 'queue', () => readQueue(consumer.queue)),
    omissions.read(consumer, 'inbox', () => recordOf(consumer)),
  ]);
  if (!queue) return undefined;
  // A consumer that has moved is older than its queue.
  const bornAt = Math.min(queue.createdAt, record?.bornAt ?? Infinity);
  return {
    ...{ consumer, record, graceFrom, publishedSince: since === undefined ? bornAt : 0 },
    subscription: consumer.label,
    outboxes: session.outboxes.filter((outbox) => feeds(outbox, consumer)).map(({ label }) => label),
    since: isoTime(since ?? bornAt),
    queued: queue.visible + queue.inFlight + queue.delayed,
    counts: {
      ...{ done: 0, inFlight: 0, missing: 0, failed: 0, waiting: 0, held: 0 },
      ...{ skipped: 0, passed: 0, history: 0, forgotten: 0, unreadable: 0 },
    },
    ...(consumer.where && { withoutMetadata: 0 }),
  };
}

function verificationOf(tally: Tally): Verification {
  const { consumer, record, graceFrom, publishedSince, lastInFlightAt, ...verification } = tally;
  return verification;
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

function tooRecent(count: number, askAgainAt: string, until: string): Statement {
  return say(
    { code: 'too-recent', count, askAgainAt },
    `${count} of its events ${count === 1 ? 'is' : 'are'} not applied, and too recent to be called missing. Ask again at ${askAgainAt}.`,
    `While events keep coming, add --until ${until}`,
  );
}

/** What a subscription's counts leave open. */
function noteUnjudged(omissions: Omissions, tally: Tally): void {
  const { consumer, counts, withoutMetadata, lastInFlightAt = 0, askAgainAt } = tally;
  if (askAgainAt) omissions.add(consumer, tooRecent(counts.inFlight, askAgainAt, isoTime(lastInFlightAt)));
  if (withoutMetadata) omissions.add(consumer, metadataLacking(consumer, withoutMetadata), false);
  if (counts.history === 0) return;
  const fact = `It has not applied ${counts.history} of the events that were published while it did not ask for them.`;
  const hint = `To send them as history, run: outbox backfill --to ${consumer.label}`;
  omissions.add(consumer, say({ code: 'history-unapplied', count: counts.history }, fact, hint), false);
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
  checkChoice('only', options.only, [undefined, ...REPAIRABLE]);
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
  const graceFrom = graceStart(run.stamp.at, graceSeconds);
  const start = (consumer: Consumer) => startTally(session, consumer, omissions, { since, graceFrom });
  const tallies = (await mapAll(session.consumers, start)).filter((tally) => tally !== undefined);
  omissions.throwIfNothingRead();
  const findings: Finding[] = [];
  const senderOf = sendersOf(run, options);
  let [checked, found] = [0, 0];

  async function compare(tally: Tally, event: StoredEvent): Promise<void> {
    const { consumer, counts } = tally;
    const { envelope, eventId, unreadable } = event;
    const delivery =
      envelope && (await omissions.read(consumer, 'inbox', () => deliveryOf(consumer, envelope, envelope)));
    if (envelope && !delivery) return;
    const state = judge(tally, event, delivery);
    counts[state]++;
    options.onProgress?.(++checked);
    if (state === 'inFlight') {
      tally.lastInFlightAt = Math.max(tally.lastInFlightAt ?? 0, event.fields?.publishedAt ?? 0);
      tally.askAgainAt = isoTime(tally.lastInFlightAt + graceSeconds * SECOND);
    }
    if (!isFinding(state)) return;
    const finding = findingOf(tally, event, state, delivery);
    found++;
    if (findings.length < MAX_REPORTED) findings.push(finding);
    options.onFinding?.(finding);
    if (!options.repair || (options.only ?? finding.advice.code) !== finding.advice.code) return;
    if (!envelope) run.note('refused', consumer, eventId, cannotRead(unreadable));
    else if (run.takes(consumer, event.pk)) await senderOf(consumer).send([fromOutbox({ ...event, envelope })]);
  }

  async function compareAll(event: StoredEvent): Promise<void> {
    coverage.see(event.outbox, event.envelope?.source);
    const { envelope } = event;
    for (const tally of tallies.filter((each) => concerns(each, event))) {
      if (!envelope || isRouted(tally.consumer, envelope)) await compare(tally, event);
      else if (lacksMetadata(tally.consumer, envelope)) tally.withoutMetadata = (tally.withoutMetadata ?? 0) + 1;
    }
  }

  const outboxes = session.outboxes.filter((outbox) => session.consumers.some((each) => feeds(outbox, each)));
  const writes = options.repair && !run.dryRun;
  await run.each(publishedEvents(outboxes, history, omissions), compareAll, writes ? undefined : PAGE_SIZE);
  if (!run.interrupted) await coverage.report(history, true);
  noteTimeLimits(omissions, outboxes, tallies, run.stamp.at);
  noteExternal(session.consumers, history, omissions);
  for (const tally of tallies) noteUnjudged(omissions, tally);
  if (found > findings.length && !options.onFinding) {
    const fact = `Only the first ${findings.length} of ${found} findings are listed.`;
    omissions.add(undefined, say({ code: 'findings-cut', count: found }, fact), false);
  }
  const report = await run.finish();
  const { interrupted } = report;
  if (interrupted) omissions.add(undefined, INTERRUPTED);
  return {
    ok: findings.length === 0 && !omissions.needAttention,
    interrupted,
    subscriptions: tallies.map(verificationOf),
    findings,
    omissions: omissions.list,
    repair: options.repair ? report : undefined,
  };
}
