import { OutboxError } from '../../base/errors.js';
import { type Statement, say } from './advice.js';
import { becauseOf, meaningOf } from './errors.js';
import type { Place } from './session.js';

/** Something that an operation did not cover. */
export interface Omission extends Statement {
  /** The outbox or subscription, if it is about one. */
  readonly where?: string;
  /** The result cannot be trusted without it, and the command exits with 1. Otherwise it is only worth knowing. */
  readonly needsAttention: boolean;
}

/** What an operation reads of an outbox or a consumer. */
export type Part =
  'table' | 'inbox' | 'queue' | 'dead-letter queue' | 'delivery dead-letter queue' | 'mapping' | 'bus' | 'archive';

export const INTERRUPTED = say('interrupted', 'Interrupted, so this is only a part.');

export function unreadableItem(key: string, why = ''): Statement {
  return say({ code: 'unreadable-item', key, why }, `Skipped the item ${key}: ${why}`);
}

/** An error that the same request would meet again. Any other ends the operation, which can be run again. */
function isLasting(error: unknown): boolean {
  const { code } = meaningOf(error).advice;
  return code === 'access-denied' || code === 'resource-missing';
}

/** For a result that has no place for omissions. The error has them as `omissions`. */
export function throwIfIncomplete(omissions: readonly Omission[], cause?: unknown): void {
  const first = omissions.find(({ needsAttention }) => needsAttention);
  if (!first) return;
  const message = first.where ? `${first.where}: ${first.detail}` : first.detail;
  throw Object.assign(new OutboxError('REQUEST_FAILED', message, { cause }), { omissions });
}

/** What one operation could not cover, so that one unreadable part neither hides the rest nor passes for healthy. */
export class Omissions {
  readonly list: Omission[] = [];
  readonly #errors = new Map<string, unknown>();
  #readAny = false;

  constructor(private readonly tolerates: (error: unknown) => boolean = isLasting) {}

  get needAttention(): boolean {
    return this.list.some(({ needsAttention }) => needsAttention);
  }

  add(place: Place | undefined, statement: Statement, needsAttention = true): void {
    this.list.push({ where: place?.label, ...statement, needsAttention });
  }

  /** Records that a part cannot be read, or throws an error that is not tolerated. */
  failed(place: Place, part: Part, error: unknown): undefined {
    if (!this.tolerates(error)) throw error;
    const key = `${part} ${place.path}`;
    if (this.#errors.has(key)) return;
    this.#errors.set(key, error);
    // A bus may be another team's, which need not let us describe it.
    this.add(
      place,
      becauseOf(error, { code: 'part-unreadable', part }, `Its ${part} could not be read.`),
      part !== 'bus',
    );
  }

  /** What `read` gives, or nothing if the part cannot be read. A part that has failed is not asked again. */
  async read<T>(place: Place, part: Part, read: () => Promise<T>): Promise<T | undefined> {
    if (this.#errors.has(`${part} ${place.path}`)) return undefined;
    try {
      const value = await read();
      this.#readAny = true;
      return value;
    } catch (error) {
      return this.failed(place, part, error);
    }
  }

  /** The pages, up to the first that cannot be read. */
  async *pages<T>(place: Place, part: Part, pages: AsyncIterable<T>): AsyncGenerator<T> {
    try {
      yield* pages;
      this.#readAny = true;
    } catch (error) {
      this.failed(place, part, error);
    }
  }

  /** Such as missing credentials, which deserve one error and not a report of gaps. */
  throwIfNothingRead(): void {
    if (!this.#readAny && this.#errors.size > 0) throw this.#errors.values().next().value;
  }

  throwIfIncomplete(): void {
    throwIfIncomplete(this.list, this.#errors.values().next().value);
  }
}
