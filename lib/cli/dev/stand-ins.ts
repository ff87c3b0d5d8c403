import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { OutboxError } from '../../base/errors.js';
import { importModule } from '../../contracts/definitions.js';
import type { LocalHandler } from '../../local/index.js';

/** The `handler` that a module exports. It is loaded again after the file is saved. */
async function standIn(file: string): Promise<LocalHandler> {
  let loaded: { savedAt: number; handler: LocalHandler } | undefined;
  const load = async (): Promise<LocalHandler> => {
    const savedAt = existsSync(file) ? statSync(file).mtimeMs : undefined;
    if (loaded && loaded.savedAt === savedAt) return loaded.handler;
    const { handler } = savedAt ? ((await importModule(file)) as { handler?: LocalHandler }) : {};
    if (!savedAt || typeof handler !== 'function') {
      throw new OutboxError(
        'INVALID_ARGUMENT',
        `--function needs a module that exports a handler, and ${file} is none.`,
      );
    }
    loaded = { savedAt, handler };
    return handler;
  };
  await load();
  return async (event, context) => (await load())(event, context);
}

export async function loadStandIns(
  cwd: string,
  files: Record<string, string> = {},
): Promise<Record<string, LocalHandler>> {
  const entries = Object.entries(files).map(async ([path, file]) => [path, await standIn(resolve(cwd, file))]);
  return Object.fromEntries(await Promise.all(entries));
}
