import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import { withAllowances, withBulk, withChange, withForce } from '../flags/change.js';
import { connect, withOutbox } from '../flags/connect.js';
import { filterOf, type HistoryFlags, withHistory } from '../flags/history.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

const NO_MATCH = "No published event matched in these stacks' outboxes.";

export function addReplayCommand(program: Command, terminal: Terminal): void {
  const replay = program
    .command('replay')
    .description('deliver published events again; a consumer drops those that it has applied')
    .argument('[ids...]', 'only these events')
    .option('--to <subscription>', "send them to this subscription's queue")
    .option('--to-all', 'publish them to the bus, for every rule on it');
  withChange(withBulk(withForce(withAllowances(withOutbox(withHistory(replay, terminal)))))).action(
    (ids: string[], flags: HistoryFlags & { to?: string; toAll?: boolean }) => {
      const { to: subscription, toAll, force, allowEffects, allowEmits } = flags;
      if ((subscription !== undefined) === (toAll === true)) {
        throw new OutboxError('INVALID_ARGUMENT', 'Give either --to SUBSCRIPTION or --to-all.');
      }
      const operator = connect(flags, terminal.host);
      const aim = { ...filterOf(flags), ids: ids.length > 0 ? ids : undefined, subscription, toAll, force };
      const run = (options: object) => operator.replay({ ...aim, allowEffects, allowEmits, ...options });
      return change(terminal, flags, !aim.ids, run, { ifNothing: NO_MATCH });
    },
  );
}
