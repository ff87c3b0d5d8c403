import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import pLimit from 'p-limit';
import { chunk, settleAll } from '../base/batches.js';
import { safeError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import type { Link } from '../base/requests.js';
import { SECOND, type TimeBudget } from '../base/time.js';
import { outboxDimensions } from '../deployment/metric-names.js';
import { RELAY_REACH_SECONDS, SWEEP_REACH_SECONDS } from '../deployment/timers.js';
import { recognise } from '../store/identity.js';
import { type OpenEntry, openEntries, type PartitionCount, scheduleEntries } from '../store/outbox/open-events.js';
import { isScheduleKey } from '../store/outbox/schedule-puts.js';
import type { Inserts } from '../store/outbox/stream.js';
import { type Queue, setVisibility } from '../transport/queue.js';
import { SEND_LIMITS, sendBatch } from '../transport/send-batch.js';
import { Pipeline, type PipelineDependencies } from './pipeline.js';
import { Schedules } from './schedules.js';

const CONCURRENT_SENDS = 20;
const PAGE_SIZE = 200;

/** A timer's message. It only prompts a claim, so one that is lost, repeated or stale changes no outcome. */
interface Announcement {
  readonly pk: string;
  readonly dueAt: number;
}

/** Announces scheduled events through delayed messages. Nothing here throws: a sweep publishes whatever is missed. */
export class Timers {
  readonly #limit = pLimit(CONCURRENT_SENDS);

  constructor(
    private readonly link: Link,
    private readonly url: string,
    private readonly logger: Logger,
  ) {}

  /** For the relay: those of the new events and schedules that may come due before a sweep sees them. */
  announceNew(pipeline: Pipeline, { events, schedules }: Inserts): Promise<void> {
    const reach = this.link.system.now() + RELAY_REACH_SECONDS * SECOND;
    const scheduled = events.flatMap(({ event: { pk, newer, status, dueAt = Infinity } }) =>
      status === 'scheduled' && !newer ? [{ pk, dueAt }] : [],
    );
    const soon = [...scheduled, ...schedules].filter(({ dueAt }) => dueAt <= reach);
    return this.#send(pipeline, soon).catch((error) => this.#warn(error));
  }

  /** For a sweep: up to `budget` of the events that come due after `now`, and before the next sweep. */
  async announceUpcoming(
    pipeline: Pipeline,
    counts: readonly PartitionCount[],
    now: number,
    budget: number,
  ): Promise<void> {
    const table = { ...pipeline.table, deadline: pipeline.deadline };
    const reach = now + SWEEP_REACH_SECONDS * SECOND;
    const range = { from: { order: now, skip: 'all' }, pageSize: PAGE_SIZE } as const;
    let remaining = budget;
    const announce = async (pages: AsyncGenerator<OpenEntry[]>): Promise<void> => {
      for await (const page of pages) {
        const soon = page.filter(({ dueAt }) => dueAt <= reach).slice(0, remaining);
        remaining -= soon.length;
        await this.#send(pipeline, soon);
        if (soon.length < page.length) return;
      }
    };
    const upcoming = counts.flatMap((counted) => [
      ...(counted.status === 'scheduled' && counted.firstDueAt <= reach ? [openEntries(table, counted, range)] : []),
      ...(counted.firstScheduleAt <= reach ? [scheduleEntries(table, counted.shard, now, reach)] : []),
    ]);
    await settleAll(upcoming.map(announce)).catch((error) => this.#warn(error));
  }

  /** Hides messages that came early until their events are due. */
  delayAgain(pipeline: Pipeline, early: readonly (Announcement & { readonly receiptHandle: string })[]): Promise<void> {
    const messages = early.map(({ receiptHandle, dueAt }) => ({ receiptHandle, seconds: this.#secondsUntil(dueAt) }));
    return setVisibility(this.#queue(pipeline), messages).catch((error) => this.#warn(error));
  }

  #queue({ deadline }: Pipeline): Queue {
    return { link: this.link, url: this.url, deadline };
  }

  /** Rounded up, since SQS counts whole seconds and an early message cannot claim its event. */
  #secondsUntil(dueAt: number): number {
    return Math.max(0, Math.ceil((dueAt - this.link.system.now()) / SECOND));
  }

  #send(pipeline: Pipeline, announcements: readonly Announcement[]): Promise<void> {
    const send = (batch: Announcement[]): Promise<void> =>
      sendBatch(
        this.#queue(pipeline),
        batch.map(({ pk, dueAt }) => JSON.stringify({ pk, dueAt })),
        batch.map(({ dueAt }) => this.#secondsUntil(dueAt)),
      );
    return settleAll(chunk(announcements, SEND_LIMITS.count).map((batch) => this.#limit(send, batch)));
  }

  #warn(error: unknown): void {
    const { category, message: reason } = safeError(error);
    this.logger.warn('Could not set timers, so their events may wait for a sweep', { category, reason });
  }
}

export interface RelayDependencies extends PipelineDependencies {
  /** Only under `preciseTimers`. */
  readonly timers?: Timers;
}

function parseAnnouncement(body: string): Announcement | undefined {
  try {
    const { pk, dueAt } = JSON.parse(body);
    return typeof pk === 'string' && Number.isFinite(dueAt) ? { pk, dueAt } : undefined;
  } catch {
    return undefined;
  }
}

/** The handler of the timers' queue. It claims and publishes as a sweep does, and leaves any failure to the sweeps. */
export function createTimerHandler(
  dependencies: RelayDependencies,
): (event: SQSEvent, context: TimeBudget) => Promise<SQSBatchResponse> {
  const { settings, dynamo, timers, logger, emitMetrics } = dependencies;

  return async ({ Records }, context) => {
    const pipeline = new Pipeline(dependencies, context);
    if (settings.tableOrigin === 'given') await recognise(pipeline.table, 'given');
    const now = dynamo.system.now();
    const messages = Records.flatMap(({ body, messageId, receiptHandle }) => {
      const announcement = parseAnnouncement(body);
      if (!announcement) logger.warn('A message in the queue of timers is no timer, and was dropped', { messageId });
      return announcement ? [{ ...announcement, messageId, receiptHandle }] : [];
    });
    const early = messages.filter(({ dueAt }) => dueAt > now);
    // Each once: two claims under one token would both succeed.
    const due = [...new Set(messages.filter(({ dueAt }) => dueAt <= now).map(({ pk }) => pk))];
    const [claimed] = await Promise.all([
      pipeline.claim(
        due.filter((pk) => !isScheduleKey(pk)),
        false,
      ),
      new Schedules(dependencies, pipeline).advance(due.filter(isScheduleKey)),
      timers?.delayAgain(pipeline, early),
    ]);
    if (claimed.length > 0) {
      await pipeline.publish(claimed, false);
      emitMetrics(outboxDimensions(settings.tableName), pipeline.measurements);
    }
    return { batchItemFailures: early.map(({ messageId }) => ({ itemIdentifier: messageId })) };
  };
}
