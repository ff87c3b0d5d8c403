import { checkCounts, overLimit } from '../../base/checks.js';
import { sha256 } from '../../base/hash.js';
import { type ListedKey, listKeys, type Partition } from '../../store/listing.js';
import { badArgument } from '../session/arguments.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { CONCURRENCY, flatten, mapAll, mapPages } from '../session/pages.js';
import type { Scope } from '../session/scope.js';
import type { Place } from '../session/session.js';

const DEFAULT_LIMIT = 100;
export const MAX_LIMIT = 1000;
/** Under a filter the entries may be far apart, and each key that is passed over can cost a read. */
const MAX_PASSED_OVER = 1000;
const MAX_TOKEN_CHARACTERS = 8192;

/** Picks one page of a list or a timeline. */
export interface PageOptions extends Scope {
  /** The most entries to return, up to 1,000. Default: 100. */
  readonly limit?: number;
  /** The `nextPageToken` of the page before, from a call with the same other options. By default, the first page. */
  readonly pageToken?: string;
}

/** Part of a list or a timeline. */
export interface Page<Entry> {
  readonly entries: readonly Entry[];
  /** Give it as `pageToken` for what follows. Absent on the last page. Under a filter, an earlier one may be short or empty. */
  readonly nextPageToken?: string;
  readonly omissions: readonly Omission[];
}

export const PAGE_KEYS = ['limit', 'pageToken'] as const;

/** Part of a list: index partitions whose keys are merged in order, and how a key becomes an entry. */
export interface Section<Entry> {
  readonly partitions: readonly Partition[];
  /** Whose partition that is. */
  placeOf(part: number): Place;
  /** Nothing for a key that the index should no longer have, or that a filter leaves out. */
  read(key: ListedKey, omissions: Omissions): Promise<Entry | undefined>;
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

function open<Entry>({ partitions, placeOf, read }: Section<Entry>, omissions: Omissions, after?: ListedKey) {
  const partOf = (part: number) => [placeOf(part), placeOf(part).kind === 'outbox' ? 'table' : 'inbox'] as const;
  return {
    pages: listKeys(partitions, after, (part, error) => omissions.failed(...partOf(part), error)),
    read: (key: ListedKey) => omissions.read(...partOf(key.part), () => read(key, omissions)),
  };
}

/** Throws after the last entry if a part could not be read. */
export async function* entriesOf<Entry>(listing: Listing<Entry>): AsyncGenerator<Entry> {
  const omissions = new Omissions();
  for (const section of listing) {
    const { pages, read } = open(section, omissions);
    yield* flatten(mapPages(pages, read));
  }
  omissions.throwIfIncomplete();
}

/** Up to `limit` entries, and where to go on unless the list has ended. It reads ahead only once keys are passed over. */
async function fill<Entry>(
  listing: Listing<Entry>,
  limit: number,
  omissions: Omissions,
  after?: Position,
): Promise<{ entries: Entry[]; last?: Position }> {
  const entries: Entry[] = [];
  let last: Position | undefined;
  let passedOver = 0;
  for (const [section, each] of listing.entries()) {
    if (after && section < after.section) continue;
    const { pages, read } = open(each, omissions, section === after?.section ? after : undefined);
    for await (const keys of pages) {
      while (keys.length > 0) {
        // A full page reads on, since its token promises another entry.
        if (passedOver >= MAX_PASSED_OVER && entries.length < limit) return { entries, last };
        const batch = keys.splice(0, Math.max(limit + 1 - entries.length, passedOver > 0 ? CONCURRENCY : 1));
        for (const { key, entry } of await mapAll(batch, async (key) => ({ key, entry: await read(key) }))) {
          if (entry === undefined) passedOver++;
          else if (entries.length < limit) entries.push(entry);
          else return { entries, last };
          last = { ...key, section };
        }
      }
    }
  }
  return { entries };
}

export async function pageOf<Entry>(
  listing: Listing<Entry>,
  options: PageOptions,
  omissions = new Omissions(),
): Promise<Page<Entry>> {
  const { limit = DEFAULT_LIMIT, pageToken } = options;
  checkCounts({ limit }, 'INVALID_ARGUMENT');
  if (limit > MAX_LIMIT) throw overLimit('The page', limit, MAX_LIMIT, 'entries', 'Ask for several pages.');
  const after = pageToken === undefined ? undefined : parseToken(listing, pageToken);
  const { entries, last } = await fill(listing, limit, omissions, after);
  return { entries, nextPageToken: last && formatToken(listing, last), omissions: omissions.list };
}
