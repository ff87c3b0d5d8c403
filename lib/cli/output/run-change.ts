import { SingleBar } from 'cli-progress';
import { OutboxError } from '../../base/errors.js';
import type { ChangeOptions } from '../../operator/change/change-run.js';
import type { Change, ChangeReport } from '../../operator/index.js';
import type { ChangeFlags } from '../flags/change.js';
import { printOmissions } from './omissions.js';
import { EXIT, type Terminal } from './terminal.js';

/** Shows nothing unless stderr is a terminal. Without a total it only counts. */
export function startProgress({ host }: Terminal, label: string, total?: number): SingleBar {
  const format = total === undefined ? `${label}: {value}` : `${label} [{bar}] {value}/{total}, {eta_formatted} left`;
  const bar = new SingleBar({
    format,
    stream: host.stderr,
    clearOnComplete: true,
    linewrap: true,
    gracefulExit: false,
  });
  bar.start(total ?? Number.MAX_SAFE_INTEGER, 0, { line: 'Starting' });
  return bar;
}

function needsConsent({ host }: Terminal, flags: ChangeFlags): boolean {
  if (flags.yes || flags.dryRun) return false;
  if (host.stdin.isTTY) return true;
  throw new OutboxError(
    'INVALID_ARGUMENT',
    'This is bulk work. See its extent with --dry-run, then confirm it with --yes.',
  );
}

/** How a command takes part in `runChange`. */
export interface Steps<Result> {
  /** Bulk work is counted, and then confirmed. */
  readonly bulk: boolean;
  /** Says what bears on the answer. It gives the changes to ask about, or nothing if there is no need to run. */
  counted(count: Result): ChangeReport | undefined;
  /** The command shows its own progress: of all, or until it has counted. */
  readonly ownProgress?: 'always' | 'counting';
}

/** Gives an operation the terminal's progress and question. There is no result if the answer was no. */
export async function runChange<Result>(
  terminal: Terminal,
  flags: ChangeFlags,
  { bulk, counted, ownProgress }: Steps<Result>,
  operation: (options: ChangeOptions<Result>) => Promise<Result>,
): Promise<Result | undefined> {
  const { reason, dryRun, rate, verbose } = flags;
  const asking = bulk && needsConsent(terminal, flags);
  const label = asking || dryRun ? 'Counting' : 'Working';
  let bar = ownProgress || (verbose && !asking) ? undefined : startProgress(terminal, label);
  let [changed, declined] = [0, false];
  const onCount = ({ outcome }: Change): void => void (outcome === 'changed' && bar?.increment());
  function onChange(made: Change): void {
    const { outcome, where, id, detail } = made;
    onCount(made);
    if (outcome === 'changed') changed++;
    if (verbose) terminal.tell([outcome, where, id, detail].filter(Boolean).join('  '));
  }
  async function confirm(count: Result): Promise<boolean> {
    bar?.stop();
    const planned = counted(count);
    if (!planned) return false;
    const changes = `${planned.changed} ${planned.changed === 1 ? 'change' : 'changes'}`;
    declined = !(await terminal.confirm(`${planned.action} will make ${changes}. Go on?`));
    bar =
      declined || verbose || ownProgress === 'always' ? undefined : startProgress(terminal, 'Working', planned.changed);
    return !declined;
  }

  const options = { reason, dryRun, ratePerSecond: rate, signal: terminal.host.signal, onChange };
  try {
    const result = await operation(asking ? { ...options, confirm, onCount } : options).finally(() => bar?.stop());
    if (!declined) return result;
  } catch (error) {
    if (changed > 0 && !dryRun) terminal.tell(`Stopped with ${changed} changed.`);
    throw error;
  }
  terminal.tell('Nothing was changed.');
  terminal.exitCode = terminal.host.signal.aborted ? EXIT.interrupted : EXIT.attention;
  return undefined;
}

export function printChanges(terminal: Terminal, report: ChangeReport): void {
  const { changed, unchanged, refused, changes, dryRun, interrupted } = report;
  terminal.table(changes, {
    OUTCOME: ({ outcome }) => (dryRun && outcome === 'changed' ? 'would change' : outcome),
    WHERE: ({ where }) => where,
    ID: ({ id }) => id,
    DETAIL: ({ detail }) => detail,
  });
  const unlisted = changed + unchanged + refused - changes.length;
  if (unlisted > 0) terminal.print(`And ${unlisted} more, which --verbose prints.`);
  const counts = `${changed} ${dryRun ? 'would change' : 'changed'}, ${unchanged} unchanged, ${refused} refused.`;
  terminal.print(
    `${dryRun ? 'Dry run: ' : ''}${counts}${interrupted ? ' Interrupted; it is safe to run it again.' : ''}`,
  );
}

/** The omissions that need attention are among the changes already. */
export function printNotes(terminal: Terminal, { omissions }: ChangeReport, toStderr?: boolean): void {
  const notes = omissions.filter(({ needsAttention }) => !needsAttention);
  printOmissions(terminal, notes, toStderr);
}

/** Runs an operation that changes things, and reports it. */
export async function change(
  terminal: Terminal,
  flags: ChangeFlags,
  bulk: boolean,
  operation: (options: ChangeOptions) => Promise<ChangeReport>,
  words: { readonly ifNothing?: string; readonly beforeAsking?: string } = {},
): Promise<void> {
  function counted(count: ChangeReport): ChangeReport | undefined {
    if (count.changed === 0) return undefined;
    if (words.beforeAsking) terminal.tell(words.beforeAsking);
    else printNotes(terminal, count, true);
    return count;
  }
  const report = await runChange(terminal, flags, { bulk, counted }, operation);
  if (!report) return;
  const { interrupted, changes, refused } = report;
  if (words.ifNothing && !flags.json && !interrupted && changes.length === 0) terminal.print(words.ifNothing);
  if (flags.json) terminal.json(report);
  else printChanges(terminal, report);
  printNotes(terminal, report, flags.json);
  terminal.exitCode = interrupted ? EXIT.interrupted : refused > 0 ? EXIT.attention : EXIT.ok;
}
