import { join } from 'node:path';
import { startChild } from './child.js';

/** AWS as a loopback server that answers each call after a fixed delay, in a process of its own. */
export async function startServer() {
  const child = await startChild(join(__dirname, 'server-process.ts'), [], { execArgv: ['--import', 'tsx'] });
  return {
    endpoint: child.ready,
    /** Zeroes the counts. Given a list of `{ TableName, Item }`, even an empty one, it also keeps what is written. */
    reset: (items?) => child.ask({ command: 'reset', argument: items }),
    /** The requests, the events that the bus accepted or a queue got, and the items kept, by kind or status. */
    totals: () => child.ask({ command: 'totals' }),
    /** The envelopes of the events that wait in the inbox. */
    waiting: () => child.ask({ command: 'waiting' }),
    stop: child.stop,
  };
}
