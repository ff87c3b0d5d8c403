import pLimit from 'p-limit';
import { chunk } from '../base/batches.js';
import { safeError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import type { RelaySettings } from '../deployment/settings.js';
import { timesDue } from '../schedules/calendar.js';
import type { Found, Table } from '../store/dynamo/table.js';
import { type Action, runTransaction } from '../store/dynamo/transaction.js';
import { compressEvent } from '../store/outbox/compression.js';
import { eventKey, putEvent } from '../store/outbox/events.js';
import { type OpenPartition, scheduleEntries } from '../store/outbox/open-events.js';
import { decodeSchedule, moveSchedule, occurrenceOf, readSchedules } from '../store/outbox/schedules.js';
import type { Pipeline, PipelineDependencies } from './pipeline.js';

/** With their times, they fill a transaction's 100 actions, and stay under its 4 MB. */
const GROUP_SIZE = 20;
const TRANSACTION_ACTIONS = 100;
const CONCURRENT_GROUPS = 16;
const TRANSACTION_ATTEMPTS = 4;

/** One schedule's part of a transaction. */
interface Step {
  readonly pk: string;
  readonly move: Action;
  readonly events: readonly Action[];
  /** More of its times are due than the transaction had room for. */
  readonly behind: boolean;
}

/** Turns the due times of schedules into ordinary events, which the stream's relay then publishes. */
export class Schedules {
  readonly #table: Table;
  readonly #settings: RelaySettings;
  readonly #logger: Logger;
  readonly #limit = pLimit(CONCURRENT_GROUPS);

  constructor(
    { settings, logger }: PipelineDependencies,
    private readonly pipeline: Pipeline,
  ) {
    this.#table = { ...pipeline.table, deadline: pipeline.deadline };
    this.#settings = settings;
    this.#logger = logger;
  }

  /** For a sweep: all that is due in `partitions`, until its time is up. Gives the errors of reading the index. */
  async sweep(partitions: readonly OpenPartition[]): Promise<unknown[]> {
    const upTo = this.#table.link.system.now();
    const results = await Promise.allSettled(
      partitions.map(async ({ shard }) => {
        for await (const page of scheduleEntries(this.#table, shard, 0, upTo)) {
          await this.advance(page.map(({ pk }) => pk));
          if (this.pipeline.outOfTime) return;
        }
      }),
    );
    return results.flatMap((result) =>
      result.status === 'rejected' && !this.pipeline.outOfTime ? [result.reason] : [],
    );
  }

  /** Never throws. What it cannot do stays due, for the next sweep and for the alarm on unpublished events. */
  async advance(pks: readonly string[]): Promise<void> {
    const advanceGroup = async (group: string[]): Promise<void> => {
      if (this.pipeline.outOfTime) return;
      const behind = await this.#advanceOnce(group).catch((error) => this.#warn(error, { schedules: group.length }));
      // At the back of the line, so that a long catch-up holds no other schedule up.
      if (behind?.length) again.push(...behind);
    };
    const again: string[] = [];
    await Promise.all(chunk(pks, GROUP_SIZE).map((group) => this.#limit(advanceGroup, group)));
    if (again.length > 0) await this.advance(again);
  }

  async #advanceOnce(pks: readonly string[]): Promise<string[]> {
    const items = await readSchedules(this.#table, pks);
    const room = Math.floor(TRANSACTION_ACTIONS / pks.length) - 1;
    const ids = new Set<string>();
    let steps = [...items].flatMap(([pk, item]) => {
      try {
        return this.#stepOf(item, room, ids) ?? [];
      } catch (error) {
        return this.#warn(error, { schedule: pk }) ?? [];
      }
    });
    while (steps.length > 0) {
      const actions = steps.flatMap(({ move, events }) => [move, ...events]);
      const { failed } = await runTransaction(this.#table, actions, { maxAttempts: TRANSACTION_ATTEMPTS });
      if (failed.size === 0) break;
      // A schedule that has changed is somebody else's to move, and an id that exists counts as sent.
      const refused = new Set([...failed.keys()].map((position) => actions[position]));
      steps = steps
        .filter(({ move }) => !refused.has(move))
        .map((step) => ({ ...step, events: step.events.filter((event) => !refused.has(event)) }));
    }
    return steps.filter(({ behind }) => behind).map(({ pk }) => pk);
  }

  /** The index may be stale, so the item decides. `ids` are those that the transaction has already. */
  #stepOf(item: Found, room: number, ids: Set<string>): Step | undefined {
    const now = this.#table.link.system.now();
    const schedule = decodeSchedule(item);
    if (!schedule || schedule.nextAt > now) return undefined;
    const end = Math.min(now, schedule.until ?? now);
    const { times, nextAt } = timesDue(schedule.rule, schedule.nextAt, end, room);
    const occurrences = times.map((time) => occurrenceOf(schedule, time, now));
    // Under clock skew a schedule and its replacement can share a time, and one transaction may not name an item twice.
    if (occurrences.some(({ header }) => ids.has(header.eventId))) return undefined;
    for (const { header } of occurrences) ids.add(header.eventId);
    const puts = occurrences.map(({ header, json }) =>
      putEvent(this.#settings, eventKey(header.eventId), header, json),
    );
    return {
      pk: schedule.pk,
      move: moveSchedule(this.#table, schedule, nextAt),
      events: this.#settings.compress ? puts.map(compressEvent) : puts,
      behind: nextAt !== undefined && nextAt <= end,
    };
  }

  #warn(error: unknown, fields: object): undefined {
    const { category, message: reason } = safeError(error);
    this.#logger.warn('Could not move a schedule on', { ...fields, category, reason });
  }
}
