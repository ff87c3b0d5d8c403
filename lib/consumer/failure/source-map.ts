import { readFileSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A larger map could take a small function more time or memory than it has. */
const MOST_BYTES = 16_777_216;
const MOST_PLACES = 200;
const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
const INLINE = /\n\/\/# sourceMappingURL=data:[^,\n]*;base64,/;

interface SourceMap {
  readonly sources: readonly string[];
  readonly mappings: string;
}

const known = new Map<string, string | undefined>();

function readSmall(file: string): string {
  return (statSync(file, { throwIfNoEntry: false })?.size ?? Infinity) <= MOST_BYTES ? readFileSync(file, 'utf8') : '';
}

function readMap(file: string): SourceMap {
  return JSON.parse(
    readSmall(`${file}.map`) || Buffer.from(readSmall(file).split(INLINE)[1] ?? '', 'base64').toString(),
  );
}

/** It keeps only its place in the mappings. Node's `SourceMap` would hold them all, in many times the file's size. */
function lookUp({ sources, mappings }: SourceMap, line: number, column: number): string | undefined {
  /** The column in the bundle, then the source, its line and column, and the name. Each is relative to the last. */
  const fields = [0, 0, 0, 0, 0];
  let [atLine, field, value, shift] = [1, 0, 0, 0];
  let found: string | undefined;
  for (let at = 0; at <= mappings.length && atLine <= line; at++) {
    const character = mappings[at] ?? ';';
    if (character === ',' || character === ';') {
      if (atLine === line && field > 0) {
        const [from = 0, source = 0, sourceLine = 0, sourceColumn = 0] = fields;
        if (from >= column) break;
        found = field > 1 ? `${sources[source]}:${sourceLine + 1}:${sourceColumn + 1}` : undefined;
      }
      field = 0;
      if (character === ';') [atLine, fields[0]] = [atLine + 1, 0];
      continue;
    }
    const digit = BASE64.indexOf(character);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    fields[field] = (fields[field] ?? 0) + (value & 1 ? -(value >>> 1) : value >>> 1);
    field++;
    value = shift = 0;
  }
  return found;
}

function locate(place: string): string | undefined {
  const [, file = '', line, column] = /^(.+):(\d+):(\d+)$/.exec(place) ?? [];
  if (!/\.[cm]?js$/.test(file)) return undefined;
  try {
    return lookUp(readMap(file.startsWith('file:') ? fileURLToPath(file) : file), Number(line), Number(column));
  } catch {
    // It has no map, or none that can be read.
    return undefined;
  }
}

/** Where `file:line:column` of a bundle is in the source, if the bundle has a source map beside it or in it. */
export function placeInSource(place: string): string | undefined {
  if (!known.has(place) && known.size < MOST_PLACES) known.set(place, locate(place));
  return known.get(place);
}
