import type { Command } from 'commander';
import { SECOND } from '../base/time.js';
import type { ChangeReport, Finding, Verification, VerifyReport } from '../operator/index.js';
import { withBulk, withChange, withForce } from './change-flags.js';
import { aggregateOf, shortTime } from './columns.js';
import { connect, withScope } from './connect.js';
import { filterOf, type HistoryFlags, withHistory } from './history-flags.js';
import { printOmissions } from './omissions.js';
import {
  askConsent,
  changeLine,
  changeOptions,
  needsConsent,
  printChanges,
  startProgress,
  tracked,
} from './run-change.js';
import { type Columns, EXIT, safeJson, type Terminal } from './terminal.js';
import { parseDuration } from './values.js';

type VerifyFlags = HistoryFlags & { readonly grace?: number; readonly repair?: boolean };

const VERIFICATION: Columns<Verification> = {
  SUBSCRIPTION: (row) => row.subscription,
  SINCE: (row) => shortTime(row.since),
  DONE: ({ counts }) => counts.done,
  'IN FLIGHT': ({ counts }) => counts.inFlight,
  MISSING: ({ counts }) => counts.missing,
  FAILED: ({ counts }) => counts.failed,
  HELD: ({ counts }) => counts.held,
  SKIPPED: ({ counts }) => counts.skipped || undefined,
  FORGOTTEN: ({ counts }) => counts.forgotten || undefined,
  UNREADABLE: ({ counts }) => counts.unreadable || undefined,
  'STILL QUEUED': (row) => row.queued || undefined,
};

function findingLine(finding: Finding): string {
  const { state, subscription, eventId, eventType, unreadable } = finding;
  return [state.padEnd(7), subscription, eventId, eventType, aggregateOf(finding), unreadable]
    .filter(Boolean)
    .join('  ');
}

function printVerification(
  terminal: Terminal,
  { ok, interrupted, subscriptions, findings, omissions }: VerifyReport,
): void {
  if (findings.length > 0) terminal.print();
  terminal.table(subscriptions, VERIFICATION);
  printOmissions(terminal, omissions);
  const compared = subscriptions.some(({ counts }) => Object.values(counts).some((count) => count > 0));
  const inFlight = subscriptions.reduce((sum, { counts }) => sum + counts.inFlight, 0);
  if (interrupted) terminal.print('Interrupted, so this is only a part.');
  else if (ok && !compared) terminal.print('No published event matched, so nothing was compared.');
  else if (ok) terminal.print(`Nothing is missing${inFlight > 0 ? ` so far, with ${inFlight} in flight` : ''}.`);
}

async function verify(terminal: Terminal, flags: VerifyFlags): Promise<void> {
  const operator = connect(flags, terminal.host);
  const { repair, force, grace } = flags;
  const aim = { ...filterOf(flags), repair, force, graceSeconds: grace === undefined ? undefined : grace / SECOND };
  const asking = repair === true && needsConsent(terminal, flags);
  // The report keeps only the first findings, so each is printed as it is made.
  const array = flags.json ? terminal.jsonArray('{"findings":') : undefined;
  const bar = startProgress(terminal, 'Compared');
  const comparison = operator.verify({
    ...aim,
    ...changeOptions(terminal, asking ? { ...flags, dryRun: true } : flags),
    onProgress: (checked) => bar.update(checked),
    onChange: flags.verbose && !asking ? (made) => terminal.tell(changeLine(made)) : undefined,
    onFinding(finding) {
      // Both would write on the same line.
      if (terminal.host.stdout.isTTY) bar.stop();
      if (array) array.add(finding);
      else terminal.print(findingLine(finding));
    },
  });
  const report = await comparison.finally(() => bar.stop());
  if (!array) printVerification(terminal, report);

  const { findings, repair: planned, ...summary } = report;
  let repaired = planned;
  if (asking && planned && planned.changed > 0 && !report.interrupted && (await askConsent(terminal, planned))) {
    const run = async (options: object) => (await operator.verify({ ...aim, ...options })).repair as ChangeReport;
    repaired = await tracked(terminal, flags, run, planned.changed);
  }
  array?.end(`,${safeJson({ ...summary, repair: repaired }).slice(1)}`);
  if (repaired && findings.length > 0 && !array) printChanges(terminal, repaired);
  // A repair only sends. It takes another run to prove that the events were applied.
  const interrupted = report.interrupted || repaired?.interrupted;
  terminal.exitCode = interrupted ? EXIT.interrupted : report.ok ? EXIT.ok : EXIT.attention;
}

export function addVerifyCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('verify')
    .description('list every published event that a subscription should have applied and has not')
    .option('--grace <duration>', 'how long an event counts as in flight (default: 5m)', parseDuration)
    .option('--repair', 'deliver those events again');
  withChange(withBulk(withForce(withScope(withHistory(command, terminal))))).action((flags) => verify(terminal, flags));
}
