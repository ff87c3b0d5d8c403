import { identityKey } from '../../archive/identities.js';
import { chunk } from '../../base/batches.js';
import { OutboxError } from '../../base/errors.js';
import { SECOND } from '../../base/time.js';
import { asCorrection } from '../../events/correction.js';
import type { Envelope } from '../../events/envelope.js';
import { stageOf } from '../../events/erased.js';
import { takesType } from '../../events/routing.js';
import {
  eraseFailure,
  type KeptMark,
  needsTombstone,
  putTombstone,
  putTombstones,
  readMarks,
} from '../../store/erasure.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { readCorrections } from '../../store/inbox/corrections.js';
import { QUEUED_SECONDS } from '../../store/inbox/tombstones.js';
import { recordOf } from '../reading/record.js';
import type { Consumer, Place } from '../session/session.js';
import { erasedCopy } from './copies.js';
import type { Erasure } from './erasure.js';
import { inParallel } from './pace.js';

/** Each lost race is a step of the event towards its marker, or one more failure, after which it backs off. */
const ATTEMPTS = 10;
/** Bounds memory, since a failure can have 400 KB. */
const READ_AT_ONCE = 400;
/** A transaction takes twice the write units, and far less of this process's time, which is what bounds a large run. */
const TOGETHER = 20;
/** The default rate counts two write units to a change. */
const SINGLE_PUT = 0.5;

/** A subscription's part of an inbox. It has no consumer if it was removed, or its stack is not in view. */
export interface Subscriber {
  readonly place: Place;
  readonly inbox: Inbox;
  readonly consumer?: Consumer;
}

async function askedBy(consumer: Consumer, lefts: readonly Envelope[]): Promise<Envelope[]> {
  const earlier = (await recordOf(consumer))?.routings.flatMap(({ routing }) => routing ?? []) ?? [];
  return lefts.filter((left) => [consumer, ...earlier].some((routing) => takesType(routing, left)));
}

/** Keeps the copies that are in queues, or in a handler's hands, from being committed or stored. */
export class Tombstones {
  /** What is left of each event, by its identity. */
  readonly #done = new Map<string, Envelope>();

  constructor(private readonly erasure: Erasure) {}

  /** At each subscription that takes the event's type, or once did. Call it before any stored copy is changed. */
  async putAll(lefts: readonly Envelope[]): Promise<void> {
    const named = new Map(lefts.map((left) => [identityKey(left), asCorrection(left, undefined)]));
    const fresh = [...named].filter(([key]) => !this.#done.has(key));
    for (const consumer of fresh.length > 0 ? this.erasure.run.session.consumers : []) {
      const asked = await askedBy(
        consumer,
        fresh.map(([, left]) => left),
      );
      await this.putAt({ place: consumer, inbox: consumer.inbox, consumer }, asked);
    }
    for (const [key, left] of fresh) this.#done.set(key, left);
  }

  /**
   * A correction has markers of its own, and its copies can be in the queue of a subscription that has applied the event.
   * Call it once the tables are changed, and again after the archive, since a correction may begin at any time.
   */
  async putAtCorrections(): Promise<void> {
    const { session, stamp } = this.erasure.run;
    for (const consumer of this.#done.size > 0 ? session.consumers : []) {
      const recent = (await readCorrections(consumer.inbox)).filter(
        ({ lastAt }) => stamp.at - lastAt < QUEUED_SECONDS * SECOND,
      );
      const asked = recent.length > 0 ? await askedBy(consumer, [...this.#done.values()]) : [];
      for (const { name } of recent)
        await this.putAt(
          { place: consumer, inbox: consumer.inbox, consumer },
          asked.map((left) => asCorrection(left, name)),
        );
    }
  }

  async putAt(subscriber: Subscriber, lefts: readonly Envelope[]): Promise<void> {
    for (const part of chunk(lefts, READ_AT_ONCE)) {
      const marks = await readMarks(subscriber.inbox, part);
      const written = await this.#putTogether(
        subscriber,
        part.filter((_, at) => !marks[at]),
      );
      const rest = [...part.entries()].filter(([, left]) => !written.has(left));
      await inParallel(this.erasure.run, rest, ([at, left]) => this.#put(subscriber, left, marks[at]));
    }
  }

  /** Gives those that it wrote. */
  async #putTogether({ place, inbox, consumer }: Subscriber, lefts: readonly Envelope[]): Promise<Set<Envelope>> {
    const { run } = this.erasure;
    const groups = lefts.length < TOGETHER || run.ratePerSecond < TOGETHER ? [] : chunk(lefts, TOGETHER);
    const written = await inParallel(run, groups, async (group) => {
      const write = () => putTombstones(inbox, group, consumer?.markerRetentionSeconds);
      return (await run.write(place, write, group.length)) ? group : [];
    });
    return new Set(written.flatMap((group) => group ?? []));
  }

  async #put({ place, inbox, consumer }: Subscriber, left: Envelope, read: KeptMark | undefined): Promise<void> {
    const { erasure } = this;
    for (let [mark, attempt] = [read, 1]; needsTombstone(mark, left); attempt++) {
      if (attempt > ATTEMPTS)
        throw new OutboxError('CONTENTION', `${place.label} keeps writing the event ${left.eventId}. Run this again.`);
      const failure = mark?.kind === 'failure' ? mark : undefined;
      const write = () =>
        failure
          ? eraseFailure(inbox, failure, left, consumer?.monitorRule !== undefined)
          : putTombstone(inbox, left, consumer?.markerRetentionSeconds);
      if (await erasure.run.write(place, write, SINGLE_PUT)) {
        if (failure) erasure.noteOnce('changed', place, failure.pk, left.eventId, erasedCopy('failure', stageOf(left)));
        return;
      }
      [mark] = await readMarks(inbox, [left]);
    }
  }
}
