import { relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { checkContracts, exportContracts } from '../contracts/contracts.js';
import { loadContracts } from '../contracts/definitions.js';
import type { ContractsReport } from '../contracts/report.js';
import { EXIT, type Terminal } from './terminal.js';

interface ContractsFlags {
  readonly dir: string;
  readonly force?: boolean;
  readonly json?: boolean;
}

function printReport(terminal: Terminal, flags: ContractsFlags, report: ContractsReport, verb: string): void {
  terminal.exitCode = report.problems.length > 0 ? EXIT.attention : EXIT.ok;
  if (flags.json) {
    terminal.json({ ok: report.problems.length === 0, ...report });
    return;
  }
  for (const file of report.files) terminal.print(`${verb} ${file}`);
  for (const warning of report.warnings) terminal.print(`warning: ${warning}`);
  for (const problem of report.problems) terminal.print(`FAILED: ${problem}`);
}

export function addContractsCommands(program: Command, terminal: Terminal): void {
  // Relative, so that reports name files as the user would.
  const located = (path: string): string => relative(process.cwd(), resolve(terminal.host.cwd, path)) || '.';
  const contracts = program.command('contracts').description("publish events' schemas, and check that they still hold");
  const command = (name: string): Command =>
    contracts
      .command(name)
      .argument('<module>', 'a TypeScript or JavaScript file that exports events or subscriptions')
      .option('--dir <folder>', 'where the schemas and fixtures are kept', 'contracts')
      .option('--json', 'print the result as JSON');

  command('export')
    .description("write each version's JSON Schema, and record subscriptions' stored names")
    .option('--force', 'overwrite a published schema even with an incompatible one, and forget a lost subscription')
    .action(async (module: string, flags: ContractsFlags) => {
      const { definitions, ...subscribers } = await loadContracts(located(module));
      printReport(terminal, flags, exportContracts(definitions, located(flags.dir), flags.force, subscribers), 'wrote');
    });

  command('check')
    .description(
      'fail if a published version has changed incompatibly, a fixture no longer reads, or a subscription was renamed',
    )
    .action(async (module: string, flags: ContractsFlags) => {
      const { definitions, ...subscribers } = await loadContracts(located(module));
      printReport(terminal, flags, await checkContracts(definitions, located(flags.dir), subscribers), 'ok');
    });
}
