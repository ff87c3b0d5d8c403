import type { Command } from 'commander';
import { type CommonFlags, withConnection } from './connect.js';
import { wholeNumber } from './values.js';

export interface ChangeFlags extends CommonFlags {
  readonly reason?: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly rate?: number;
  readonly verbose?: boolean;
  readonly force?: boolean;
  readonly allowEffects?: boolean;
  readonly allowEmits?: boolean;
}

/** Adds what every command that changes things takes, and the connection's options. */
export function withChange(command: Command, reason: 'required' | 'optional' = 'optional'): Command {
  const why = command.createOption('--reason <text>', 'why, for the audit log');
  return withConnection(
    command
      .addOption(why.makeOptionMandatory(reason === 'required'))
      .option('--actor <name>', 'who, for the audit log (default: user@host)')
      .option('--dry-run', 'report what would change, and change nothing'),
  );
}

export function withBulk(command: Command, rate = 100): Command {
  return command
    .option('-y, --yes', 'do not ask before bulk work')
    .option('--rate <count>', `the most changes in a second (default: ${rate})`, wholeNumber(1))
    .option('--verbose', 'print every change to stderr as it is made');
}

export function withAllowances(command: Command): Command {
  return command
    .option('--allow-effects', 'let history run tx.effect, which otherwise fails the event')
    .option('--allow-emits', 'let history run tx.emit and tx.cancel, which otherwise fail the event');
}

export function withForce(command: Command): Command {
  return command.option('--force', 'let in events older than the inbox remembers, or behind a cursor');
}
