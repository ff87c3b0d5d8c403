import { type Command, Option } from 'commander';
import { OutboxError } from '../../base/errors.js';
import type { Selection } from '../../operator/change/selection.js';
import type { SendOptions } from '../../operator/change/sending.js';
import type { RedriveOptions, RetryOptions } from '../../operator/repair/retry.js';
import { type ChangeFlags, withAllowances, withBulk, withChange, withForce } from '../flags/change.js';
import { connect, scopeOf, withScope } from '../flags/connect.js';
import { type FilterFlags, failureFilterOf, withFailureFilter } from '../flags/filter.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

interface SelectionFlags
  extends ChangeFlags,
    FilterFlags,
    Pick<RetryOptions, 'all' | 'source' | 'only'>,
    Pick<RedriveOptions, 'from'> {}

function withSelection(command: Command, terminal: Terminal): Command {
  return withBulk(
    withFailureFilter(withScope(command), terminal)
      .argument('[ids...]', 'event ids, or the message ids of dead letters')
      .option('--all', 'every one, instead of ids')
      .option('--source <source>', 'only events of this source'),
  );
}

function selectionOf(ids: string[], flags: SelectionFlags): Selection {
  const filter = failureFilterOf(flags);
  const bulk = flags.all === true || Object.values(filter).some((value) => value !== undefined);
  if (ids.length > 0 === bulk) {
    throw new OutboxError('INVALID_ARGUMENT', 'Give either ids or --all. A filter, such as --group, stands for --all.');
  }
  return { ...scopeOf(flags), ...filter, ids: bulk ? undefined : ids, all: flags.all, source: flags.source };
}

function sendingOf({ force, allowEffects, allowEmits }: SelectionFlags): SendOptions {
  return { force, allowEffects, allowEmits };
}

export function addRetryCommands(program: Command, terminal: Terminal): void {
  const only = () =>
    new Option('--only <kind>', 'only events in this state').choices(['parked', 'failed', 'undelivered', 'waiting']);

  const retry = program
    .command('retry')
    .description('try whatever is stuck again: parked, failed, undelivered and waiting events');
  withChange(withAllowances(withForce(withSelection(retry, terminal).addOption(only())))).action(
    (ids: string[], flags: SelectionFlags) => {
      const operator = connect(flags, terminal.host);
      const aim = { ...selectionOf(ids, flags), only: flags.only, ...sendingOf(flags) };
      return change(terminal, flags, !aim.ids, (options) => operator.retry({ ...aim, ...options }));
    },
  );

  const discard = program.command('discard').description('give up on parked or failed events, for good');
  withChange(withSelection(discard, terminal).addOption(only()), 'required').action(
    (ids: string[], flags: SelectionFlags) => {
      const operator = connect(flags, terminal.host);
      const aim = { ...selectionOf(ids, flags), only: flags.only, reason: flags.reason as string };
      return change(terminal, flags, !aim.ids, (options) => operator.discard({ ...options, ...aim }));
    },
  );

  const redrive = program.command('redrive').description('retry only dead letters and failed events');
  const from = new Option('--from <place>', "only the handler's DLQ, the rule's, or the inbox's failures");
  withSelection(redrive, terminal).addOption(from.choices(['handler', 'delivery', 'failures']));
  withChange(withAllowances(withForce(redrive))).action((ids: string[], flags: SelectionFlags) => {
    const operator = connect(flags, terminal.host);
    const aim = { ...selectionOf(ids, flags), from: flags.from, ...sendingOf(flags) };
    return change(terminal, flags, !aim.ids, (options) => operator.redrive({ ...aim, ...options }));
  });
}
