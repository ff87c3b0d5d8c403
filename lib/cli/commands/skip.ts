import type { Command } from 'commander';
import type { AggregateId } from '../../operator/session/names.js';
import { type ChangeFlags, withChange } from '../flags/change.js';
import { connect } from '../flags/connect.js';
import { parseAggregate, wholeNumber } from '../flags/values.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

interface SkipFlags extends ChangeFlags {
  readonly subscription: string;
  readonly reason: string;
  readonly source?: string;
  readonly to?: number;
}

export function addSkipCommand(program: Command, terminal: Terminal): void {
  const skip = program
    .command('skip')
    .description('move a sequential consumer past versions that will never come')
    .argument('<type/id>', 'the aggregate', parseAggregate)
    .requiredOption('--subscription <name>', 'the subscription that waits')
    .option('--to <version>', 'the highest version to skip (default: up to the first held event)', wholeNumber(0))
    .option('--source <source>', 'which source, where two have the aggregate')
    .option('--force', 'skip although a version can still be applied, or its outbox is not in view');
  withChange(skip, 'required').action((aggregate: AggregateId, flags: SkipFlags) => {
    const { subscription, source, reason, force, to: toVersion } = flags;
    const operator = connect(flags, terminal.host);
    const aim = { subscription, aggregate, source, toVersion, reason, force };
    return change(terminal, flags, false, (options) => operator.skip({ ...options, ...aim }));
  });
}
