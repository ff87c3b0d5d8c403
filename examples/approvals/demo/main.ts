import { Command } from 'commander';
import { demonstrate } from '../support/report.js';
import { runApprovals } from './run.js';

const { json } = new Command('npm start --')
  .description('Runs the Approvals stack on the embedded runtime while its parts fail, and checks what took effect.')
  .option('--json', 'end with the result as one line of JSON')
  .parse()
  .opts<{ json?: boolean }>();

void demonstrate(runApprovals, json);
