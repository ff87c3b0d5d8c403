import type { TransactWriteItem } from '@aws-sdk/client-dynamodb';
import { OutboxError, safeError } from '../base/errors.js';
import { SECOND } from '../base/time.js';
import { type Envelope, parseEnvelope } from '../events/envelope.js';
import type { Ordering } from '../events/subscription.js';
import {
  type Cursor,
  checkCursor,
  holdEvent,
  moveCursor,
  readCursor,
  readHeld,
  releaseHeld,
  type Stream,
  streamOf,
} from '../store/cursors.js';
import { outlivesMarker, readMarker } from '../store/markers.js';
import { fromItem } from '../store/table.js';
import { contention, failedRead, runTransaction } from '../store/transaction.js';
import { type Applied, applyEvent, COMMIT_ATTEMPTS, markOnly } from './apply.js';
import { type Batch, type Delivery, type Outcome, TRY_SOON } from './batch.js';
import { logFields, retryFor, settleFailure } from './failures.js';

const DEFAULT_START_WAIT_SECONDS = 180;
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

/** The deliveries of one aggregate in one batch, taken in turn against its cursor. */
class AggregateRun {
  /** As last read or written, or nothing if it must be read. */
  private cursor?: Cursor;
  /** As it was when this run first held an event. */
  private cursorAtHold?: Cursor;

  constructor(
    private readonly batch: Batch,
    private readonly ordering: Ordering,
    private readonly stream: Stream,
  ) {}

  async run(deliveries: readonly Delivery[]): Promise<Map<Delivery, Outcome>> {
    // Under `latest`, the highest goes first and so spares the handler all the others.
    const direction = this.ordering.mode === 'latest' ? -1 : 1;
    const sorted = deliveries.toSorted((a, b) => direction * (versionOf(a.envelope) - versionOf(b.envelope)));
    const outcomes = new Map<Delivery, Outcome>();
    for (const delivery of sorted) {
      outcomes.set(delivery, this.batch.outOfTime() ? TRY_SOON : await this.settle(delivery));
    }
    if (this.ordering.mode === 'latest') return outcomes;

    const thatAre = (...statuses: Outcome['status'][]): Delivery[] =>
      sorted.filter((delivery) => statuses.includes(outcomes.get(delivery)?.status ?? 'failed'));
    // A duplicate drains too, since the worker that moved the cursor may have died before it could.
    const mover = thatAre('applied', 'passed', 'duplicate').at(-1);
    const responsible = mover ?? thatAre('held')[0];
    if (!responsible) return outcomes;
    try {
      const movedByOthers = await this.movedSinceHold();
      if (mover || movedByOthers)
        await this.drain(new Set(thatAre('failed').map(({ envelope }) => versionOf(envelope))));
    } catch (error) {
      // Leaving one message unacknowledged keeps somebody responsible for what is held.
      const { category, message } = safeError(error);
      this.batch.logger.warn('Could not go on to held events', {
        ...logFields(this.batch, responsible),
        category,
        reason: message,
      });
      outcomes.set(responsible, retryFor(this.batch, responsible.attempt, error));
    }
    return outcomes;
  }

  /**
   * A transaction frees its items one by one. So another worker can move the cursor that a hold has just checked,
   * and still not see the held event.
   */
  private async movedSinceHold(): Promise<boolean> {
    if (!this.cursorAtHold) return false;
    this.cursor = await readCursor(this.batch.ledger, this.stream);
    return this.cursor.version !== this.cursorAtHold.version;
  }

  /** Applies what is held at the cursor. What it cannot goes to the queue, to get retries and a place in the DLQ. */
  private async drain(queuedVersions: ReadonlySet<number>): Promise<void> {
    const { ledger } = this.batch;
    for (let last: number | undefined; ; ) {
      this.cursor ??= await readCursor(ledger, this.stream);
      const { version } = this.cursor;
      if (version === undefined || version === last) return;
      last = version;
      const held = await readHeld(ledger, this.stream, version);
      if (!held) return;
      const delivery = { envelope: parseEnvelope(held.envelope), admitted: false, attempt: 1 };
      if (queuedVersions.has(versionOf(delivery.envelope))) return;
      if (this.batch.outOfTime() || (await this.settle(delivery)).status === 'failed')
        return this.batch.requeue(delivery);
    }
  }

  private async settle(delivery: Delivery): Promise<Outcome> {
    let outcome: Applied = OVERTAKEN;
    try {
      for (let round = 1; outcome.status === 'overtaken'; round++) {
        if (round > MAX_OVERTAKES) throw contention("other workers kept moving the aggregate's cursor");
        this.cursor ??= await readCursor(this.batch.inbox, this.stream).catch(failedRead);
        outcome = await this.place(delivery, this.cursor);
        if (outcome.status === 'overtaken') this.cursor = undefined;
      }
    } catch (error) {
      const failure = await settleFailure(this.batch, delivery, error);
      // The event has its marker, but the cursor may still be short of it, so the message must come again.
      outcome = failure.status === 'failed' ? failure : retryFor(this.batch, delivery.attempt, error);
    }
    // A commit that went unanswered may have moved it.
    if (outcome.status === 'failed') this.cursor = undefined;
    this.batch.report(delivery, outcome);
    return outcome;
  }

  private place(delivery: Delivery, cursor: Cursor): Promise<Applied> {
    const { batch, ordering } = this;
    const version = versionOf(delivery.envelope);
    const previous = delivery.envelope.aggregate?.previousVersion ?? null;
    if (cursor.version !== undefined && version <= cursor.version) {
      return ordering.mode === 'latest' ? markOnly(batch, delivery, 'stale', []) : this.behind(delivery, cursor);
    }
    if (ordering.mode === 'latest' || previous === null || previous <= (cursor.version ?? -1)) {
      return this.advance(delivery, cursor);
    }
    if (cursor.version === undefined && ordering.start === 'any') {
      return this.awaitStart(delivery, cursor, previous, ordering.startWaitSeconds ?? DEFAULT_START_WAIT_SECONDS);
    }
    // Conditional, or whoever applies the version before could look for this one just before it is stored.
    return this.hold(delivery, previous, checkCursor(batch.inbox, this.stream, cursor));
  }

  private async advance(delivery: Delivery, cursor: Cursor): Promise<Applied> {
    const { batch, stream } = this;
    const sequential = this.ordering.mode === 'sequential';
    const next = { version: versionOf(delivery.envelope) };
    const move = [
      moveCursor(batch.inbox, stream, cursor, next),
      ...(sequential ? releaseHeld(batch.inbox, delivery.envelope) : []),
    ];
    const passes = sequential && !batch.subscribes(delivery.envelope);
    const outcome = await (passes ? markOnly(batch, delivery, 'passed', move) : applyEvent(batch, delivery, move));
    if (outcome.status === 'applied' || outcome.status === 'passed') this.cursor = next;
    if (outcome.status !== 'duplicate') return outcome;
    // A marker with the cursor short of it is a discarded event's. If a concurrent delivery applied it instead, this moves nothing.
    this.cursor = sequential && (await this.write(move)) ? next : undefined;
    return outcome;
  }

  private async behind(delivery: Delivery, cursor: Cursor): Promise<Applied> {
    const { batch } = this;
    const { envelope } = delivery;
    const release = releaseHeld(batch.inbox, envelope);
    const stored = await readMarker(batch.inbox, envelope).catch(failedRead);
    if (stored?.kind === 'marker') {
      // Only a discarded late version can still have a held copy.
      if (stored.outcome === 'discarded' && release.length > 0) await this.write(release);
      return { status: 'duplicate' };
    }
    if (!stored && outlivesMarker(envelope, batch.settings.markerRetentionSeconds, batch.system.now())) {
      // A held copy proves that it was never applied, and nothing else would ever remove that copy.
      const previous = envelope.aggregate?.previousVersion;
      const held =
        typeof previous === 'number' && (await readHeld(batch.inbox, this.stream, previous).catch(failedRead));
      if (!held) return { status: 'duplicate' };
    }
    if (!batch.subscribes(envelope)) return markOnly(batch, delivery, 'passed', release);
    if (delivery.admitted) return applyEvent(batch, delivery, release);
    return settleFailure(batch, delivery, lateVersion(envelope, cursor));
  }

  private async awaitStart(
    delivery: Delivery,
    cursor: Cursor,
    previous: number,
    waitSeconds: number,
  ): Promise<Applied> {
    const { batch, stream } = this;
    const now = batch.system.now();
    const waiting = {
      waitingSince: cursor.waitingSince ?? now,
      startAfter: Math.min(cursor.startAfter ?? previous, previous),
    };
    const secondsLeft = Math.min(waitSeconds, Math.ceil(waitSeconds - (now - waiting.waitingSince) / SECOND));
    if (secondsLeft <= 0) {
      await this.write([moveCursor(batch.inbox, stream, cursor, { version: waiting.startAfter })]);
      return OVERTAKEN;
    }
    const outcome = await this.hold(delivery, previous, moveCursor(batch.inbox, stream, cursor, waiting));
    if (outcome.status !== 'held') return outcome;
    this.cursor = waiting;
    // The lowest version comes back when the wait is over, and starts the aggregate.
    if (previous === waiting.startAfter) await batch.requeue(delivery, secondsLeft);
    return outcome;
  }

  private async hold(delivery: Delivery, previous: number, guard: TransactWriteItem): Promise<Applied> {
    const { inbox, system } = this.batch;
    const held = await this.write([guard, holdEvent(inbox, delivery.envelope, previous, system.now())]);
    if (!held) return OVERTAKEN;
    this.cursorAtHold ??= this.cursor;
    return { status: 'held' };
  }

  private async write(actions: TransactWriteItem[]): Promise<boolean> {
    const { failed } = await runTransaction(this.batch.inbox, actions, { maxAttempts: COMMIT_ATTEMPTS });
    for (const item of failed.values()) fromItem(item);
    return failed.size === 0;
  }
}

/** `deliveries` are all of one aggregate from one source, and have versions. */
export function handleOrdered(
  batch: Batch,
  ordering: Ordering,
  deliveries: readonly Delivery[],
): Promise<Map<Delivery, Outcome>> {
  return new AggregateRun(batch, ordering, streamOf(deliveries[0]?.envelope as Envelope)).run(deliveries);
}
