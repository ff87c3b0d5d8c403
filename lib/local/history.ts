/** What V8 spends on a member beside its text. */
const MEMBER_BYTES = 16;

export const MEGABYTE = 1024 * 1024;

/** About how much memory a JSON value holds. */
function sizeOf(value: unknown): number {
  if (typeof value === 'string') return MEMBER_BYTES + value.length;
  let size = MEMBER_BYTES;
  if (typeof value === 'object') for (const name in value) size += sizeOf(value[name as keyof typeof value]);
  return size;
}

/** Keeps the newest entries, within a count and a size. Trimming in blocks keeps the cost of an entry constant. */
export class History<T> {
  readonly entries: T[] = [];
  readonly #sizes: number[] = [];
  #bytes = 0;

  constructor(
    private readonly maxEntries: number,
    private readonly maxBytes: number,
  ) {}

  add(entry: T): void {
    const size = sizeOf(entry);
    this.#sizes.push(size);
    this.#bytes += size;
    if (this.entries.push(entry) <= this.maxEntries * 1.1 && this.#bytes <= this.maxBytes) return;

    let dropped = 0;
    const left = (): number => this.entries.length - dropped;
    while (left() > 1 && (left() > this.maxEntries || this.#bytes > this.maxBytes * 0.9)) {
      this.#bytes -= this.#sizes[dropped++] as number;
    }
    this.entries.splice(0, dropped);
    this.#sizes.splice(0, dropped);
  }
}
