import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import { importModule, loadContracts } from '../../contracts/definitions.js';
import type { Subscription } from '../../events/subscription.js';
import type { Terminal } from '../output/terminal.js';

interface TemplateFlags {
  readonly out: string;
  readonly config?: string;
  readonly json?: boolean;
}

async function subscriptionsOf(module: string): Promise<readonly Subscription[]> {
  const { subscriptions } = await loadContracts(module);
  if (subscriptions.length > 0) return subscriptions;
  const message = `${module} exports no subscription. Export the results of defineSubscription, or name no module for an outbox alone.`;
  throw new OutboxError('INVALID_ARGUMENT', message);
}

async function configOf(file: string): Promise<unknown> {
  const exported = (await importModule(file, 'Name the module that exports the props.')) as { default?: unknown };
  return exported.default ?? exported;
}

export function addTemplateCommand(program: Command, terminal: Terminal): void {
  program
    .command('template')
    .description('write plain CloudFormation, for SAM, Terraform or the Serverless Framework')
    .argument('[module]', 'a TypeScript or JavaScript file that exports subscriptions (default: an outbox alone)')
    .option('--out <folder>', "where to write the templates and their functions' code", 'outbox')
    .option('--config <file>', "a TypeScript or JavaScript file whose default export has the constructs' props")
    .option('--json', 'print the result as JSON')
    .action(async (module: string | undefined, flags: TemplateFlags) => {
      // Loaded late, since only this command needs the CDK.
      const { writeTemplates } = await import('../../cdk/template/index.js');
      const subscriptions = module ? await subscriptionsOf(terminal.locate(module)) : [];
      const config = flags.config ? await configOf(terminal.locate(flags.config)) : {};
      const report = writeTemplates(subscriptions, config, terminal.locate(flags.out));
      if (flags.json) return terminal.json(report);
      for (const file of report.files) terminal.print(`wrote ${file}`);
      for (const { file, fitsInline, parameters, outputs } of report.templates) {
        const rows = (kind: string, section: object) => Object.entries(section).map((entry) => [kind, ...entry]);
        terminal.print();
        terminal.print(fitsInline ? file : `${file} (too large to send inline, so deploy it from S3)`);
        terminal.grid([...rows('parameter', parameters), ...rows('output', outputs)]);
      }
      for (const warning of report.warnings) terminal.print(`warning: ${warning}`);
    });
}
