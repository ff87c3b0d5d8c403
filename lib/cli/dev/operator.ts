import type { LocalAws } from '../../local/index.js';
import { createOperator, type Operator } from '../../operator/index.js';

/** An operator keeps the outputs that it has read, so a reload that changes them needs a new one. */
export function currentOperator(aws: LocalAws, wrap: (operator: Operator) => Operator): () => Operator {
  let current: { readonly outputs: string; readonly operator: Operator } | undefined;
  return () => {
    const outputs = JSON.stringify(aws.outputs);
    if (current?.outputs !== outputs) {
      const operator = createOperator({
        outputs: aws.outputs,
        clientConfig: aws.clientConfig,
        clock: { now: aws.now },
      });
      current = { outputs, operator: wrap(operator) };
    }
    return current.operator;
  };
}
