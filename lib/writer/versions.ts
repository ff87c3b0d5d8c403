import { OutboxError } from '../base/errors.js';
import type { Aggregate } from '../events/envelope.js';
import { invalid } from '../events/fields.js';
import { headKey } from '../store/outbox/heads.js';
import type { Draft } from './drafts.js';

/** The versioned events of one aggregate in a commit, by their positions, in order. */
export interface Chain {
  readonly headKey: string;
  readonly events: { readonly index: number; readonly version: number | 'next'; readonly allowGap?: boolean }[];
  /** What the head is taken to be. The commit is conditional on it. */
  head: number | null;
}

export function chainsOf(drafts: readonly Draft[]): Chain[] {
  const chains = new Map<string, Chain>();
  for (const [index, { header, aggregate }] of drafts.entries()) {
    if (aggregate?.version === undefined) continue;
    const { version, allowGap } = aggregate;
    const key = headKey(header.source, aggregate);
    // A number nearly always follows the head, so a guess saves the read. A wrong one is corrected by the refusal.
    const chain = chains.get(key) ?? {
      headKey: key,
      events: [],
      head: version !== 'next' && version > 1 ? version - 1 : null,
    };
    const before = chain.events.at(-1)?.version;
    if (before !== undefined && version !== 'next' && (before === 'next' || !follows(version, before, allowGap))) {
      const problem = "must follow the version of the aggregate's previous event in this commit. Use 'next'.";
      throw invalid(`events[${index}].aggregate.version`, problem);
    }
    chain.events.push({ index, version, allowGap });
    chains.set(key, chain);
  }
  return [...chains.values()];
}

function follows(version: number, previous: number | null, allowGap = false): boolean {
  return previous === null || version === previous + 1 || (allowGap && version > previous);
}

export function needsRead(chain: Chain): boolean {
  return chain.events[0]?.version === 'next';
}

export function versionConflict({ events, head }: Chain): OutboxError {
  const { index = 0, version } = events[0] ?? {};
  const gap = head !== null && Number(version) > head ? ' To skip versions, set allowGap.' : '';
  return new OutboxError(
    'VERSION_CONFLICT',
    `events[${index}] claims version ${version}, but its aggregate is at ${head ?? 'another'}, so nothing was ` +
      `committed. Read the aggregate again, or use 'next'.${gap}`,
    { index, path: `events[${index}].aggregate.version` },
  );
}

/** Numbers a chain's events from its head. Returns the last version. */
export function numberChain(chain: Chain, drafts: readonly Draft[], numbered: Map<number, Aggregate>): number {
  let previousVersion = chain.head;
  for (const { index, version: asked, allowGap } of chain.events) {
    const version = asked === 'next' ? (previousVersion ?? 0) + 1 : asked;
    if (!follows(version, previousVersion, allowGap) || !Number.isSafeInteger(version)) throw versionConflict(chain);
    numbered.set(index, { ...(drafts[index]?.header.aggregate as Aggregate), version, previousVersion });
    previousVersion = version;
  }
  return previousVersion as number;
}
