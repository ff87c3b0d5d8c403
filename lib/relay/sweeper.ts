import pLimit from 'p-limit';
import { safeError } from '../base/errors.js';
import { SECOND, type TimeBudget } from '../base/time.js';
import { outboxDimensions } from '../deployment/metric-names.js';
import { isMonitored } from '../deployment/settings.js';
import { SWEEP_REACH_SECONDS } from '../deployment/timers.js';
import { recogniseOrStamp } from '../store/identity.js';
import { countOpen, type OpenPartition, openEntries, openPartitions, totalOpen } from '../store/outbox/open-events.js';
import { LogKeeper } from './log-keeper.js';
import { GROUP_SIZE, Pipeline } from './pipeline.js';
import { Schedules } from './schedules.js';
import type { RelayDependencies } from './timers.js';

/** Bounds memory: each group holds up to 50 items of 400 KB. */
const CONCURRENT_GROUPS = 6;
const PAGE_SIZE = 4 * GROUP_SIZE;
/** How many events test the bus before a backlog is let loose on it. */
const PROBE_SIZE = 5;
/** A count stops here in each partition, so that a backlog does not make every sweep read all of it. */
const COUNT_LIMIT = 1000;

/** Publishes what is due in `partitions` until none is left, the bus fails, or a budget ends. */
async function drain(pipeline: Pipeline, partitions: readonly OpenPartition[], budget: number): Promise<unknown[]> {
  const upTo = pipeline.table.link.system.now();
  const inTurn = pLimit(1);
  const inParallel = pLimit(CONCURRENT_GROUPS);
  let remaining = budget;
  let bus = 'untested' as 'untested' | 'up' | 'down';
  const stopped = (): boolean => bus === 'down' || remaining <= 0 || pipeline.outOfTime;

  async function publishSome(keys: string[], count: number): Promise<void> {
    if (stopped()) return;
    const taken = keys.splice(0, Math.min(count, remaining));
    remaining -= taken.length;
    const claimed = await pipeline.claim(taken, false);
    remaining += taken.length - claimed.length;
    const { published, unavailable } = await pipeline.publish(claimed, true);
    if (published === 0 && unavailable > 0) bus = 'down';
    else if (published > 0 && bus === 'untested') bus = 'up';
  }

  async function drainPartition(partition: OpenPartition): Promise<void> {
    const table = { ...pipeline.table, deadline: pipeline.deadline };
    for await (const page of openEntries(table, partition, { upTo, pageSize: PAGE_SIZE })) {
      const keys = page.map((entry) => entry.pk);
      while (keys.length > 0 && !stopped()) {
        if (bus === 'untested') await inTurn(() => (bus === 'untested' ? publishSome(keys, PROBE_SIZE) : undefined));
        else await inParallel(() => publishSome(keys, GROUP_SIZE));
      }
      if (stopped()) return;
    }
  }

  const results = await Promise.allSettled(partitions.map(drainPartition));
  return results.flatMap((result) => (result.status === 'rejected' && !pipeline.outOfTime ? [result.reason] : []));
}

/** The handler that runs each minute. Sweeps may overlap, since each event is claimed before it is published. */
export function createSweeper(dependencies: RelayDependencies): (event: unknown, context: TimeBudget) => Promise<void> {
  const { settings, publisher, logger, emitMetrics, timers } = dependencies;
  // The count of parked events and the second count only feed metrics.
  const monitored = isMonitored(settings);
  const aheadMs = timers ? SWEEP_REACH_SECONDS * SECOND : 0;
  const keeper = new LogKeeper(settings);

  return async (_event, context) => {
    const pipeline = new Pipeline(dependencies, context);
    const { table } = pipeline;
    await recogniseOrStamp(table, settings.tableOrigin);
    const errors: unknown[] = [];
    const note = (error: unknown): undefined => void errors.push(error);
    const count = (partition: OpenPartition) => countOpen(table, partition, COUNT_LIMIT, aheadMs);

    const partitions = monitored
      ? openPartitions('pending', 'scheduled', 'parked')
      : openPartitions('pending', 'scheduled');
    const [busExists, before, logRecord] = await Promise.all([
      // A missing bus accepts every event and drops it.
      publisher.mayExist(pipeline.deadline),
      Promise.all(partitions.map((partition) => count(partition).catch(note))),
      keeper.note(table).catch(note),
    ]);
    const counts = before.filter((counted) => counted !== undefined);
    const now = table.link.system.now();
    const due = new Set(counts.filter(({ status, firstDueAt }) => status !== 'parked' && firstDueAt <= now));
    const dueSchedules = counts.filter(({ firstScheduleAt }) => firstScheduleAt <= now);

    if (busExists) {
      const budget = settings.maxPublishesPerSweep;
      const announcing = timers?.announceUpcoming(pipeline, counts, now, budget);
      const work = [drain(pipeline, [...due], budget), new Schedules(dependencies, pipeline).sweep(dueSchedules)];
      errors.push(...(await Promise.all(work)).flat());
      await announcing;
    } else {
      logger.error('The bus does not exist, so nothing was swept', { category: 'BUS_MISSING', bus: settings.busArn });
    }

    if (logRecord && !pipeline.outOfTime) await keeper.check(table, logRecord, pipeline.deadline).catch(note);

    // A claim moves a scheduled event to its shard's pending partition, and a failure may park it.
    const touched = new Set(monitored ? [...due, ...dueSchedules].map(({ shard }) => shard) : []);
    const after = counts.map((counted) => (touched.has(counted.shard) ? count(counted).catch(() => counted) : counted));
    const totals = totalOpen(await Promise.all(after), table.link.system.now());
    const dimensions = outboxDimensions(settings.tableName);
    if (due.size > 0) emitMetrics(dimensions, pipeline.measurements);
    for (const error of errors.slice(0, 1)) {
      const { category, message } = safeError(error);
      logger.error('A sweep could not do all its work', { category, reason: message, errors: errors.length });
    }
    emitMetrics(dimensions, {
      BusMissing: busExists ? 0 : 1,
      // Partial counts would look like health, so a sweep that had errors stays silent and its own alarm fires.
      ...(errors.length === 0 && {
        Sweeps: 1,
        PendingEvents: totals.pending,
        ScheduledEvents: totals.scheduled,
        ParkedEvents: totals.parked,
        OldestUnpublishedAge: totals.oldestUnpublishedSeconds,
      }),
    });
  };
}
