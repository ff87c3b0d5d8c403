import type { Copy, HistoryAdvice, Unreached } from './history-advice.js';
import type { Wording } from './wording.js';

const COPIES: Record<Copy, string> = {
  table: "from the outbox's table",
  archive: 'from the archive',
  failure: 'from its failure',
  held: 'where it is held',
  effect: "from its effect's result",
  payload: 'from S3',
};

const UNREACHED: Record<Unreached, string> = {
  queues: 'messages on the bus, in queues and in dead-letter queues',
  stream: "the table's stream",
  backups: "point-in-time recovery, and for as long as you keep them the tables' other backups and exports",
  'object-versions': 'old versions and replicas of objects, where a bucket of yours keeps them',
  receipts: 'results that transact stored under an idempotency key',
  effects: 'the results of effects whose events are external, or have expired from an outbox that has no archive',
  sagas: 'the states of sagas that were not named',
  'other-stacks': 'outboxes and inboxes of stacks that were not named, and other targets of the bus',
  'your-own': 'your own tables, artifacts and logs, and what outside providers were sent',
};

const REPAIR = 'outbox verify --archive --repair';

export const HISTORY: Wording<HistoryAdvice> = {
  'foreign-object': ({ uri }) => `Skipped ${uri}, which is not one of the archive's objects. Move it out.`,
  'corrupt-object': ({ uri }) =>
    `Skipped ${uri}, which is not whole gzip, or unpacks to over 64 MB. Restore it, split it or move it out.`,
  'unreadable-lines': ({ uri, count, firstLine, why }) =>
    `Skipped ${count} of the lines of ${uri}. The first is line ${firstLine}: ${why}`,
  'unreadable-item': ({ key, why }) => `Skipped the item ${key}: ${why}`,
  'skipped-earlier': ({ names }) => `Before it was resumed, this backfill skipped ${names.join(', ')}.`,
  'no-archive': ({ at }) => `It has no archive, so events from before about ${at} are gone.`,
  'table-begins': ({ at }) => `The table keeps events from about ${at}, so no gap before that can be found.`,
  'live-since': ({ at, subscription }) => [
    `What was published since ${at} is live for ${subscription}, and was not sent.`,
    `For events that missed its rule while it was being deployed, run: outbox verify --repair --subscription ${subscription}`,
  ],
  'history-as-live': ({ at, subscription, count }) => [
    `${subscription} began at ${at}, and has not applied ${count} of these events from before then. A replay or a repair sends them as live, so their effects run and what they emit is published.`,
    `To send them as history, run instead: outbox backfill --to ${subscription}`,
  ],
  'backfill-expired': ({ at }) => [
    `Stopped, since from ${at} the inbox may have forgotten what it applied.`,
    'To go on at that risk, add --force.',
  ],
  'backfill-failing': ({ count, subscription }) => [
    `Stopped, since ${count} messages have been dead-lettered during this run.`,
    `Run: outbox list dead-letters --subscription ${subscription}`,
  ],
  'beyond-erasure': ({ place, until }) =>
    `Not reached${until ? ` until ${until}` : ''}: ${UNREACHED[place]}.` +
    (place === 'queues' ? ' A queued copy can be stored again, so run this again after that time.' : ''),

  archived: 'written to the archive',
  erased: ({ copy }) => `erased ${COPIES[copy]}`,
  'nothing-to-erase': 'matches no event that is kept',
  'payload-shared': 'is kept, since an event that is not erased has the same payload',
  'payload-foreign': 'is not in the payload bucket of an outbox in view, so delete it yourself',
  'changed-meanwhile': 'changed just now, and was not erased. Run this again',
  'erase-too-soon': ({ writer, until }) =>
    `is not erased, since ${writer === 'producer' ? 'a producer may be committing the same payload' : `the ${writer} may still write it`}. ` +
    `Run this again ${until ? `after ${until}` : 'once it is published or parked'}`,
  'result-pending': ({ key }) =>
    `has the unfinished effect ${key}, which may yet store a result. Run this again after it`,

  'archiver-not-polling': ({ state }) => [
    `The archiver's mapping is ${state}, which leaves a gap after 23 hours.`,
    REPAIR,
  ],
  'archive-ok': ({ location, lastWrittenAt }) =>
    `The archiver is polling, and ${location} ${lastWrittenAt ? `was last written at ${lastWrittenAt}` : 'is still empty'}.`,

  'no-archive-in-view': 'No outbox in view has an archive. Set the archive prop of its Outbox, and deploy.',
  'erase-denied': 'Nothing was erased, since these credentials may not. grantErase gives a role what it needs.',
  'backfill-starts-anywhere': ({ subscription }) =>
    `${subscription} has start: 'any', so it would drop history as late versions. Add it under a new name, with start: 'first'.`,
  'birth-unknown': ({ subscription }) => [
    `The name ${subscription} is older than its queue, so it may have applied events that its inbox has forgotten. Nothing was sent.`,
    'Use a new name, or risk applying them twice with --force.',
  ],
  'birth-forgotten': ({ subscription, at }) => [
    `Since ${at}, ${subscription} may have forgotten events that it applied. Nothing was sent.`,
    'Use a new name, or risk applying them twice with --force.',
  ],
};
