import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { MINUTE } from '../../lib/base/time.js';
import { times } from '../support/times.js';
import { format, sum, table } from './harness/figures.js';
import { randomText, retailOrder, webhook } from './harness/payloads.js';
import { callsOf, PRODUCER, RELAY, SWEEPER, sendWaiting } from './harness/stack.js';
import { envelope, order, queueBatches } from './harness/workload.js';
import { priceOf } from './prices.js';
import { atMost } from './targets.js';

const EVENTS = 50;
/** Leaves room in an item's first kilobyte for the envelope and the relay's attributes. */
const SMALL_BYTES = 400;
const DELAY_MS = 600_000;

const versioned = (kind, version) => (id) => ({ kind, options: { aggregate: { type: kind, id, version } } });

const job = (label, polls) => ({
  label,
  details: () => ({ polls }),
  request: () => ({ kind: 'effect' }),
  async after(aws) {
    for (let poll = 1; poll < polls; poll++) {
      await aws.advanceTime(2 * MINUTE);
      await sendWaiting(aws, 'effect');
    }
  },
});

/** `request` makes the producer's input for one event. `before` is not counted, and `after` is. */
const FEATURES = {
  plain: { label: 'Plain event, 400-byte payload' },
  orders: { label: "A shop's orders, 2.3 kB on average", bytes: 80, details: retailOrder },
  webhook: { label: 'A webhook of 8 kB', bytes: 80, details: webhook },
  random: { label: '10 kB of random base64', bytes: 80, details: (index) => randomText(10_000, index) },
  offloaded: { label: '100,000-byte payload, in S3', bytes: 100_000 },
  keyed: { label: '`idempotencyKey`', request: (id) => ({ idempotencyKey: id }) },
  transact: { label: '`transact` with a key', request: (id) => ({ idempotencyKey: id, transact: true }) },
  workflow: { label: '`workflowId`', request: (id) => ({ options: { workflowId: id } }) },
  scheduled: {
    label: '`availableAt`',
    request: (_id, aws) => ({ options: { availableAt: new Date(aws.now() + DELAY_MS).toISOString() } }),
    async after(aws) {
      await aws.advanceTime(DELAY_MS);
      await aws.invoke(SWEEPER);
    },
  },
  latest: { label: 'Numbered version, `latest`', request: versioned('latest', 1) },
  sequential: {
    label: "Version `'next'`, `sequential`",
    before: versioned('sequential', 1),
    request: versioned('sequential', 'next'),
  },
  effect: { label: 'One `tx.effect`', request: () => ({ kind: 'effect' }) },
  job: job('One `tx.job`, done at its first poll', 1),
  longJob: job('The same, done at its third', 3),
};

const applied = (aws) => sum(aws.metrics({ name: 'Applied' }).map(({ value }) => value));
const isConsumerSide = ({ caller }) => !caller?.startsWith('Bench/Outbox/') && caller !== PRODUCER;

/** What `calls` used for each event, beyond the calls in `fixed`. */
function usageOf(calls, fixed = []) {
  const each = (amountOf) => (sum(calls.map(amountOf)) - sum(fixed.map(amountOf))) / EVENTS;
  return {
    outboxWriteUnits: each((call) => (isConsumerSide(call) ? 0 : call.writeUnits)),
    inboxWriteUnits: each((call) => (isConsumerSide(call) ? call.writeUnits : 0)),
    readUnits: each((call) => call.readUnits),
    dollars: 1e6 * each(priceOf),
    subscriptionDollars: 1e6 * each((call) => (isConsumerSide(call) ? priceOf(call) : 0)),
  };
}

async function measureFeature(aws, { bytes = SMALL_BYTES, details, before, request = () => ({}), after }) {
  const ids = times(EVENTS, () => randomUUID());
  const emitAll = async (make) => {
    aws.faults.stopMapping(RELAY);
    for (const [index, id] of ids.entries()) {
      await aws.invoke(PRODUCER, { order: { ...order(bytes), details: details?.(index) }, ...make(id, aws) });
    }
    aws.faults.startMapping(RELAY);
    await aws.settle();
  };
  if (before) await emitAll(before);
  // A sweep's own reads and heartbeat belong to the idle cost.
  const fixed = after ? await callsOf(aws, () => after(aws)) : [];
  const appliedBefore = applied(aws);
  const calls = await callsOf(aws, async () => {
    await emitAll(request);
    await after?.(aws);
  });
  assert.equal(applied(aws) - appliedBefore, EVENTS, 'Some events did not reach their consumer.');
  return usageOf(calls, fixed);
}

/** A consumer with one write, on first deliveries, on the same messages again, and on fresh copies of them. */
async function measureConsumer(aws, path) {
  const envelopes = times(EVENTS, () => envelope({ bytes: SMALL_BYTES, ageMs: Date.now() - aws.now() }));
  const deliver = async (receives) => {
    for (const batch of queueBatches(envelopes, 10, receives)) {
      assert.deepEqual(await aws.invoke(path, batch), { batchItemFailures: [] });
    }
  };
  const usageAt = async (receives) => usageOf(await callsOf(aws, () => deliver(receives)));
  return { first: await usageAt(1), again: await usageAt(2), copy: await usageAt(1) };
}

/** What grows with the number of events, however they are batched. */
export async function measureEventCost(aws) {
  const features = {};
  for (const [name, feature] of Object.entries(FEATURES)) features[name] = await measureFeature(aws, feature);
  const consumers = {
    'This package': await measureConsumer(aws, 'Bench/Saver'),
    Powertools: await measureConsumer(aws, 'Bench/Peer'),
  };
  return { features, consumers };
}

export function eventCostTables({ features, consumers }) {
  const featureRows = Object.entries(features).map(([name, usage]) => [
    FEATURES[name].label,
    `${format(usage.outboxWriteUnits)} + ${format(usage.inboxWriteUnits)}`,
    format(usage.readUnits, 1),
    format(usage.dollars, 2),
    format(usage.subscriptionDollars, 2),
  ]);
  const consumerRows = Object.entries(consumers).map(([label, { first, again, copy }]) => [
    label,
    ...[first, again, copy].map((usage) => `${format(usage.inboxWriteUnits)}, $${format(usage.dollars, 2)}`),
  ]);
  return [
    table(
      ['Event', 'Write units, outbox + inbox', 'Read units', '$ a million', 'Each further subscription'],
      featureRows,
    ),
    table(
      ['Consumer with one write', 'First delivery: write units, $ a million', 'Delivered again', 'A fresh duplicate'],
      consumerRows,
    ),
  ];
}

export function eventCostTargets({ features }) {
  const writeUnits = (name) => features[name].outboxWriteUnits + features[name].inboxWriteUnits;
  return {
    writeUnitsPerEvent: atMost(8, writeUnits('plain')),
    writeUnitsPerOrder: atMost(10, writeUnits('orders')),
    writeUnitsPerWebhook: atMost(13, writeUnits('webhook')),
  };
}
