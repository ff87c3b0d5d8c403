import { type Command, InvalidArgumentError } from 'commander';
import { OutboxError } from '../base/errors.js';
import { type ChangeFlags, withChange } from './change-flags.js';
import { EFFECT } from './columns.js';
import { type CommonFlags, connect, withConnection } from './connect.js';
import { change } from './run-change.js';
import type { Terminal } from './terminal.js';

interface ResolveFlags extends ChangeFlags {
  readonly reason: string;
  readonly done?: boolean;
  readonly absent?: boolean;
  readonly result?: { readonly value: unknown };
}

/** Wrapped, since commander would take null for no value. */
function parseResult(text: string): { value: unknown } {
  try {
    return { value: JSON.parse(text) };
  } catch {
    throw new InvalidArgumentError(`Give JSON, such as '{"chargeId":"ch_1"}'.`);
  }
}

export function addEffectCommands(program: Command, terminal: Terminal): void {
  const effect = program.command('effect').description('show or resolve an outside effect');
  const keyed = (name: string): Command =>
    effect.command(name).argument('<key>').option('--subscription <name>', 'look only at this subscription');

  const show = keyed('show').description('show what is recorded of an effect').option('--result', 'include its result');
  withConnection(show).action(async (key: string, flags: CommonFlags & { result?: boolean }) => {
    const { subscription, result } = flags;
    const record = await connect(flags, terminal.host).showEffect(key, { subscription, result });
    if (flags.json) return terminal.json(record);
    terminal.table([record], EFFECT);
    if (record.result !== undefined) terminal.json(record.result);
  });

  const resolve = keyed('resolve')
    .description('record what became of an unknown effect, and retry its event')
    .option('--done', 'it happened')
    .option('--result <json>', 'with --done, what the handler gets back from it', parseResult)
    .option('--absent', 'it has not happened and now cannot, so it may run again');
  withChange(resolve, 'required').action((key: string, flags: ResolveFlags) => {
    const { subscription, done, absent, reason } = flags;
    if (done === absent) throw new OutboxError('INVALID_ARGUMENT', 'Give either --done or --absent.');
    const operator = connect(flags, terminal.host);
    const aim = { key, subscription, reason, outcome: done ? 'done' : 'absent', result: flags.result?.value } as const;
    return change(terminal, flags, false, (options) => operator.resolveEffect({ ...options, ...aim }));
  });
}
