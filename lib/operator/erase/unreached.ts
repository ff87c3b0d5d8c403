import { DAY, isoTime, SECOND } from '../../base/time.js';
import type { ChangeRun } from '../change/change-run.js';
import { outboxNotInView } from '../reading/coverage.js';
import { takesOnlyExternal } from '../reading/external.js';
import { say } from '../session/advice.js';
import { feeds } from '../session/scope.js';

/** The bus retries for a day, and SQS then keeps a message for at most 14. */
const QUEUED_MS = 15 * DAY;
const RECOVERY_MS = 35 * DAY;

const UNREACHED = {
  queues: 'messages in queues and dead-letter queues. No consumer applies or stores what was erased from one',
  stream: "the table's stream",
  backups: 'point-in-time recovery. Erase again after a restore',
  receipts: 'results that transact stored for a commit with none of these events',
  effects: 'the results of effects whose events have expired from an outbox that has no archive',
  external:
    'external events that are still queued, and the effects of those that were applied, since no outbox has them',
  ids: 'the ids of events, aggregates, workflows and sagas, and the metadata of redacted events and of timeouts',
  'object-versions':
    'old versions and replicas of objects, payloads whose commit failed, and other backups and exports',
  'other-stacks': 'outboxes and inboxes of stacks that were not named, and other targets of the bus',
  'your-own': 'your own tables, artifacts and logs, and what outside providers were sent',
};

/** Says what only time, or the user, can remove. */
export function reportUnreached({ session, omissions }: ChangeRun): void {
  const { outboxes, consumers } = session;
  const now = session.system.now();
  const longest = (seconds: number[]): number => now + Math.max(0, ...seconds) * SECOND;
  const add = (place: keyof typeof UNREACHED, time?: number): void => {
    const until = time === undefined ? undefined : isoTime(time);
    const fact = `${until ? `Gone by ${until}` : 'Not reached'}: ${UNREACHED[place]}.`;
    omissions.add(undefined, say({ code: 'beyond-erasure', place, until }, fact), false);
  };
  const markersGone = longest(consumers.map((consumer) => consumer.markerRetentionSeconds));
  add('stream', now + DAY);
  add('queues', now + QUEUED_MS);
  if (outboxes.length > 0) add('receipts', longest(outboxes.map((outbox) => outbox.receiptRetentionSeconds)));
  add('backups', now + RECOVERY_MS);
  // An effect names only its event's id, so it is found only through a copy of the event.
  if (consumers.length > 0 && outboxes.some(({ archive }) => !archive)) add('effects', markersGone);
  if (consumers.some(({ external }) => external)) add('external');
  for (const place of ['ids', 'object-versions', 'other-stacks', 'your-own'] as const) add(place);
  for (const consumer of consumers) {
    if (takesOnlyExternal(consumer) || outboxes.some((outbox) => feeds(outbox, consumer))) continue;
    omissions.add(consumer, outboxNotInView(consumer), false);
  }
}
