import type { Finding, VerifyReport } from '../../operator/index.js';
import type { Verification } from '../../operator/repair/verify.js';
import { factOf } from '../../operator/session/advice.js';
import { aggregateOf, shortTime } from './columns.js';
import { printOmissions } from './omissions.js';
import type { Columns, Terminal } from './terminal.js';
import { nothingMissing } from './verify-summary.js';

const VERIFICATION: Columns<Verification> = {
  SUBSCRIPTION: (row) => row.subscription,
  SINCE: (row) => shortTime(row.since),
  DONE: ({ counts }) => counts.done,
  'IN FLIGHT': ({ counts }) => counts.inFlight,
  MISSING: ({ counts }) => counts.missing,
  FAILED: ({ counts }) => counts.failed,
  WAITING: ({ counts }) => counts.waiting || undefined,
  HELD: ({ counts }) => counts.held,
  SKIPPED: ({ counts }) => counts.skipped || undefined,
  PASSED: ({ counts }) => counts.passed || undefined,
  HISTORY: ({ counts }) => counts.history || undefined,
  FORGOTTEN: ({ counts }) => counts.forgotten || undefined,
  UNREADABLE: ({ counts }) => counts.unreadable || undefined,
  'NO METADATA': (row) => row.withoutMetadata || undefined,
  'STILL QUEUED': (row) => row.queued || undefined,
};

/** Words each finding as it is made, and at the end says once what to do about each kind. */
export class Findings {
  readonly #kinds = new Map<string, { readonly first: Finding; readonly count: number }>();

  readonly line = (finding: Finding): string => {
    const { subscription, eventId, eventType, unreadable, advice } = finding;
    const kind = `${advice.code} ${subscription}`;
    const { first = finding, count = 0 } = this.#kinds.get(kind) ?? {};
    this.#kinds.set(kind, { first, count: count + 1 });
    const words = [finding.state.padEnd(7), subscription, eventId, eventType, aggregateOf(finding), unreadable];
    return words.filter(Boolean).join('  ');
  };

  readonly print = (terminal: Terminal, { ok, subscriptions, findings, omissions, repair }: VerifyReport): void => {
    if (findings.length > 0) terminal.print();
    terminal.table(subscriptions, VERIFICATION);
    for (const { first, count } of [...this.#kinds.values()].sort((a, b) => b.count - a.count)) {
      // A repair says itself what it sent and what it refused.
      terminal.print(`${first.subscription}, ${count} ${first.state}: ${repair ? factOf(first) : first.detail}`);
    }
    printOmissions(terminal, omissions);
    if (ok) terminal.print(nothingMissing(subscriptions) ?? 'No published event matched, so nothing was compared.');
  };
}
