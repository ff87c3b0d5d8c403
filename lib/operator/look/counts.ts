import { ATTENTION_SHARDS, OPEN_SHARDS } from '../../store/dynamo/schema.js';
import { type AttentionKind, countListed } from '../../store/inbox/attention.js';
import { measureWaits } from '../../store/inbox/waiting.js';
import { countOpen, openPartitions, totalOpen } from '../../store/outbox/open-events.js';
import { readQueue } from '../../transport/dead-letters.js';
import type { Queue } from '../../transport/queue.js';
import { busExists } from '../../transport/wiring.js';
import { type ArchiverState, archiverState } from '../history/archives.js';
import { readMapping, UNKNOWN_STATE } from '../reading/mappings.js';
import type { Omissions, Part } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Consumer, Outbox, Session } from '../session/session.js';

/** What is unpublished in one outbox. A count that could not be read is absent. */
export interface OutboxStatus {
  /** Its construct path. */
  readonly outbox: string;
  /** Events that are being published or retried. */
  readonly pending?: number;
  /** Events whose time has not come, or that no sweep has yet taken up. */
  readonly scheduled?: number;
  /** Events that nothing will try again until an operator does. */
  readonly parked?: number;
  /** The age of the oldest event that is pending or past its schedule. */
  readonly oldestUnpublishedSeconds?: number;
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

/** What is unsettled at one consumer. A count that could not be read is absent, and those of messages are approximate. */
export interface SubscriptionCounts {
  /** Its name, or its consumer's construct path where two have that name. */
  readonly subscription: string;
  /** Messages in its queue, delayed ones too. */
  readonly queued?: number;
  /** Messages that are being handled, or are hidden until a retry. */
  readonly inFlight?: number;
  /** Messages that the handler gave up on. */
  readonly deadLetters?: number;
  /** Events that EventBridge could not put in the queue. */
  readonly deliveryDeadLetters?: number;
  /** Events that have failed and are not yet applied or discarded. */
  readonly failed?: number;
  readonly oldestFailureSeconds?: number;
  /** Events that wait in the inbox to be tried again, with no need of a person. They do not count as failed. */
  readonly waiting?: number;
  /** By a sample of them, so the oldest may be older. */
  readonly oldestWaitingSeconds?: number;
  /** Events that are kept until an earlier version is applied. */
  readonly held?: number;
  readonly oldestHeldSeconds?: number;
  /** Outside effects whose outcome a person must find out. */
  readonly unknownEffects?: number;
  /** Sagas that have started and are not over. Absent, like the age of the oldest, for a plain subscription. */
  readonly openSagas?: number;
  readonly oldestSagaSeconds?: number;
  /** The state of its event source mapping, as Lambda names it, or `Missing`. `Worker` if a worker polls instead. */
  readonly mapping: string;
  /** Set if a count stopped at `countLimit`, so that there may be more. */
  readonly partial?: true;
}

async function mappingState(
  session: Session,
  place: Outbox | Consumer,
  omissions: Omissions,
  mapping: Pick<Consumer, 'mappingId'> = place,
): Promise<string> {
  return (await omissions.read(place, 'mapping', () => readMapping(session, mapping)))?.State ?? UNKNOWN_STATE;
}

export async function countOutbox(
  session: Session,
  outbox: Outbox,
  omissions: Omissions,
  limit: number,
): Promise<OutboxStatus> {
  const shardLimit = limit / OPEN_SHARDS;
  const partitions = openPartitions('pending', 'scheduled', 'parked');
  const [counts, mapping, busFound, archiver, timerMapping] = await Promise.all([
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
    ...(counts && totalOpen(counts, session.system.now())),
    mapping,
    archiver,
    timerMapping,
    busMissing: busFound === false,
    partial: counts?.some(({ count }) => count >= shardLimit) || undefined,
  };
}

export async function countSubscription(
  session: Session,
  consumer: Consumer,
  omissions: Omissions,
  limit: number,
): Promise<SubscriptionCounts> {
  const { inbox, deadLetters } = consumer;
  const depth = (part: Part, queue: Queue) => omissions.read(consumer, part, () => readQueue(queue));
  const items = (kind: AttentionKind) =>
    omissions.read(consumer, 'inbox', () => countListed(inbox, kind, limit / ATTENTION_SHARDS));
  const [queue, handler, delivery, failed, waiting, held, effects, sagas, mapping] = await Promise.all([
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
    queued: queue && queue.visible + queue.delayed,
    inFlight: queue?.inFlight,
    // Another command may be looking at some, which hides them.
    deadLetters: handler && handler.visible + handler.inFlight,
    deliveryDeadLetters: delivery && delivery.visible + delivery.inFlight,
    failed: failed?.count,
    oldestFailureSeconds: failed?.oldestSeconds,
    waiting: waiting?.count,
    oldestWaitingSeconds: waiting?.oldestSeconds,
    held: held?.count,
    oldestHeldSeconds: held?.oldestSeconds,
    unknownEffects: effects?.count,
    ...(sagas && { openSagas: sagas.count, oldestSagaSeconds: sagas.oldestSeconds }),
    mapping,
    partial: [failed, waiting, held, effects, sagas].some((each) => each?.partial) || undefined,
  };
}
