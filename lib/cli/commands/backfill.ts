import type { Command } from 'commander';
import type { BackfillOptions, BackfillReport } from '../../operator/history/backfill.js';
import type { BackfillProgress } from '../../operator/history/backfill-progress.js';
import { withChange } from '../flags/change.js';
import { connect, withOutbox } from '../flags/connect.js';
import { filterOf, type HistoryFlags, withHistory } from '../flags/history.js';
import { wholeNumber } from '../flags/values.js';
import { printOmissions } from '../output/omissions.js';
import { askConsent, changeLine, changeOptions, needsConsent, startProgress } from '../output/run-change.js';
import { EXIT, type Terminal } from '../output/terminal.js';

/** Where stderr is no terminal, as in a job's log. */
const LOG_EVERY_MS = 10_000;

type BackfillFlags = HistoryFlags &
  Pick<BackfillOptions, 'allowEffects' | 'allowEmits' | 'restart' | 'maxQueueDepth'> & { readonly to: string };

function progressLine({ state, sent, source, objectsRead, objects, day }: BackfillProgress, dryRun?: boolean): string {
  if (state === 'starting') return 'Waiting for the relay to record all that it published before the subscription';
  const where = source === 'table' ? 'reading the table' : `${objectsRead} of ${objects} objects read`;
  const waiting = state === 'waiting' && 'waiting for the queue to drain';
  return [`${sent} ${dryRun ? 'counted' : 'sent'}`, where, day && `at ${day}`, waiting].filter(Boolean).join(', ');
}

async function run(terminal: Terminal, flags: BackfillFlags): Promise<BackfillReport> {
  const { to: subscription, allowEffects, allowEmits, restart, maxQueueDepth, force, dryRun, verbose } = flags;
  const bar = terminal.host.stderr.isTTY && !verbose ? startProgress(terminal, '{line}. Objects', 1) : undefined;
  let loggedAt: number | undefined;
  function onProgress(progress: BackfillProgress): void {
    const line = progressLine(progress, dryRun);
    bar?.setTotal(Math.max(1, progress.objects));
    bar?.update(progress.objectsRead, { line });
    const at = Date.parse(progress.updatedAt);
    loggedAt ??= at;
    if (bar || at - loggedAt < LOG_EVERY_MS) return;
    loggedAt = at;
    terminal.tell(line);
  }
  bar?.update(0, { line: 'Starting' });
  const backfill = connect(flags, terminal.host).backfill({
    ...filterOf(flags),
    ...changeOptions(terminal, flags),
    ...{ subscription, allowEffects, allowEmits, restart, maxQueueDepth, force, onProgress },
    onChange: verbose ? (made) => terminal.tell(changeLine(made)) : undefined,
  });
  return backfill.finally(() => bar?.stop());
}

function print(terminal: Terminal, { changed, dryRun, resumed, progress, birth }: BackfillReport): void {
  const { subscription, state, sent } = progress;
  const earlier = resumed ? `, after ${sent - Math.min(sent, changed)} in earlier runs` : '';
  const events = `${changed} ${changed === 1 ? 'event' : 'events'} from before ${birth} to ${subscription}`;
  terminal.print(dryRun ? `Dry run: would send ${events}${earlier}.` : `Sent ${events}${earlier}.`);
  if (dryRun) return;
  if (state !== 'done') terminal.print('It has not finished. Run the same command to resume it.');
  else if (sent > 0)
    terminal.print(`That is all. To see them applied, run: outbox status --subscription ${subscription}`);
}

async function backfill(terminal: Terminal, flags: BackfillFlags): Promise<void> {
  const asking = needsConsent(terminal, flags);
  const preview = asking ? await run(terminal, { ...flags, dryRun: true, verbose: false }) : undefined;
  const previewOnly = preview && (preview.interrupted || (preview.changed === 0 && !preview.resumed));
  if (preview && !previewOnly && !(await askConsent(terminal, preview))) return;
  const report = previewOnly ? preview : await run(terminal, flags);
  if (flags.json) terminal.json(report);
  else print(terminal, report);
  printOmissions(terminal, report.omissions, flags.json);
  if (report.interrupted) terminal.exitCode = EXIT.interrupted;
}

export function addBackfillCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('backfill')
    .description('send a subscription the events from before it existed; run it again to resume')
    .requiredOption('--to <subscription>', 'the subscription');
  withOutbox(withHistory(command, terminal))
    .option('--allow-effects', 'let history run tx.effect, which otherwise fails the event')
    .option('--allow-emits', 'let history run tx.emit and tx.cancel, which otherwise fail the event')
    .option('--force', 'go on although the inbox may have forgotten what it applied')
    .option('--restart', 'start from the beginning, and do not resume')
    .option('--max-queue-depth <count>', 'wait while the queue has this many messages (default: 1000)', wholeNumber(1))
    .option('--rate <count>', 'the most events in a second (default: 1000)', wholeNumber(1))
    .option('-y, --yes', 'do not count and ask first')
    .option('--verbose', 'print every event to stderr as it is sent');
  withChange(command).action((flags) => backfill(terminal, flags));
}
