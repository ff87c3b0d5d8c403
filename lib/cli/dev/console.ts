import type { RunningConsole } from '../../console/server.js';
import type { LocalAws } from '../../local/index.js';
import { createOperator, type Operator } from '../../operator/index.js';
import { serveConsole } from '../console.js';
import type { Terminal } from '../terminal.js';

/** An operator keeps the outputs that it has read, so a reload that changes them needs a new one. */
function currentOperator(aws: LocalAws): () => Operator {
  let current: { readonly outputs: string; readonly operator: Operator } | undefined;
  return () => {
    const outputs = JSON.stringify(aws.outputs);
    if (current?.outputs !== outputs) {
      const operator = createOperator({
        outputs: aws.outputs,
        clientConfig: aws.clientConfig,
        clock: { now: aws.now },
      });
      current = { outputs, operator };
    }
    return current.operator;
  };
}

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
