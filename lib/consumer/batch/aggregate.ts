import { safeError } from '../../base/errors.js';
import type { Envelope } from '../../events/envelope.js';
import { formatMessage, parseKept } from '../../events/message.js';
import type { Ordering } from '../../events/subscription.js';
import { commitActions } from '../../store/dynamo/transaction.js';
import { checkCursorBelow, type HeldItem, readCursor, readHeld, streamOf } from '../../store/inbox/cursors.js';
import { isWaiting, readMarker } from '../../store/inbox/markers.js';
import { sendMessage } from '../../transport/queue.js';
import { COMMIT_ATTEMPTS } from '../commit/batch-commits.js';
import { deliver } from '../delivery/deliver.js';
import { type Delivery, logFields, receivesOf } from '../delivery/delivery.js';
import { type AggregateState, OrderedGuard, versionOf } from '../delivery/ordered.js';
import { isDone, NOT_TRIED, type Outcome, secondsUntilRetry } from '../delivery/outcome.js';
import { retryFor } from '../failure/backoff.js';
import type { Consumer } from '../process.js';
import type { Invocation } from './invocation.js';

const LONGEST_DELAY_SECONDS = 900;

/** The deliveries of one aggregate in one batch, taken in turn, and then the events that were held behind them. */
class AggregateRun {
  constructor(
    private readonly consumer: Consumer,
    private readonly invocation: Invocation,
    private readonly aggregate: AggregateState,
  ) {}

  async run(deliveries: readonly Delivery[]): Promise<Map<Delivery, Outcome>> {
    const { mode } = this.aggregate.ordering;
    // Under `latest`, the highest goes first and so spares the handler all the others.
    const direction = mode === 'latest' ? -1 : 1;
    const sorted = deliveries.toSorted((a, b) => direction * (versionOf(a.envelope) - versionOf(b.envelope)));
    const outcomes = new Map<Delivery, Outcome>();
    for (const delivery of sorted) outcomes.set(delivery, await this.deliver(delivery));
    if (mode === 'latest') return outcomes;

    // A duplicate drains too, since the worker that moved the cursor may have died before it could.
    const mover = sorted.findLast((each) => isDone(outcomes.get(each), 'applied', 'passed', 'duplicate'));
    const responsible = mover ?? sorted.find((each) => isDone(outcomes.get(each), 'held'));
    if (!responsible) return outcomes;
    try {
      const freedByOthers = await this.freedSinceHold();
      const comeAgain = sorted.filter((each) => outcomes.get(each)?.kind !== 'done');
      const queuedVersions = new Set(comeAgain.map(({ envelope }) => versionOf(envelope)));
      const redelivered = receivesOf(responsible) > 1;
      const freedBefore = isDone(outcomes.get(responsible), 'duplicate');
      if (mover || freedByOthers) await this.drain(queuedVersions, redelivered, freedBefore);
    } catch (error) {
      // Leaving one message unacknowledged keeps somebody responsible for what is held.
      const { category, message } = safeError(error);
      this.consumer.reporting.logger.warn('Could not go on to held events', {
        ...logFields(this.consumer.subscription.name, responsible),
        category,
        reason: message,
      });
      outcomes.set(responsible, retryFor(this.consumer, responsible, error));
    }
    return outcomes;
  }

  private deliver(delivery: Delivery): Outcome | Promise<Outcome> {
    const { consumer, invocation, aggregate } = this;
    if (invocation.time.isUp()) return NOT_TRIED;
    return deliver(consumer, invocation, delivery, new OrderedGuard(consumer, invocation, delivery, aggregate));
  }

  /**
   * A transaction frees its items one by one. So another worker can move the cursor that a hold has just checked,
   * and still not see the held event.
   */
  private async freedSinceHold(): Promise<boolean> {
    const { aggregate } = this;
    if (aggregate.awaited === undefined) return false;
    aggregate.cursor = await readCursor(this.invocation.bookkeeping, aggregate.stream, aggregate.read);
    return (aggregate.cursor.version ?? -1) >= aggregate.awaited;
  }

  /**
   * Applies what is held at the cursor. What it cannot goes to the queue, to get retries and a place in the DLQ.
   *
   * SQS can give a message to two workers at once, and either's answer deletes it. If both drained and one died, nothing
   * would go on. So a `redelivered` message applies nothing that is held, and gives the next event a message of its own.
   *
   * If an earlier delivery `freedBefore` what is held, that may have begun to wait, and the monitor then has it.
   */
  private async drain(queuedVersions: ReadonlySet<number>, redelivered: boolean, freedBefore: boolean): Promise<void> {
    const { aggregate, invocation } = this;
    const { bookkeeping } = invocation;
    const { stream, read } = aggregate;
    const readEarly = new Map<number, HeldItem | undefined>();
    for (let last: number | undefined; ; ) {
      aggregate.cursor ??= await readCursor(bookkeeping, stream, read);
      const { version } = aggregate.cursor;
      if (version === undefined || version === last) return;
      last = version;
      // To have found nothing before the cursor moved proves nothing, since an event could still be held then.
      const held = readEarly.get(version) ?? (await readHeld(bookkeeping, stream, version, read));
      readEarly.clear();
      if (!held) {
        // The other worker may have applied it since the cursor was read.
        if (!redelivered || (await this.isCursorAt(version))) return;
        [aggregate.cursor, last] = [undefined, undefined];
        continue;
      }
      const delivery = { ...parseKept(held.envelope), attempt: 1 };
      if (queuedVersions.has(versionOf(delivery.envelope))) return;
      if (freedBefore && (await this.isWaiting(delivery))) return;
      if (redelivered) return this.sendOn(delivery, NOT_TRIED);
      // The next one is read meanwhile, so that a chain waits only for its commits.
      const own = versionOf(delivery.envelope);
      const reading = readHeld(invocation.inbox, stream, own, read).catch(() => undefined);
      const outcome = await this.deliver(delivery);
      readEarly.set(own, await reading);
      if (secondsUntilRetry(outcome) !== undefined) return this.sendOn(delivery, outcome);
    }
  }

  private async isWaiting({ envelope }: Delivery): Promise<boolean> {
    return this.consumer.policy.hasMonitor && isWaiting(await readMarker(this.invocation.bookkeeping, envelope));
  }

  /** The message is late by as much as a failed one's backoff would be, as far as SQS allows. */
  private sendOn(delivery: Delivery, outcome: Outcome): Promise<void> {
    const delaySeconds = outcome.kind === 'retry' ? Math.min(outcome.seconds, LONGEST_DELAY_SECONDS) : undefined;
    const earlierAttempts = outcome.kind === 'not-tried' ? undefined : delivery.attempt;
    return sendMessage(this.invocation.queue(), formatMessage({ ...delivery, earlierAttempts }), delaySeconds);
  }

  /** By a transaction, since a read could see the held event gone, and not yet the cursor that moved with it. */
  private isCursorAt(version: number): Promise<boolean> {
    const { bookkeeping } = this.invocation;
    const check = checkCursorBelow(bookkeeping, this.aggregate.stream, version + 1);
    return commitActions(bookkeeping, [check], { maxAttempts: COMMIT_ATTEMPTS });
  }
}

/** `deliveries` are all of one aggregate from one source, and have versions. */
export function handleAggregate(
  consumer: Consumer,
  invocation: Invocation,
  ordering: Ordering,
  deliveries: readonly Delivery[],
): Promise<Map<Delivery, Outcome>> {
  const stream = streamOf(deliveries[0]?.envelope as Envelope);
  return invocation.reads.join((read) =>
    new AggregateRun(consumer, invocation, { ordering, stream, read }).run(deliveries),
  );
}
