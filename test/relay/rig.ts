import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { NO_DEADLINE } from '../../lib/base/time.js';
import { DEFAULTS } from '../../lib/deployment/settings.js';
import { createDynamoEngine } from '../../lib/local/dynamodb/engine.js';
import { createHeartbeatReceiver } from '../../lib/relay/heartbeat.js';
import { createRelay } from '../../lib/relay/relay.js';
import { createSweeper } from '../../lib/relay/sweeper.js';
import { Timers } from '../../lib/relay/timers.js';
import { OPEN_INDEX } from '../../lib/store/dynamo/schema.js';
import { eventKey, putEvent } from '../../lib/store/outbox/events.js';
import { createEventBridgePublisher } from '../../lib/transport/eventbridge.js';
import { fromWire, toWire } from '../support/binary.js';
import { tableDefinition } from '../support/tables.js';

export const T = Date.UTC(2026, 0, 15, 12);

export const awsError = (name, httpStatusCode = 400) =>
  Object.assign(new Error(name), { name, $metadata: { httpStatusCode } });

/** The outbox's own functions on the embedded DynamoDB, with no stack, sockets or real time. */
export function createRig({ precise = false, ...settings } = {}) {
  let now = T;
  let tokens = 0;
  const system = {
    now: () => now,
    sleep: async (milliseconds) => rig.pass(milliseconds),
    setTimer: () => () => {},
    random: () => 0.5,
    token: () => `t${++tokens}`,
  };
  const engine = createDynamoEngine(system);
  engine.defineTable(tableDefinition('outbox', [OPEN_INDEX]), 'expiresAt')();
  const inserts = [];
  engine.onChange(({ oldItem, newItem }) => {
    if (!oldItem) inserts.push({ eventName: 'INSERT', dynamodb: { SequenceNumber: newItem.pk.S, NewImage: newItem } });
  });

  const others = {
    PutEvents: ({ Entries }) => ({
      Entries: Entries.map(({ Detail, DetailType, Source }) => {
        const detail = JSON.parse(Detail);
        const ErrorCode = rig.refusals[detail.eventId ?? DetailType] ?? rig.refusals.all;
        if (!ErrorCode) (Source === 'dynamodb-outbox' ? rig.own : rig.published).push(detail);
        return ErrorCode ? { ErrorCode } : { EventId: 'accepted' };
      }),
    }),
    DescribeEventBus: () => ({}),
    SendMessageBatch: ({ Entries }) => ({ Successful: Entries.map(({ Id }) => ({ Id })) }),
    ChangeMessageVisibilityBatch: () => ({}),
  };
  async function send({ constructor: { name }, input }) {
    const call = { action: name.replace(/Command$/, ''), input, readUnits: 0, writeUnits: 0, scanned: 0 };
    rig.calls.push(call);
    const serve = async () =>
      others[call.action]?.(input) ??
      engine.call(call.action, JSON.parse(JSON.stringify(toWire(input))), call).then(fromWire, (error) => {
        throw Object.assign(awsError(error.name, error.status), fromWire(error.fields ?? {}));
      });
    return (rig.on[call.action] ?? serve)(input, serve);
  }

  const link = { client: { send }, own: true, timeoutMs: 8000, system };
  const log = (message, fields) => rig.logs.push({ message, ...fields });
  const logger = { debug() {}, warn: log, error: log };
  const dependencies = {
    settings: { ...DEFAULTS, tableName: 'outbox', busArn: 'bus', ...settings },
    dynamo: link,
    publisher: createEventBridgePublisher(link, 'bus'),
    logger,
    emitMetrics: (_dimensions, values) => rig.metrics.push(values),
    timers: precise ? new Timers(link, 'timers', logger) : undefined,
  };
  let sweeper = createSweeper(dependencies);

  const rig = {
    engine,
    system,
    dependencies,
    table: { name: 'outbox', link, deadline: NO_DEADLINE },
    /** By action: answers in the service's place, given the input and the service's own answer to call. */
    on: {},
    /** The bus's error codes, by event id, by `probe`, or for `all`. */
    refusals: {},
    calls: [],
    logs: [],
    metrics: [],
    published: [],
    own: [],
    callsOf: (action) => rig.calls.filter((call) => call.action === action),
    ids: () => rig.published.map(({ eventId }) => eventId).sort(),
    pass(milliseconds) {
      now += milliseconds;
    },
    context: (remainingMs = 50_000, end = now + remainingMs) => ({ getRemainingTimeInMillis: () => end - now }),
    /** Stores an event as a commit does, with `attributes` changed. */
    commit(eventId, fields = {}, attributes = {}) {
      const heading = { format: 1, source: 'shop', eventId, eventType: 'sold', schemaVersion: 1 };
      const envelope = { ...heading, occurredAt: new Date(now).toISOString(), data: {}, ...fields };
      const { Item } = putEvent(dependencies.settings, eventKey(eventId), envelope, JSON.stringify(envelope)).Put;
      rig.put({ ...unmarshall(Item), ...attributes });
    },
    /** An event as release 1.1 marks it. */
    publishUnlogged(eventId, fields = {}) {
      const expiresAt = Math.ceil(now / 1000) + dependencies.settings.eventRetentionSeconds;
      const marks = { status: 'published', publishedAt: now, expiresAt, openKey: undefined, dueAt: undefined };
      rig.commit(eventId, fields, marks);
    },
    put(item) {
      engine.call('PutItem', { TableName: 'outbox', Item: toWire(marshall(item, { removeUndefinedValues: true })) });
    },
    async get(pk) {
      const { Item } = await engine.call('GetItem', { TableName: 'outbox', Key: { pk: { S: pk } } });
      return Item && unmarshall(fromWire(Item));
    },
    event: (eventId) => rig.get(eventKey(eventId)),
    /** Takes the stream's records that no relay has had. */
    stream: () => inserts.splice(0),
    relay: (Records = rig.stream(), remainingMs = 30_000) =>
      createRelay(dependencies)({ Records }, rig.context(remainingMs)),
    /** Hands on the heartbeats that are on the bus. */
    async receive(change = (detail) => detail) {
      const receiver = createHeartbeatReceiver(dependencies);
      for (const detail of rig.own.splice(0)) await receiver({ detail: change(detail) }, rig.context());
    },
    sweep: (remainingMs?) => sweeper({}, rig.context(remainingMs)),
    restartSweeper() {
      sweeper = createSweeper(dependencies);
    },
  };
  return rig;
}
