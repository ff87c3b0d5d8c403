import { Activity } from './activity.js';
import { Clock } from './clock.js';
import { readAssembly, type Stack } from './cloudformation/assembly.js';
import { Deployment } from './cloudformation/deployment.js';
import { evaluateAlarm } from './cloudwatch/alarms.js';
import { Metrics } from './cloudwatch/metrics.js';
import { FauxqsThread } from './fauxqs/thread.js';
import { LoopbackServer } from './http.js';
import type { FunctionError } from './lambda/instance.js';
import { offlineEnvironment } from './offline.js';
import { Runtime } from './runtime.js';
import type { Context } from './service.js';
import type { LocalAws, LocalEvent, LocalLogLine, LocalOptions } from './types.js';
import { append, type Json } from './wire.js';

const MAX_EVENTS = 20_000;
const MAX_LOG_LINES = 50_000;

function readStacks(options: LocalOptions): [Stack, ...Stack[]] {
  const { assembly, app } = options ?? {};
  if (app ? assembly !== undefined || typeof app.synth !== 'function' : typeof assembly !== 'string') {
    throw new TypeError("startLocal needs either { assembly: 'cdk.out' } or { app }, a CDK App.");
  }
  const [first, ...others] = readAssembly(assembly ?? (app?.synth().directory as string));
  if (!first) throw new Error('The assembly has no stacks. Add one to the app.');
  return [first, ...others];
}

function invocationError(path: string, cause: FunctionError): Error {
  const error = new Error(`${path} failed: ${cause.errorMessage}`, { cause });
  error.name = cause.errorType;
  return error;
}

/**
 * Runs synthesized CDK stacks on this machine: the real function bundles, on embedded engines, behind one endpoint.
 * It needs the optional peers `dynalite` and `fauxqs`, and no AWS account.
 *
 * @example
 * ```ts
 * import assert from 'node:assert';
 * import { startLocal } from 'dynamodb-outbox/testing';
 *
 * const aws = await startLocal({ assembly: 'cdk.out', conflicts: true });
 * try {
 *   await aws.invoke('Shop/PlaceOrder', { orderId: '1', totalMinor: 500 });
 *   await aws.settle();
 *   assert(aws.events.some((event) => event['detail-type'] === 'order.placed'));
 * } finally {
 *   await aws.stop();
 * }
 * ```
 */
export async function startLocal(options: LocalOptions): Promise<LocalAws> {
  const stacks = readStacks(options);
  const clock = new Clock();
  const activity = new Activity(clock);
  const closers: (() => Promise<void>)[] = [];
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    activity.stop();
    stopping ??= Promise.all(closers.map((close) => close())).then(() => {});
    return stopping;
  };
  const listen = async (port?: number): Promise<LoopbackServer> => {
    const server = new LoopbackServer();
    await server.listen(port);
    closers.push(() => server.close());
    return server;
  };

  try {
    const server = await listen(options.port);
    const [{ account, region }] = stacks;
    const context = {
      endpoint: server.url,
      account,
      region,
      clock,
      activity,
      metrics: new Metrics(clock),
      conflicts: options.conflicts ?? false,
    };
    const fauxqs = new FauxqsThread(context);
    closers.push(() => fauxqs.stop());

    // A function URL has a port of its own, so that its paths start at the root as they do on AWS.
    const urlServers = new Map<string, LoopbackServer>();
    for (const stack of stacks) {
      for (const [logicalId, { Type }] of Object.entries<Json>(stack.template.Resources ?? {})) {
        if (Type === 'AWS::Lambda::Url') urlServers.set(`${stack.name}/${logicalId}`, await listen());
      }
    }
    const deployment = new Deployment(stacks, {
      endpoint: server.url,
      ignoreResourceTypes: options.ignoreResourceTypes ?? [],
      functionUrl: (stack, logicalId) => urlServers.get(`${stack.name}/${logicalId}`)?.url.concat('/'),
    });

    const { runtime, aws } = assemble(context, deployment, fauxqs, options);
    closers.push(() => runtime.stop());
    await runtime.start([...urlServers.values()]);
    server.handler = runtime.gateway.serve;
    return { ...aws, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function assemble(
  context: Context,
  deployment: Deployment,
  fauxqs: FauxqsThread,
  options: LocalOptions,
): { runtime: Runtime; aws: Omit<LocalAws, 'stop'> } {
  const { endpoint, region, clock, activity, metrics } = context;
  const events: LocalEvent[] = [];
  const logs: LocalLogLine[] = [];
  const listeners = new Set<(event: LocalEvent) => void>();
  const runtime = new Runtime(context, deployment, fauxqs, {
    onLog(entry) {
      append(logs, entry, MAX_LOG_LINES);
      activity.notify(options.onLog, entry);
    },
    onEvent(event) {
      append(events, event, MAX_EVENTS);
      for (const listener of [options.onEvent, ...listeners]) activity.notify(listener, event);
    },
  });
  const requireRunning = (): void => {
    if (activity.stopped) throw new Error('The local runtime has stopped. Call startLocal again.');
  };

  const aws: Omit<LocalAws, 'stop'> = {
    clientConfig: { endpoint, region, credentials: { accessKeyId: 'local', secretAccessKey: 'local' } },
    environment: { ...offlineEnvironment(endpoint), AWS_REGION: region, AWS_DEFAULT_REGION: region },
    outputs: deployment.outputs,
    faults: runtime.faults,
    calls: runtime.gateway.calls,
    events,
    now: () => clock.now(),
    metrics: (filter) => metrics.find(filter),
    alarms: () =>
      deployment.ofType('AWS::CloudWatch::Alarm').map((alarm) => evaluateAlarm(alarm, metrics, clock.now())),

    async invoke(functionPath, payload = {}) {
      requireRunning();
      const target = runtime.function(functionPath);
      const outcome = await activity.track(target.invoke(JSON.stringify(payload)));
      if (outcome.error) throw invocationError(target.resource.path, outcome.error);
      return JSON.parse(outcome.payload);
    },

    resource(path) {
      const { type, name, arn, url: own } = deployment.find(path);
      const url = own ?? deployment.ofType('AWS::Lambda::Url').find((candidate) => candidate.arn === arn)?.url;
      return { type, name, arn, ...(url && { url }) };
    },

    async settle() {
      requireRunning();
      await runtime.settle();
    },

    async advanceTime(ms, { step = ms } = {}) {
      requireRunning();
      if (!Number.isFinite(ms) || ms < 0) throw new RangeError(`advanceTime needs milliseconds from 0 up; got ${ms}.`);
      if (ms > 0 && !(step > 0)) throw new RangeError(`advanceTime needs a step above 0 ms; got ${step}.`);
      await runtime.settle();
      for (let left = ms; left > 0; left -= step) await runtime.jump(Math.min(left, step));
    },

    logs(functionPath) {
      const wanted = functionPath === undefined ? undefined : runtime.function(functionPath).resource.path;
      return logs.filter(({ path }) => wanted === undefined || path === wanted).map(({ line }) => line);
    },

    onEvent(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
  return { runtime, aws };
}
