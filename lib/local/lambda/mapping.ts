import type { Resource } from '../cloudformation/deployment.js';
import { compilePattern } from '../events/pattern.js';
import type { Context } from '../service.js';
import { type Json, tryParse } from '../wire.js';
import type { LambdaFunction } from './function.js';
import type { Outcome } from './outcome.js';

/** What the stream and queue pollers share. */
export abstract class Mapping {
  enabled: boolean;
  #filters: ((record: Json) => boolean)[];
  #closed = false;
  #windowOpenedAt: number | undefined;
  #turn: Promise<void> = Promise.resolve();
  #queued = false;

  protected constructor(
    protected readonly context: Context,
    public resource: Resource,
    public target: LambdaFunction,
    private readonly defaultBatchSize: number,
  ) {
    const { Enabled, FilterCriteria } = resource.properties;
    this.enabled = String(Enabled) !== 'false';
    this.#filters = (FilterCriteria?.Filters ?? []).map(({ Pattern }: Json) => compilePattern(JSON.parse(Pattern)));
  }

  get batchSize(): number {
    return Number(this.resource.properties.BatchSize ?? this.defaultBatchSize);
  }

  /** Whether a mapping of a new deployment is this one, on the same source. */
  continuesAs({ resource }: Mapping): boolean {
    return (
      resource.name === this.resource.name &&
      resource.properties.EventSourceArn === this.resource.properties.EventSourceArn
    );
  }

  /** Takes the settings and the function of a new deployment. A pause lasts, unless the template changes `Enabled`. */
  adopt(fresh: Mapping): this {
    if (fresh.resource.properties.Enabled !== this.resource.properties.Enabled) this.enabled = fresh.enabled;
    this.resource = fresh.resource;
    this.target = fresh.target;
    this.#filters = fresh.#filters;
    return this;
  }

  /** Called when its deployment takes effect. */
  open(): this {
    return this;
  }

  close(): void {
    this.#closed = true;
  }

  /** Ends the backoff of what has failed, and counts it. */
  abstract retryNow(): Promise<number> | number;

  /** Starts whatever batches are ready. It resolves once they are tracked, not once they have run. */
  poll(): Promise<void> {
    if (!this.#queued) {
      this.#queued = true;
      this.#turn = this.#turn
        .then(() => {
          this.#queued = false;
          return this.active ? this.startBatches() : undefined;
        })
        .catch((error) => this.context.activity.fail(error));
    }
    return this.#turn;
  }

  /** An idle poller still reports, which is what makes its silence a sign of failure. */
  sample(): void {
    if (this.enabled) this.count('PolledEventCount', 0);
  }

  protected abstract startBatches(): Promise<void> | void;

  protected get active(): boolean {
    return this.enabled && !this.#closed && !this.context.activity.stopped;
  }

  protected get filtered(): boolean {
    return this.#filters.length > 0;
  }

  protected accepts(record: Json): boolean {
    return !this.filtered || this.#filters.some((filter) => filter(record));
  }

  /** Whether a batch that is not full may go. */
  protected get windowClosed(): boolean {
    const { activity, clock } = this.context;
    const windowMs = Number(this.resource.properties.MaximumBatchingWindowInSeconds ?? 0) * 1000;
    return activity.settling || clock.now() >= (this.#windowOpenedAt ?? clock.now()) + windowMs;
  }

  /** The window opens when records are first left waiting. */
  protected leftWaiting(any: boolean): void {
    this.#windowOpenedAt = any ? (this.#windowOpenedAt ?? this.context.clock.now()) : undefined;
  }

  /** Lambda checks the role when a mapping is created, so a missing grant fails the deployment. */
  protected requirePermissions(actions: string[], resource: string): void {
    const missing = actions.filter((action) => !this.target.allows({ action, resource }));
    if (missing.length > 0) {
      throw new Error(`the role of ${this.target.resource.path} needs ${missing.join(', ')} on ${resource}`);
    }
  }

  /** The ids that a function reported as failed, or `all` if it threw or its answer is malformed. */
  protected failures(outcome: Outcome, ids: string[]): Set<string> | 'all' {
    if (outcome.error) return 'all';
    if (!this.resource.properties.FunctionResponseTypes?.includes('ReportBatchItemFailures')) return new Set();
    const response = tryParse(outcome.payload) ?? {};
    const reported = response.batchItemFailures ?? [];
    if (typeof response !== 'object' || !Array.isArray(reported)) return 'all';
    const failed = reported.map((failure) => failure?.itemIdentifier);
    return failed.every((id) => ids.includes(id)) ? new Set(failed) : 'all';
  }

  protected count(metric: string, value: number): void {
    if (!this.resource.properties.MetricsConfig?.Metrics?.includes('EventCount')) return;
    this.context.metrics.put('AWS/Lambda', metric, { EventSourceMappingUUID: this.resource.name }, value);
  }
}

/** Lambda's payload, from records that are already JSON. */
export function batchPayload(records: { json: string }[]): string {
  return `{"Records":[${records.map(({ json }) => json).join(',')}]}`;
}
