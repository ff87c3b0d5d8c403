import { urlOf } from './http-apis/endpoints.js';
import { offlineEnvironment } from './offline.js';
import type { Runtime } from './runtime.js';
import type { LocalAws } from './types.js';

/** The runtime as a test sees it. `update` and `stop` are `startLocal`'s, which owns the sources and the server. */
export function viewOf(runtime: Runtime, lifecycle: Pick<LocalAws, 'update' | 'stop'>): LocalAws {
  const { endpoint, region, clock, activity, metrics, journal, services } = runtime;
  const requireRunning = (): void => {
    if (activity.stopped) throw new Error('The local runtime has stopped. Call startLocal again.');
  };
  /** Keeps the entries of one function, or of all. */
  const ofFunction = <T extends { path: string }>(entries: T[], functionPath: string | undefined): T[] => {
    const wanted = functionPath === undefined ? undefined : runtime.function(functionPath).resource.path;
    return entries.filter(({ path }) => wanted === undefined || path === wanted);
  };

  return {
    stop: lifecycle.stop,
    clientConfig: { endpoint, region, credentials: { accessKeyId: 'local', secretAccessKey: 'local' } },
    environment: { ...offlineEnvironment(endpoint), AWS_REGION: region, AWS_DEFAULT_REGION: region },
    faults: runtime.faults,
    calls: journal.calls.entries,
    events: journal.events.entries,
    now: () => clock.now(),
    metrics: (filter) => metrics.find(filter),
    alarms: () => services.alarms.evaluate(),
    logs: (functionPath) => ofFunction(journal.logs.entries, functionPath).map(({ line }) => line),
    errors: (functionPath) => ofFunction(journal.errors.entries, functionPath),

    get outputs() {
      return runtime.deployment.outputs;
    },

    get inert() {
      return runtime.deployment.inert;
    },

    deliveries(pathOrArn) {
      const outside = pathOrArn === undefined || pathOrArn.startsWith('arn:');
      const wanted = outside
        ? pathOrArn && (runtime.deployment.byArn(pathOrArn)?.path ?? pathOrArn)
        : runtime.deployment.find(pathOrArn).path;
      return journal.deliveries.entries.filter(({ source, target }) => [undefined, source, target].includes(wanted));
    },

    resource(path) {
      const resource = runtime.deployment.find(path);
      const url = urlOf(runtime.deployment, resource);
      return { type: resource.type, name: resource.name, arn: resource.arn, ...(url && { url }) };
    },

    async invoke(functionPath, payload = {}) {
      requireRunning();
      return runtime.invoke(runtime.function(functionPath), payload);
    },

    emit(event, busPath) {
      requireRunning();
      services.events.emit(event, busPath && runtime.deployment.find(busPath, 'AWS::Events::EventBus').arn);
    },

    async update(assembly) {
      requireRunning();
      await lifecycle.update(assembly);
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

    onEvent(listener) {
      journal.events.listeners.add(listener);
      return () => void journal.events.listeners.delete(listener);
    },
  };
}
