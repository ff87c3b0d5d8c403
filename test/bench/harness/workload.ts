import { randomUUID } from 'node:crypto';
import { chunk } from '../../../lib/base/batches.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { shardOf } from '../../../lib/store/dynamo/keys.js';
import { OPEN_SHARDS } from '../../../lib/store/dynamo/schema.js';
import { putMarker } from '../../../lib/store/inbox/markers.js';
import { eventKey, putEvent } from '../../../lib/store/outbox/events.js';
import { times } from '../../support/times.js';

const PAYLOAD_BYTES = 600;
export const ORDER_TOTAL = 4200;

/** A payload whose JSON is `bytes` long. */
export function order(bytes = PAYLOAD_BYTES) {
  const fields = { orderId: randomUUID(), total: ORDER_TOTAL, note: '' };
  return { ...fields, note: 'x'.repeat(bytes - JSON.stringify(fields).length) };
}

export function envelope({ bytes, ageMs = 0, ...fields } = {}) {
  const occurredAt = new Date(Date.now() - ageMs).toISOString();
  const contract = { eventType: 'placed', schemaVersion: 1 };
  return { format: 1, source: 'shop', eventId: randomUUID(), ...contract, occurredAt, ...fields, data: order(bytes) };
}

/** The `{ TableName, Item }` that a commit of the event writes. */
function storedEvent(event, tableName = 'outbox') {
  const outbox = { tableName, leaseSeconds: DEFAULTS.leaseSeconds };
  const { TableName, Item } = putEvent(outbox, eventKey(event.eventId), event, JSON.stringify(event)).Put;
  return { TableName, Item };
}

/** Events that the relay never saw, and whose leases have run out. */
export const backlog = (count, { bytes, shards = OPEN_SHARDS } = {}) =>
  times(count, (index) => storedEvent(envelope({ bytes, ageMs: 600_000, eventId: idInShard(index % shards) })));

function idInShard(shard) {
  for (;;) {
    const id = randomUUID();
    if (shardOf(eventKey(id), OPEN_SHARDS) === shard) return id;
  }
}

export function publishedEvent(event, tableName?) {
  const { TableName, Item } = storedEvent(event, tableName);
  const { openKey, dueAt, ...kept } = Item;
  return { TableName, Item: { ...kept, status: { S: 'published' }, publishedAt: Item.availableAt } };
}

export function marker(event) {
  const inbox = { name: 'inbox', subscription: 'unordered' };
  return putMarker(inbox, event, { outcome: 'applied', at: Date.now() }, DEFAULTS.markerRetentionSeconds).Put;
}

/** The stream's records of new items. */
export function streamOf(items) {
  const Records = items.map((Item, index) => ({
    eventName: 'INSERT',
    dynamodb: { Keys: { pk: Item.pk }, NewImage: Item, SequenceNumber: `${index}` },
  }));
  return { Records };
}

export const streamBatch = (count, bytes?) => streamOf(times(count, () => storedEvent(envelope({ bytes })).Item));

export function queueBatches(envelopes, size, receives = 1) {
  const records = envelopes.map((detail) => ({
    messageId: randomUUID(),
    body: JSON.stringify({ source: detail.source, 'detail-type': detail.eventType, detail }),
    attributes: { ApproximateReceiveCount: `${receives}` },
  }));
  return chunk(records, size).map((Records) => ({ Records }));
}

/** Every aggregate's first version, then every second one, and so on: no batch of ten has two of one aggregate. */
export function histories(aggregates, versions) {
  return times(aggregates * versions, (index) => {
    const version = Math.floor(index / aggregates) + 1;
    const aggregate = { type: 'sequential', id: `${index % aggregates}`, version };
    return envelope({ eventType: 'changed', aggregate });
  });
}

/** The same permutation in every run. */
export function shuffled(list) {
  let state = 1;
  const draw = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state;
  };
  return list
    .map((value) => ({ value, rank: draw() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ value }) => value);
}
