// command-line.txt is what scripts may rely on. A release may add to it; a line that changes or goes is a break.
import { expect, it } from 'vitest';
import { Terminal } from '../../lib/cli/output/terminal.js';
import { createProgram } from '../../lib/cli/program.js';

function linesOf(command, path) {
  const detail = ({ argChoices, defaultValue, mandatory }) =>
    [argChoices?.join('|'), defaultValue && `= ${defaultValue}`, mandatory && 'required'].filter(Boolean);
  const args = command.registeredArguments.map((argument) => {
    const name = `${argument.name()}${argument.variadic ? '...' : ''}`;
    return [argument.required ? `<${name}>` : `[${name}]`, ...detail(argument)];
  });
  const options = command.options.map((option) => [option.flags, ...detail(option)]);
  return [
    path,
    ...[...args, ...options.sort()].map((words) => `  ${words.join('  ')}`),
    ...command.commands.flatMap((child) => linesOf(child, `${path} ${child.name()}`)),
  ];
}

it('matches the checked-in report of commands and flags', async () => {
  const lines = linesOf(createProgram(new Terminal(process)), 'outbox');
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('command-line.txt');
});
