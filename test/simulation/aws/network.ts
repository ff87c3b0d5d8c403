import { MINUTE, SECOND } from '../../../lib/base/time.js';
import { type Json, ServiceError } from '../../../lib/local/wire.js';
import { fromWire, toWire } from '../../support/binary.js';
import type { Process } from '../core/process.js';
import type { ServiceName } from '../core/scenario.js';
import type { World } from '../core/world.js';
import { describeRequest } from './describe.js';

export interface Service {
  call(action: string, input: Json, caller: Process): Json;
}

const SDK_ATTEMPTS = 3;
/** Past a lease, a visibility timeout, and the ten minutes of a request token. */
const LONGEST_STALL_MS = 20 * MINUTE;
/** A sweep is a hundred queries, and at the full rate hardly one would end. Calls to the provider are few. */
const FAULT_WEIGHTS: Record<string, number> = { Query: 0.04, Charge: 5 };
/** A fence matters only when the write behind it comes late, so those writes are late far more often. */
const LATE_WEIGHTS: Record<string, number> = { UpdateItem: 15 };

const throttled = () => new ServiceError('ThrottlingException', 'Rate exceeded');
const serverError = () => new ServiceError('InternalServerError', 'Internal server error', 500);
const socketError = (code: string) => Object.assign(new Error(code), { code });
const OUTAGES: (() => Error | undefined)[] = [
  throttled,
  serverError,
  () => socketError('ECONNREFUSED'),
  () => new ServiceError('AccessDeniedException', 'Not authorized'),
  () => undefined,
];

/** As the SDK's deserializer would throw it. */
export function toSdkError(error: Error): Error {
  if (!(error instanceof ServiceError)) return error;
  const $fault = error.status >= 500 ? 'server' : 'client';
  return Object.assign(error, error.fields, { $fault, $metadata: { httpStatusCode: error.status } });
}

function sdkWouldRetry({ name, code, $fault }: Json): boolean {
  return code !== undefined || $fault === 'server' || /^(Throttling|TransactionInProgress)/.test(name);
}

/** Carries each request to its service and each answer back, and is where most faults happen. */
export class Network {
  readonly #outages = new Map<ServiceName, { until: number; error: () => Error | undefined }>();
  /** The tokens of transactions that are late on their way. */
  readonly #lateTokens = new Set<string>();
  /** How many more of a process's requests will be throttled. */
  readonly #spells = new WeakMap<Process, number>();

  /** `longestWay` gives the most time that a process's request may take to arrive. */
  constructor(
    private readonly world: World,
    private readonly services: Record<ServiceName, Service>,
    private readonly longestWay: (process: Process) => number = () => Infinity,
  ) {}

  startOutage(service: ServiceName, duration: number): void {
    const { world } = this;
    world.count('outage');
    world.log?.(`${service} is down for ${duration} ms`);
    this.#outages.set(service, { until: world.now + duration, error: world.random.pick(OUTAGES) });
  }

  /** Stands in for an SDK client. With several attempts it retries unseen, and reports only the last error. */
  client(process: Process, service: ServiceName, maxAttempts = SDK_ATTEMPTS) {
    const send = async (command: Json, options?: { abortSignal?: AbortSignal }) => {
      const action = command.constructor.name.replace(/Command$/, '');
      const once = () => this.send(process, service, action, command.input);
      if (maxAttempts === 1) return once();
      // A command's own middleware runs inside the SDK's retry loop.
      const attempt = action === 'TransactWriteItems' ? command.middlewareStack.resolve(once, {}) : once;
      for (let attempts = 1; ; attempts++) {
        try {
          return await attempt({ input: command.input });
        } catch (error) {
          error.$metadata = { ...error.$metadata, attempts };
          if (attempts === maxAttempts || !sdkWouldRetry(error)) throw error;
        }
        this.world.reach('hidden SDK retry');
        await process.system.sleep(this.world.random.between(0, 100 * 2 ** attempts));
        if (options?.abortSignal?.aborted) throw Object.assign(new Error('Request aborted'), { name: 'AbortError' });
      }
    };
    return { send };
  }

  /** The options of a writer or a consumer: as often its own DynamoDB client as a caller's. */
  clientOptions(process: Process) {
    const connect = (maxAttempts?: number) => this.client(process, 'dynamodb', maxAttempts);
    const dynamodb = this.world.random.chance(0.5) ? { client: connect() } : { clientConfig: { connect } as object };
    return { ...dynamodb, s3Client: this.client(process, 's3'), clock: process.system };
  }

  operatorClients(process: Process) {
    const to = (service: ServiceName) => this.client(process, service);
    return { dynamodb: to('dynamodb'), sqs: to('sqs'), eventBridge: to('bus'), lambda: to('lambda'), s3: to('s3') };
  }

  /** One attempt. It may never be answered, and may take effect long after its sender gave up or died. */
  send(process: Process, service: ServiceName, action: string, input: Json): Promise<Json> {
    const { world } = this;
    const { random, scheduler } = world;
    const weight = FAULT_WEIGHTS[action] ?? 1;
    const stall = () => random.scale(SECOND, LONGEST_STALL_MS);
    const log =
      world.log && ((what: string) => world.log?.(`${process.name} ${describeRequest(action, input)}: ${what}`));

    return new Promise((resolve, reject) => {
      const fail = (error: Error) => process.system.setTimer(() => reject(toSdkError(error)), world.latency());
      const arrive = async () => {
        const refusal = this.#refusal(process, service, input, weight);
        if (refusal) {
          log?.(refusal.error ? `turned away (${refusal.error.message})` : 'request lost');
          if (refusal.error && refusal.error.name !== 'AccessDeniedException') process.setbacks++;
          else process.hindered = true;
          return refusal.error && fail(refusal.error);
        }
        let output: Json;
        let error: ServiceError | undefined;
        try {
          const hasItems = service === 'dynamodb' && action !== 'Query';
          output = await this.services[service].call(action, hasItems ? toWire(input) : input, process);
          if (hasItems) output = fromWire(output);
        } catch (thrown) {
          if (!(thrown instanceof ServiceError)) throw thrown;
          error = Object.assign(thrown, { fields: fromWire(thrown.fields) });
        }
        if (action !== 'Query' || output?.Count > 0)
          log?.(error ? `${error.name} ${/\[.*/.exec(error.message) ?? ''}` : 'ok');
        if (world.strikes('crashAfterCall', weight)) return process.kill('crashes');
        if (world.strikes('pause', weight)) process.pause(stall());
        if (world.strikes('responseLost', weight)) {
          log?.('response lost');
          process.hindered = true;
          // Faults come together, and a run of clear refusals is what hides the attempt that landed.
          if (world.strikes('throttledAfterLoss')) this.#spells.set(process, random.between(1, 4));
          if (random.chance(0.7)) fail(random.chance(0.5) ? socketError('ECONNRESET') : serverError());
        } else if (error) fail(error);
        else process.system.setTimer(() => resolve(output), world.latency());
      };

      if (process.dead) return;
      if (world.strikes('crashBeforeCall', weight)) return process.kill('crashes');
      // Paused after its last look at the clock, so the request leaves when it wakes.
      if (world.strikes('pause', weight)) process.pause(stall());
      let delay = Math.max(0, process.pausedUntil - world.now) + world.latency();
      if (world.strikes('requestLate', LATE_WEIGHTS[action] ?? weight)) {
        delay += stall();
        process.hindered = true;
        log?.(`will arrive in ${delay} ms`);
        const token = input.ClientRequestToken;
        if (token && random.chance(0.5)) {
          this.#lateTokens.add(token);
          scheduler.after(delay, () => this.#lateTokens.delete(token));
        }
      }
      scheduler.after(Math.min(delay, this.longestWay(process)), arrive);
    });
  }

  /** Why a request does not reach its service. With no `error`, its sender hears nothing. */
  #refusal(process: Process, service: ServiceName, input: Json, weight: number): { error?: Error } | undefined {
    const { world } = this;
    const outage = this.#outages.get(service);
    if (world.stormy && outage && outage.until > world.now) return { error: outage.error() };
    if (this.#lateTokens.has(input.ClientRequestToken)) {
      return { error: new ServiceError('TransactionInProgressException', 'The transaction is in progress') };
    }
    const spell = this.#spells.get(process) ?? 0;
    if (world.stormy && spell > 0) {
      this.#spells.set(process, spell - 1);
      return { error: throttled() };
    }
    if (world.strikes('requestLost', weight)) return {};
    if (world.strikes('throttle', weight)) return { error: throttled() };
    return world.strikes('serverError', weight) ? { error: serverError() } : undefined;
  }
}
