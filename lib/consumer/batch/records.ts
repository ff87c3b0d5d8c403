import type { SQSRecord } from 'aws-lambda';
import pLimit from 'p-limit';
import { safeError } from '../../base/errors.js';
import { isOrdered } from '../../events/routing.js';
import { cursorKey, streamOf } from '../../store/inbox/cursors.js';
import { markerKey } from '../../store/inbox/markers.js';
import { setVisibility } from '../../transport/queue.js';
import { applyEvent } from '../delivery/apply.js';
import { comesAgain, type Delivery, type Outcome, TRY_SOON } from '../delivery/delivery.js';
import { handleOrdered } from '../delivery/ordered.js';
import { dropUnwanted, isWanted } from '../delivery/unwanted.js';
import { retryFor } from '../failure/backoff.js';
import { notTried, settleFailure } from '../failure/failures.js';
import { isRunningOut } from '../failure/waiting.js';
import type { Consumer } from '../process.js';
import { parseArrival, recordArrivals } from './arrivals.js';
import type { Invocation } from './invocation.js';

interface Received extends Delivery {
  readonly record: SQSRecord;
}

interface Retry {
  readonly record: SQSRecord;
  readonly retrySeconds: number;
}

/** Groups the records that must take turns: copies of one event, or versions of one aggregate. */
function readRecords(
  consumer: Pick<Consumer, 'subscription' | 'reporting' | 'backoff' | 'system'>,
  { tally }: Pick<Invocation, 'tally'>,
  records: readonly SQSRecord[],
): { groups: Received[][]; unwanted: Received[]; unreadable: Retry[] } {
  const { name: subscription, ordering, events } = consumer.subscription;
  const groups = new Map<string, Received[]>();
  const unwanted: Received[] = [];
  const unreadable: Retry[] = [];
  for (const record of records) {
    const { messageId } = record;
    const attempt = Number(record.attributes?.ApproximateReceiveCount) || 1;
    try {
      // A middleware such as middy's event normalizer has parsed it already.
      const body = typeof record.body === 'string' ? record.body : JSON.stringify(record.body);
      const queued = parseArrival(body, events);
      const { envelope } = queued;
      const delivery = { attempt: attempt + (queued.earlierAttempts ?? 0), messageId, record, ...queued };
      if (!isWanted(consumer.subscription, envelope)) {
        unwanted.push(delivery);
        continue;
      }
      const key = isOrdered(ordering, envelope)
        ? cursorKey(subscription, streamOf(envelope))
        : markerKey(subscription, envelope);
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key)?.push(delivery);
    } catch (error) {
      // With no identity, it can have no `failure` item.
      const { category, message: reason } = safeError(error);
      const fields = { subscription, messageId, attempt, category, reason };
      consumer.reporting.logger.error('A message is not a readable event', fields);
      tally.addUnreadable();
      unreadable.push({ ...retryFor(consumer, { attempt }, error), record });
    }
  }
  return { groups: [...groups.values()], unwanted, unreadable };
}

/** Copies of one event are taken in turn, since at once they would only conflict on its marker. */
async function handleCopies(
  consumer: Consumer,
  invocation: Invocation,
  copies: readonly Delivery[],
): Promise<Map<Delivery, Outcome>> {
  const outcomes = new Map<Delivery, Outcome>();
  let settled = false;
  for (const delivery of copies) {
    if (!settled && invocation.time.isUp()) break;
    // With no cursor to move, it cannot be overtaken.
    const outcome: Outcome = settled
      ? { status: 'duplicate' }
      : ((await applyEvent(consumer, invocation, delivery)) as Outcome);
    settled = !comesAgain(outcome);
    invocation.tally.add(delivery, outcome);
    outcomes.set(delivery, outcome);
  }
  return outcomes;
}

async function setBackoffs(
  { subscription, reporting }: Pick<Consumer, 'subscription' | 'reporting'>,
  { queue }: Pick<Invocation, 'queue'>,
  retries: readonly Retry[],
): Promise<void> {
  const messages = retries.map(({ record, retrySeconds }) => ({
    receiptHandle: record.receiptHandle,
    seconds: retrySeconds,
  }));
  try {
    await setVisibility(queue(), messages);
  } catch (error) {
    // They come back after the queue's own visibility timeout instead.
    const { category, message: reason } = safeError(error);
    const fields = { subscription: subscription.name, category, reason };
    reporting.logger.warn('Could not set the backoff of failed messages', fields);
  }
}

/** Handles a batch's records, independent ones concurrently, and returns those that SQS must deliver again. */
export async function handleRecords(
  consumer: Consumer,
  invocation: Invocation,
  records: readonly SQSRecord[],
  concurrency: number,
): Promise<SQSRecord[]> {
  const { ordering, events } = consumer.subscription;
  const { groups, unwanted, unreadable: retries } = readRecords(consumer, invocation, records);
  const untried: Received[] = [];
  const handleGroup = async (group: Received[]): Promise<void> => {
    const outcomes = await (ordering && group.some(({ envelope }) => isOrdered(ordering, envelope))
      ? handleOrdered(consumer, invocation, ordering, group)
      : handleCopies(consumer, invocation, group));
    for (const delivery of group) {
      const outcome = outcomes.get(delivery) ?? TRY_SOON;
      if (outcome === TRY_SOON && isRunningOut(consumer, delivery)) untried.push(delivery);
      else if (outcome.status === 'failed') retries.push({ ...outcome, record: delivery.record });
    }
  };
  const drop = async (delivery: Received): Promise<void> => {
    const outcome = await dropUnwanted(consumer, invocation, delivery);
    invocation.tally.add(delivery, outcome);
    if (outcome.status === 'failed') retries.push({ ...outcome, record: delivery.record });
  };
  const limit = pLimit(concurrency);
  await Promise.all([
    ...groups.map((group) => limit(handleGroup, group)),
    ...unwanted.map((each) => limit(drop, each)),
  ]);
  const putOff = async (delivery: Received): Promise<void> => {
    const outcome = await settleFailure(consumer, invocation, delivery, notTried());
    const owesDrain = outcome.status === 'duplicate' && ordering?.mode === 'sequential';
    if (outcome.status === 'failed' || owesDrain) retries.push({ ...TRY_SOON, ...outcome, record: delivery.record });
  };
  await Promise.all(untried.map(putOff));
  if (retries.length === 0) return [];
  const failed = new Set(retries.map(({ record }) => record));
  const envelopes = [...groups.flat(), ...unwanted]
    .filter(({ record }) => failed.has(record))
    .map(({ envelope }) => envelope);
  await Promise.all([
    setBackoffs(consumer, invocation, retries),
    recordArrivals(invocation.bookkeeping, events, envelopes),
  ]);
  return [...failed];
}
