import { randomUUID } from 'node:crypto';
import type { Context } from '../service.js';
import type { LocalHandler, LocalHandlerContext } from '../types.js';
import { describeError, type FunctionError, type Outcome } from './outcome.js';
import { Sandbox } from './sandbox.js';

type Shared = Omit<LocalHandlerContext, 'awsRequestId' | 'getRemainingTimeInMillis'>;

/** Runs a user's handler in this process, in place of a function's code. A kill only stops the wait for it. */
export class StandIn extends Sandbox {
  constructor(
    context: Context,
    timeoutMs: number,
    private readonly handler: LocalHandler,
    private readonly shared: Shared,
  ) {
    super(context, timeoutMs);
  }

  invoke(payload: string): Promise<Outcome> {
    const { timeoutMs } = this;
    const deadline = performance.now() + timeoutMs;
    const getRemainingTimeInMillis = (): number => Math.max(0, Math.floor(deadline - performance.now()));
    const run = async (): Promise<Outcome> => {
      const context = { ...this.shared, awsRequestId: randomUUID(), getRemainingTimeInMillis };
      return { payload: JSON.stringify(await this.handler(JSON.parse(payload), context)) ?? 'null' };
    };
    const outcome = this.next(timeoutMs);
    void run()
      .catch(describeError)
      .then((result) => this.finish(result));
    return outcome;
  }

  async kill(error: FunctionError): Promise<void> {
    this.death ??= error;
    this.finish({ error });
  }
}
