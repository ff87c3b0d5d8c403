import { randomBytes } from 'node:crypto';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import type { Gateway } from '../gateway.js';
import { accessDenied, type Permission } from '../iam.js';
import type { Context } from '../service.js';
import type { LocalHandler } from '../types.js';
import { ServiceError } from '../wire.js';
import { FunctionCode } from './code.js';
import { environmentOf, unknownVariables } from './environment.js';
import { Instance } from './instance.js';
import { type Outcome, STOPPED } from './outcome.js';
import type { Sandbox } from './sandbox.js';
import { StandIn } from './stand-in.js';
import { failingOnRead } from './unknown-variables.js';

/** Instances are threads on one machine, so more would only compete. Further invocations wait. */
const MAX_INSTANCES = 4;
/** A thread holds tens of megabytes, so all but one end after this long without work. */
const IDLE_MS = 30_000;
export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

function withinLimit(outcome: Outcome): Outcome {
  if (Buffer.byteLength(outcome.payload ?? '') <= MAX_PAYLOAD_BYTES) return outcome;
  const errorMessage = `The result is over ${MAX_PAYLOAD_BYTES} bytes.`;
  return { error: { errorType: 'Function.ResponseSizeTooLarge', errorMessage } };
}

export interface FunctionHost {
  readonly context: Context;
  readonly deployment: Deployment;
  /** Each instance signs with an access key of its own, which tells the gateway who is calling. */
  readonly gateway: Gateway;
}

export interface InvokeOptions {
  readonly traceHeader?: string;
  /** A schedule's run waits until no instance is at work, since more threads would only slow a busy machine. */
  readonly schedule?: string;
}

export class LambdaFunction {
  readonly timeoutSeconds: number;
  /** How often an asynchronous invocation that fails is tried again. */
  asyncRetries = 2;
  readonly #reserved: number;
  readonly #code: FunctionCode | LocalHandler;
  readonly #idle: Sandbox[] = [];
  readonly #running = new Set<Sandbox>();
  readonly #waiting: { schedule?: string; admit(instance: Sandbox | undefined): void }[] = [];
  readonly #accessKeys: string[] = [];
  #idleTimer: NodeJS.Timeout | undefined;
  #onDrained: (() => void) | undefined;

  constructor(
    readonly resource: Resource,
    private readonly host: FunctionHost,
    code?: FunctionCode | LocalHandler,
    readonly version = '$LATEST',
  ) {
    this.timeoutSeconds = Number(resource.properties.Timeout ?? 3);
    this.#reserved = Number(resource.properties.ReservedConcurrentExecutions ?? Number.POSITIVE_INFINITY);
    this.#code = code ?? new FunctionCode(resource, host.deployment);
  }

  /** The function as a version or an alias serves it: the same code, on instances of its own, under another ARN. */
  qualified(arn: string, version: string): LambdaFunction {
    return new LambdaFunction({ ...this.resource, arn }, this.host, this.#code, version);
  }

  /** The invocations that a fault is holding. They use no processor, so they leave room for others. */
  get held(): number {
    return [...this.#running].filter((instance) => instance.held).length;
  }

  get hasRoom(): boolean {
    return this.#running.size < Math.min(this.#reserved, MAX_INSTANCES + this.held);
  }

  get throttled(): boolean {
    return this.#reserved === 0;
  }

  hasWaiting(schedule: string): boolean {
    return this.#waiting.some((waiting) => waiting.schedule === schedule);
  }

  allows(permission: Permission): boolean {
    return this.host.deployment.iam.roleAllows(this.resource.properties.Role, permission);
  }

  async invoke(payload: string, { traceHeader, schedule }: InvokeOptions = {}): Promise<Outcome> {
    if (this.throttled) {
      throw new ServiceError('TooManyRequestsException', `${this.resource.path} has a reserved concurrency of 0.`, 429);
    }
    if (Buffer.byteLength(payload) > MAX_PAYLOAD_BYTES) {
      throw new ServiceError('RequestTooLargeException', `The payload is over ${MAX_PAYLOAD_BYTES} bytes.`, 413);
    }
    const instance = await new Promise<Sandbox | undefined>((admit) => {
      this.#waiting.push({ schedule, admit });
      this.#admit();
    });
    if (!instance) return { error: STOPPED };

    const started = performance.now();
    const outcome = withinLimit(await instance.invoke(payload, traceHeader));
    this.metric('Invocations', 1);
    this.metric('Errors', outcome.error ? 1 : 0);
    this.metric('Duration', performance.now() - started, 'Milliseconds');
    if (outcome.error) {
      const { errorType, errorMessage, trace } = outcome.error;
      this.#log('stderr', `Invoke Error ${JSON.stringify(outcome.error)}`);
      if (outcome.error !== STOPPED)
        this.#report(outcome.whole ?? trace?.join('\n') ?? `${errorType}: ${errorMessage}`);
    }
    this.#release(instance);
    return outcome;
  }

  metric(name: string, value: number, unit?: string): void {
    this.host.context.metrics.put('AWS/Lambda', name, { FunctionName: this.resource.name }, value, unit);
  }

  /** Resolves once the invocations that it has accepted have ended. */
  async drained(): Promise<void> {
    if (this.#running.size === 0) return;
    await new Promise<void>((resolve) => {
      this.#onDrained = resolve;
    });
  }

  async stop(): Promise<void> {
    this.#admit();
    clearTimeout(this.#idleTimer);
    await Promise.all([...this.#idle, ...this.#running].map((instance) => instance.kill(STOPPED)));
    for (const key of this.#accessKeys) this.host.gateway.callers.delete(key);
    if (this.#code instanceof FunctionCode) this.#code.remove();
  }

  #release(instance: Sandbox): void {
    this.#running.delete(instance);
    this.#idle.push(instance);
    this.#admit();
    if (this.#running.size === 0) this.#onDrained?.();
    this.#idleTimer ??= setTimeout(() => {
      for (const spare of this.#idle.splice(0, this.#idle.length - 1)) void spare.kill(STOPPED);
    }, IDLE_MS).unref();
    this.#idleTimer.refresh();
  }

  #admit(): void {
    if (this.host.context.activity.stopped) for (const { admit } of this.#waiting.splice(0)) admit(undefined);
    while (this.hasRoom) {
      const next = this.#waiting.findIndex(({ schedule }) => !schedule || this.#running.size === this.held);
      if (next < 0) return;
      let instance = this.#idle.pop();
      while (instance && !instance.alive) instance = this.#idle.pop();
      const [admitted] = this.#waiting.splice(next, 1);
      instance ??= this.#start();
      this.#running.add(instance);
      admitted?.admit(instance);
    }
  }

  #start(): Sandbox {
    const { path } = this.resource;
    const accessKeyId = `LOCAL${randomBytes(8).toString('hex').toUpperCase()}`;
    const instance = this.#sandbox(accessKeyId);
    this.#accessKeys.push(accessKeyId);
    this.host.gateway.callers.set(accessKeyId, {
      name: path,
      authorize: (permission, service) => {
        if (!this.allows(permission)) throw accessDenied(`The role of ${path}`, permission, service);
      },
      kill: () => instance.kill({ errorType: 'Runtime.ExitError', errorMessage: 'A fault killed the function' }),
      park: () => {
        const unpark = instance.park();
        this.#admit();
        return unpark;
      },
    });
    return instance;
  }

  #sandbox(accessKeyId: string): Sandbox {
    const { resource, host } = this;
    const { endpoint } = host.context;
    const { Handler, Runtime } = resource.properties;
    const { env, context } = environmentOf(resource, this.version, endpoint, accessKeyId);
    const unknown = unknownVariables(resource, host.deployment);
    const timeoutMs = this.timeoutSeconds * 1000;
    if (!(this.#code instanceof FunctionCode)) {
      const clientConfig = {
        endpoint,
        region: resource.stack.region,
        credentials: { accessKeyId, secretAccessKey: 'local' },
      };
      return new StandIn(host.context, timeoutMs, this.#code, {
        ...context,
        environment: failingOnRead(env, unknown),
        clientConfig,
      });
    }
    const { task, opt } = this.#code.folders;
    return new Instance(host.context, {
      timeoutMs,
      serve: ({ service, target, body }, gone) =>
        host.gateway.serveAs(
          { service, accessKeyId },
          { method: 'POST', url: '/', headers: { 'x-amz-target': target }, body: Buffer.from(body) },
          gone,
        ),
      onLine: (stream, line) => this.#log(stream, line),
      onFailure: ({ whole, eventId }) => this.#report(whole, eventId),
      env: {
        ...env,
        // Keeps the developer's own profile, with its endpoints and retry settings, away from the function.
        AWS_CONFIG_FILE: `${task}/.aws/config`,
        AWS_SHARED_CREDENTIALS_FILE: `${task}/.aws/credentials`,
        LAMBDA_TASK_ROOT: task,
        _HANDLER: Handler,
      },
      workerData: {
        task,
        opt,
        handlerName: Handler,
        runtime: Runtime,
        context,
        unknown,
      },
    });
  }

  #log(stream: 'stdout' | 'stderr', line: string): void {
    const { metrics, clock, journal } = this.host.context;
    metrics.extract(line);
    journal.logs.add({ path: this.resource.path, stream, line, timestamp: clock.now() });
  }

  #report(whole: string, eventId?: string): void {
    const { journal, clock, sources } = this.host.context;
    const text = this.#code instanceof FunctionCode ? this.#code.locate(whole, sources) : whole;
    journal.errors.add({ path: this.resource.path, text, ...(eventId && { eventId }), timestamp: clock.now() });
  }
}
