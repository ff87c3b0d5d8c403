import { OutboxError } from '../../base/errors.js';
import { type Again, againOrThrow } from '../../base/retry.js';
import type { Envelope } from '../../events/envelope.js';
import { erasedFrom, isErased } from '../../events/erased.js';
import { formatMessage } from '../../events/message.js';
import type { Ordering } from '../../events/subscription.js';
import type { ReadItem } from '../../store/dynamo/gathered-reads.js';
import { type Action, commitActions, contention, failedRead } from '../../store/dynamo/transaction.js';
import type { Inbox } from '../../store/inbox/attention.js';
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
import {
  checkUnmarked,
  markerIn,
  readMarker,
  readMarkerKey,
  unmarkPassed,
  wasPassedOver,
} from '../../store/inbox/markers.js';
import { deleteFailure } from '../../store/inbox/waiting.js';
import { sendMessage } from '../../transport/queue.js';
import type { Invocation } from '../batch/invocation.js';
import { COMMIT_ATTEMPTS } from '../commit/batch-commits.js';
import { retryFor } from '../failure/backoff.js';
import { DeliveryError } from '../failure/setback.js';
import type { Route } from '../handler/handlers.js';
import type { Consumer } from '../process.js';
import { awaitCorrection } from './correction.js';
import type { Delivery } from './delivery.js';
import { heedErasure } from './erasure.js';
import { type Guard, type Recognised, type Run, runOf } from './guard.js';
import { type Done, done, isDone, type Outcome, OVERTAKEN, type Overtaken } from './outcome.js';
import { type Placement, placeEvent } from './placement.js';
import { recogniseByMarker } from './plain.js';

/** What one batch knows of one aggregate. Its deliveries take turns with it. */
export interface AggregateState {
  readonly ordering: Ordering;
  readonly stream: Stream;
  readonly read: ReadItem;
  /** As last read or written, or nothing if it must be read. */
  cursor?: Cursor;
  /** The lowest version that an event which this batch held waits for. */
  awaited?: number;
}

export function versionOf({ aggregate }: Envelope): number {
  return aggregate?.version as number;
}

/** What commits with an event that is next in its aggregate. */
export function cursorMoveOf(inbox: Inbox, { mode }: Ordering, from: Cursor, envelope: Envelope): Action[] {
  const stream = streamOf(envelope);
  const version = versionOf(envelope);
  if (mode === 'latest') return [raiseCursor(inbox, stream, version)];
  return [moveCursor(inbox, stream, from, { version }), ...releaseHeld(inbox, envelope)];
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
  throw new DeliveryError({ kind: 'fault' }, 'LIMIT_EXCEEDED', message);
}

/** The guard of an event that has a version. It places the event against its aggregate's cursor. */
export class OrderedGuard implements Guard {
  readonly maxAttempts = 10;
  /** Nothing until the event is known to be at the cursor, or behind it with no more to do. */
  private place?: { readonly movesCursor: boolean; readonly conditions: readonly Action[] };

  constructor(
    private readonly consumer: Consumer,
    private readonly invocation: Invocation,
    private readonly delivery: Delivery,
    private readonly aggregate: AggregateState,
  ) {}

  async recognise(): Promise<Recognised> {
    const { aggregate } = this;
    const { ordering, stream } = aggregate;
    const { inbox } = this.invocation;
    const { envelope } = this.delivery;
    aggregate.cursor ??= await readCursor(inbox, stream, aggregate.read).catch(failedRead);
    const { cursor } = aggregate;
    const position = { version: versionOf(envelope), previousVersion: envelope.aggregate?.previousVersion ?? null };
    const placement = placeEvent(ordering, cursor, position, this.consumer.system.now());
    switch (placement.kind) {
      case 'apply':
        if (cursor.awaits && this.consumer.system.now() < cursor.awaits.until)
          await awaitCorrection(inbox, this.delivery, cursor.awaits);
        return this.next(cursor);
      case 'stale':
        this.place = { movesCursor: false, conditions: [] };
        return { kind: 'mark', how: 'stale', conditions: [] };
      case 'behind':
        return this.behind(cursor);
      case 'hold':
        // Conditional, or whoever applies the version before could look for this one just before it is stored.
        return this.hold(placement.after, checkCursorBelow(inbox, stream, placement.after));
      case 'await-start':
        return this.awaitStart(cursor, placement);
      case 'start':
        await this.write([moveCursor(inbox, stream, cursor, placement.cursor)]);
        return OVERTAKEN;
    }
  }

  rule(route: Route): Run {
    return runOf(route, this.place?.conditions);
  }

  overtaken(): Again<never> {
    this.aggregate.cursor = undefined;
    this.place = undefined;
    return againOrThrow(contention("other workers kept moving the aggregate's cursor"), { immediately: true });
  }

  async follow(outcome: Outcome): Promise<Outcome> {
    const { aggregate, place } = this;
    if (isDone(outcome, 'held') || (outcome.kind === 'done' && place && !place.movesCursor)) return outcome;
    const moved = { version: versionOf(this.delivery.envelope) };
    aggregate.cursor = isDone(outcome, 'applied', 'passed') ? moved : undefined;
    // Otherwise the cursor is read again, since a commit that went unanswered may have moved it.
    if (!isDone(outcome, 'duplicate')) return outcome;
    // The event has its marker, but the cursor may still be short of it, so the message must come again.
    if (!place) return retryFor(this.consumer, this.delivery);
    try {
      // A marker with the cursor short of it is a discarded event's. If a concurrent delivery applied the event
      // instead, this moves nothing.
      if (aggregate.ordering.mode === 'sequential' && (await this.write(place.conditions))) aggregate.cursor = moved;
      return outcome;
    } catch (error) {
      return retryFor(this.consumer, this.delivery, error);
    }
  }

  private next(cursor: Cursor): Recognised | Promise<Recognised> {
    const { consumer, invocation, delivery } = this;
    const { ordering } = this.aggregate;
    const conditions = cursorMoveOf(invocation.inbox, ordering, cursor, delivery.envelope);
    this.place = { movesCursor: true, conditions };
    const passes = ordering.mode === 'sequential' && !consumer.subscribes(delivery.envelope);
    return passes ? { kind: 'mark', how: 'passed', conditions } : this.byMarker(conditions);
  }

  private byMarker(cursorMove: readonly Action[]): Promise<Recognised> {
    return recogniseByMarker(this.consumer, this.invocation, this.delivery, { cursorMove, read: this.aggregate.read });
  }

  private async behind(cursor: Cursor): Promise<Recognised> {
    const { consumer, invocation, delivery } = this;
    const { inbox } = invocation;
    const found = await readMarkerKey(inbox, delivery.envelope).catch(failedRead);
    const stored = markerIn(found);
    heedErasure(delivery, found);
    const { envelope } = delivery;
    const conditions = releaseHeld(inbox, envelope);
    // Only a discarded late version can still have a held copy.
    if (stored?.kind === 'marker' && stored.outcome === 'discarded' && conditions.length > 0)
      await this.write(conditions);
    this.place = { movesCursor: false, conditions };
    if (delivery.admitted && wasPassedOver(stored) && consumer.subscribes(envelope) && !isErased(envelope)) {
      // First and alone, since a failure is never stored over a marker, and this event's would go unseen.
      return (await this.write([unmarkPassed(inbox, envelope)])) ? undefined : OVERTAKEN;
    }
    if (stored?.kind === 'marker') return done('duplicate');
    if (!stored && consumer.record.mayBeForgotten(delivery, consumer.system.now())) {
      // A held copy proves that it was never applied, and nothing else would ever remove that copy.
      const previous = envelope.aggregate?.previousVersion;
      const { stream } = this.aggregate;
      const held = typeof previous === 'number' && (await readHeld(inbox, stream, previous).catch(failedRead));
      if (!held) return done('duplicate');
    }
    if (!consumer.subscribes(envelope) || isErased(envelope)) return { kind: 'mark', how: 'passed', conditions };
    if (!delivery.admitted) throw lateVersion(envelope, cursor);
    return this.byMarker(conditions);
  }

  private async awaitStart(
    from: Cursor,
    { after, cursor, secondsLeft }: Extract<Placement, { kind: 'await-start' }>,
  ): Promise<Done | Overtaken> {
    const { invocation, aggregate } = this;
    const result = await this.hold(after, moveCursor(invocation.inbox, aggregate.stream, from, cursor));
    if (result.kind === 'overtaken') return result;
    aggregate.cursor = cursor;
    // The lowest version comes back when the wait is over, and starts the aggregate.
    if (after === cursor.startAfter) await sendMessage(invocation.queue(), formatMessage(this.delivery), secondsLeft);
    return result;
  }

  private async hold(previous: number, guard: Action): Promise<Done | Overtaken> {
    const { delivery, aggregate } = this;
    const { inbox } = this.invocation;
    const json = storableJson(delivery) ?? cannotHold(previous);
    const now = this.consumer.system.now();
    const mayKeep = isErased(delivery.envelope) ? [] : [checkUnmarked(inbox, delivery.envelope)];
    if (!(await this.write([guard, holdEvent(inbox, aggregate.stream, previous, json, now), ...mayKeep]))) {
      const found = await readMarkerKey(inbox, delivery.envelope).catch(failedRead);
      // No handler runs for one that has a marker, as after a discard, and that has taken the place of any tombstone.
      if (markerIn(found)?.kind === 'marker') delivery.envelope = erasedFrom(delivery.envelope);
      else heedErasure(delivery, found);
      return OVERTAKEN;
    }
    aggregate.awaited = Math.min(aggregate.awaited ?? previous, previous);
    if (delivery.attempt > 1) await this.endRetries();
    return done('held');
  }

  /**
   * The held copy keeps the event now, and the monitor would take a failure to mean that a message is still coming. If
   * this fails for a wait, the monitor sends the event once more, and that hold ends it.
   */
  private async endRetries(): Promise<void> {
    const { bookkeeping } = this.invocation;
    const stored = await readMarker(bookkeeping, this.delivery.envelope).catch(() => undefined);
    const { markerRetentionSeconds } = this.consumer.settings;
    if (stored?.kind !== 'failure' || stored.lastError.permanent) return;
    await deleteFailure(bookkeeping, stored, markerRetentionSeconds).catch(() => {});
  }

  private write(actions: readonly Action[]): Promise<boolean> {
    return commitActions(this.invocation.inbox, actions, { maxAttempts: COMMIT_ATTEMPTS });
  }
}
