import type { Command } from 'commander';
import type { CausalEvent, Causation } from '../../operator/look/causation.js';
import { type CommonFlags, connect, scopeOf, withConnection, withScope } from '../flags/connect.js';
import { printOmissions } from '../output/omissions.js';
import type { Terminal } from '../output/terminal.js';

function rowsOf({ eventType = '?', eventId, status, deliveries, caused }: CausalEvent, depth = 0): unknown[][] {
  const states = deliveries
    .filter(({ state }) => state !== 'not-routed')
    .map(({ subscription, state }) => `${subscription}: ${state}`);
  const indent = depth === 0 ? '' : `${'  '.repeat(depth - 1)}- `;
  return [
    [indent + eventType, eventId, status, states.join(', ')],
    ...caused.flatMap((each) => rowsOf(each, depth + 1)),
  ];
}

function printCauses(terminal: Terminal, { root, searched }: Causation): void {
  terminal.grid(rowsOf(root));
  if (searched.length > 0) terminal.print(`What it caused was looked for in its ${searched.join(' and its ')}.`);
}

export function addCausesCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('causes')
    .description('show what caused an event, and what it caused')
    .argument('<event-id>')
    .option('--source <source>', 'which source, where two used the id');
  withConnection(withScope(command)).action(async (id: string, flags: CommonFlags & { source?: string }) => {
    const report = await connect(flags, terminal.host).causation(id, { ...scopeOf(flags), source: flags.source });
    if (flags.json) terminal.json(report);
    else printCauses(terminal, report);
    printOmissions(terminal, report.omissions, flags.json);
  });
}
