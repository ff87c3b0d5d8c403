import { randomBytes, randomUUID } from 'node:crypto';
import { Worker } from 'node:worker_threads';
import { workerEntry } from '../packages.js';
import type { Context } from '../service.js';
import type { Json } from '../wire.js';
import { DirectCalls, type ServeDirect } from './direct-calls.js';
import { type FunctionError, type Outcome, wholeError } from './outcome.js';
import { Sandbox } from './sandbox.js';

/** Longer than Lambda's ten seconds, since the machine may be busy with other tests. */
const INIT_TIMEOUT_MS = 60_000;

export interface InstanceOptions {
  readonly env: Record<string, string>;
  readonly workerData: Json;
  readonly timeoutMs: number;
  readonly serve: ServeDirect;
  onLine(stream: 'stdout' | 'stderr', line: string): void;
  /** Hears of an error that failed no invocation: only one event, or work that a handler left running. */
  onFailure(failure: { whole: string; eventId?: string }): void;
}

/** Runs a function's own code, in a worker thread. */
export class Instance extends Sandbox {
  readonly #options: InstanceOptions;
  readonly #worker: Worker;
  readonly #initialized: Promise<Outcome>;
  readonly #partialLines = { stdout: '', stderr: '' };

  constructor(context: Context, options: InstanceOptions) {
    super(context, options.timeoutMs);
    this.#options = options;
    const workerData = { ...options.workerData, clock: context.clock.shared };
    this.#worker = new Worker(workerEntry('lambda'), { env: options.env, workerData, execArgv: [] });
    const direct = new DirectCalls(options.serve, (message) => this.#worker.postMessage(message));
    this.#worker.on('message', ({ calls, abandoned, outcome, failure, stream, text }) => {
      if (calls) direct.receive(calls);
      else if (abandoned !== undefined) direct.abandon(abandoned);
      else if (failure) options.onFailure(failure);
      else if (!outcome) this.#print(stream, text);
      else if (!this.death) this.finish(outcome);
    });
    this.#worker.on('error', (error: Json) => {
      if (this.idle) options.onFailure({ whole: `After the handler had returned: ${wholeError(error)}` });
      this.death ??= {
        errorType: 'Runtime.UncaughtException',
        errorMessage: String(error),
        trace: error?.stack?.split('\n'),
      };
    });
    this.#worker.on('exit', (code) => {
      direct.abandonAll();
      this.death ??= { errorType: 'Runtime.ExitError', errorMessage: `Runtime exited with status ${code}` };
      this.finish({ error: this.death });
    });
    this.#initialized = this.next(INIT_TIMEOUT_MS);
  }

  async invoke(payload: string, traceHeader = this.#newTrace()): Promise<Outcome> {
    const initialized = await this.#initialized;
    const error = initialized.error ?? this.death;
    if (error) {
      await this.kill(error);
      return initialized.error ? initialized : { error };
    }
    const { timeoutMs } = this;
    this.#worker.postMessage({ payload, awsRequestId: randomUUID(), traceHeader, timeoutMs });
    return this.next(timeoutMs);
  }

  async kill(error: FunctionError): Promise<void> {
    this.death ??= error;
    await this.#worker.terminate();
  }

  protected override finish(outcome: Outcome): void {
    for (const stream of ['stdout', 'stderr'] as const) if (this.#partialLines[stream]) this.#print(stream, '\n');
    super.finish(outcome);
  }

  #print(stream: 'stdout' | 'stderr', text: string): void {
    const lines = (this.#partialLines[stream] + text).split('\n');
    this.#partialLines[stream] = lines.pop() as string;
    for (const line of lines) this.#options.onLine(stream, line);
  }

  #newTrace(): string {
    const seconds = Math.floor(this.context.clock.now() / 1000).toString(16);
    return `Root=1-${seconds}-${randomBytes(12).toString('hex')};Parent=${randomBytes(8).toString('hex')};Sampled=0`;
  }
}
