import type { RunningConsole } from '../../console/server.js';
import type { LocalAws } from '../../local/index.js';
import { serveConsole } from '../console.js';
import type { Terminal } from '../terminal.js';
import { currentOperator } from './operator.js';

/** Nothing here is kept, so it may make changes. */
export function serveDevConsole(terminal: Terminal, aws: LocalAws, port?: number): Promise<RunningConsole> {
  return serveConsole(terminal, {
    operator: currentOperator(aws),
    port,
    allowChanges: true,
    local: true,
    now: aws.now,
  });
}
