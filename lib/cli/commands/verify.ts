import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import { SECOND } from '../../base/time.js';
import type { ChangeOptions } from '../../operator/change/change-run.js';
import type { MissingEvent, VerifyArchiveReport } from '../../operator/history/verify-archive.js';
import type { ChangeReport, Finding, VerifyReport } from '../../operator/index.js';
import type { Verification } from '../../operator/repair/verify.js';
import { withBulk, withChange, withForce } from '../flags/change.js';
import { connect, withScope } from '../flags/connect.js';
import { filterOf, type HistoryFlags, withHistory } from '../flags/history.js';
import { parseDuration } from '../flags/values.js';
import { aggregateOf, shortTime } from '../output/columns.js';
import { printOmissions } from '../output/omissions.js';
import {
  askConsent,
  changeLine,
  changeOptions,
  needsConsent,
  printChanges,
  startProgress,
  tracked,
} from '../output/run-change.js';
import { type Columns, EXIT, safeJson, type Terminal } from '../output/terminal.js';
import { missingLine, printArchiveVerification } from '../output/verify-archive.js';
import { nothingMissing } from '../output/verify-summary.js';

type VerifyFlags = HistoryFlags & { readonly grace?: number; readonly repair?: boolean; readonly archive?: boolean };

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
  FORGOTTEN: ({ counts }) => counts.forgotten || undefined,
  UNREADABLE: ({ counts }) => counts.unreadable || undefined,
  'NO METADATA': (row) => row.withoutMetadata || undefined,
  'STILL QUEUED': (row) => row.queued || undefined,
};

function findingLine(finding: Finding): string {
  const { subscription, eventId, eventType, unreadable } = finding;
  return [finding.state.padEnd(7), subscription, eventId, eventType, aggregateOf(finding), unreadable]
    .filter(Boolean)
    .join('  ');
}

function printVerification(terminal: Terminal, { ok, subscriptions, findings, omissions }: VerifyReport): void {
  if (findings.length > 0) terminal.print();
  terminal.table(subscriptions, VERIFICATION);
  printOmissions(terminal, omissions);
  if (ok) terminal.print(nothingMissing(subscriptions) ?? 'No published event matched, so nothing was compared.');
}

/** What the outbox's table is compared with: the inboxes, or the archive. */
interface Comparison<Found, Report> {
  run(
    options: ChangeOptions & { onProgress?(checked: number): void; onFinding?(finding: Found): void },
  ): Promise<Report>;
  line(finding: Found): string;
  print(terminal: Terminal, report: Report): void;
}

async function compare<Found, Report extends VerifyReport | VerifyArchiveReport>(
  terminal: Terminal,
  flags: VerifyFlags,
  { run, line, print }: Comparison<Found, Report>,
): Promise<void> {
  const { repair } = flags;
  const asking = repair === true && needsConsent(terminal, flags);
  // The report keeps only the first findings, so each is printed as it is made.
  const array = flags.json ? terminal.jsonArray('{"findings":') : undefined;
  const bar = startProgress(terminal, 'Compared');
  const comparison = run({
    ...changeOptions(terminal, asking ? { ...flags, dryRun: true } : flags),
    onProgress: (checked) => bar.update(checked),
    onChange: flags.verbose && !asking ? (made) => terminal.tell(changeLine(made)) : undefined,
    onFinding(finding) {
      // Both would write on the same line.
      if (terminal.host.stdout.isTTY) bar.stop();
      if (array) array.add(finding);
      else terminal.print(line(finding));
    },
  });
  const report = await comparison.finally(() => bar.stop());
  if (!array) print(terminal, report);
  // The JSON has them only after the question.
  else if (asking) printOmissions(terminal, report.omissions, true);

  const { findings, repair: planned, ...summary } = report;
  let repaired = planned;
  let { ok } = report;
  if (asking && planned && planned.changed > 0 && !report.interrupted && (await askConsent(terminal, planned))) {
    const runRepair = async (options: ChangeOptions): Promise<ChangeReport> => {
      const second = await run(options);
      ok = second.ok;
      return second.repair as ChangeReport;
    };
    repaired = await tracked(terminal, flags, runRepair, planned.changed);
  }
  array?.end(`,${safeJson({ ...summary, ok, repair: repaired }).slice(1)}`);
  if (repaired && findings.length > 0 && !array) printChanges(terminal, repaired);
  // The repair of a subscription only sends. It takes another run to prove that the events were applied.
  const interrupted = report.interrupted || repaired?.interrupted;
  terminal.exitCode = interrupted ? EXIT.interrupted : ok ? EXIT.ok : EXIT.attention;
}

function verify(terminal: Terminal, flags: VerifyFlags): Promise<void> {
  const operator = connect(flags, terminal.host);
  const { repair, force, grace, outbox, since, until } = flags;
  const shared = { repair, graceSeconds: grace === undefined ? undefined : grace / SECOND };
  if (!flags.archive) {
    const run: Comparison<Finding, VerifyReport>['run'] = (options) =>
      operator.verify({ ...filterOf(flags), force, ...shared, ...options });
    return compare(terminal, flags, { run, line: findingLine, print: printVerification });
  }
  const stray = (['subscription', 'type', 'source', 'workflow', 'aggregate', 'force'] as const).find(
    (name) => flags[name] !== undefined,
  );
  if (stray) throw new OutboxError('INVALID_ARGUMENT', `--${stray} does not go with --archive. Leave it out.`);
  const run: Comparison<MissingEvent, VerifyArchiveReport>['run'] = (options) =>
    operator.verifyArchive({ outbox, since, until, ...shared, ...options });
  return compare(terminal, flags, { run, line: missingLine, print: printArchiveVerification });
}

export function addVerifyCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('verify')
    .description('list every published event that a subscription should have applied and has not')
    .option('--grace <duration>', 'how long an event counts as in flight (default: 5m)', parseDuration)
    .option('--repair', 'deliver those events again')
    .option('--archive', 'compare the archive with the table instead, with a grace of 15m; --repair fills its gaps');
  withChange(withBulk(withForce(withScope(withHistory(command, terminal))))).action((flags) => verify(terminal, flags));
}
