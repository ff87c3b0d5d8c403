import type { Status } from '../../operator/index.js';
import type { OutboxStatus } from '../../operator/look/counts.js';
import type { SubscriptionStatus } from '../../operator/look/status.js';
import { formatAge } from '../flags/values.js';
import { shortTime } from './columns.js';
import { printOmissions } from './omissions.js';
import type { Columns, Terminal } from './terminal.js';

/** In place of a count that could not be read. */
const UNREAD = '?';

function withAge(count: number | undefined, seconds = 0): string | number {
  return count ? `${count} (${formatAge(seconds)})` : (count ?? UNREAD);
}

function verifiedText({ verifiedUntil, unverifiedSources, unverifiedOutboxes }: SubscriptionStatus): string {
  const inPart = unverifiedSources.length + unverifiedOutboxes.length > 0;
  return verifiedUntil ? `${shortTime(verifiedUntil)}${inPart ? ' (in part)' : ''}` : 'not verified';
}

// What moves by itself comes first, and then what needs a person.

const OUTBOXES: Columns<OutboxStatus> = {
  OUTBOX: (row) => row.outbox,
  SCHEDULED: (row) => row.scheduled ?? UNREAD,
  PENDING: (row) => row.pending ?? UNREAD,
  OLDEST: ({ oldestUnpublishedSeconds: seconds }) => (seconds === undefined ? UNREAD : formatAge(seconds)),
  PARKED: (row) => row.parked ?? UNREAD,
  MAPPING: (row) => row.mapping,
};

const SUBSCRIPTIONS: Columns<SubscriptionStatus> = {
  SUBSCRIPTION: (row) => row.subscription,
  QUEUED: (row) => row.queued ?? UNREAD,
  'IN FLIGHT': (row) => row.inFlight ?? UNREAD,
  WAITING: (row) => withAge(row.waiting, row.oldestWaitingSeconds),
  HELD: (row) => withAge(row.held, row.oldestHeldSeconds),
  FAILED: (row) => withAge(row.failed, row.oldestFailureSeconds),
  DLQ: (row) => row.deadLetters ?? UNREAD,
  'DELIVERY DLQ': (row) => row.deliveryDeadLetters ?? UNREAD,
  'UNKNOWN EFFECTS': (row) => row.unknownEffects ?? UNREAD,
  'OPEN SAGAS': ({ openSagas, oldestSagaSeconds }) => openSagas && withAge(openSagas, oldestSagaSeconds),
  MAPPING: (row) => row.mapping,
  RECOVERED: (row) => row.recovered || undefined,
  'VERIFIED UNTIL': verifiedText,
};

/** `stackFlags` point each command at the same stacks. */
export function printStatus(terminal: Terminal, status: Status, stackFlags: string): void {
  const { outboxes, subscriptions, problems, omissions, verifiedUntil } = status;
  terminal.table(outboxes, OUTBOXES);
  if (outboxes.length > 0) terminal.print();
  terminal.table(subscriptions, SUBSCRIPTIONS);
  if (subscriptions.length > 0) terminal.print();
  for (const { where, problem, command, symptoms } of problems) {
    terminal.print(`${where}: ${problem} Run: ${command}${stackFlags}`);
    for (const symptom of symptoms) terminal.print(`  And with it, ${symptom.where}: ${symptom.problem}`);
  }
  const notes = omissions.filter(({ needsAttention }) => !needsAttention);
  printOmissions(terminal, notes);
  if (verifiedUntil) {
    const exceptions = notes.some(({ advice }) => /unverified$|unsearched$/.test(advice.code));
    terminal.print(`Every ${exceptions ? 'other ' : ''}event up to ${shortTime(verifiedUntil)} is accounted for.`);
  }
  if (problems.length > 0) return;
  const { failed } = status.needsPerson;
  const yet = ` yet: ${failed} failed in the last hour, and may still succeed. Run: outbox failures${stackFlags}`;
  terminal.print(`Nothing needs a person${failed ? yet : '.'}`);
}
