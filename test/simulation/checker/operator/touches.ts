import { MINUTE, SECOND } from '../../../../lib/base/time.js';
import type { ItemChange } from '../../../../lib/local/dynamodb/engine.js';
import type { World } from '../../core/world.js';
import type { Command } from './command.js';

const LONGEST_INDEX_LAG_MS = 3 * MINUTE;
/** For how long a read may find an item as it was before a transaction. */
const LONGEST_COMMIT_MS = 2 * SECOND;

/** When each item last changed. A command must be exact about every item that stood still while it ran. */
export class Touches {
  count = 0;
  readonly #last = new Map<string, { count: number; readAt: number; listedAt: number }>();

  constructor(private readonly world: World) {}

  watch(changes: readonly ItemChange[]): void {
    const { now, stormy, scenario } = this.world;
    const lags = stormy && scenario.rates.staleIndex > 0;
    for (const { tableName, keys } of changes) {
      if (tableName === 'domain') continue;
      const listedAt = lags ? now + LONGEST_INDEX_LAG_MS : (this.#last.get(keys.pk.S)?.listedAt ?? 0);
      this.#last.set(keys.pk.S, { count: ++this.count, readAt: stormy ? now + LONGEST_COMMIT_MS : 0, listedAt });
    }
  }

  /** Whether the item may have changed since the command began. */
  moved({ changesBefore, instant, startedAt }: Command, key: string): boolean {
    const last = this.#last.get(key);
    return last !== undefined && (last.count > changesBefore || (!instant && last.readAt >= startedAt));
  }

  /** Whether an index may have shown the command another state of the item than the one that it has now. */
  blurred(command: Command, key: string): boolean {
    return this.moved(command, key) || (this.#last.get(key)?.listedAt ?? 0) >= command.startedAt;
  }

  /** The blurred keys with a prefix, those of deleted items too. */
  allBlurred(command: Command, prefix: string): string[] {
    return [...this.#last.keys()].filter((key) => key.startsWith(prefix) && this.blurred(command, key));
  }
}
