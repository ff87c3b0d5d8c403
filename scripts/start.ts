import { Command, Option } from 'commander';
import { offlineEnvironment } from '../lib/local/offline.js';

const program = new Command('npm start --')
  .description('Runs an example stack on the embedded runtime while its parts fail, and checks what took effect.')
  .addOption(new Option('--example <name>', 'which stack to run').choices(['orders', 'approvals']).default('orders'))
  .option('--orders <file>', 'orders to place instead of the built-in sample, one JSON object a line')
  .option('--json', 'end with the result as one line of JSON')
  .addOption(
    new Option('--console', 'leave Orders running with a few things broken, and serve the console').conflicts([
      'example',
      'orders',
      'json',
    ]),
  );

const flags = program.parse().opts<{ example: string; orders?: string; json?: boolean; console?: boolean }>();
const { example, orders, json } = flags;
if (example !== 'orders' && orders !== undefined) {
  program.error('--orders is for the orders example. Leave out one of the two options.');
}

Object.assign(process.env, offlineEnvironment());
// The example's own runner reads the other options.
process.argv.splice(2, Infinity, ...(orders === undefined ? [] : ['--orders', orders]), ...(json ? ['--json'] : []));
require(flags.console ? './explore-orders.ts' : `../examples/${example}/demo/main.ts`);
