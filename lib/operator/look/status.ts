import { checkCounts } from '../../base/checks.js';
import { isoTime } from '../../base/time.js';
import { ATTENTION_SHARDS, OPEN_SHARDS } from '../../store/dynamo/schema.js';
import { type AttentionKind, countListed, type ListedCount } from '../../store/inbox/attention.js';
import { measureWaits } from '../../store/inbox/waiting.js';
import { countOpen, openPartitions, totalOpen } from '../../store/outbox/open-events.js';
import { readQueue } from '../../transport/dead-letters.js';
import type { Queue } from '../../transport/queue.js';
import { busExists } from '../../transport/wiring.js';
import { type ArchiverState, archiverBehind, archiverState } from '../history/archives.js';
import { POLLING_STATES, readMapping, WORKER_STATE } from '../reading/mappings.js';
import { type Advice, factOf, type Statement, say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import { type Omission, Omissions, type Part } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Consumer, Outbox, Place, Session } from '../session/session.js';

/** The alarms' default thresholds. Anything younger is expected to repair itself. */
const PATIENCE_SECONDS = { unpublished: 300, held: 1200, failure: 3600, waiting: 900 };

/** What `status` covers, and how far it counts. */
export interface StatusOptions extends Scope {
  /** Stops each count at about this many, which bounds the cost, and marks it `partial`. By default it counts all. */
  readonly countLimit?: number;
}

/** What waits in one outbox. */
export interface OutboxStatus {
  /** Its construct path. */
  readonly outbox: string;
  /** Events that are being published or retried. */
  readonly pending: number;
  /** Events whose time has not come, or that no sweep has yet taken up. */
  readonly scheduled: number;
  /** Events that nothing will try again until an operator does. */
  readonly parked: number;
  /** The age of the oldest event that is pending or past its schedule. */
  readonly oldestUnpublishedSeconds: number;
  /** The state of the relay's event source mapping, as Lambda names it. */
  readonly mapping: string;
  /** The same for the timers' queue, if the outbox has `preciseTimers`. */
  readonly timerMapping?: string;
  /** How far the archiver has come, if the outbox has an archive. */
  readonly archiver?: ArchiverState;
  /** EventBridge says that the bus does not exist. */
  readonly busMissing: boolean;
  /** Set if a count stopped at `countLimit`, so that there may be more. */
  readonly partial?: true;
}

/** What waits at one consumer. The counts of messages are SQS's, and so approximate. */
export interface SubscriptionStatus {
  /** Its name, or its consumer's construct path where two have that name. */
  readonly subscription: string;
  /** Messages that wait in its queue, delayed ones too. */
  readonly queued: number;
  /** Messages that are being handled, or wait for a retry. */
  readonly inFlight: number;
  /** Messages that the handler gave up on. */
  readonly deadLetters: number;
  /** Events that EventBridge could not put in the queue. */
  readonly deliveryDeadLetters: number;
  /** Events that have failed and are not yet applied or discarded. */
  readonly failed: number;
  readonly oldestFailureSeconds: number;
  /** Events that wait in the inbox to be tried again, with no need of a person. They do not count as failed. */
  readonly waiting: number;
  /** By a sample of them, so the oldest may be older. */
  readonly oldestWaitingSeconds: number;
  /** Events that wait for an earlier version. */
  readonly held: number;
  readonly oldestHeldSeconds: number;
  /** Outside effects whose outcome a person must find out. */
  readonly unknownEffects: number;
  /** Sagas that have started and are not over. Absent, like the age of the oldest, for a plain subscription. */
  readonly openSagas?: number;
  readonly oldestSagaSeconds?: number;
  /** The state of its event source mapping, as Lambda names it, or `Missing`. `Worker` if a worker polls instead. */
  readonly mapping: string;
  /** Set if a count stopped at `countLimit`, so that there may be more. */
  readonly partial?: true;
}

/** What waits where. Like every time in a result, `at` is ISO 8601 in UTC. */
export interface Status {
  readonly at: string;
  readonly outboxes: readonly OutboxStatus[];
  readonly subscriptions: readonly SubscriptionStatus[];
  /** What needs a person, each with the command to run next. */
  readonly problems: readonly {
    readonly where: string;
    readonly problem: string;
    readonly command: string;
    /** The same as `problem` and `command`, as data. */
    readonly advice: Advice;
    /** The end of `problem`, if that gives a next step of its own. */
    readonly hint?: string;
  }[];
  /** The parts that could not be read, whose counts are given as 0. Those that need attention are problems too. */
  readonly omissions: readonly Omission[];
}

export const STATUS_KEYS: Keys<StatusOptions> = [...SCOPE_KEYS, 'countLimit'];

/** The statement's hint is a whole command. */
type Rule = readonly [broken: boolean, statement: Statement];

const DOCTOR = 'outbox doctor';

const NO_MESSAGES = { visible: 0, inFlight: 0, delayed: 0 };
const NO_ITEMS: ListedCount = { count: 0, oldestSeconds: 0 };
const UNREAD_MAPPING = 'Unknown';

async function mappingState(
  session: Session,
  place: Place,
  omissions: Omissions,
  mapping: Pick<Place, 'mappingId'> = place,
  part: Part = 'mapping',
): Promise<string> {
  return (await omissions.read(place, part, () => readMapping(session, mapping)))?.State ?? UNREAD_MAPPING;
}

/** A mapping that could not be read is a problem already. */
const isStopped = (mapping: string): boolean => ![UNREAD_MAPPING, WORKER_STATE, ...POLLING_STATES].includes(mapping);

async function outboxStatus(
  session: Session,
  outbox: Outbox,
  omissions: Omissions,
  limit: number,
): Promise<OutboxStatus> {
  const shardLimit = limit / OPEN_SHARDS;
  const partitions = openPartitions('pending', 'scheduled', 'parked');
  const [counts = [], mapping, busFound, archiver, timerMapping] = await Promise.all([
    omissions.read(outbox, 'table', () =>
      mapAll(partitions, (partition) => countOpen(outbox.table, partition, shardLimit), 48),
    ),
    mappingState(session, outbox, omissions),
    omissions.read(outbox, 'bus', () => busExists(session.eventBridge(), outbox.busArn)),
    outbox.archive && omissions.read(outbox, 'archive', () => archiverState(outbox)),
    outbox.timers && mappingState(session, outbox, omissions, outbox.timers),
  ]);
  return {
    outbox: outbox.label,
    ...totalOpen(counts, session.system.now()),
    mapping,
    archiver,
    timerMapping,
    busMissing: busFound === false,
    partial: counts.some(({ count }) => count >= shardLimit) || undefined,
  };
}

async function subscriptionStatus(
  session: Session,
  consumer: Consumer,
  omissions: Omissions,
  limit: number,
): Promise<SubscriptionStatus> {
  const { inbox, deadLetters } = consumer;
  const depth = async (part: Part, queue: Queue) =>
    (await omissions.read(consumer, part, () => readQueue(queue))) ?? NO_MESSAGES;
  const items = async (kind: AttentionKind) =>
    (await omissions.read(consumer, 'inbox', () => countListed(inbox, kind, limit / ATTENTION_SHARDS))) ?? NO_ITEMS;
  const [queue, handler, delivery, failed, waiting = NO_ITEMS, held, effects, sagas, mapping] = await Promise.all([
    depth('queue', consumer.queue),
    depth('dead-letter queue', deadLetters.handler),
    depth('delivery dead-letter queue', deadLetters.delivery),
    items('failure'),
    omissions.read(consumer, 'inbox', () => measureWaits(inbox, limit / ATTENTION_SHARDS)),
    items('held'),
    items('effect'),
    consumer.saga && items('saga'),
    mappingState(session, consumer, omissions),
  ]);
  return {
    subscription: consumer.label,
    queued: queue.visible + queue.delayed,
    inFlight: queue.inFlight,
    // Another command may be looking at some, which hides them.
    deadLetters: handler.visible + handler.inFlight,
    deliveryDeadLetters: delivery.visible + delivery.inFlight,
    failed: failed.count,
    oldestFailureSeconds: failed.oldestSeconds,
    waiting: waiting.count,
    oldestWaitingSeconds: waiting.oldestSeconds,
    held: held.count,
    oldestHeldSeconds: held.oldestSeconds,
    unknownEffects: effects.count,
    ...(sagas && { openSagas: sagas.count, oldestSagaSeconds: sagas.oldestSeconds }),
    mapping,
    partial: failed.partial ?? waiting.partial ?? held.partial ?? effects.partial ?? sagas?.partial,
  };
}

function outboxRules({
  parked,
  oldestUnpublishedSeconds,
  mapping,
  archiver = { ok: true, catchingUp: false },
  timerMapping = UNREAD_MAPPING,
  busMissing,
}: OutboxStatus): Rule[] {
  return [
    [busMissing, say('bus-missing', 'The bus does not exist, so events are accepted and dropped.', DOCTOR)],
    [parked > 0, say('events-parked', 'Events are parked.', 'outbox list parked')],
    [
      oldestUnpublishedSeconds >= PATIENCE_SECONDS.unpublished,
      say('events-unpublished', 'Events are not being published.', 'outbox list pending'),
    ],
    [
      isStopped(mapping),
      say({ code: 'relay-not-polling', state: mapping }, `The relay's mapping is ${mapping}.`, DOCTOR),
    ],
    [!archiver.ok, archiverBehind(archiver, DOCTOR)],
    [
      isStopped(timerMapping),
      say(
        { code: 'timers-not-polling', state: timerMapping },
        `The timers' mapping is ${timerMapping}, so scheduled events can be a minute late.`,
        DOCTOR,
      ),
    ],
  ];
}

function subscriptionRules(status: SubscriptionStatus, { saga }: Consumer): Rule[] {
  const { maxAgeSeconds = Infinity } = saga ?? {};
  const { subscription, mapping } = status;
  const paused = mapping === 'Disabled';
  const list = (name: string): string => `outbox list ${name} --subscription ${subscription}`;
  return [
    [
      status.deadLetters > 0,
      say(
        { code: 'dead-letters', subscription, hasFailures: status.failed > 0 },
        'The handler gave up on messages.',
        list(status.failed > 0 ? 'failed' : 'dead-letters'),
      ),
    ],
    [
      status.deliveryDeadLetters > 0,
      say({ code: 'undelivered', subscription }, 'EventBridge could not deliver events.', list('dead-letters')),
    ],
    [
      status.oldestFailureSeconds >= PATIENCE_SECONDS.failure,
      say({ code: 'failing-too-long', subscription }, 'An event has been failing for long.', list('failed')),
    ],
    [
      status.oldestWaitingSeconds >= PATIENCE_SECONDS.waiting,
      say(
        { code: 'waiting-too-long', subscription },
        'Events have been waiting for long, as in an outage.',
        list('waiting'),
      ),
    ],
    [
      status.oldestHeldSeconds >= PATIENCE_SECONDS.held,
      say({ code: 'held-too-long', subscription }, 'An aggregate waits for an earlier version.', list('held')),
    ],
    [
      status.unknownEffects > 0,
      say({ code: 'effects-unknown', subscription }, 'The outcome of an outside effect is unknown.', list('effects')),
    ],
    [
      (status.oldestSagaSeconds ?? 0) >= maxAgeSeconds,
      say(
        { code: 'sagas-overdue', subscription, maxAgeSeconds },
        'A saga has been open for longer than its maxAge.',
        `${list('sagas')} --until ${Math.ceil(maxAgeSeconds / 60)}m`,
      ),
    ],
    [
      paused,
      say({ code: 'consumer-paused', subscription }, 'The consumer is paused.', `outbox resume ${subscription}`),
    ],
    [
      !paused && isStopped(mapping),
      say({ code: 'consumer-not-polling', state: mapping }, `The consumer's mapping is ${mapping}.`, DOCTOR),
    ],
  ];
}

function problemsOf(where: string, rules: readonly Rule[]): Status['problems'] {
  return rules
    .filter(([broken]) => broken)
    .map(([, said]) => ({ where, problem: factOf(said), command: said.hint ?? DOCTOR, advice: said.advice }));
}

export async function status(session: Session, { countLimit }: StatusOptions): Promise<Status> {
  checkCounts({ countLimit }, 'INVALID_ARGUMENT');
  const limit = countLimit ?? Infinity;
  // It is run when things are broken, so it shows what it can, whatever the error.
  const omissions = new Omissions(() => true);
  const outboxes = await mapAll(session.outboxes, (outbox) => outboxStatus(session, outbox, omissions, limit), 2);
  const subscriptions = await mapAll(
    session.consumers,
    (consumer) => subscriptionStatus(session, consumer, omissions, limit),
    4,
  );
  omissions.throwIfNothingRead();
  const problems = [
    ...omissions.list
      .filter(({ needsAttention }) => needsAttention)
      .map(({ where = '', detail, advice, hint }) => ({ where, problem: detail, command: DOCTOR, advice, hint })),
    ...outboxes.flatMap((each) => problemsOf(each.outbox, outboxRules(each))),
    ...subscriptions.flatMap((each, index) =>
      problemsOf(each.subscription, subscriptionRules(each, session.consumers[index] as Consumer)),
    ),
  ];
  return { at: isoTime(session.system.now()), outboxes, subscriptions, problems, omissions: omissions.list };
}
