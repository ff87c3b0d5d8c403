import type { RunningConsole } from '../../console/server.js';
import { serveConsole } from '../commands/console.js';
import type { Terminal } from '../output/terminal.js';
import type { Session } from './session.js';

/** Nothing here is kept, so it may make changes. */
export function serveDevConsole(
  terminal: Terminal,
  { aws, operator }: Session,
  port?: number,
): Promise<RunningConsole> {
  return serveConsole(terminal, {
    operator,
    port,
    allowChanges: true,
    local: true,
    now: aws.now,
  });
}
