import { createHash } from 'node:crypto';
import { ATTENTION_SHARDS, LOG_SHARDS } from '../../../lib/store/dynamo/schema.js';
import { toItem } from '../../../lib/store/dynamo/table.js';
import { serveActions } from './loopback.js';
import { envelope } from './workload.js';

/** Assumed, not measured on AWS. */
const DELAYS_MS = { BatchGetItem: 15, Query: 15, SendMessageBatch: 15 };

const md5 = (text) => createHash('md5').update(text).digest('hex');
const numberIn = (pk) => Number(pk.split('#').at(-1));

/**
 * As much of DynamoDB and SQS as the monitor uses. Events are numbered and made when they are asked for, so a log of
 * any size takes no memory. `state` says how many there are, and which have a marker or are for another tenant.
 */
export async function startMonitorServer() {
  const state = {};
  let counts = {};
  const count = (name, by = 1) => {
    counts[name] = (counts[name] ?? 0) + by;
  };
  const sample = envelope({ bytes: 400 });
  const textOf = (n) => JSON.stringify({ ...sample, eventId: `${n}`, metadata: { tenant: state.tenantOf(n) } });
  const timeOf = (n) => state.since + Math.floor((n * 1000) / state.perSecond);

  function* numbersOf(shard, shards, total, { ExclusiveStartKey }, first = 0) {
    const from = ExclusiveStartKey ? numberIn(ExclusiveStartKey.pk.S) + 1 : first;
    for (let n = from + ((shard - (from % shards) + shards) % shards); n < total; n += shards) yield n;
  }

  function Query(input) {
    const { ':partition': partition, ':from': from, ':upTo': upTo } = input.ExpressionAttributeValues;
    const shard = numberIn(partition.S);
    const Items = [];
    if (partition.S.startsWith('published#')) {
      const first = Math.max(0, Math.ceil(((from.N - state.since) * state.perSecond) / 1000));
      for (const n of numbersOf(shard, LOG_SHARDS, state.logged, input, first)) {
        if (Items.length === input.Limit || timeOf(n) > upTo.N) break;
        const at = { N: `${timeOf(n)}` };
        const eventType = { S: `${sample.eventType}#${sample.source}` };
        Items.push({ pk: { S: `event#${n}` }, openKey: partition, dueAt: at, availableAt: at, eventType });
      }
    } else if (partition.S.includes('#waiting#')) {
      for (const n of numbersOf(shard, ATTENTION_SHARDS, state.waiting, input)) {
        if (Items.push({ pk: { S: `marker#sub#shop#${n}` }, since: { N: `${state.since}` } }) === input.Limit) break;
      }
    }
    return { Items, LastEvaluatedKey: Items.length === input.Limit ? Items.at(-1) : undefined };
  }

  function itemAt(pk) {
    const n = numberIn(pk);
    if (pk === 'log') return toItem('log', { pk, sweptAt: Date.now(), heardAt: Date.now(), gaps: [] });
    if (pk.startsWith('subscription#')) return state.record;
    if (pk.startsWith('event#')) return toItem('event', { pk, envelope: textOf(n), status: 'published' });
    if (!pk.startsWith('marker#')) return undefined;
    if (n >= state.waiting) return state.isMarked(n) ? { pk: { S: pk }, kind: { S: 'marker' } } : undefined;
    const { since } = state;
    const lastError = { category: 'HANDLER_ERROR', message: 'Error', at: since };
    const wait = { until: since + 86_400_000, attempts: 3, admitted: false };
    return toItem('failure', { pk, envelope: textOf(n), attentionKey: 'sub#waiting#0', since, lastError, wait });
  }

  const actions = {
    Query,
    GetItem: ({ Key }) => ({ Item: itemAt(Key.pk.S) }),
    BatchGetItem({ RequestItems }) {
      const [[table, { Keys }]] = Object.entries(RequestItems);
      return { Responses: { [table]: Keys.flatMap(({ pk }) => itemAt(pk.S) ?? []) } };
    },
    PutItem({ Item }) {
      if (Item.kind.S === 'subscription') state.record = Item;
      else count('takenForLost');
    },
    GetQueueAttributes: ({ QueueUrl }) => ({
      Attributes: { ApproximateNumberOfMessages: `${QueueUrl.endsWith('/queue') ? state.queued : 0}` },
    }),
    SendMessageBatch({ Entries }) {
      count('sent', Entries.length);
      const Successful = Entries.map(({ Id, MessageBody }) => ({
        Id,
        MessageId: Id,
        MD5OfMessageBody: md5(MessageBody),
      }));
      return { Successful };
    },
  };

  return {
    ...(await serveActions(actions, DELAYS_MS)),
    state,
    reset() {
      counts = { takenForLost: 0, sent: 0 };
    },
    totals: () => counts,
  };
}
