import { OutboxError } from '../../base/errors.js';
import type { OmissionAdvice, Part } from '../advice.js';
import type { Omission } from '../results.js';
import { textOf } from '../wording.js';
import { adviceOf } from './errors.js';
import type { Place } from './session.js';

/** An error that the same request would meet again. Any other ends the operation, which can be run again. */
function isLasting(error: unknown): boolean {
  const { code } = adviceOf(error);
  return code === 'access-denied' || code === 'resource-missing';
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

  add(place: Place | undefined, advice: OmissionAdvice, needsAttention = true): void {
    this.list.push({ where: place?.label, detail: textOf(advice), advice, needsAttention });
  }

  /** Records that a part cannot be read, or throws an error that is not tolerated. */
  failed(place: Place, part: Part, error: unknown): undefined {
    if (!this.tolerates(error)) throw error;
    const key = `${part} ${place.path}`;
    if (this.#errors.has(key)) return;
    this.#errors.set(key, error);
    // A bus may be another team's, which need not let us describe it.
    this.add(place, { code: 'part-unreadable', part, cause: adviceOf(error) }, part !== 'bus');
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

  /** For a result that has no place for omissions. The error has them as `omissions`. */
  throwIfIncomplete(): void {
    const first = this.list.find(({ needsAttention }) => needsAttention);
    if (!first) return;
    const cause = this.#errors.values().next().value;
    const error = new OutboxError('REQUEST_FAILED', `${first.where}: ${first.detail}`, { cause });
    throw Object.assign(error, { omissions: this.list });
  }
}
