import { type Command, InvalidArgumentError } from 'commander';
import { OutboxError } from '../../base/errors.js';
import { quoteWideNumbers } from '../../events/exact.js';
import type { ResolveEffectsOptions } from '../../operator/repair/resolve.js';
import { type ChangeFlags, withBulk, withChange } from '../flags/change.js';
import { type CommonFlags, connect, withConnection } from '../flags/connect.js';
import { timeParser } from '../flags/history.js';
import { EFFECT } from '../output/columns.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

interface ResolveFlags extends ChangeFlags, Pick<ResolveEffectsOptions, 'all' | 'name' | 'source' | 'since' | 'until'> {
  readonly reason: string;
  readonly done?: boolean;
  readonly absent?: boolean;
  /** False under `--no-result`. */
  readonly result?: { readonly value: unknown } | false;
}

/** Wrapped, since commander would take null for no value. */
function parseResult(text: string): { value: unknown } {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new InvalidArgumentError(`Give JSON, such as '{"chargeId":"ch_1"}'.`);
  }
  if (quoteWideNumbers(text, 'external') === text) return { value };
  throw new InvalidArgumentError('It has a number that the handler would get rounded. Put that in quotes.');
}

export function addEffectCommands(program: Command, terminal: Terminal): void {
  const effect = program.command('effect').description('show or resolve an outside effect');
  const scoped = (name: string): Command =>
    effect.command(name).option('--subscription <name>', 'look only at this subscription');

  const show = scoped('show')
    .argument('<key>')
    .description('show what is recorded of an effect')
    .option('--result', 'include its result');
  withConnection(show).action(async (key: string, flags: CommonFlags & { result?: boolean }) => {
    const { subscription, result } = flags;
    const record = await connect(flags, terminal.host).showEffect(key, { subscription, result });
    if (flags.json) return terminal.json(record);
    terminal.table([record], EFFECT);
    if (record.result !== undefined) terminal.json(record.result);
  });

  const time = timeParser(terminal);
  const resolve = scoped('resolve')
    .description('record what became of unknown effects, and retry their events')
    .argument('[keys...]', "the effects' keys")
    .option('--done', 'they happened')
    .option('--result <json>', 'with --done, what the handler gets back from each', parseResult)
    .option('--no-result', 'with --done, the handler uses no result')
    .option('--absent', 'they have not happened and now cannot, so they may run again')
    .option('--all', 'every unknown effect, instead of keys')
    .option('--name <name>', 'with --all, only effects of this name')
    .option('--source <source>', "with --all, only those of this source's events")
    .option('--since <time>', 'with --all, only those first attempted from this ISO time, or this long ago', time)
    .option('--until <time>', 'with --all, only those first attempted up to this time (default: now)', time);
  // Commander keeps only the last of the two.
  const given = new Set<string>();
  for (const name of ['result', 'no-result']) resolve.on(`option:${name}`, () => given.add(name));
  withChange(withBulk(resolve), 'required').action((keys: string[], flags: ResolveFlags) => {
    const { subscription, done, absent, reason, all, name, source, since, until, result } = flags;
    if (given.size > 1) throw new OutboxError('INVALID_ARGUMENT', 'Give either --result or --no-result.');
    if (done === absent) throw new OutboxError('INVALID_ARGUMENT', 'Give either --done or --absent.');
    if (keys.length > 0 === (all === true)) throw new OutboxError('INVALID_ARGUMENT', 'Give either keys or --all.');
    const operator = connect(flags, terminal.host);
    const which = { keys: all ? undefined : keys, all, subscription, name, source, since, until };
    const returned = result === false ? { noResult: true } : { result: result?.value };
    const aim = { ...which, ...returned, reason, outcome: done ? 'done' : 'absent' } as const;
    return change(terminal, flags, all === true, (options) => operator.resolveEffects({ ...options, ...aim }));
  });
}
