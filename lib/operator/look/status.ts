import { checkCounts } from '../../base/checks.js';
import { isoTime } from '../../base/time.js';
import { type AwaitingTable, awaitingTables, describeAwaiting } from '../reading/tables.js';
import { say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { isNarrowed, SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Place, Session } from '../session/session.js';
import { countOutbox, countSubscription, type OutboxStatus, type SubscriptionCounts } from './counts.js';
import { awaitingSymptoms, outboxSymptoms, type Problem, subscriptionSymptoms, unreadSymptoms } from './problems.js';
import { problemsOf } from './root-causes.js';
import { countUndeployed, type Undeployed, undeployedSymptom } from './undeployed.js';
import { Verifications, type Verified } from './verified.js';

/** What `status` covers, and how far it counts. */
export interface StatusOptions extends Scope {
  /** Stops each count at about this many, which bounds the cost, and marks it `partial`. By default it counts all. */
  readonly countLimit?: number;
}

/** What is unsettled at one consumer, and how far its events are accounted for. */
export interface SubscriptionStatus extends SubscriptionCounts, Verified {}

/** What is where. Like every time in a result, `at` is ISO 8601 in UTC. */
export interface Status {
  readonly at: string;
  /**
   * The earliest `verifiedUntil` of the subscriptions that take events from an outbox. Absent if one of them has none.
   * `omissions` name the sources and spans that it does not cover.
   */
  readonly verifiedUntil?: string;
  readonly outboxes: readonly OutboxStatus[];
  readonly subscriptions: readonly SubscriptionStatus[];
  /** The subscriptions that were removed or renamed, and have left something behind. No total includes them. */
  readonly undeployed: readonly Undeployed[];
  /** Restored tables, from which nothing is applied or sent until `recover`. Each is a problem too. */
  readonly awaitingRecovery: readonly AwaitingTable[];
  /** Totals of the events that will go on with no help. One is absent if a part of it could not be read. */
  readonly movesByItself: Totals<'scheduled' | 'pending' | 'waiting' | 'held'>;
  /** And of those that will not. A dead letter of the handler's is counted as its event's failure. */
  readonly needsPerson: Totals<'parked' | 'failed' | 'undelivered' | 'unknownEffects'>;
  /** One for each cause, the largest first, with the command to run next. */
  readonly problems: readonly Problem[];
  /** What could not be read, was not counted to the end, or is not verified. Those that need attention are problems too. */
  readonly omissions: readonly Omission[];
}

type Totals<State extends string> = Readonly<Partial<Record<State, number>>>;

export const STATUS_KEYS: Keys<StatusOptions> = [...SCOPE_KEYS, 'countLimit'];

function total<Name extends string>(rows: readonly Totals<Name>[], name: Name): number | undefined {
  return rows.some((row) => row[name] === undefined) ? undefined : rows.reduce((sum, row) => sum + (row[name] ?? 0), 0);
}

function earliestVerified(subscriptions: readonly Verified[]): string | undefined {
  const times = subscriptions
    .filter(({ notVerified }) => notVerified?.advice.code !== 'only-external')
    .map(({ verifiedUntil }) => verifiedUntil);
  return times.includes(undefined) ? undefined : times.sort()[0];
}

export async function status(session: Session, { countLimit, ...scope }: StatusOptions): Promise<Status> {
  checkCounts({ countLimit }, 'INVALID_ARGUMENT');
  const limit = countLimit ?? Infinity;
  // It is run when things are broken, so it shows what it can, whatever the error.
  const omissions = new Omissions(() => true);
  const verifications = new Verifications(session, omissions);
  function noted<Counts extends { readonly partial?: true }>(place: Place, counts: Counts): Counts {
    const stopped = say({ code: 'count-partial', limit }, 'Counting stopped early, so there may be more.');
    if (counts.partial) omissions.add(place, stopped, false);
    return counts;
  }
  const outboxes = await mapAll(
    session.outboxes,
    async (outbox) => noted(outbox, await countOutbox(session, outbox, omissions, limit)),
    2,
  );
  const read = await mapAll(
    session.consumers,
    async (consumer) => {
      const [counts, { verified, fault }] = await Promise.all([
        countSubscription(session, consumer, omissions, limit),
        verifications.of(consumer),
      ]);
      return {
        row: { ...noted(consumer, counts), ...verified },
        symptoms: subscriptionSymptoms(counts, consumer, fault),
      };
    },
    4,
  );
  const undeployed = await countUndeployed(session, omissions, limit, isNarrowed(scope));
  const awaiting = await awaitingTables(session, omissions);
  omissions.throwIfNothingRead();
  const subscriptions = read.map(({ row }) => row);
  const symptoms = [
    ...awaiting.flatMap(awaitingSymptoms),
    ...unreadSymptoms(omissions.list),
    ...undeployed.map(undeployedSymptom),
    ...outboxes.flatMap(outboxSymptoms),
    ...read.flatMap((each) => each.symptoms),
  ];
  return {
    at: isoTime(session.system.now()),
    verifiedUntil: earliestVerified(subscriptions),
    outboxes,
    subscriptions,
    undeployed,
    awaitingRecovery: awaiting.map(describeAwaiting),
    movesByItself: {
      scheduled: total(outboxes, 'scheduled'),
      pending: total(outboxes, 'pending'),
      waiting: total(subscriptions, 'waiting'),
      held: total(subscriptions, 'held'),
    },
    needsPerson: {
      parked: total(outboxes, 'parked'),
      failed: total(subscriptions, 'failed'),
      undelivered: total(subscriptions, 'deliveryDeadLetters'),
      unknownEffects: total(subscriptions, 'unknownEffects'),
    },
    problems: await problemsOf(session, symptoms),
    omissions: omissions.list,
  };
}
