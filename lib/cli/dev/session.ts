import { resolve } from 'node:path';
import { isOutboxError } from '../../base/errors.js';
import type { LocalAws } from '../../local/index.js';
import type { Runtime } from '../../local/runtime.js';
import { startRuntime } from '../../local/start.js';
import type { Operator } from '../../operator/index.js';
import { writeOutputsFile } from '../flags/outputs-file.js';
import type { Terminal } from '../output/terminal.js';
import { originalOf } from './assets.js';
import { type DevFlags, FLAG_ADVICE } from './flags.js';
import { functionUrls } from './function-urls.js';
import { currentOperator } from './operator.js';
import type { Printer } from './printer.js';
import { type Controls, PROMPT_HELP } from './prompt.js';
import { SourcePlaces } from './source-places.js';
import { loadStandIns } from './stand-ins.js';

const ASSET_HASH = /[\da-f]{64}/g;

const withOthers = ({ host }: Terminal, flags: DevFlags, assembly: string): string[] => [
  assembly,
  ...(flags.with ?? []).map((other) => resolve(host.cwd, other)),
];

/** The running app, and the outputs file that tells other commands of it. */
export class Session implements Controls {
  /** The assembly in effect, then the one before it, whose functions may still be finishing. */
  assemblies: string[];
  /** The one for the stacks in effect. */
  readonly operator: () => Operator;

  private constructor(
    readonly aws: LocalAws,
    private readonly runtime: Runtime,
    assembly: string,
    private readonly terminal: Terminal,
    private readonly flags: DevFlags,
    private readonly printer: Printer,
    places: SourcePlaces,
  ) {
    this.operator = currentOperator(aws, (operator) => places.applyTo(operator, runtime));
    this.assemblies = [assembly];
    printer.now = aws.now;
    runtime.activity.onFailure = (error) =>
      printer.notice('problem', error instanceof Error ? error.message : String(error));
  }

  static async start(assembly: string, terminal: Terminal, flags: DevFlags, printer: Printer): Promise<Session> {
    // Lambda's time zone. A thread cannot have one of its own.
    process.env.TZ = 'UTC';
    const places = new SourcePlaces(terminal.host.cwd);
    const { aws, runtime } = await startRuntime({
      assembly: withOthers(terminal, flags, assembly),
      port: flags.port,
      conflicts: true,
      ignoreResourceTypes: flags.ignoreType,
      values: flags.value,
      functions: await loadStandIns(terminal.host.cwd, flags.function),
      advice: FLAG_ADVICE,
      sources: { originalOf, onLocated: places.note },
      onEvent: printer.event,
      onLog: printer.log,
      onError: printer.error,
      onDelivery: printer.delivery,
    });
    return new Session(aws, runtime, assembly, terminal, flags, printer, places);
  }

  announce(consoleUrl: string): void {
    const { terminal, flags } = this;
    this.#publish('ready', consoleUrl);
    if (flags.json) return;
    terminal.print(`The console is at ${consoleUrl}`);
    terminal.print(`Ready. In another terminal: npx outbox status --outputs ${flags.outputs}`);
    terminal.print(PROMPT_HELP);
    terminal.print(`${flags.watch ? 'Saved files are reloaded. ' : ''}Ctrl-C stops it, and nothing is kept.`);
  }

  /** Returns whether the stacks differ from those before, apart from their code. */
  async update(assembly: string): Promise<boolean> {
    const before = this.#outline();
    await this.aws.update(withOthers(this.terminal, this.flags, assembly));
    this.assemblies = [...new Set([assembly, ...this.assemblies])].slice(0, 2);
    const changed = this.#outline() !== before;
    if (changed) this.#publish('stacks');
    return changed;
  }

  async retry(): Promise<number> {
    const queued = await this.runtime.retryNow();
    try {
      // An event that waits in an inbox has no message in any queue.
      return queued + (await this.operator().retry({ all: true, only: 'waiting', actor: 'outbox dev' })).changed;
    } catch (error) {
      // The app has no consumer.
      if (isOutboxError(error, 'NOT_FOUND')) return queued;
      throw error;
    }
  }

  async advance(ms: number, step: number): Promise<void> {
    await this.aws.advanceTime(ms, { step }).finally(() => this.#writeOutputs());
  }

  #outline(): string {
    const { resources, outputs } = this.runtime.deployment;
    return JSON.stringify([resources.map(({ path, properties }) => [path, properties]), outputs]).replace(
      ASSET_HASH,
      '',
    );
  }

  #writeOutputs(): string {
    const { aws, terminal, flags, runtime } = this;
    const file = resolve(terminal.host.cwd, flags.outputs);
    writeOutputsFile(file, aws.outputs, aws.clientConfig, runtime.clock.aheadMs);
    return file;
  }

  #publish(kind: 'ready' | 'stacks', consoleUrl?: string): void {
    const {
      clientConfig: { endpoint, region },
      inert,
    } = this.aws;
    const outputs = this.#writeOutputs();
    const urls = functionUrls(this.runtime);
    if (this.flags.json)
      this.terminal.json({ kind, endpoint, region, outputs, functionUrls: urls, consoleUrl, inert }, 0);
    else this.printer.overview({ 'Endpoint of every service': `${endpoint} (${region})`, ...urls }, inert);
  }
}
