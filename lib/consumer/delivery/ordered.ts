import { OutboxError, safeError } from '../../base/errors.js';
import { again, retry } from '../../base/retry.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { formatMessage, parseKept } from '../../events/message.js';
import type { Ordering } from '../../events/subscription.js';
import type { ReadItem } from '../../store/dynamo/gathered-reads.js';
import { type Action, commitActions, contention, failedRead } from '../../store/dynamo/transaction.js';
import {
  type Cursor,
  checkCursorBelow,
  holdEvent,
  moveCursor,
  raiseCursor,
  readCursor,
  readHeld,
  releaseHeld,
  type Stream,
  streamOf,
} from '../../store/inbox/cursors.js';
import { storableJson } from '../../store/inbox/envelopes.js';
import { isWaiting, mayBeForgotten, readMarker } from '../../store/inbox/markers.js';
import { deleteWait } from '../../store/inbox/waiting.js';
import { sendMessage } from '../../transport/queue.js';
import type { Invocation } from '../batch/invocation.js';
import { COMMIT_ATTEMPTS } from '../commit/batch-commits.js';
import { retryFor, withHints } from '../failure/backoff.js';
import { settleFailure } from '../failure/failures.js';
import type { Consumer } from '../process.js';
import { type Applied, applyEvent, markOnly } from './apply.js';
import { comesAgain, type Delivery, logFields, type Outcome, receivesOf, TRY_SOON } from './delivery.js';
import { type Placement, placeEvent } from './placement.js';

const MAX_OVERTAKES = 10;
const OVERTAKEN: Applied = { status: 'overtaken' };

function versionOf({ aggregate }: Envelope): number {
  return aggregate?.version as number;
}

function lateVersion(envelope: Envelope, cursor: Cursor): OutboxError {
  return new OutboxError(
    'OUT_OF_ORDER',
    `Version ${versionOf(envelope)} came after its aggregate had started or been skipped past it, and is now at ` +
      `${cursor.version}. Run outbox redrive --force to apply it out of order, or outbox discard.`,
  );
}

function cannotHold(previous: number): never {
  const message =
    `The event is too large to be held until version ${previous} is applied, so it waits in the queue. If it is ` +
    'dead-lettered first, redrive it after that version.';
  throw withHints(new OutboxError('LIMIT_EXCEEDED', message), { permanent: false });
}

function keptMoving(): never {
  throw contention("other workers kept moving the aggregate's cursor");
}

/** The deliveries of one aggregate in one batch, taken in turn against its cursor. */
class AggregateRun {
  /** As last read or written, or nothing if it must be read. */
  private cursor?: Cursor;
  /** The lowest version that an event which this run held waits for. */
  private awaited?: number;

  constructor(
    private readonly consumer: Consumer,
    private readonly invocation: Invocation,
    private readonly ordering: Ordering,
    private readonly stream: Stream,
    private readonly read: ReadItem,
  ) {}

  async run(deliveries: readonly Delivery[]): Promise<Map<Delivery, Outcome>> {
    // Under `latest`, the highest goes first and so spares the handler all the others.
    const direction = this.ordering.mode === 'latest' ? -1 : 1;
    const sorted = deliveries.toSorted((a, b) => direction * (versionOf(a.envelope) - versionOf(b.envelope)));
    const outcomes = new Map<Delivery, Outcome>();
    for (const delivery of sorted) {
      outcomes.set(delivery, this.invocation.time.isUp() ? TRY_SOON : await this.settle(delivery));
    }
    if (this.ordering.mode === 'latest') return outcomes;

    const thatAre = (...statuses: Outcome['status'][]): Delivery[] =>
      sorted.filter((delivery) => statuses.includes(outcomes.get(delivery)?.status ?? 'failed'));
    // A duplicate drains too, since the worker that moved the cursor may have died before it could.
    const mover = thatAre('applied', 'passed', 'duplicate').at(-1);
    const responsible = mover ?? thatAre('held')[0];
    if (!responsible) return outcomes;
    try {
      const freedByOthers = await this.freedSinceHold();
      const queuedVersions = new Set(thatAre('failed', 'waiting').map(({ envelope }) => versionOf(envelope)));
      if (mover || freedByOthers) await this.drain(queuedVersions, receivesOf(responsible) > 1);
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

  /**
   * A transaction frees its items one by one. So another worker can move the cursor that a hold has just checked,
   * and still not see the held event.
   */
  private async freedSinceHold(): Promise<boolean> {
    if (this.awaited === undefined) return false;
    this.cursor = await readCursor(this.invocation.bookkeeping, this.stream, this.read);
    return (this.cursor.version ?? -1) >= this.awaited;
  }

  /**
   * Applies what is held at the cursor. What it cannot goes to the queue, to get retries and a place in the DLQ.
   *
   * SQS can give a message to two workers at once, and either's answer deletes it. If both drained and one died, nothing
   * would go on. So a `redelivered` message applies nothing that is held, and gives the next event a message of its own.
   */
  private async drain(queuedVersions: ReadonlySet<number>, redelivered: boolean): Promise<void> {
    const { bookkeeping } = this.invocation;
    for (let last: number | undefined; ; ) {
      this.cursor ??= await readCursor(bookkeeping, this.stream, this.read);
      const { version } = this.cursor;
      if (version === undefined || version === last) return;
      last = version;
      const held = await readHeld(bookkeeping, this.stream, version, this.read);
      if (!held) {
        // The other worker may have applied it since the cursor was read.
        if (!redelivered || (await this.isCursorAt(version))) return;
        [this.cursor, last] = [undefined, undefined];
        continue;
      }
      const delivery = { ...parseKept(held.envelope), attempt: 1 };
      if (queuedVersions.has(versionOf(delivery.envelope))) return;
      if (redelivered || this.invocation.time.isUp() || (await this.settle(delivery)).status === 'failed')
        return this.requeue(delivery);
    }
  }

  /** By a transaction, since a read could see the held event gone, and not yet the cursor that moved with it. */
  private isCursorAt(version: number): Promise<boolean> {
    const { bookkeeping } = this.invocation;
    const check = checkCursorBelow(bookkeeping, this.stream, version + 1);
    return commitActions(bookkeeping, [check], { maxAttempts: COMMIT_ATTEMPTS });
  }

  private async settle(delivery: Delivery): Promise<Outcome> {
    let outcome: Outcome;
    try {
      outcome = await this.placeUntilSettled(delivery);
    } catch (error) {
      const failure = await settleFailure(this.consumer, this.invocation, delivery, error);
      // The event has its marker, but the cursor may still be short of it, so the message must come again.
      outcome = comesAgain(failure) ? failure : retryFor(this.consumer, delivery, error);
    }
    // A commit that went unanswered may have moved it.
    if (comesAgain(outcome)) this.cursor = undefined;
    this.invocation.tally.add(delivery, outcome);
    return outcome;
  }

  private placeUntilSettled(delivery: Delivery): Promise<Outcome> {
    const { inbox } = this.invocation;
    const budget = { deadline: inbox.deadline, system: this.consumer.system, maxAttempts: MAX_OVERTAKES };
    return retry<Outcome>(budget, async () => {
      this.cursor ??= await readCursor(inbox, this.stream, this.read).catch(failedRead);
      const outcome = await this.place(delivery, this.cursor);
      if (outcome.status !== 'overtaken') return outcome;
      this.cursor = undefined;
      return again(keptMoving, { immediately: true });
    });
  }

  private async place(delivery: Delivery, cursor: Cursor): Promise<Applied> {
    const { consumer, stream } = this;
    const { inbox } = this.invocation;
    const { envelope } = delivery;
    const position = { version: versionOf(envelope), previousVersion: envelope.aggregate?.previousVersion ?? null };
    const placement = placeEvent(this.ordering, cursor, position, consumer.system.now());
    switch (placement.kind) {
      case 'apply':
        return this.advance(delivery, cursor);
      case 'stale':
        return markOnly(consumer, inbox, delivery, 'stale', []);
      case 'behind':
        return this.behind(delivery, cursor);
      case 'hold':
        // Conditional, or whoever applies the version before could look for this one just before it is stored.
        return this.hold(delivery, placement.after, checkCursorBelow(inbox, stream, placement.after));
      case 'await-start':
        return this.awaitStart(delivery, cursor, placement);
      case 'start':
        await this.write([moveCursor(inbox, stream, cursor, placement.cursor)]);
        return OVERTAKEN;
    }
  }

  private async advance(delivery: Delivery, cursor: Cursor): Promise<Applied> {
    const { consumer, invocation, stream } = this;
    const { inbox } = invocation;
    const sequential = this.ordering.mode === 'sequential';
    const next = { version: versionOf(delivery.envelope) };
    const move = sequential
      ? [moveCursor(inbox, stream, cursor, next), ...releaseHeld(inbox, delivery.envelope)]
      : [raiseCursor(inbox, stream, next.version)];
    const passes = sequential && !consumer.subscribes(delivery.envelope);
    const outcome = await (passes
      ? markOnly(consumer, inbox, delivery, 'passed', move)
      : applyEvent(consumer, invocation, delivery, move));
    if (outcome.status === 'applied' || outcome.status === 'passed') this.cursor = next;
    if (outcome.status !== 'duplicate') return outcome;
    // A marker with the cursor short of it is a discarded event's. If a concurrent delivery applied the event
    // instead, this moves nothing.
    this.cursor = sequential && (await this.write(move)) ? next : undefined;
    return outcome;
  }

  private async behind(delivery: Delivery, cursor: Cursor): Promise<Applied> {
    const { consumer, invocation } = this;
    const { inbox } = invocation;
    const { envelope } = delivery;
    const release = releaseHeld(inbox, envelope);
    const stored = await readMarker(inbox, envelope).catch(failedRead);
    if (stored?.kind === 'marker') {
      // Only a discarded late version can still have a held copy.
      if (stored.outcome === 'discarded' && release.length > 0) await this.write(release);
      return { status: 'duplicate' };
    }
    if (!stored && mayBeForgotten(delivery, consumer.settings.markerRetentionSeconds, consumer.system.now())) {
      // A held copy proves that it was never applied, and nothing else would ever remove that copy.
      const previous = envelope.aggregate?.previousVersion;
      const held = typeof previous === 'number' && (await readHeld(inbox, this.stream, previous).catch(failedRead));
      if (!held) return { status: 'duplicate' };
    }
    if (!consumer.subscribes(envelope) || isErased(envelope))
      return markOnly(consumer, inbox, delivery, 'passed', release);
    if (delivery.admitted) return applyEvent(consumer, invocation, delivery, release);
    return settleFailure(consumer, invocation, delivery, lateVersion(envelope, cursor));
  }

  private async awaitStart(
    delivery: Delivery,
    from: Cursor,
    { after, cursor, secondsLeft }: Extract<Placement, { kind: 'await-start' }>,
  ): Promise<Applied> {
    const outcome = await this.hold(delivery, after, moveCursor(this.invocation.inbox, this.stream, from, cursor));
    if (outcome.status !== 'held') return outcome;
    this.cursor = cursor;
    // The lowest version comes back when the wait is over, and starts the aggregate.
    if (after === cursor.startAfter) await this.requeue(delivery, secondsLeft);
    return outcome;
  }

  private async hold(delivery: Delivery, previous: number, guard: Action): Promise<Applied> {
    const { inbox } = this.invocation;
    const { system } = this.consumer;
    const json = storableJson(delivery) ?? cannotHold(previous);
    const held = await this.write([guard, holdEvent(inbox, this.stream, previous, json, system.now())]);
    if (!held) return OVERTAKEN;
    this.awaited = Math.min(this.awaited ?? previous, previous);
    if (delivery.earlierAttempts) await this.endWait(delivery);
    return { status: 'held' };
  }

  /** The held copy keeps the event now. If this fails, the monitor sends it once more, and that hold ends the wait. */
  private async endWait({ envelope }: Delivery): Promise<void> {
    const { bookkeeping } = this.invocation;
    const stored = await readMarker(bookkeeping, envelope).catch(() => undefined);
    if (isWaiting(stored)) await deleteWait(bookkeeping, stored).catch(() => {});
  }

  private write(actions: Action[]): Promise<boolean> {
    return commitActions(this.invocation.inbox, actions, { maxAttempts: COMMIT_ATTEMPTS });
  }

  private requeue(delivery: Delivery, delaySeconds?: number): Promise<void> {
    return sendMessage(this.invocation.queue(), formatMessage(delivery), delaySeconds);
  }
}

/** `deliveries` are all of one aggregate from one source, and have versions. */
export function handleOrdered(
  consumer: Consumer,
  invocation: Invocation,
  ordering: Ordering,
  deliveries: readonly Delivery[],
): Promise<Map<Delivery, Outcome>> {
  const stream = streamOf(deliveries[0]?.envelope as Envelope);
  return invocation.reads.join((read) =>
    new AggregateRun(consumer, invocation, ordering, stream, read).run(deliveries),
  );
}
