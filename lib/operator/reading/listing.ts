import { checkCounts, overLimit } from '../../base/checks.js';
import { sha256 } from '../../base/hash.js';
import { type ListedKey, listKeys, type Partition } from '../../store/listing.js';
import { badArgument } from '../session/arguments.js';
import { type Omission, Omissions, throwIfIncomplete } from '../session/omissions.js';
import { CONCURRENCY, flatten, readAll } from '../session/pages.js';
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
  /** Puts keys of equal order in their true order, which the index does not know. It must be the same each time. */
  sortTies?(keys: ListedKey[], omissions: Omissions): Promise<ListedKey[]>;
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

/** The keys that follow `after`, with ties sorted. The pages must begin with the first key of its order. */
async function* withTiesSorted(
  pages: AsyncIterable<ListedKey[]>,
  sort: (keys: ListedKey[]) => Promise<ListedKey[]>,
  after?: ListedKey,
): AsyncGenerator<ListedKey[]> {
  const sorted = async (ties: ListedKey[]): Promise<ListedKey[]> => {
    const keys = ties.length > 1 ? await sort(ties) : ties;
    return keys.slice(keys.findIndex(({ pk, part }) => pk === after?.pk && part === after.part) + 1);
  };
  const ready: ListedKey[] = [];
  const ties: ListedKey[] = [];
  for await (const key of flatten(pages)) {
    if (key.order !== ties[0]?.order) ready.push(...(await sorted(ties.splice(0))));
    if (ready.length >= CONCURRENCY) yield ready.splice(0);
    ties.push(key);
  }
  yield ready.concat(await sorted(ties));
}

function open<Entry>({ partitions, placeOf, read, sortTies }: Section<Entry>, omissions: Omissions, after?: ListedKey) {
  const partOf = (part: number) => [placeOf(part), placeOf(part).kind === 'outbox' ? 'table' : 'inbox'] as const;
  const from = sortTies && after ? { ...after, part: -1 } : after;
  const pages = listKeys(partitions, from, (part, error) => omissions.failed(...partOf(part), error));
  // An entry whose order changes while the index is read can come at both of its places.
  const met = new Set<string>();
  const isNew = ({ part, pk }: ListedKey): boolean => met.size < met.add(`${partitions[part]?.table.name} ${pk}`).size;
  return {
    pages: sortTies ? withTiesSorted(pages, (keys) => sortTies(keys, omissions), after) : pages,
    async read(key: ListedKey): Promise<Entry | undefined> {
      const entry = await omissions.read(...partOf(key.part), () => read(key, omissions));
      return entry !== undefined && isNew(key) ? entry : undefined;
    },
  };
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
        for (const { key, entry } of await readAll(batch, async (key) => ({ key, entry: await read(key) }))) {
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

/** The entries of every page. It throws after the last if something was left out that needs attention. */
export async function* everyEntry<Entry>(read: (page: PageOptions) => Promise<Page<Entry>>): AsyncGenerator<Entry> {
  const omissions = new Map<string, Omission>();
  let pageToken: string | undefined;
  do {
    const page = await read({ limit: MAX_LIMIT, pageToken });
    for (const omission of page.omissions) omissions.set(`${omission.where} ${omission.detail}`, omission);
    yield* page.entries;
    pageToken = page.nextPageToken;
  } while (pageToken);
  throwIfIncomplete([...omissions.values()]);
}
