import { readStacks } from './cloudformation/assembly.js';
import { LoopbackServer } from './http.js';
import { OPTION_ADVICE } from './inert.js';
import { Runtime } from './runtime.js';
import type { LocalAws, LocalOptions } from './types.js';
import { viewOf } from './view.js';

function sourcesOf(options: LocalOptions): readonly string[] {
  const { assembly, app } = options ?? {};
  if (app && assembly === undefined && typeof app.synth === 'function') return [app.synth().directory];
  const sources = [assembly].flat();
  if (!app && sources.every((source) => typeof source === 'string')) return sources;
  throw new TypeError("startLocal needs either { assembly: 'cdk.out' } or { app }, a CDK App.");
}

function requireAll(option: string, members: object | undefined, type: string): void {
  const [name] = Object.entries(members ?? {}).find(([, member]) => typeof member !== type) ?? [];
  if (name !== undefined) throw new TypeError(`startLocal needs a ${type} for "${name}" in ${option}.`);
}

/** Starts a runtime, and gives `outbox dev` its insides too. */
export async function startRuntime(options: LocalOptions): Promise<{ aws: LocalAws; runtime: Runtime }> {
  let sources = sourcesOf(options);
  requireAll('values', options.values, 'string');
  requireAll('functions', options.functions, 'function');
  const stacks = readStacks(sources);
  const server = new LoopbackServer();
  await server.listen(options.port, (options.advice ?? OPTION_ADVICE).otherPort);

  let runtime: Runtime | undefined;
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping ??= Promise.all([runtime?.stop(), server.close()]).then(() => {});
    return stopping;
  };
  let updating: Promise<unknown> = Promise.resolve();
  const update: LocalAws['update'] = (assembly) => {
    const done = updating.then(async () => {
      const next = assembly === undefined ? sources : [assembly].flat();
      await runtime?.deploy(readStacks(next));
      sources = next;
    });
    updating = done.catch(() => {});
    return done;
  };

  try {
    runtime = new Runtime(server.url, stacks[0], options);
    server.handler = runtime.services.gateway.serve;
    await runtime.deploy(stacks);
    return { runtime, aws: viewOf(runtime, { update, stop }) };
  } catch (error) {
    await stop();
    throw error;
  }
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
  return (await startRuntime(options)).aws;
}
