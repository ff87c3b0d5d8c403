import { dayOf, encodeLines, formatLine } from '../../../lib/archive/format.js';
import { sha256 } from '../../../lib/base/hash.js';
import { HOUR, isoTime, MINUTE } from '../../../lib/base/time.js';
import { formatMessage, keptValueOf } from '../../../lib/events/message.js';
import { joinKey } from '../../../lib/store/dynamo/keys.js';
import { attentionKey } from '../../../lib/store/inbox/attention.js';
import { cursorKey, heldKey, streamOf } from '../../../lib/store/inbox/cursors.js';
import { markerKey } from '../../../lib/store/inbox/markers.js';
import { aggregateKey, openKeyOf } from '../../../lib/store/outbox/events.js';
import { T } from './print.js';

export const STAMP = { id: 'run0', action: 'retry', actor: 'bob', at: T - HOUR, reason: 'why' };
export const NEWER = { format: 2 };
export const DAMAGED = { envelope: '{' };
export const HISTORY = { until: T + HOUR, effects: false, emits: false };

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));

/** By default of an hour ago. */
export const event = (eventId, { at = T - HOUR, ...fields } = {}) => ({
  format: 1,
  source: 'shop',
  eventId,
  eventType: 'placed',
  schemaVersion: 1,
  occurredAt: isoTime(at),
  data: { id: eventId },
  ...fields,
});

/** Version `number` of the order `id`, whose event id is the two together. */
export const version = (id, number, { previousVersion = number > 1 ? number - 1 : null, ...fields } = {}) =>
  event(`${id}${number}`, { aggregate: { type: 'order', id, version: number, previousVersion }, ...fields });

export const message = (envelope, marks = {}) => formatMessage({ envelope, admitted: false, ...marks });

/** Puts the items of docs/formats.md straight into the tables, in any state. `fields` go over the usual ones. */
export function itemsOf(world, inbox = 'inbox') {
  const put = (table, kind, item) => {
    world.put(table, { kind, format: 1, ...item });
    return item;
  };
  const kept = (envelope, backfill) => JSON.stringify(keptValueOf({ envelope, admitted: false, backfill }));

  function failure(name, envelope, { error = {}, backfill = undefined, since = T - 10 * MINUTE, ...fields } = {}) {
    const pk = markerKey(name, envelope);
    const lastError = {
      category: 'HANDLER_ERROR',
      message: 'TypeError',
      at: since,
      permanent: false,
      attempt: 1,
      ...error,
    };
    const listed = attentionKey(name, fields.wait ? 'waiting' : 'failure', pk);
    return put(inbox, 'failure', {
      pk,
      envelope: kept(envelope, backfill),
      attentionKey: listed,
      since,
      failures: 1,
      lastError,
      ...fields,
    });
  }

  return {
    failure,
    stored(envelope, { table = 'outbox', status = 'published', ...fields } = {}) {
      const { eventId, eventType, workflowId, aggregate } = envelope;
      const { pk = `event#${eventId}` } = fields;
      const availableAt = Date.parse(envelope.availableAt ?? envelope.occurredAt);
      const open = ['pending', 'scheduled', 'parked'].includes(status);
      return put(table, 'event', {
        ...{ pk, envelope: JSON.stringify(envelope), eventType, status, availableAt, attempts: 0, workflowId },
        ...(aggregate && { aggregateKey: aggregateKey(aggregate), position: aggregate.version ?? availableAt }),
        ...(open && { openKey: openKeyOf(status, pk), dueAt: availableAt }),
        ...(status === 'published' && { publishedAt: availableAt }),
        ...fields,
      });
    },
    marker: (name, envelope, outcome = 'applied', fields = {}) =>
      put(inbox, 'marker', { pk: markerKey(name, envelope), outcome, at: T - MINUTE, ...fields }),
    waiting: (name, envelope, { wait = {}, error = {}, ...fields } = {}) =>
      failure(name, envelope, {
        since: T + MINUTE,
        wait: { until: T + HOUR, attempts: 3, admitted: false, ...wait },
        error: { category: 'RETRY_LATER', message: 'Busy.', at: T - MINUTE, retryingSince: T - 5 * MINUTE, ...error },
        ...fields,
      }),
    held(name, envelope, { backfill = undefined, ...fields } = {}) {
      const { type, id, previousVersion } = envelope.aggregate;
      const pk = heldKey(name, streamOf(envelope), previousVersion);
      const listed = attentionKey(name, 'held', joinKey(type, id));
      return put(inbox, 'held', {
        pk,
        envelope: kept(envelope, backfill),
        attentionKey: listed,
        since: T - 5 * MINUTE,
        ...fields,
      });
    },
    cursor: (name, id, fields) =>
      put(inbox, 'cursor', { pk: cursorKey(name, { source: 'shop', type: 'order', id }), ...fields }),
    effect(name, key, { source, eventId }, { status = 'unknown', ...fields } = {}) {
      const pk = joinKey('effect', name, key);
      const open = status === 'unknown' || status === 'running';
      return put(inbox, 'effect', {
        ...{ pk, key, name: 'charge', source, eventId, status, fence: 'f0', firstAttemptAt: T - 10 * MINUTE },
        ...(open && {
          attentionKey: attentionKey(name, 'effect', pk),
          since: fields.needsPersonAt ?? fields.leaseUntil ?? T - MINUTE,
        }),
        ...fields,
      });
    },
    saga(name, key, { status = 'open', ...fields } = {}) {
      const pk = joinKey('saga', name, key);
      return put(inbox, 'saga', {
        ...{
          pk,
          status,
          revision: 1,
          state: '{"seen":[]}',
          stateVersion: 1,
          workflowId: `w-${key}`,
          timeouts: [],
          steps: 1,
        },
        history: [{ at: T - 20 * MINUTE, eventId: 'e0', step: 'placed' }],
        since: T - 30 * MINUTE,
        attentionKey: attentionKey(name, status === 'open' ? 'saga' : 'completed-saga', pk),
        ...(status !== 'open' && { completedAt: T - 10 * MINUTE }),
        ...fields,
      });
    },
    /** One object, on the day of its first event. */
    archived(name, envelopes, { lines = [], publishedAt = undefined } = {}) {
      const times = envelopes.map(({ occurredAt }) => Date.parse(occurredAt));
      const texts = envelopes.map((envelope, at) =>
        formatLine({ envelope: JSON.stringify(envelope), publishedAt: publishedAt ?? times[at] }),
      );
      const path = `archive/events/dt=${dayOf(times[0])}/${name}.jsonl.gz`;
      world.objects.put(path, encodeLines([...texts, ...lines]), times[0]);
      return path;
    },
    /** Stores a large payload, and gives the fields of an event that refers to it. */
    payload(json, { bucket = 'payloads', at = T - HOUR } = {}) {
      const path = `${bucket}/payloads/${sha256(json)}.json`;
      world.objects.put(path, json, at);
      return { data: undefined, dataRef: { uri: `s3://${path}`, sha256: sha256(json), bytes: json.length } };
    },
  };
}
