import { subscribe } from 'node:diagnostics_channel';
import { existsSync } from 'node:fs';
import Module from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { shiftDate } from '../clock.js';
import type { Json } from '../wire.js';
import { DirectClients } from './direct-clients.js';
import { describeError, wholeError } from './outcome.js';
import { failingOnRead } from './unknown-variables.js';

const { task, opt, handlerName, runtime, clock, context, unknown } = workerData;
const port = parentPort as MessagePort;
shiftDate(clock);

// Output shares the port with results, so an invocation's lines are all in before its result.
for (const stream of ['stdout', 'stderr'] as const) {
  process[stream].write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    port.postMessage({ stream, text: typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString() });
    const done = rest.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return true;
  };
}

// A consumer catches its handlers' errors, and logs no message that could quote a payload.
subscribe('dynamodb-outbox:failure', ({ error, eventId }: Json) =>
  port.postMessage({ failure: { whole: wholeError(error), eventId } }),
);

const clients = new DirectClients((message) => port.postMessage(message));
port.on('message', ({ answers }) => answers && clients.receive(answers));

process.env = failingOnRead(process.env, unknown);
// A thread cannot change its folder. This at least reaches the paths that code builds.
process.cwd = () => task;

// Code names a layer's files by their place under /opt, with `require` or with `import`.
if (opt) {
  const loader = Module as Json;
  const resolveFilename = loader._resolveFilename;
  loader._resolveFilename = (request: string, ...rest: unknown[]) =>
    resolveFilename(
      request.replace(/^\/opt(?=\/)/, () => opt),
      ...rest,
    );
  const url = JSON.stringify(pathToFileURL(opt).href);
  const hook = `export const resolve = (name, context, next) => next(name.startsWith('/opt/') ? ${url} + name.slice(4) : name, context);`;
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);
}

function runtimeError(name: string, message: string): Error {
  return Object.assign(new Error(message), { name: `Runtime.${name}` });
}

async function loadHandler(): Promise<(event: Json, context: Json) => unknown> {
  const [, moduleName = '', exportPath = ''] = /^((?:.*\/)?[^.]*)\.(.*)$/.exec(handlerName) ?? [];
  const file = ['.js', '.mjs', '.cjs'].map((extension) => join(task, moduleName + extension)).find(existsSync);
  if (!file) throw runtimeError('ImportModuleError', `The code has no ${moduleName}.js, .mjs or .cjs`);
  const exported = await import(pathToFileURL(file).href);
  const pick = (root: Json): Json => exportPath.split('.').reduce((value, name) => value?.[name], root);
  const handler = pick(exported) ?? pick(exported.default);
  if (typeof handler !== 'function')
    throw runtimeError('HandlerNotFound', `${handlerName} is undefined or not exported`);
  if (handler.length < 3) return handler;
  if (Number.parseInt(runtime.slice('nodejs'.length), 10) >= 24) {
    throw runtimeError('CallbackHandlerDeprecated', `${runtime} refuses a handler with a third parameter`);
  }
  return (event, lambdaContext) =>
    new Promise((resolve, reject) => {
      handler(event, lambdaContext, (error: unknown, value: unknown) =>
        error ? reject(error) : resolve(value),
      )?.then?.(resolve, reject);
    });
}

loadHandler().then(
  (handler) => {
    port.on('message', async ({ payload, awsRequestId, traceHeader, timeoutMs }) => {
      if (payload === undefined) return;
      const deadline = performance.now() + timeoutMs;
      const getRemainingTimeInMillis = (): number => Math.max(0, Math.floor(deadline - performance.now()));
      process.env._X_AMZN_TRACE_ID = traceHeader;
      try {
        const result = await handler(JSON.parse(payload), { ...context, awsRequestId, getRemainingTimeInMillis });
        port.postMessage({ outcome: { payload: JSON.stringify(result) ?? 'null' } });
      } catch (error) {
        port.postMessage({ outcome: describeError(error) });
      }
    });
    port.postMessage({ outcome: { payload: 'null' } });
  },
  (error) => port.postMessage({ outcome: describeError(error) }),
);
