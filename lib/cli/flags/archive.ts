import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import type { ArchiveSpan } from '../../operator/reading/archive-search.js';
import type { Terminal } from '../output/terminal.js';
import { timeParser } from './history.js';

export interface ArchiveFlags {
  readonly archive?: boolean;
  readonly since?: Date;
  readonly until?: Date;
}

export function withArchiveSpan(command: Command, terminal: Terminal): Command {
  const time = timeParser(terminal);
  return command
    .option('--archive', 'also look in the archive for what has expired; needs --since')
    .option('--since <time>', 'read the archive from this ISO time, or this long ago, such as 90d', time)
    .option('--until <time>', 'read the archive up to this time', time);
}

/** A time says that the archive is meant, since it bounds nothing else. */
export function archiveSpanOf({ archive, since, until }: ArchiveFlags): ArchiveSpan | undefined {
  if (since) return { since, until };
  if (!archive && !until) return undefined;
  throw new OutboxError('INVALID_ARGUMENT', 'The archive is read by day. Say from when, such as --since 90d.');
}
