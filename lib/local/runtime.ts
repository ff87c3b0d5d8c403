import { Activity } from './activity.js';
import { Clock } from './clock.js';
import type { Stack } from './cloudformation/assembly.js';
import { CustomResources } from './cloudformation/custom-resources.js';
import { Deployment, type Resource } from './cloudformation/deployment.js';
import { isCustom } from './cloudformation/identities.js';
import { refuseTakenParameters } from './cloudformation/removal.js';
import { Metrics } from './cloudwatch/metrics.js';
import { faultTargets } from './fault-targets.js';
import { Faults } from './faults.js';
import { FauxqsThread } from './fauxqs/thread.js';
import { OPTION_ADVICE, refuseInert } from './inert.js';
import { Journal } from './journal.js';
import type { LambdaFunction } from './lambda/function.js';
import { findEngine } from './packages.js';
import type { Context } from './service.js';
import { createServices, type Services } from './services.js';
import type { Advice, LocalOptions, SourceHooks } from './types.js';
import type { Json } from './wire.js';

/** How often the passing of real time is noticed: a schedule, a visibility timeout, the end of a backoff. */
const TICK_MS = 100;
const HOUSEKEEPING_MS = 60_000;
const FUNCTION_TYPES = ['AWS::Lambda::Function', 'AWS::Lambda::Alias', 'AWS::Lambda::Version'];

/** Puts templates into effect on the services, and keeps them moving. */
export class Runtime implements Context {
  readonly clock = new Clock();
  readonly activity = new Activity(this.clock);
  readonly metrics = new Metrics(this.clock);
  readonly account: string;
  readonly region: string;
  readonly conflicts: boolean;
  readonly advice: Advice;
  readonly sources: SourceHooks | undefined;
  readonly journal: Journal;
  readonly faults: Faults;
  readonly services: Services;
  deployment: Deployment;
  readonly #fauxqs: FauxqsThread;
  readonly #customResources: CustomResources;
  #ticker: NodeJS.Timeout | undefined;
  #housekeepingAt = this.clock.now() + HOUSEKEEPING_MS;

  constructor(
    readonly endpoint: string,
    { account, region }: Stack,
    private readonly options: LocalOptions,
  ) {
    this.account = account;
    this.region = region;
    this.conflicts = options.conflicts ?? false;
    this.advice = options.advice ?? OPTION_ADVICE;
    this.sources = options.sources;
    this.journal = new Journal(this.activity, options);
    this.faults = new Faults(
      faultTargets(
        (path) => this.function(path).resource,
        () => this.services,
      ),
    );
    this.#customResources = new CustomResources(Object.keys(options.functions ?? {}));
    this.deployment = this.#resolve([], new Map());
    // Looked for before the thread starts, which nothing would stop if this threw.
    findEngine('dynalite');
    this.#fauxqs = new FauxqsThread(this);
    this.services = createServices(this, this.#fauxqs, this.faults, options);
  }

  /** Starts the stacks, or changes to them from those that run. */
  async deploy(stacks: readonly Stack[]): Promise<void> {
    const urls = await this.services.endpoints.open(stacks);
    // What a custom resource returns can be part of any other resource, so each one is followed by a new pass.
    do this.#apply(this.#resolve(stacks, urls));
    while (await this.#customResources.runNext(this.deployment, this.#runProvider));
    await this.#sample();
    if (!this.activity.stopped) this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
  }

  function(path: string): LambdaFunction {
    const resource = this.deployment.find(path, ...FUNCTION_TYPES);
    const why = this.deployment.whyInert(resource);
    if (why) throw new Error(why);
    return this.services.functions.find(resource.arn);
  }

  async invoke(target: LambdaFunction, payload: unknown): Promise<Json> {
    const { error: cause, payload: result } = await this.activity.track(target.invoke(JSON.stringify(payload)));
    if (!cause) return JSON.parse(result);
    const error = new Error(`${target.resource.path} failed: ${cause.errorMessage}`, { cause });
    throw Object.assign(error, { name: cause.errorType });
  }

  settle(): Promise<void> {
    return this.activity.settle(() => this.#poll());
  }

  /** Gauges are sampled last, so that they show what the jump left behind and not what it merely uncovered. */
  async jump(ms: number): Promise<void> {
    this.clock.jump(ms);
    this.#housekeepingAt = this.clock.now() + HOUSEKEEPING_MS;
    await this.#expireMessages();
    await this.settle();
    // TTL is late on AWS too. Going first, it would take items that the schedules which the jump skipped would have seen.
    if (this.services.dynamodb.expireItems() > 0) await this.settle();
    await this.#sample();
  }

  /** Ends the backoffs of failed messages, stream batches and asynchronous invocations, and counts them. */
  async retryNow(): Promise<number> {
    const { mappings, functions } = this.services;
    const counts = await Promise.all(mappings.all.map((mapping) => mapping.retryNow()));
    return counts.reduce((total, count) => total + count, functions.retryNow());
  }

  async stop(): Promise<void> {
    this.activity.stop();
    clearInterval(this.#ticker);
    await Promise.all([this.services.functions.stop(), this.services.endpoints.close(), this.#fauxqs.stop()]);
  }

  #resolve(stacks: readonly Stack[], urls: Map<string, string>): Deployment {
    const { ignoreResourceTypes = [], values = {} } = this.options;
    const { endpoint, advice } = this;
    return new Deployment(stacks, {
      endpoint,
      advice,
      ignoreResourceTypes,
      values,
      urls,
      customResults: this.#customResources.results,
    });
  }

  /** Takes no turn of the event loop, so that no request meets half of a deployment. */
  #apply(deployment: Deployment): void {
    const customTypes = deployment.resources.map(({ type }) => type).filter(isCustom);
    for (const path of Object.keys(this.options.functions ?? {}))
      deployment.find(path, 'AWS::Lambda::Function', ...customTypes);
    refuseTakenParameters(deployment, this.deployment);
    const changes = this.services.deployed.map((part) => part.prepare(deployment));
    // A stand-in that is yet to run may supply what is missing.
    if (this.options.strict && this.#customResources.dueIn(deployment).length === 0) refuseInert(deployment.inert);
    this.deployment = deployment;
    for (const change of changes) change();
  }

  readonly #runProvider = async (path: string, resource: Resource, event: Json): Promise<Json> => {
    const provider = this.services.functions.create(this.deployment, resource, path);
    return this.invoke(provider, event).finally(() => provider.stop());
  };

  #poll(): Promise<unknown> {
    // On a slow machine a settle would never end if the minutes that it takes started more work.
    this.clock.runDue(this.activity.horizon);
    return this.services.mappings.poll();
  }

  #tick(): void {
    const { clock, activity } = this;
    if (clock.now() >= this.#housekeepingAt) {
      this.#housekeepingAt = clock.now() + HOUSEKEEPING_MS - TICK_MS;
      this.services.dynamodb.expireItems();
      activity.background(this.#expireMessages().then(() => this.#sample()));
    }
    void this.#poll();
  }

  #expireMessages(): Promise<void> {
    this.services.dynamodb.trimStreams();
    return this.#fauxqs.queues.expire();
  }

  #sample(): Promise<void> {
    for (const mapping of this.services.mappings.all) mapping.sample();
    return this.services.sqs.sample();
  }
}
