import type { Command } from 'commander';
import { exportAsyncApi } from '../../contracts/asyncapi.js';
import { checkContracts, exportContracts } from '../../contracts/contracts.js';
import { loadContracts } from '../../contracts/definitions.js';
import type { ContractsReport } from '../../contracts/report.js';
import { EXIT, type Terminal } from '../output/terminal.js';

interface ContractsFlags {
  readonly dir: string;
  readonly force?: boolean;
  readonly asyncapi?: string;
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
    .option('--asyncapi <file>', 'also write an AsyncAPI 3 document of the events and subscriptions, as JSON')
    .action(async (module: string, flags: ContractsFlags) => {
      const loaded = await loadContracts(terminal.locate(module));
      const report = exportContracts(loaded.definitions, terminal.locate(flags.dir), flags.force, loaded);
      if (flags.asyncapi !== undefined) exportAsyncApi(loaded, terminal.locate(flags.asyncapi), report);
      printReport(terminal, flags, report, 'wrote');
    });

  command('check')
    .description(
      'fail if a published version has changed incompatibly, a fixture no longer reads, or a subscription was renamed',
    )
    .action(async (module: string, flags: ContractsFlags) => {
      const { definitions, ...subscribers } = await loadContracts(terminal.locate(module));
      printReport(terminal, flags, await checkContracts(definitions, terminal.locate(flags.dir), subscribers), 'ok');
    });
}
