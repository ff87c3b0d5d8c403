import { formatMessage } from '../../../lib/events/message.js';
import { times } from '../../support/times.js';
import { webhook } from './payloads.js';
import {
  backlog,
  envelope,
  histories,
  ORDER_TOTAL,
  order,
  publishedEvent,
  queueBatches,
  streamBatch,
} from './workload.js';

// A job is one round's work: the invocations, how many events they hold, and what the server must count afterwards.

export const relayJob = (size, batches, bytes?) => ({
  invocations: times(batches, () => streamBatch(size, bytes)),
  events: size * batches,
  expected: { accepted: size * batches },
});

export const sweepJob = (events, shape?) => ({
  items: backlog(events, shape),
  invocations: [{}],
  events,
  expected: { accepted: events, published: events },
});

export function consumerJob(size, events) {
  const envelopes = times(events, () => envelope());
  return { items: [], invocations: queueBatches(envelopes, size), events, expected: { saved: events } };
}

export const hotItemJob = (events) => ({
  ...consumerJob(100, events),
  expected: { marker: events, revenue: events * ORDER_TOTAL },
});

export const sequentialJob = (arrange = (events) => events) => ({
  items: [],
  invocations: queueBatches(arrange(histories(20, 10)), 10),
  events: 200,
  expected: { marker: 200, saved: 200, held: undefined },
});

export const commitJob = (lanes, events) => ({
  items: [],
  invocations: times(events, () => order()),
  events,
  lanes,
  expected: { saved: events },
});

/** Payloads that are stored compressed. They are text, so that neither side spends its time marshalling them. */
export const webhookJob = () => ({
  ...commitJob(50, 300),
  invocations: times(300, (index) => ({ ...order(80), note: JSON.stringify(webhook(index)) })),
});

/** Published events that the subscription has not applied, or else just their messages. */
export function replayJob(events, asMessages = false) {
  const envelopes = times(events, () => envelope());
  const job = { events, expected: { queued: events } };
  if (!asMessages) return { ...job, items: envelopes.map((event) => publishedEvent(event)), invocations: [{}] };
  return { ...job, invocations: [{ bodies: envelopes.map((event) => formatMessage({ envelope: event })) }] };
}
