// `npm run test:aws`. The script execs Node itself, since a shell or tsx in between would not outlast a Ctrl-C.
import { runCommand } from './command.js';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const { stdin, stdout, stderr, env, argv } = process;
const stop = new AbortController();
// A second one does no more than the first: leaving half-way would leave the stack.
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stop.abort());
// The terminal, or a reader such as `tee`, has gone.
for (const stream of [stdout, stderr]) stream.on('error', () => stop.abort());

runCommand(argv.slice(2), { stdin, stdout, stderr, env, cwd: process.cwd(), signal: stop.signal }).then((code) => {
  process.exitCode = code;
});
