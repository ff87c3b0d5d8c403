import type { Command } from 'commander';
import type { Topology } from '../../operator/look/topology.js';
import { type CommonFlags, connect, withConnection } from '../flags/connect.js';
import type { Terminal } from '../output/terminal.js';

function printTopology(terminal: Terminal, { stacks, accounts, regions, outboxes, subscriptions }: Topology): void {
  terminal.print(`${stacks.join(', ')} in ${[...accounts, ...regions].join(', ')}`);
  if (outboxes.length > 0) terminal.print();
  terminal.table(outboxes, { OUTBOX: (row) => row.outbox, BUS: (row) => row.busArn });
  if (subscriptions.length > 0) terminal.print();
  terminal.table(subscriptions, {
    SUBSCRIPTION: (row) => row.subscription,
    'STORED AS': (row) => row.storedAs,
    BUS: (row) => row.busArns.join(', '),
    ORDER: ({ ordering }) => ordering && `${ordering.mode} by ${ordering.aggregate}`,
    WHERE: ({ where }) =>
      where &&
      Object.entries(where)
        .map(([key, values]) => `${key}=${values.join('|')}`)
        .join(' '),
    EXTERNAL: (row) => row.externalSources?.join(', '),
    TYPES: (row) => Object.values(row.types).flat().join(', '),
  });
}

export function addTopologyCommand(program: Command, terminal: Terminal): void {
  const command = program.command('topology').description('show which outboxes, buses and subscriptions are deployed');
  withConnection(command).action(async (flags: CommonFlags) => {
    const topology = await connect(flags, terminal.host).topology();
    if (flags.json) terminal.json(topology);
    else printTopology(terminal, topology);
  });
}
