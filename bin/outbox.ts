#!/usr/bin/env node
import { withDeferredImports } from '../lib/cli/deferred-imports.js';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

/** npx passes on a Ctrl-C that this process has already had from the terminal. */
const SAME_KEYPRESS_MS = 500;

const stop = new AbortController();
let stoppedAt = Infinity;
for (const name of ['SIGINT', 'SIGTERM']) {
  // The first lets the changes in progress finish. A second does not wait.
  process.on(name, () => {
    if (Date.now() - stoppedAt > SAME_KEYPRESS_MS) {
      const { EXIT }: typeof import('../lib/cli/output/terminal.js') = require('../lib/cli/output/terminal.js');
      process.exit(EXIT.interrupted);
    }
    if (stoppedAt < Infinity) return;
    stoppedAt = Date.now();
    stop.abort();
    setTimeout(() => console.error('Finishing the work in progress. Press Ctrl-C again to leave it.'), 1000).unref();
  });
}
// A reader such as `head` has gone. Stopping in order shows hidden dead letters again.
process.stdout.on('error', () => stop.abort());

const { stdin, stdout, stderr, env, argv } = process;
withDeferredImports(() => {
  const { runCli }: typeof import('../lib/cli/program.js') = require('../lib/cli/program.js');
  return runCli(argv.slice(2), { stdin, stdout, stderr, env, cwd: process.cwd(), signal: stop.signal });
}).then((code) => {
  process.exitCode ||= code;
});
