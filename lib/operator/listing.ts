import { checkCounts, overLimit } from '../base/checks.js';
import { sha256 } from '../base/hash.js';
import { type ListedKey, listKeys, type Partition } from '../store/listing.js';
import { badArgument } from './arguments.js';
import type { PageOptions } from './options.js';
import { flatten, mapAll, mapPages } from './pages.js';
import type { Page } from './results.js';

const DEFAULT_LIMIT = 100;
export const MAX_LIMIT = 1000;
const MAX_TOKEN_CHARACTERS = 8192;

/** Part of a list: index partitions whose keys are merged in order, and how a key becomes an entry. */
export interface Section<Entry> {
  readonly partitions: readonly Partition[];
  /** Nothing for a key that the index should no longer have. */
  read(key: ListedKey): Promise<Entry | undefined>;
}

/** Its sections follow one another. */
export type Listing<Entry> = readonly Section<Entry>[];

interface Position extends ListedKey {
  readonly section: number;
}

/** Ties a token to the partitions that its position counts. */
function fingerprintOf(listing: Listing<unknown>): string {
  const names = listing.map(({ partitions }) => partitions.map(({ table, partition }) => [table.name, partition]));
  return sha256(JSON.stringify(names)).slice(0, 8);
}

function formatToken(listing: Listing<unknown>, { section, part, order, pk }: Position): string {
  return Buffer.from(JSON.stringify([fingerprintOf(listing), section, part, order, pk])).toString('base64url');
}

function parseToken(listing: Listing<unknown>, token: string): Position {
  try {
    const json = Buffer.from(token.slice(0, MAX_TOKEN_CHARACTERS), 'base64url').toString();
    const [fingerprint, section, part, order, pk] = JSON.parse(json);
    const sound = [section, part].every(Number.isInteger) && Number.isFinite(order) && typeof pk === 'string';
    const ours = fingerprint === fingerprintOf(listing) && listing[section]?.partitions[part];
    if (sound && ours) return { section, part, order, pk };
  } catch {
    // Refused below.
  }
  throw badArgument('The page token is not from this list. Give it whole, with the same stacks and options as before.');
}

export async function* entriesOf<Entry>(listing: Listing<Entry>): AsyncGenerator<Entry> {
  for (const { partitions, read } of listing) yield* flatten(mapPages(listKeys(partitions), read));
}

/** Reads no more items than `limit` and one, which tells whether there is another page. */
async function* positioned<Entry>(listing: Listing<Entry>, limit: number, after?: Position) {
  let left = limit + 1;
  for (const [section, { partitions, read }] of listing.entries()) {
    if (after && section < after.section) continue;
    for await (const keys of listKeys(partitions, section === after?.section ? after : undefined)) {
      while (keys.length > 0) {
        const rows = await mapAll(keys.splice(0, left), async (key) => ({ ...key, section, entry: await read(key) }));
        const found = rows.filter(({ entry }) => entry !== undefined);
        yield* found;
        left -= found.length;
        if (left === 0) return;
      }
    }
  }
}

export async function pageOf<Entry>(listing: Listing<Entry>, options: PageOptions): Promise<Page<Entry>> {
  const { limit = DEFAULT_LIMIT, pageToken } = options;
  checkCounts({ limit }, 'INVALID_ARGUMENT');
  if (limit > MAX_LIMIT) throw overLimit('The page', limit, MAX_LIMIT, 'entries', 'Ask for several pages.');
  const after = pageToken === undefined ? undefined : parseToken(listing, pageToken);
  const rows = [];
  for await (const row of positioned(listing, limit, after)) rows.push(row);
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    entries: rows.slice(0, limit).map(({ entry }) => entry as Entry),
    nextPageToken: last && formatToken(listing, last),
  };
}
