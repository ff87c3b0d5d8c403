import { mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The temporary folders that the app is synthesized into. Each synthesis has a new one, so none spoils what runs. */
export class Assemblies {
  readonly #root = realpathSync(mkdtempSync(join(tmpdir(), 'outbox-dev-')));

  /** Makes an empty folder, and removes all others but those in use. */
  create(inUse: readonly string[] = []): string {
    const folders = readdirSync(this.#root).map((name) => join(this.#root, name));
    for (const folder of folders) if (!inUse.includes(folder)) rmSync(folder, { recursive: true, force: true });
    return mkdtempSync(join(this.#root, 'cdk.out-'));
  }

  remove(): void {
    rmSync(this.#root, { recursive: true, force: true, maxRetries: 3 });
  }
}
