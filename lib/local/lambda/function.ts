import { randomBytes } from 'node:crypto';
import type { Resource } from '../cloudformation/deployment.js';
import { accessDenied, type Iam } from '../iam.js';
import { offlineEnvironment } from '../offline.js';
import type { Caller, Context, Permission } from '../service.js';
import type { LocalLogLine } from '../types.js';
import { ServiceError } from '../wire.js';
import { Instance, type Outcome } from './instance.js';

/** Instances are threads on one machine, so more would only compete. Further invocations wait. */
const MAX_INSTANCES = 4;
const ASYNC_RETRY_MS = 60_000;
export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

export interface FunctionHost {
  readonly context: Context;
  readonly iam: Iam;
  /** Each instance signs with an access key of its own, which tells the gateway who is calling. */
  readonly callers: Map<string, Caller>;
  onLog(entry: LocalLogLine): void;
}

export class LambdaFunction {
  readonly timeoutSeconds: number;
  /** How often an asynchronous invocation that fails is tried again. */
  asyncRetries = 2;
  readonly #reserved: number;
  readonly #idle: Instance[] = [];
  readonly #running = new Set<Instance>();
  readonly #waiting: ((instance: Instance | undefined) => void)[] = [];

  constructor(
    readonly resource: Resource,
    private readonly host: FunctionHost,
    private readonly codeFolder: () => string,
    readonly version = '$LATEST',
  ) {
    this.timeoutSeconds = Number(resource.properties.Timeout ?? 3);
    this.#reserved = Number(resource.properties.ReservedConcurrentExecutions ?? Number.POSITIVE_INFINITY);
  }

  /** The function as a version or an alias serves it: the same code, on instances of its own, under another ARN. */
  qualified(arn: string, version: string): LambdaFunction {
    return new LambdaFunction({ ...this.resource, arn }, this.host, this.codeFolder, version);
  }

  /** The invocations that a fault is holding. They use no processor, so they leave room for others. */
  get held(): number {
    return [...this.#running].filter((instance) => instance.held).length;
  }

  get hasRoom(): boolean {
    return this.#running.size < Math.min(this.#reserved, MAX_INSTANCES + this.held);
  }

  allows(permission: Permission): boolean {
    return this.host.iam.roleAllows(this.resource.properties.Role, permission);
  }

  async invoke(payload: string, traceHeader?: string): Promise<Outcome> {
    if (this.#reserved === 0) {
      throw new ServiceError('TooManyRequestsException', `${this.resource.path} has a reserved concurrency of 0.`, 429);
    }
    if (Buffer.byteLength(payload) > MAX_PAYLOAD_BYTES) {
      throw new ServiceError('RequestTooLargeException', `The payload is over ${MAX_PAYLOAD_BYTES} bytes.`, 413);
    }
    const instance = await new Promise<Instance | undefined>((resolve) => {
      this.#waiting.push(resolve);
      this.#admit();
    });
    if (!instance) return { error: { errorType: 'Runtime.ExitError', errorMessage: 'The local runtime has stopped' } };

    const started = performance.now();
    const outcome = await instance.invoke(payload, traceHeader);
    this.#running.delete(instance);
    this.#idle.push(instance);
    this.#admit();

    this.metric('Invocations', 1);
    this.metric('Errors', outcome.error ? 1 : 0);
    this.metric('Duration', performance.now() - started, 'Milliseconds');
    if (outcome.error) this.#log('stderr', `Invoke Error ${JSON.stringify(outcome.error)}`);
    return outcome;
  }

  /** Retries a failure after one minute and then two, as Lambda does. */
  invokeAsync(payload: string, traceHeader?: string, retry = 0): void {
    const { activity, clock } = this.host.context;
    if (this.#reserved === 0) return;
    const attempt = this.invoke(payload, traceHeader).then(({ error }) => {
      if (!error || retry >= this.asyncRetries) return;
      clock.at(clock.now() + ASYNC_RETRY_MS * (retry + 1), () => this.invokeAsync(payload, traceHeader, retry + 1));
    });
    activity.background(attempt);
  }

  metric(name: string, value: number, unit?: string): void {
    this.host.context.metrics.put('AWS/Lambda', name, { FunctionName: this.resource.name }, value, unit);
  }

  async stop(): Promise<void> {
    this.#admit();
    const error = { errorType: 'Runtime.ExitError', errorMessage: 'The local runtime has stopped' };
    await Promise.all([...this.#idle, ...this.#running].map((instance) => instance.kill(error)));
  }

  #admit(): void {
    if (this.host.context.activity.stopped) for (const refuse of this.#waiting.splice(0)) refuse(undefined);
    while (this.#waiting.length > 0 && this.hasRoom) {
      let instance = this.#idle.pop();
      while (instance && !instance.alive) instance = this.#idle.pop();
      const admitted = this.#waiting.shift();
      instance ??= this.#start();
      this.#running.add(instance);
      admitted?.(instance);
    }
  }

  #start(): Instance {
    const { context, callers } = this.host;
    const { name, arn, path, stack, properties } = this.resource;
    const accessKeyId = `LOCAL${randomBytes(8).toString('hex').toUpperCase()}`;
    const folder = this.codeFolder();
    const memoryLimitInMB = String(properties.MemorySize ?? 128);
    const logGroupName = properties.LoggingConfig?.LogGroup ?? `/aws/lambda/${name}`;
    const instance = new Instance(context, {
      timeoutMs: this.timeoutSeconds * 1000,
      onLine: (stream, line) => this.#log(stream, line),
      env: {
        ...properties.Environment?.Variables,
        ...offlineEnvironment(context.endpoint),
        AWS_ACCESS_KEY_ID: accessKeyId,
        AWS_REGION: stack.region,
        AWS_DEFAULT_REGION: stack.region,
        // Keeps the developer's own profile, with its endpoints and retry settings, away from the function.
        AWS_CONFIG_FILE: `${folder}/.aws/config`,
        AWS_SHARED_CREDENTIALS_FILE: `${folder}/.aws/credentials`,
        AWS_EXECUTION_ENV: `AWS_Lambda_${properties.Runtime}`,
        AWS_LAMBDA_FUNCTION_NAME: name,
        AWS_LAMBDA_FUNCTION_VERSION: this.version,
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: memoryLimitInMB,
        AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand',
        AWS_LAMBDA_LOG_GROUP_NAME: logGroupName,
        AWS_LAMBDA_LOG_STREAM_NAME: accessKeyId,
        LAMBDA_TASK_ROOT: folder,
        _HANDLER: properties.Handler,
      },
      workerData: {
        folder,
        handlerName: properties.Handler,
        runtime: properties.Runtime,
        context: {
          functionName: name,
          functionVersion: this.version,
          invokedFunctionArn: arn,
          memoryLimitInMB,
          logGroupName,
          logStreamName: accessKeyId,
          callbackWaitsForEmptyEventLoop: true,
        },
      },
    });
    callers.set(accessKeyId, {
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

  #log(stream: 'stdout' | 'stderr', line: string): void {
    const { metrics, clock } = this.host.context;
    metrics.extract(line);
    this.host.onLog({ path: this.resource.path, stream, line, timestamp: clock.now() });
  }
}
