import type { Command } from 'commander';
import type { ReprocessOptions, ReprocessReport } from '../../operator/history/reprocess.js';
import { withChange } from '../flags/change.js';
import { connect } from '../flags/connect.js';
import { parseTimeOrAgo } from '../flags/values.js';
import type { Terminal } from '../output/terminal.js';
import { type FeedFlags, feed, withFeed } from './backfill.js';

type ReprocessFlags = FeedFlags &
  Pick<ReprocessOptions, 'subscription' | 'appliedSince' | 'appliedUntil' | 'workerStopped'>;

function which({ appliedSince, appliedUntil, progress }: ReprocessReport): string {
  const from = appliedSince ? `from ${appliedSince} ` : '';
  return `that ${progress.subscription} applied ${from}up to ${appliedUntil} to its correction ${progress.correction}`;
}

export function addReprocessCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('reprocess')
    .description('run a correction on events that were applied wrongly; run it again to resume')
    .argument('<name>', "the correction's name under createConsumer's reprocess")
    .requiredOption('--subscription <name>', 'the subscription')
    .option('--applied-since <time>', 'only events applied from this ISO time, or this long ago', parseTimeOrAgo)
    .option('--applied-until <time>', 'and up to this time, when the fix took effect', parseTimeOrAgo);
  withFeed(command, terminal).option('--worker-stopped', "say that an ordered subscription's worker is stopped");
  withChange(command).action((name: string, flags: ReprocessFlags) => {
    const { subscription, appliedSince, appliedUntil, workerStopped } = flags;
    const aim = { name, subscription, appliedSince, appliedUntil, workerStopped };
    return feed<ReprocessReport>(
      terminal,
      flags,
      (options) => connect(flags, terminal.host).reprocess({ ...options, ...aim }),
      { which, beforeAsking: true },
    );
  });
}
