import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { type FSWatcher, watch } from 'chokidar';

/** An editor saves in several steps, and a formatter saves again. */
const QUIET_MS = 60;
const NOT_SOURCE = /(^|[\\/])(node_modules|cdk\.out|\.(?!env)[^.\\/][^\\/]*)([\\/]|$)/;

/** The files of a project that were touched, and which of them really changed. */
export class Saves {
  /** Called when touched files have been quiet for a moment. */
  onQuiet = (): void => {};
  readonly #watcher: FSWatcher;
  readonly #touched = new Set<string>();
  readonly #hashes = new Map<string, string>();
  readonly #timer = setTimeout(() => this.onQuiet(), QUIET_MS);

  constructor(
    private readonly root: string,
    ownFile: string,
    onError: (error: unknown) => void,
  ) {
    const ignored = (path: string): boolean => path.startsWith(ownFile) || NOT_SOURCE.test(relative(root, path));
    this.#watcher = watch(root, { ignored, ignoreInitial: true, ignorePermissionErrors: true }).on('error', onError);
    this.#watcher.on('all', (event, path) => {
      if (event.endsWith('Dir')) return;
      this.#touched.add(path);
      this.#timer.refresh();
    });
  }

  /** Also watches those of these files that lie outside the project, as in a monorepo. */
  include(files: string[]): void {
    this.#watcher.add(files.filter((file) => relative(this.root, file).startsWith('..')));
  }

  /** Takes the touched files that `wanted` picks. A build writes the same content again, which is no change. */
  take(wanted: (file: string) => boolean): string[] {
    return [...this.#touched].filter((file) => {
      if (!wanted(file)) return false;
      this.#touched.delete(file);
      const hash = existsSync(file) ? createHash('sha1').update(readFileSync(file)).digest('hex') : '';
      const changed = hash !== this.#hashes.get(file);
      this.#hashes.set(file, hash);
      return changed;
    });
  }

  close(): Promise<void> {
    clearTimeout(this.#timer);
    return this.#watcher.close();
  }
}
