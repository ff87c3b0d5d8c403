import type { SQSRecord } from 'aws-lambda';
import pLimit from 'p-limit';
import { safeError } from '../../base/errors.js';
import { isOrdered } from '../../events/routing.js';
import type { Subscription } from '../../events/subscription.js';
import { cursorKey, streamOf } from '../../store/inbox/cursors.js';
import { markerKey } from '../../store/inbox/markers.js';
import { setVisibility } from '../../transport/queue.js';
import { correctionGuard } from '../delivery/correction.js';
import { deliver } from '../delivery/deliver.js';
import type { Delivery } from '../delivery/delivery.js';
import type { Guard, MakeGuard } from '../delivery/guard.js';
import { done, NOT_TRIED, type Outcome, secondsUntilRetry } from '../delivery/outcome.js';
import { plainGuard } from '../delivery/plain.js';
import { isWanted, unwantedGuard } from '../delivery/unwanted.js';
import { retryFor } from '../failure/backoff.js';
import { isRunningOut } from '../failure/fate.js';
import { notTried } from '../failure/setback.js';
import type { Consumer } from '../process.js';
import { handleAggregate } from './aggregate.js';
import { parseArrival, recordArrivals } from './arrivals.js';
import { markHistory } from './history.js';
import type { Invocation } from './invocation.js';
import { checkInbox } from './recognition.js';
import { isRenamed, RENAMED_RETRY_SECONDS } from './renamed.js';
import { leaveSignsOfLife } from './signs-of-life.js';

interface Received extends Delivery {
  readonly record: SQSRecord;
}

/** The records that SQS must deliver again, and after how many seconds. */
class Retries extends Map<SQSRecord, number> {
  add(record: SQSRecord, outcome: Outcome): void {
    const seconds = secondsUntilRetry(outcome);
    if (seconds !== undefined) this.set(record, seconds);
  }
}

function readRecords(
  consumer: Consumer,
  { tally }: Pick<Invocation, 'tally'>,
  records: readonly SQSRecord[],
  retries: Retries,
): Received[] {
  const { name: subscription, events } = consumer.subscription;
  const received: Received[] = [];
  for (const record of records) {
    const { messageId } = record;
    const attempt = Number(record.attributes?.ApproximateReceiveCount) || 1;
    const queuedAt = Number(record.attributes?.SentTimestamp) || undefined;
    try {
      // A middleware such as middy's event normalizer has parsed it already.
      const body = typeof record.body === 'string' ? record.body : JSON.stringify(record.body);
      const queued = parseArrival(body, events);
      received.push({ attempt: attempt + (queued.earlierAttempts ?? 0), messageId, queuedAt, record, ...queued });
    } catch (error) {
      // With no identity, it can have no `failure` item.
      const { category, message: reason } = safeError(error);
      const fields = { subscription, messageId, attempt, category, reason };
      consumer.reporting.logger.error('A message is not a readable event', fields);
      tally.addUnreadable();
      retries.add(record, retryFor(consumer, { attempt }, error));
    }
  }
  return received;
}

function groupOf({ name, ordering }: Subscription, { envelope, backfill }: Delivery): string {
  if (isOrdered(ordering, envelope)) return cursorKey(name, streamOf(envelope));
  const isChained = backfill?.after !== undefined || backfill?.next !== undefined;
  return isChained ? `${backfill.correction} ${cursorKey(name, streamOf(envelope))}` : markerKey(name, envelope);
}

/** Groups the deliveries that must take turns: copies of one event, or versions of one aggregate, or their corrections. */
function sortOut(subscription: Subscription, received: Received[]): { groups: Received[][]; unwanted: Received[] } {
  const groups = new Map<string, Received[]>();
  const unwanted: Received[] = [];
  for (const delivery of received) {
    const { envelope } = delivery;
    if (!isWanted(subscription, envelope)) {
      unwanted.push(delivery);
      continue;
    }
    const key = groupOf(subscription, delivery);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(delivery);
  }
  return { groups: [...groups.values()], unwanted };
}

/** Copies of one event are taken in turn, since at once they would only conflict on its marker. */
async function handleCopies(
  consumer: Consumer,
  invocation: Invocation,
  makeGuard: MakeGuard,
  copies: readonly Delivery[],
): Promise<Map<Delivery, Outcome>> {
  const outcomes = new Map<Delivery, Outcome>();
  let outcome: Outcome | undefined;
  for (const delivery of copies) {
    if (outcome?.kind === 'done') {
      outcome = done('duplicate');
      invocation.tally.add(delivery, outcome);
    } else if (invocation.time.isUp()) outcome = NOT_TRIED;
    else outcome = await deliver(consumer, invocation, delivery, makeGuard(consumer, invocation, delivery));
    outcomes.set(delivery, outcome);
  }
  return outcomes;
}

/** In version order, so that none has to wait for one that is in the same batch. */
async function handleCorrections(
  consumer: Consumer,
  invocation: Invocation,
  corrections: readonly Delivery[],
): Promise<Map<Delivery, Outcome>> {
  const outcomes = new Map<Delivery, Outcome>();
  const versionOf = ({ envelope }: Delivery): number => envelope.aggregate?.version ?? 0;
  for (const each of corrections.toSorted((a, b) => versionOf(a) - versionOf(b))) {
    const guard = correctionGuard(consumer, invocation, each);
    outcomes.set(each, invocation.time.isUp() ? NOT_TRIED : await deliver(consumer, invocation, each, guard));
  }
  return outcomes;
}

/** Fails an event that cannot be tried now, so that it waits in the inbox before its message runs out of receives. */
function putOff(
  consumer: Consumer,
  invocation: Invocation,
  delivery: Delivery,
  why: unknown = notTried(),
): Promise<Outcome> {
  const guard: Guard = {
    ...plainGuard(consumer, invocation, delivery),
    recognise: () => Promise.reject(why),
    // Its message must still go on to what is held behind it.
    follow: async (outcome) => (outcome.kind === 'done' && consumer.policy.sequential ? NOT_TRIED : outcome),
  };
  return deliver(consumer, invocation, delivery, guard);
}

async function setBackoffs(
  { subscription, reporting }: Pick<Consumer, 'subscription' | 'reporting'>,
  { queue }: Pick<Invocation, 'queue'>,
  retries: Retries,
): Promise<void> {
  const messages = Array.from(retries, ([{ receiptHandle }, seconds]) => ({ receiptHandle, seconds }));
  try {
    await setVisibility(queue(), messages);
  } catch (error) {
    // They come back after the queue's own visibility timeout instead.
    const { category, message: reason } = safeError(error);
    const fields = { subscription: subscription.name, category, reason };
    reporting.logger.warn('Could not set the backoff of failed messages', fields);
  }
}

/**
 * Handles a batch's records, independent ones concurrently, and returns those that SQS must deliver again. `makeGuard`
 * is for the events that have no order.
 */
export async function handleRecords(
  consumer: Consumer,
  invocation: Invocation,
  records: readonly SQSRecord[],
  { concurrency, makeGuard }: { readonly concurrency: number; readonly makeGuard: MakeGuard },
): Promise<SQSRecord[]> {
  const { ordering, events } = consumer.subscription;
  const retries = new Retries();
  const received = readRecords(consumer, invocation, records, retries);
  const refuse = await checkInbox(consumer, invocation);
  if (refuse) {
    for (const each of received) retries.add(each.record, refuse(each));
    await setBackoffs(consumer, invocation, retries);
    return [...retries.keys()];
  }
  const judged = await markHistory(consumer, invocation, received, async (each, error) =>
    retries.add(each.record, await putOff(consumer, invocation, each, error)),
  );
  if (await isRenamed(consumer, invocation))
    for (const { record } of judged.splice(0)) retries.set(record, RENAMED_RETRY_SECONDS);
  const { groups, unwanted } = sortOut(consumer.subscription, judged);
  const inHand = new Set(groups.flat());
  const untried: Received[] = [];
  const outcomesOf = (group: Received[]): Promise<Map<Delivery, Outcome>> => {
    if (ordering && group.some(({ envelope }) => isOrdered(ordering, envelope)))
      return handleAggregate(consumer, invocation, ordering, group);
    if (group[0]?.backfill?.correction) return handleCorrections(consumer, invocation, group);
    return handleCopies(consumer, invocation, makeGuard, group);
  };
  const handleGroup = async (group: Received[]): Promise<void> => {
    const outcomes = await outcomesOf(group);
    for (const delivery of group) {
      const outcome = outcomes.get(delivery) as Outcome;
      inHand.delete(delivery);
      if (outcome.kind === 'not-tried' && isRunningOut(consumer.policy, delivery)) untried.push(delivery);
      else retries.add(delivery.record, outcome);
    }
  };
  const drop = async (delivery: Received): Promise<void> => {
    const guard = unwantedGuard(consumer, invocation, delivery);
    retries.add(delivery.record, await deliver(consumer, invocation, delivery, guard));
  };
  const limit = pLimit(concurrency);
  const stopSigns = leaveSignsOfLife(consumer, invocation, inHand);
  await Promise.all([
    ...groups.map((group) => limit(handleGroup, group)),
    ...unwanted.map((each) => limit(drop, each)),
  ]).finally(stopSigns);
  // All at once, whatever the concurrency, since little time is left.
  await Promise.all(untried.map(async (each) => retries.add(each.record, await putOff(consumer, invocation, each))));
  if (retries.size === 0) return [];
  const envelopes = received.filter(({ record }) => retries.has(record)).map(({ envelope }) => envelope);
  await Promise.all([
    setBackoffs(consumer, invocation, retries),
    recordArrivals(invocation.bookkeeping, events, envelopes),
  ]);
  return [...retries.keys()];
}
