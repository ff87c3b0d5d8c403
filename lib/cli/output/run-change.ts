import { SingleBar } from 'cli-progress';
import { OutboxError } from '../../base/errors.js';
import type { ChangeOptions } from '../../operator/change/change-run.js';
import type { Change, ChangeReport } from '../../operator/index.js';
import type { ChangeFlags } from '../flags/change.js';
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
  bar.start(total ?? Number.MAX_SAFE_INTEGER, 0);
  return bar;
}

export function changeOptions({ host }: Terminal, { reason, dryRun, rate }: ChangeFlags): ChangeOptions {
  return { reason, dryRun, ratePerSecond: rate, signal: host.signal };
}

export function needsConsent({ host }: Terminal, flags: ChangeFlags): boolean {
  if (flags.yes || flags.dryRun) return false;
  if (host.stdin.isTTY) return true;
  throw new OutboxError(
    'INVALID_ARGUMENT',
    'This is bulk work. See its extent with --dry-run, then confirm it with --yes.',
  );
}

export async function askConsent(terminal: Terminal, { action, changed }: ChangeReport): Promise<boolean> {
  if (await terminal.confirm(`${action} will make ${changed} ${changed === 1 ? 'change' : 'changes'}. Go on?`))
    return true;
  terminal.tell('Nothing was changed.');
  terminal.exitCode = terminal.host.signal.aborted ? EXIT.interrupted : EXIT.attention;
  return false;
}

export function changeLine({ outcome, where, id, detail }: Change): string {
  return [outcome, where, id, detail].filter(Boolean).join('  ');
}

type Operation = (options: ChangeOptions) => Promise<ChangeReport>;

export async function tracked(terminal: Terminal, flags: ChangeFlags, operation: Operation, total?: number) {
  const bar = flags.verbose ? undefined : startProgress(terminal, flags.dryRun ? 'Counting' : 'Working', total);
  let changed = 0;
  const onChange = (made: Change): void => {
    if (made.outcome === 'changed') changed++;
    bar?.update(changed);
    if (flags.verbose) terminal.tell(changeLine(made));
  };
  try {
    return await operation({ ...changeOptions(terminal, flags), onChange }).finally(() => bar?.stop());
  } catch (error) {
    if (changed > 0 && !flags.dryRun) terminal.tell(`Stopped with ${changed} changed.`);
    throw error;
  }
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

function exitCodeOf({ interrupted, refused }: ChangeReport): number {
  if (interrupted) return EXIT.interrupted;
  return refused > 0 ? EXIT.attention : EXIT.ok;
}

/** Runs an operation that changes things, and reports it. Bulk work is first counted by a dry run, and confirmed. */
export async function change(
  terminal: Terminal,
  flags: ChangeFlags,
  bulk: boolean,
  operation: Operation,
  ifNothing?: string,
  beforeAsking?: () => void,
): Promise<void> {
  const counting = bulk && needsConsent(terminal, flags);
  const preview = counting ? await tracked(terminal, { ...flags, dryRun: true, verbose: false }, operation) : undefined;
  const previewOnly = preview && (preview.changed === 0 || preview.interrupted);
  if (preview && !previewOnly) {
    beforeAsking?.();
    if (!(await askConsent(terminal, preview))) return;
  }
  const report = previewOnly ? preview : await tracked(terminal, flags, operation, preview?.changed);
  if (ifNothing && !flags.json && !report.interrupted && report.changes.length === 0) terminal.print(ifNothing);
  if (flags.json) terminal.json(report);
  else printChanges(terminal, report);
  terminal.exitCode = exitCodeOf(report);
}
