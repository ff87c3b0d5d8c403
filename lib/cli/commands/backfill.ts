import type { Command } from 'commander';
import type { ChangeOptions, ChangeReport } from '../../operator/change/change-run.js';
import type { BackfillOptions, BackfillReport } from '../../operator/history/backfill.js';
import type { BackfillProgress } from '../../operator/history/backfill-progress.js';
import { withAllowances, withChange } from '../flags/change.js';
import { connect, withOutbox } from '../flags/connect.js';
import { filterOf, type HistoryFlags, withHistory } from '../flags/history.js';
import { parseTimeOrAgo, wholeNumber } from '../flags/values.js';
import { printOmissions } from '../output/omissions.js';
import { printNotes, runChange, startProgress } from '../output/run-change.js';
import { EXIT, type Terminal } from '../output/terminal.js';

/** Where stderr is no terminal, as in a job's log. */
const LOG_EVERY_MS = 10_000;

export type FeedFlags = HistoryFlags & Pick<BackfillOptions, 'restart' | 'maxQueueDepth'>;

function progressLine({ state, sent, source, objectsRead, objects, day }: BackfillProgress, dryRun?: boolean): string {
  if (state === 'starting') return 'Waiting for the relay to record all that it published before the subscription';
  const where = source === 'table' ? 'reading the table' : `${objectsRead} of ${objects} objects read`;
  const waiting = state === 'waiting' && 'waiting for the queue to drain';
  return [`${sent} ${dryRun ? 'counted' : 'sent'}`, where, day && `at ${day}`, waiting].filter(Boolean).join(', ');
}

/** A bar on a terminal, and otherwise a line now and then. */
function progressOn(terminal: Terminal, { verbose }: FeedFlags, dryRun?: boolean) {
  const bar = terminal.host.stderr.isTTY && !verbose ? startProgress(terminal, '{line}. Objects', 1) : undefined;
  let loggedAt: number | undefined;
  function show(progress: BackfillProgress): void {
    const line = progressLine(progress, dryRun);
    bar?.setTotal(Math.max(1, progress.objects));
    bar?.update(progress.objectsRead, { line });
    const at = Date.parse(progress.updatedAt);
    loggedAt ??= at;
    if (bar || at - loggedAt < LOG_EVERY_MS) return;
    loggedAt = at;
    terminal.tell(line);
  }
  return { show, stop: () => bar?.stop() };
}

type Report = ChangeReport & Pick<BackfillReport, 'resumed' | 'progress'>;

/** `which` says of the events which they are, and where they go. */
function print(terminal: Terminal, { changed, changes, dryRun, resumed, progress }: Report, which: string): void {
  const { subscription, state, sent } = progress;
  const earlier = resumed ? `, after ${sent - Math.min(sent, changed)} in earlier runs` : '';
  const events = `${changed} ${changed === 1 ? 'event' : 'events'} ${which}`;
  terminal.print(dryRun ? `Dry run: would send ${events}${earlier}.` : `Sent ${events}${earlier}.`);
  for (const { outcome, id, detail } of changes)
    if (outcome === 'refused' && id !== '*') terminal.print(`Not sent: ${id} ${detail}`);
  if (dryRun) return;
  if (state !== 'done') terminal.print('It has not finished. Run the same command to resume it.');
  else if (sent > 0)
    terminal.print(`That is all. To see them applied, run: outbox status --subscription ${subscription}`);
}

/** Runs a backfill or a correction, with its count, its progress and its report. */
export async function feed<Result extends Report>(
  terminal: Terminal,
  flags: FeedFlags,
  operation: (options: ChangeOptions<Result> & Omit<BackfillOptions, 'subscription' | 'confirm'>) => Promise<Result>,
  words: { which(report: Result): string; readonly beforeAsking?: boolean },
): Promise<void> {
  const { allowEffects, allowEmits, restart, maxQueueDepth } = flags;
  const aim = { ...filterOf(flags), allowEffects, allowEmits, restart, maxQueueDepth };
  let counting = flags.dryRun || !flags.yes;
  let progress: ReturnType<typeof progressOn> | undefined;
  function onProgress(made: BackfillProgress): void {
    progress ??= progressOn(terminal, flags, counting);
    progress.show(made);
  }
  function counted(count: Result): Result | undefined {
    progress?.stop();
    [progress, counting] = [undefined, false];
    // One that is resumed must run to be recorded as done.
    if (count.changed === 0 && !count.resumed) return undefined;
    printNotes(terminal, count, true);
    if (words.beforeAsking) terminal.tell(`This sends the events ${words.which(count)}.`);
    return count;
  }
  const report = await runChange<Result>(terminal, flags, { bulk: true, counted, ownProgress: 'always' }, (options) =>
    operation({ ...aim, ...options, onProgress }).finally(() => progress?.stop()),
  );
  if (!report) return;
  if (flags.json) terminal.json(report);
  else print(terminal, report, words.which(report));
  printOmissions(terminal, report.omissions, flags.json);
  if (report.refused > 0) terminal.exitCode = EXIT.attention;
  if (report.interrupted) terminal.exitCode = EXIT.interrupted;
}

export function withFeed(command: Command, terminal: Terminal): Command {
  return withAllowances(withOutbox(withHistory(command, terminal, parseTimeOrAgo)))
    .option('--restart', 'start from the beginning, and do not resume')
    .option('--max-queue-depth <count>', 'wait while the queue has this many messages (default: 1000)', wholeNumber(1))
    .option('--rate <count>', 'the most events in a second (default: 1000)', wholeNumber(1))
    .option('-y, --yes', 'do not count and ask first')
    .option('--verbose', 'print every event to stderr as it is sent');
}

export function addBackfillCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('backfill')
    .description('send a subscription the events from before it existed; run it again to resume')
    .requiredOption('--to <subscription>', 'the subscription');
  withFeed(command, terminal).option('--force', 'go on although the inbox may have forgotten what it applied');
  withChange(command).action((flags: FeedFlags & { readonly to: string }) =>
    feed<BackfillReport>(
      terminal,
      flags,
      (options) => connect(flags, terminal.host).backfill({ ...options, subscription: flags.to, force: flags.force }),
      { which: ({ birth, progress }) => `from before ${birth} to ${progress.subscription}` },
    ),
  );
}
