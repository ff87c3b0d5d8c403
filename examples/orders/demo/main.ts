import { resolve } from 'node:path';
import { Command } from 'commander';
import { demonstrate, type Report } from '../support/report.js';
import { OrdersFileError, readOrders } from './orders-file.js';

const { orders, json } = new Command('npm start --')
  .description('Runs the Orders stack on the embedded runtime while its parts fail, and checks what took effect.')
  .option('--orders <file>', 'orders to place instead of the built-in sample, one JSON object a line')
  .option('--json', 'end with the result as one line of JSON')
  .parse()
  .opts<{ orders?: string; json?: boolean }>();

async function run(): Promise<Report> {
  // npm runs a script in the package's folder, but the path was typed in the user's.
  const given = orders === undefined ? undefined : await readOrders(resolve(process.env.INIT_CWD ?? '', orders));
  // Imported late, so that a bad file is reported without waiting for the CDK to load.
  return (await import('./run.js')).runOrders(given);
}

demonstrate(run, json).catch((error) => {
  console.error(error instanceof OrdersFileError ? error.message : error);
  process.exitCode = 1;
});
