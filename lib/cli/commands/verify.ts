import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import { once } from '../../base/once.js';
import { SECOND } from '../../base/time.js';
import type { ChangeOptions } from '../../operator/change/change-run.js';
import type { MissingEvent, VerifyArchiveReport } from '../../operator/history/verify-archive.js';
import type { ChangeReport, Finding, VerifyReport } from '../../operator/index.js';
import { REPAIRABLE } from '../../operator/repair/findings.js';
import type { VerifyOptions } from '../../operator/repair/verify.js';
import { withAllowances, withBulk, withChange, withForce } from '../flags/change.js';
import { connect, withScope } from '../flags/connect.js';
import { filterOf, type HistoryFlags, withHistory } from '../flags/history.js';
import { parseDuration } from '../flags/values.js';
import { printOmissions } from '../output/omissions.js';
import { printChanges, printNotes, runChange, startProgress } from '../output/run-change.js';
import { EXIT, safeJson, type Terminal } from '../output/terminal.js';
import { Findings } from '../output/verify.js';
import { missingLine, printArchiveVerification } from '../output/verify-archive.js';

type VerifyFlags = HistoryFlags &
  Pick<VerifyOptions, 'only'> & { readonly grace?: number; readonly repair?: boolean; readonly archive?: boolean };

/** What the outbox's table is compared with: the inboxes, or the archive. */
interface Comparison<Found, Report> {
  run(
    options: ChangeOptions<Report> & { onProgress?(checked: number): void; onFinding?(finding: Found): void },
  ): Promise<Report>;
  line(finding: Found): string;
  print(terminal: Terminal, report: Report): void;
}

async function compare<Found, Report extends VerifyReport | VerifyArchiveReport>(
  terminal: Terminal,
  flags: VerifyFlags,
  { run, line, print }: Comparison<Found, Report>,
): Promise<void> {
  // The report keeps only the first findings, so each is printed as it is made.
  const array = once(() => terminal.jsonArray('{"findings":'));
  const bar = startProgress(terminal, 'Compared');
  function onFinding(finding: Found): void {
    // Both would write on the same line.
    if (terminal.host.stdout.isTTY) bar.stop();
    if (flags.json) array().add(finding);
    else terminal.print(line(finding));
  }
  let count: Report | undefined;
  function counted(report: Report): ChangeReport | undefined {
    count = report;
    bar.stop();
    // The JSON has them only after the question.
    if (flags.json) printOmissions(terminal, report.omissions, true);
    else print(terminal, report);
    return report.repair?.changed ? report.repair : undefined;
  }
  const steps = { bulk: flags.repair === true, counted, ownProgress: 'counting' } as const;
  const onProgress = (checked: number): void => void (count || bar.update(checked));
  const ran = await runChange(terminal, flags, steps, (options) => run({ ...options, onProgress, onFinding })).finally(
    () => bar.stop(),
  );
  const report = (ran ?? count) as Report;
  const { findings, ...summary } = report;
  if (flags.json) array().end(`,${safeJson(summary).slice(1)}`);
  else if (!count) print(terminal, report);
  const { ok, repair, interrupted } = report;
  if (ran && repair && findings.length > 0 && !flags.json) {
    printChanges(terminal, repair);
    if (repair.omissions !== report.omissions) printNotes(terminal, repair);
  }
  // The repair of a subscription only sends. It takes another run to prove that the events were applied.
  if (ran) terminal.exitCode = interrupted ? EXIT.interrupted : ok ? EXIT.ok : EXIT.attention;
}

function verify(terminal: Terminal, flags: VerifyFlags): Promise<void> {
  const operator = connect(flags, terminal.host);
  const { repair, only, force, allowEffects, allowEmits, grace, outbox, since, until } = flags;
  const shared = { repair, graceSeconds: grace === undefined ? undefined : grace / SECOND };
  if (!flags.archive) {
    const run: Comparison<Finding, VerifyReport>['run'] = (options) =>
      operator.verify({ ...filterOf(flags), only, force, allowEffects, allowEmits, ...shared, ...options });
    const { line, print } = new Findings();
    return compare(terminal, flags, { run, line, print });
  }
  const stray = (['subscription', 'type', 'source', 'workflow', 'aggregate', 'force', 'only'] as const).find(
    (name) => flags[name] !== undefined,
  );
  if (allowEffects || allowEmits)
    throw new OutboxError('INVALID_ARGUMENT', 'The --allow flags do not go with --archive. Leave them out.');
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
    .option('--only <kind>', `with --repair, only one kind of finding: ${REPAIRABLE.join(', ')}`)
    .option('--archive', 'compare the archive with the table instead, with a grace of 15m; --repair fills its gaps');
  withChange(withBulk(withForce(withAllowances(withScope(withHistory(command, terminal)))))).action((flags) =>
    verify(terminal, flags),
  );
}
