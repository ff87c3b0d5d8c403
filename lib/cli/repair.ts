import { type Command, InvalidArgumentError, Option } from 'commander';
import { OutboxError } from '../base/errors.js';
import type { AggregateId, RedriveOptions, RetryOptions, Selection } from '../operator/index.js';
import { type ChangeFlags, change, withBulk, withChange, withForce } from './changes.js';
import { EFFECT } from './columns.js';
import { type CommonFlags, connect, scopeOf, withConnection, withScope } from './connect.js';
import type { Terminal } from './terminal.js';
import { parseAggregate, wholeNumber } from './values.js';

interface SelectionFlags
  extends ChangeFlags,
    Pick<RetryOptions, 'all' | 'source' | 'only'>,
    Pick<RedriveOptions, 'from'> {}

interface SkipFlags extends ChangeFlags {
  readonly subscription: string;
  readonly reason: string;
  readonly source?: string;
  readonly to?: number;
}

interface ResolveFlags extends ChangeFlags {
  readonly reason: string;
  readonly done?: boolean;
  readonly absent?: boolean;
  readonly result?: { readonly value: unknown };
}

function withSelection(command: Command): Command {
  return withBulk(
    withScope(command)
      .argument('[ids...]', 'event ids, or the message ids of dead letters')
      .option('--all', 'every one, instead of ids')
      .option('--source <source>', 'only events of this source'),
  );
}

function selectionOf(ids: string[], flags: SelectionFlags): Selection {
  if (ids.length > 0 === (flags.all === true)) throw new OutboxError('INVALID_ARGUMENT', 'Give either ids or --all.');
  return { ...scopeOf(flags), ids: flags.all ? undefined : ids, all: flags.all, source: flags.source };
}

/** Wrapped, since commander would take null for no value. */
function parseResult(text: string): { value: unknown } {
  try {
    return { value: JSON.parse(text) };
  } catch {
    throw new InvalidArgumentError(`Give JSON, such as '{"chargeId":"ch_1"}'.`);
  }
}

function addSelectionCommands(program: Command, terminal: Terminal): void {
  const only = () => new Option('--only <kind>', 'only parked or only failed events').choices(['parked', 'failed']);

  const retry = program.command('retry').description('publish parked events, and deliver failed ones, again');
  withChange(withForce(withSelection(retry).addOption(only()))).action((ids: string[], flags: SelectionFlags) => {
    const operator = connect(flags, terminal.host);
    const aim = { ...selectionOf(ids, flags), only: flags.only, force: flags.force };
    return change(terminal, flags, !aim.ids, (options) => operator.retry({ ...aim, ...options }));
  });

  const discard = program.command('discard').description('give up on parked or failed events, for good');
  withChange(withSelection(discard).addOption(only()), 'required').action((ids: string[], flags: SelectionFlags) => {
    const operator = connect(flags, terminal.host);
    const aim = { ...selectionOf(ids, flags), only: flags.only, reason: flags.reason as string };
    return change(terminal, flags, !aim.ids, (options) => operator.discard({ ...options, ...aim }));
  });

  const redrive = program
    .command('redrive')
    .description("return dead letters and failed events to their consumer's queue");
  const from = new Option('--from <place>', "only the handler's DLQ, the rule's, or the inbox's failures");
  withSelection(redrive).addOption(from.choices(['handler', 'delivery', 'failures']));
  withChange(withForce(redrive)).action((ids: string[], flags: SelectionFlags) => {
    const operator = connect(flags, terminal.host);
    const aim = { ...selectionOf(ids, flags), from: flags.from, force: flags.force };
    return change(terminal, flags, !aim.ids, (options) => operator.redrive({ ...aim, ...options }));
  });
}

function addEffectCommands(program: Command, terminal: Terminal): void {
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

export function addRepairCommands(program: Command, terminal: Terminal): void {
  addSelectionCommands(program, terminal);

  const skip = program
    .command('skip')
    .description('move a sequential consumer past versions that will never come')
    .argument('<type/id>', 'the aggregate', parseAggregate)
    .requiredOption('--subscription <name>', 'the subscription that waits')
    .option('--to <version>', 'the highest version to skip (default: up to the first held event)', wholeNumber(0))
    .option('--source <source>', 'which source, where two have the aggregate');
  withChange(skip, 'required').action((aggregate: AggregateId, flags: SkipFlags) => {
    const { subscription, source, reason, to: toVersion } = flags;
    const operator = connect(flags, terminal.host);
    const aim = { subscription, aggregate, source, toVersion, reason };
    return change(terminal, flags, false, (options) => operator.skip({ ...options, ...aim }));
  });

  addEffectCommands(program, terminal);

  const switches = { pause: "stop taking events from a consumer's queue", resume: 'take them again' };
  for (const name of ['pause', 'resume'] as const) {
    const command = program.command(name).description(switches[name]).argument('<subscription>');
    withChange(command).action((subscription: string, flags: ChangeFlags) => {
      const operator = connect(flags, terminal.host);
      return change(terminal, flags, false, (options) => operator[name]({ ...options, subscription }));
    });
  }
}
