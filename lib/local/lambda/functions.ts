import { isDeepStrictEqual } from 'node:util';
import { shorten } from '../cloudformation/assembly.js';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { functionName } from '../cloudformation/identities.js';
import type { Gateway } from '../gateway.js';
import type { Context, Deployed } from '../service.js';
import type { LocalHandler } from '../types.js';
import { ServiceError } from '../wire.js';
import { type InvokeOptions, LambdaFunction } from './function.js';

const ASYNC_RETRY_MS = 60_000;
const NOT_SENT = 'it runs, but its asynchronous invocations are not sent on to a destination or a dead-letter queue';

/** The functions, with their versions and aliases. Each deployment replaces them all, and so loads their code anew. */
export class Functions implements Deployed {
  readonly #standIns: Map<string, LocalHandler>;
  readonly #byDeployment = new WeakMap<Deployment, Map<string, LambdaFunction>>();
  #current: LambdaFunction[] = [];
  /** Those in effect, and those that are still finishing their invocations. */
  readonly #live = new Set<LambdaFunction>();
  /** Asynchronous invocations that wait to be tried again. */
  readonly #retries = new Set<() => void>();
  /** By ARN, each function's properties and when they last changed. */
  readonly #revisions = new Map<string, { readonly properties: unknown; readonly at: number }>();

  constructor(
    private readonly context: Context,
    private readonly gateway: Gateway,
    standIns: Readonly<Record<string, LocalHandler>>,
  ) {
    this.#standIns = new Map(Object.entries(standIns).map(([path, handler]) => [shorten(path), handler]));
  }

  prepare(deployment: Deployment): () => void {
    const functions = new Map<string, LambdaFunction>();
    this.#byDeployment.set(deployment, functions);
    const add = (made: LambdaFunction): unknown => functions.set(functionName(made.resource.arn), made);
    deployment.build('AWS::Lambda::Function', (resource) => {
      add(this.create(deployment, resource, resource.path));
      if (resource.properties.DeadLetterConfig) deployment.note(resource, NOT_SENT);
    });
    for (const type of ['AWS::Lambda::Version', 'AWS::Lambda::Alias']) {
      deployment.build(type, ({ name, arn, properties }) =>
        add(this.planned(deployment, properties.FunctionName).qualified(arn, properties.FunctionVersion ?? name)),
      );
    }
    deployment.build('AWS::Lambda::EventInvokeConfig', ({ properties }) => {
      const target = this.planned(deployment, `${properties.FunctionName}:${properties.Qualifier}`);
      target.asyncRetries = Number(properties.MaximumRetryAttempts ?? 2);
      if (properties.DestinationConfig) deployment.note(target.resource, NOT_SENT);
    });
    // Before any of the deployment's queues is made.
    const now = this.context.clock.now();
    return () => {
      void this.#retire(this.#current);
      this.#current = [...functions.values()];
      for (const each of this.#current) {
        this.#live.add(each);
        this.#revise(each.resource, now);
      }
    };
  }

  modifiedAt({ arn }: Resource): number {
    return this.#revisions.get(arn)?.at as number;
  }

  /** Makes a function that runs the stand-in given for `path`, or else the resource's own code. */
  create(deployment: Deployment, resource: Resource, path: string): LambdaFunction {
    const { context, gateway } = this;
    return new LambdaFunction(resource, { context, deployment, gateway }, this.#standIns.get(path));
  }

  /** A function of a deployment that is being prepared. What depends on one that does not run is inert too. */
  planned(deployment: Deployment, nameOrArn: string): LambdaFunction {
    const name = functionName(nameOrArn);
    const found = this.#byDeployment.get(deployment)?.get(name);
    if (found) return found;
    const declared = deployment.resources.find(({ arn }) => arn.endsWith(`:function:${name}`));
    throw deployment.lacks('function', declared?.arn ?? nameOrArn);
  }

  find(nameOrArn: string, qualifier?: string): LambdaFunction {
    const name = functionName(qualifier ? `${nameOrArn}:${qualifier}` : nameOrArn);
    const found = this.#lookUp(name);
    if (found) return found;
    throw new ServiceError('ResourceNotFoundException', `Function not found: ${name}`, 404);
  }

  /** Retries a failure after one minute and then two, as Lambda does, on the code that is in effect by then. */
  invokeAsync(arn: string, payload: string, options: InvokeOptions, retries = 0): void {
    const { activity, clock } = this.context;
    const target = this.#lookUp(functionName(arn));
    if (!target || target.throttled) return;
    // Runs that take longer than their period would pile up. The one that waits does for both.
    if (options.schedule && target.hasWaiting(options.schedule)) return;
    const attempt = target.invoke(payload, options).then(({ error }) => {
      if (!error || retries >= target.asyncRetries) return;
      const retry = (): void => {
        if (this.#retries.delete(retry)) this.invokeAsync(arn, payload, options, retries + 1);
      };
      this.#retries.add(retry);
      clock.at(clock.now() + ASYNC_RETRY_MS * (retries + 1), retry);
    });
    activity.background(attempt);
  }

  /** Ends the waits of failed asynchronous invocations, and counts them. */
  retryNow(): number {
    return [...this.#retries].map((retry) => retry()).length;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#live].map((each) => each.stop()));
  }

  #revise({ arn, properties }: Resource, now: number): void {
    const last = this.#revisions.get(arn);
    if (isDeepStrictEqual(last?.properties, properties)) return;
    // A queue's creation is known in whole seconds, and a function that was made with it must not seem later.
    this.#revisions.set(arn, { properties, at: last ? now : now - (now % 1000) });
  }

  #lookUp(name: string): LambdaFunction | undefined {
    return this.#byDeployment.get(this.context.deployment)?.get(name);
  }

  /** All together, since a function and its aliases share a folder. */
  async #retire(old: LambdaFunction[]): Promise<void> {
    await Promise.all(old.map((each) => each.drained()));
    await Promise.all(old.map((each) => each.stop()));
    for (const each of old) this.#live.delete(each);
  }
}
