import { checkCounts } from '../../base/checks.js';
import { isoTime } from '../../base/time.js';
import { ATTENTION_SHARDS, OPEN_SHARDS } from '../../store/dynamo/schema.js';
import { type AttentionKind, countWaiting, type Waiting } from '../../store/inbox/attention.js';
import { measureWaits } from '../../store/inbox/waiting.js';
import { countOpen, openPartitions, totalOpen } from '../../store/outbox/open-events.js';
import { readQueue } from '../../transport/dead-letters.js';
import type { Queue } from '../../transport/queue.js';
import { busExists } from '../../transport/wiring.js';
import type { Part, ProblemAdvice } from '../advice.js';
import type { StatusOptions } from '../options.js';
import { POLLING_STATES, readMapping, WORKER_STATE } from '../repair/mappings.js';
import type { OutboxStatus, Status, SubscriptionStatus } from '../results.js';
import { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Consumer, Outbox, Place, Session } from '../session/session.js';
import { DOCTOR_COMMAND, wordsFor } from '../wording.js';

/** The alarms' default thresholds. Anything younger is expected to repair itself. */
const PATIENCE_SECONDS = { unpublished: 300, held: 1200, failure: 3600, waiting: 900 };

type Rule = readonly [broken: boolean, advice: ProblemAdvice];

const NO_MESSAGES = { visible: 0, inFlight: 0, delayed: 0 };
const NO_ITEMS: Waiting = { count: 0, oldestSeconds: 0 };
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
  const [counts = [], mapping, busFound, archiveMapping, timerMapping] = await Promise.all([
    omissions.read(outbox, 'table', () =>
      mapAll(partitions, (partition) => countOpen(outbox.table, partition, shardLimit), 48),
    ),
    mappingState(session, outbox, omissions),
    omissions.read(outbox, 'bus', () => busExists(session.eventBridge(), outbox.busArn)),
    outbox.archive && mappingState(session, outbox, omissions, outbox.archive, 'archive'),
    outbox.timers && mappingState(session, outbox, omissions, outbox.timers),
  ]);
  return {
    outbox: outbox.label,
    ...totalOpen(counts, session.system.now()),
    mapping,
    archiveMapping,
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
    (await omissions.read(consumer, 'inbox', () => countWaiting(inbox, kind, limit / ATTENTION_SHARDS))) ?? NO_ITEMS;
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
  archiveMapping = UNREAD_MAPPING,
  timerMapping = UNREAD_MAPPING,
  busMissing,
}: OutboxStatus): Rule[] {
  return [
    [busMissing, { code: 'bus-missing' }],
    [parked > 0, { code: 'events-parked' }],
    [oldestUnpublishedSeconds >= PATIENCE_SECONDS.unpublished, { code: 'events-unpublished' }],
    [isStopped(mapping), { code: 'relay-not-polling', state: mapping }],
    [isStopped(archiveMapping), { code: 'archiver-not-polling', state: archiveMapping }],
    [isStopped(timerMapping), { code: 'timers-not-polling', state: timerMapping }],
  ];
}

function subscriptionRules(status: SubscriptionStatus, { saga }: Consumer): Rule[] {
  const { maxAgeSeconds = Infinity } = saga ?? {};
  const { subscription, mapping } = status;
  const paused = mapping === 'Disabled';
  return [
    [status.deadLetters > 0, { code: 'dead-letters', subscription, hasFailures: status.failed > 0 }],
    [status.deliveryDeadLetters > 0, { code: 'undelivered', subscription }],
    [status.oldestFailureSeconds >= PATIENCE_SECONDS.failure, { code: 'failing-too-long', subscription }],
    [status.oldestWaitingSeconds >= PATIENCE_SECONDS.waiting, { code: 'waiting-too-long', subscription }],
    [status.oldestHeldSeconds >= PATIENCE_SECONDS.held, { code: 'held-too-long', subscription }],
    [status.unknownEffects > 0, { code: 'effects-unknown', subscription }],
    [(status.oldestSagaSeconds ?? 0) >= maxAgeSeconds, { code: 'sagas-overdue', subscription, maxAgeSeconds }],
    [paused, { code: 'consumer-paused', subscription }],
    [!paused && isStopped(mapping), { code: 'consumer-not-polling', state: mapping }],
  ];
}

function problemsOf(where: string, rules: readonly Rule[]): Status['problems'] {
  return rules
    .filter(([broken]) => broken)
    .map(([, advice]) => {
      const { fact, hint } = wordsFor(advice);
      return { where, problem: fact, command: hint, advice };
    });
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
      .map(({ where = '', detail, advice }) => ({ where, problem: detail, command: DOCTOR_COMMAND, advice })),
    ...outboxes.flatMap((each) => problemsOf(each.outbox, outboxRules(each))),
    ...subscriptions.flatMap((each, index) =>
      problemsOf(each.subscription, subscriptionRules(each, session.consumers[index] as Consumer)),
    ),
  ];
  return { at: isoTime(session.system.now()), outboxes, subscriptions, problems, omissions: omissions.list };
}
