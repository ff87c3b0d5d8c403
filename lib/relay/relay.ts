import type { DynamoDBBatchResponse, DynamoDBStreamEvent } from 'aws-lambda';
import pLimit from 'p-limit';
import { chunk } from '../base/batches.js';
import { CLOCK_SKEW_MS, SECOND, type TimeBudget } from '../base/time.js';
import { outboxDimensions } from '../deployment/metric-names.js';
import { HEARTBEAT_TYPE, type HeartbeatDetail, OWN_SOURCE } from '../events/heartbeat.js';
import { type Item, isNewer } from '../store/table.js';
import { GROUP_SIZE, Pipeline, type RelayDependencies } from './pipeline.js';
import { publishAll } from './publish.js';

const CONCURRENT_GROUPS = 20;
/** What must be left of an initial lease for the relay to publish under it. */
const SAFE_LEASE_MS = CLOCK_SKEW_MS + 10 * SECOND;

interface Insert {
  readonly sequenceNumber: string;
  readonly item: Item;
}

function isTextOrNumber(value: Record<string, unknown>): boolean {
  return value.S !== undefined || value.N !== undefined;
}

/** A stream record has binary values in base64, which marking would otherwise encode a second time. */
function decodeBinary(value: Record<string, unknown>): unknown {
  const decode = (text: string): Buffer => Buffer.from(text, 'base64');
  if (typeof value.B === 'string') return { B: decode(value.B) };
  if (value.BS) return { BS: (value.BS as string[]).map(decode) };
  if (value.L) return { L: (value.L as Record<string, unknown>[]).map(decodeBinary) };
  return value.M ? { M: itemOf(value.M) } : value;
}

function itemOf(image: object): Item {
  if (Object.values(image).every(isTextOrNumber)) return image as Item;
  return Object.fromEntries(Object.entries(image).map(([name, value]) => [name, decodeBinary(value)])) as Item;
}

/** The mapping filters too, but a mapping that someone changed must not make the relay publish its own marks. */
function insertsOf(event: DynamoDBStreamEvent): Insert[] {
  const inserts = new Map<string | undefined, Insert>();
  for (const { eventName, dynamodb } of event.Records) {
    if (eventName !== 'INSERT' || !dynamodb?.NewImage || inserts.has(dynamodb.NewImage.pk?.S)) continue;
    inserts.set(dynamodb.NewImage.pk?.S, {
      sequenceNumber: dynamodb.SequenceNumber ?? '',
      item: itemOf(dynamodb.NewImage),
    });
  }
  return [...inserts.values()];
}

/** The stream's handler. A failure is recorded on the event and the stream moves on, since a sweep will retry it. */
export function createRelay(
  dependencies: RelayDependencies,
): (event: DynamoDBStreamEvent, context: TimeBudget) => Promise<DynamoDBBatchResponse> {
  const { settings, publisher, emitMetrics, dynamo } = dependencies;
  const { system } = dynamo;

  async function relayGroup(pipeline: Pipeline, group: readonly Insert[]): Promise<void> {
    const leased: Item[] = [];
    const lapsed: string[] = [];
    for (const { item } of group) {
      if (isNewer(item)) pipeline.reportNewer(item);
      else if (Number(item.dueAt?.N) - system.now() >= SAFE_LEASE_MS) leased.push(item);
      // The image is old, and the event may have been published, or be in a sweeper's hands.
      else lapsed.push(item.pk?.S as string);
    }
    await Promise.all([
      leased.length > 0 && pipeline.publish(leased, false),
      lapsed.length > 0 && pipeline.claim(lapsed, true).then((claimed) => pipeline.publish(claimed, false)),
    ]);
  }

  function relayHeartbeats(pipeline: Pipeline, heartbeats: readonly Insert[]): Promise<unknown> {
    const entries = heartbeats.flatMap(({ item }) => {
      const sentAt = Number(item.sentAt?.N);
      // An old one says nothing about the present.
      if (!(system.now() - sentAt < settings.leaseSeconds * SECOND)) return [];
      const detail: HeartbeatDetail = { tableName: settings.tableName, heartbeatId: item.heartbeatId?.S ?? '', sentAt };
      return [{ source: OWN_SOURCE, type: HEARTBEAT_TYPE, detail: JSON.stringify(detail) }];
    });
    return publishAll(publisher, entries, pipeline.deadline, system);
  }

  return async (event, context) => {
    const pipeline = new Pipeline(dependencies, context);
    const inserts = insertsOf(event);
    const events = inserts.filter(({ item }) => item.kind?.S === 'event' && item.status?.S === 'pending');
    const heartbeats = inserts.filter(({ item }) => item.kind?.S === 'heartbeat');
    const limit = pLimit(CONCURRENT_GROUPS);
    let firstUntried: Insert | undefined;
    await Promise.all([
      relayHeartbeats(pipeline, heartbeats),
      ...chunk(events, GROUP_SIZE).map((group) =>
        limit(async () => {
          if (firstUntried || pipeline.outOfTime) firstUntried ??= group[0];
          else await relayGroup(pipeline, group);
        }),
      ),
    ]);
    if (events.length > 0) emitMetrics(outboxDimensions(settings.tableName), pipeline.measurements);
    // Lambda resends everything from the one record that is named.
    return { batchItemFailures: firstUntried ? [{ itemIdentifier: firstUntried.sequenceNumber }] : [] };
  };
}
