import { existsSync } from 'node:fs';
import { type Asset, assetsOf } from './assets.js';
import type { Printer } from './printer.js';
import type { Saves } from './saves.js';

/** What an app or its build may read. Any other file counts only if it is the source of an asset. */
const APP_SOURCE = /(\.([cm]?[jt]sx?|json|ya?ml)|[\\/]\.env[^\\/]*)$/;
/** After a reload, the processor is left to the cold starts of the new code for this long. */
const PAUSE_MS = 2000;
const KEPT = 'The last good code keeps running.';

export interface Reloadable {
  /** Synthesizes into a new folder. An error's `stderr` has the app's output. */
  synthesize(signal: AbortSignal): Promise<string>;
  /** Returns whether the stacks differ from those before, apart from their code. */
  update(assembly: string): Promise<boolean>;
}

const secondsSince = (start: number): string => `${((performance.now() - start) / 1000).toFixed(1)} s`;

/**
 * Puts saved files into effect. Code is made again at once, without the CDK. A synthesis follows each save, since only
 * the app knows whether it reads that file too, as it does a file of contracts.
 */
export class Reloader {
  #assets: Asset[] = [];
  readonly #failed = new Set<Asset>();
  #synthesis: { readonly stop: AbortController; readonly ended: Promise<void> } | undefined;
  /** Whether a change is waiting for a synthesis, which will be its first sign of life. */
  #awaited = false;
  #next: NodeJS.Timeout | undefined;
  #stopped = false;
  #turn = Promise.resolve();

  constructor(
    private assembly: string,
    private readonly saves: Saves,
    private readonly app: Reloadable,
    private readonly printer: Printer,
  ) {
    this.#adopt(assembly);
    saves.onQuiet = () => this.#inTurn(() => this.#react());
    saves.onQuiet();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#turn;
    await this.#cancelSynthesis();
  }

  #inTurn(work: () => Promise<void>): void {
    this.#turn = this.#turn
      .then(() => (this.#stopped ? undefined : work()))
      .catch((error) => this.printer.notice('problem', `${error.message} ${KEPT}`, error.stderr));
  }

  #adopt(assembly: string): void {
    this.assembly = assembly;
    this.#assets = assetsOf(assembly);
    this.#failed.clear();
    this.saves.include(this.#assets.flatMap(({ sources }) => sources));
  }

  async #react(): Promise<void> {
    const known = new Set(this.#assets.flatMap(({ sources }) => sources));
    const code = this.saves.take((file) => known.has(file) && existsSync(file));
    // Other files wait for a synthesis to end, since its own build may be deleting and writing them.
    const others = this.#synthesis ? [] : this.saves.take((file) => known.has(file) || APP_SOURCE.test(file));
    if (code.length + others.length === 0) return;
    // It has read the old code, and would put that back.
    await Promise.all([this.#cancelSynthesis(), this.#rebuild(code)]);

    this.#awaited ||= others.length > 0;
    const failed = [...this.#failed];
    if (failed.some(({ unchecked }) => unchecked) || (failed.length > 0 && others.length === 0)) return;
    if (others.length > 0) this.printer.notice('synthesizing', 'Synthesizing again.');
    this.#next = setTimeout(() => this.#inTurn(async () => this.#synthesize()), others.length > 0 ? 0 : PAUSE_MS);
  }

  async #rebuild(files: string[]): Promise<void> {
    const started = performance.now();
    // One that failed may have lacked a file that is there now.
    const due = this.#assets.filter(
      (asset) => this.#failed.has(asset) || asset.sources.some((source) => files.includes(source)),
    );
    const reasons = new Set<string>();
    this.#failed.clear();
    await Promise.all(
      due.map((asset) =>
        asset.rebuild().catch((error) => {
          if (!asset.sources.some(existsSync)) return;
          this.#failed.add(asset);
          reasons.add(error.stderr || error.message);
        }),
      ),
    );
    for (const reason of reasons) this.printer.notice('problem', `The code does not build. ${KEPT}`, reason);
    if (due.length === this.#failed.size) return;
    await this.app.update(this.assembly);
    this.printer.notice('reloaded', `Reloaded the code in ${secondsSince(started)}.`);
  }

  #synthesize(): void {
    if (this.#synthesis) return;
    const started = performance.now();
    const stop = new AbortController();
    const result = this.app.synthesize(stop.signal);
    const finish = async (): Promise<void> => {
      if (stop.signal.aborted) return;
      this.#synthesis = undefined;
      this.saves.onQuiet();
      const assembly = await result;
      const changed = await this.app.update(assembly);
      this.#adopt(assembly);
      if (changed || this.#awaited) this.printer.notice('updated', `Updated the stacks in ${secondsSince(started)}.`);
      this.#awaited = false;
    };
    this.#synthesis = { stop, ended: Promise.allSettled([result]).then(() => this.#inTurn(finish)) };
  }

  async #cancelSynthesis(): Promise<void> {
    clearTimeout(this.#next);
    this.#synthesis?.stop.abort();
    await this.#synthesis?.ended;
    this.#synthesis = undefined;
  }
}
