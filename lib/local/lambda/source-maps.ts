import { existsSync, readFileSync } from 'node:fs';
import { SourceMap, type SourceMapping } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { SourceHooks } from '../types.js';
import { type Json, tryParse } from '../wire.js';

const FRAME = /^( +at (?:async )?(?:.*? \()?)(.+):(\d+):(\d+)/gm;

function readMap(file: string): SourceMap | undefined {
  const url = [...readFileSync(file, 'utf8').matchAll(/^\/\/# sourceMappingURL=(\S+)/gm)].at(-1)?.[1];
  const inline = url && /^data:.*?base64,/.exec(url)?.[0];
  const beside = url && !inline ? join(dirname(file), url) : `${file}.map`;
  let payload: Json;
  if (inline) payload = tryParse(Buffer.from(url.slice(inline.length), 'base64').toString());
  else if (existsSync(beside)) payload = tryParse(readFileSync(beside, 'utf8'));
  return payload?.mappings ? new SourceMap({ ...payload, sourcesContent: [] }) : undefined;
}

/**
 * Rewrites stacks for a person to read. Node's own `--enable-source-maps` would slow each cold start, and change the
 * frames that the function logs and stores.
 */
export class SourceMaps {
  readonly #byFile = new Map<string, SourceMap | undefined>();

  /** The code runs in `copy`, and its maps name their sources from `original`. */
  constructor(
    private readonly functionPath: string,
    private readonly copy: string,
    private readonly original: string,
    private readonly hooks: SourceHooks | undefined,
  ) {}

  apply(stack: string): string {
    return stack.replace(FRAME, (frame, start, place, line, column) => {
      const file = place.startsWith('file:///') ? fileURLToPath(place) : place;
      if (!file.startsWith(this.copy) || !existsSync(file)) return frame;
      const inSource = this.#locate(file, Number(line), Number(column));
      this.hooks?.onLocated(this.functionPath, `${file}:${line}:${column}`, inSource);
      return start + inSource;
    });
  }

  #locate(file: string, line: number, column: number): string {
    if (!this.#byFile.has(file)) this.#byFile.set(file, readMap(file));
    const map = this.#byFile.get(file);
    const staged = join(this.original, relative(this.copy, file));
    const built = this.hooks?.originalOf(staged) ?? staged;
    const entry: Partial<SourceMapping> = map?.findEntry(line - 1, column - 1) ?? {};
    const { originalSource, originalLine = 0, originalColumn = 0 } = entry;
    if (!originalSource) return `${built}:${line}:${column}`;
    const source = resolve(dirname(built), map?.payload.sourceRoot ?? '', originalSource);
    return `${source}:${originalLine + 1}:${originalColumn + 1}`;
  }
}
