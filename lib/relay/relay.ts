import type { DynamoDBBatchResponse, DynamoDBStreamEvent } from 'aws-lambda';
import pLimit from 'p-limit';
import { chunk, cutBatches } from '../base/batches.js';
import { CLOCK_SKEW_MS, SECOND, type TimeBudget } from '../base/time.js';
import { outboxDimensions } from '../deployment/metric-names.js';
import { HEARTBEAT_TYPE, type HeartbeatDetail, OWN_SOURCE } from '../events/heartbeat.js';
import { recognise } from '../store/identity.js';
import type { HeartbeatItem } from '../store/outbox/heartbeats.js';
import { type EventRecord, heldUntil } from '../store/outbox/leases.js';
import { type InsertedEvent, readInserts } from '../store/outbox/stream.js';
import { GROUP_SIZE, Pipeline } from './pipeline.js';
import { publishAll } from './publish.js';
import type { RelayDependencies } from './timers.js';

const CONCURRENT_GROUPS = 20;
/** What is unpacked at one time. A batch has 6 MB at most, but compressed envelopes can hold far more. */
const WAVE = { count: Infinity, bytes: 8_388_608 };
/** What must be left of an initial lease for the relay to publish under it. */
const SAFE_LEASE_MS = CLOCK_SKEW_MS + 10 * SECOND;

/** The stream's handler. A failure is recorded on the event and the stream moves on, since a sweep will retry it. */
export function createRelay(
  dependencies: RelayDependencies,
): (event: DynamoDBStreamEvent, context: TimeBudget) => Promise<DynamoDBBatchResponse> {
  const { settings, publisher, emitMetrics, dynamo, timers } = dependencies;
  const { system } = dynamo;

  async function relayGroup(pipeline: Pipeline, group: readonly InsertedEvent[]): Promise<void> {
    const leased: EventRecord[] = [];
    const lapsed: string[] = [];
    for (const { event } of group) {
      if (event.newer) pipeline.reportNewer(event);
      else if (heldUntil(event) - system.now() >= SAFE_LEASE_MS) leased.push(event);
      // The image is old, and the event may have been published, or be in a sweeper's hands.
      else lapsed.push(event.pk);
    }
    await Promise.all([
      leased.length > 0 && pipeline.publish(leased, false),
      lapsed.length > 0 && pipeline.claim(lapsed, true).then((claimed) => pipeline.publish(claimed, false)),
    ]);
  }

  function relayHeartbeats(pipeline: Pipeline, heartbeats: readonly HeartbeatItem[]): Promise<unknown> {
    const entries = heartbeats.flatMap(({ heartbeatId, sentAt }) => {
      // An old one says nothing about the present.
      if (!(system.now() - sentAt < settings.leaseSeconds * SECOND)) return [];
      const detail: HeartbeatDetail = { tableName: settings.tableName, heartbeatId, sentAt, logs: true };
      return [{ source: OWN_SOURCE, type: HEARTBEAT_TYPE, detail: JSON.stringify(detail) }];
    });
    return publishAll(publisher, entries, pipeline.deadline, system);
  }

  return async (batch, context) => {
    const pipeline = new Pipeline(dependencies, context);
    // A stream belongs to one table, so an outbox's own cannot be a restored one's.
    if (settings.tableOrigin === 'given') await recognise(pipeline.table, 'given');
    const inserts = readInserts(batch);
    const events = inserts.events.filter(({ event }) => event.status === 'pending');
    const limit = pLimit(CONCURRENT_GROUPS);
    let firstUntried: InsertedEvent | undefined;
    async function tryGroup(group: readonly InsertedEvent[]): Promise<void> {
      if (firstUntried || pipeline.outOfTime) firstUntried ??= group[0];
      else await relayGroup(pipeline, group);
    }
    async function relayEvents(): Promise<void> {
      for (const wave of cutBatches(events, WAVE, ({ event }) => event.bytes)) {
        await Promise.all(chunk(wave, GROUP_SIZE).map((group) => limit(tryGroup, group)));
      }
    }
    await Promise.all([
      relayHeartbeats(pipeline, inserts.heartbeats),
      timers?.announceNew(pipeline, inserts),
      relayEvents(),
    ]);
    if (events.length > 0) emitMetrics(outboxDimensions(settings.tableName), pipeline.measurements);
    // Lambda resends everything from the one record that is named.
    return { batchItemFailures: firstUntried ? [{ itemIdentifier: firstUntried.sequenceNumber }] : [] };
  };
}
