import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import { pairs, repeated } from './values.js';

// Slips in a command line that Commander lets through, and that would change what the command does.

const COLLECTORS: readonly unknown[] = [repeated, pairs];

/** Commander keeps only the last value, so `--subscription a --subscription b` would leave out `a` unsaid. */
export function refuseSecondValues(command: Command): void {
  for (const option of command.options) {
    if (!option.required || option.variadic || COLLECTORS.includes(option.parseArg)) continue;
    let first: string | undefined;
    command.on(`option:${option.name()}`, (value: string) => {
      first ??= value;
      if (value === first) return;
      const message = `${option.long} is given twice, and takes one value. Give it once, or run the command for each.`;
      throw new OutboxError('INVALID_ARGUMENT', message);
    });
  }
  command.commands.forEach(refuseSecondValues);
}

/** Commander takes the next word as an option's value even if it is a flag, so `--reason --dry-run` would write. */
export function refuseSwallowedFlags(command: Command): void {
  for (const option of command.options) {
    const values: unknown[] = [command.getOptionValue(option.attributeName())].flat();
    const flag = values.find((value) => command.options.some(({ long }) => long && long === value));
    if (flag) throw new OutboxError('INVALID_ARGUMENT', `${option.long} needs a value, and is followed by ${flag}.`);
  }
}
