import { DAY } from '../../../lib/base/time.js';
import { scheduleKey, scheduleOrder } from '../../../lib/store/outbox/schedule-puts.js';
import { serveActions } from './loopback.js';

/** The lowest and highest sort keys that a query asks for. */
function boundsOf({ KeyConditionExpression: condition, ExpressionAttributeValues: values }) {
  const [from, upTo] = [Number(values[':from']?.N), Number(values[':upTo']?.N)];
  if (condition.includes('BETWEEN')) return [from, upTo];
  if (condition.includes('>')) return [upTo, Infinity];
  return [-Infinity, condition.includes('<') ? upTo : Infinity];
}

/**
 * An outbox that has only schedules. Those that are due are items, and leave their place in the index when they are
 * moved on. The others are due tomorrow, and are made when a query's range takes them in, so they need no memory.
 */
export async function startScheduleServer({ due, notDue, shards }) {
  const items = new Map(due.map((item) => [item.pk.S, item]));
  const partitions = new Map();
  for (const { pk, openKey } of due) {
    if (!partitions.has(openKey.S)) partitions.set(openKey.S, []);
    partitions.get(openKey.S).push(pk.S);
  }
  const tomorrow = { N: `${scheduleOrder(Date.now() + DAY)}` };
  const events = new Map();
  let counts = {};

  function Query(input) {
    const { ':partition': openKey } = input.ExpressionAttributeValues;
    const [lowest, highest] = boundsOf(input);
    const keys = partitions.get(openKey.S) ?? [];
    const takes = (dueAt) => lowest <= +dueAt.N && +dueAt.N <= highest;
    const later = openKey.S.startsWith('scheduled') && takes(tomorrow) ? notDue / shards : 0;
    const Items = [];
    let at = Number(input.ExclusiveStartKey?.at.N ?? 0);
    for (; at < keys.length + later && Items.length < input.Limit; at++) {
      const { pk, dueAt } = items.get(keys[at]) ?? { pk: { S: scheduleKey([`${at}`]) }, dueAt: tomorrow };
      if (takes(dueAt)) Items.push({ pk, openKey, dueAt });
    }
    counts.entriesRead += Items.length;
    return { Items, LastEvaluatedKey: Items.length === input.Limit ? { at: { N: `${at}` } } : undefined };
  }

  const actions = {
    Query,
    BatchGetItem: ({ RequestItems: { outbox } }) => ({
      Responses: { outbox: outbox.Keys.flatMap(({ pk }) => items.get(pk.S) ?? []) },
    }),
    TransactWriteItems({ TransactItems }) {
      for (const { Put, Update } of TransactItems) {
        if (Put) events.set(Put.Item.pk.S, Put.Item);
        const { ':nextAt': nextAt, ':dueAt': dueAt } = Update?.ExpressionAttributeValues ?? {};
        if (Update) Object.assign(items.get(Update.Key.pk.S), { nextAt, dueAt });
      }
    },
    UpdateItem({ Key, ExpressionAttributeValues: { ':until': dueAt, ':token': leaseToken } }) {
      return { Attributes: events.has(Key.pk.S) ? { ...events.get(Key.pk.S), dueAt, leaseToken } : undefined };
    },
    PutEvents: ({ Entries }) => ({ Entries: Entries.map(() => ({ EventId: `${++counts.accepted}` })) }),
  };
  return {
    ...(await serveActions(actions)),
    /** The items of the events that sweeps have made, by key. */
    events,
    reset() {
      counts = { entriesRead: 0, accepted: 0 };
    },
    totals: () => counts,
  };
}
