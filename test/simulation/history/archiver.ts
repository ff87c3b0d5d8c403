import { createArchiver } from '../../../lib/archive/archiver.js';
import { RECOUNT_AFTER_MS } from '../../../lib/archive/progress.js';
import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import { HOLD_MS } from '../../../lib/store/outbox/holding.js';
import { createBuckets } from '../../../lib/transport/bucket.js';
import type { Network } from '../aws/network.js';
import { Process } from '../core/process.js';
import type { World } from '../core/world.js';

export const ARCHIVE = { bucket: 'archive', prefix: 'history/' };

/** The archiver and its schedule. Of the runs that would find nothing new, only those that count again are made. */
export class Archiver {
  #publishedAt = -Infinity;
  #checkpoint = -Infinity;
  #arrears = false;
  #planned = false;
  /** While it is down, the schedule does nothing. */
  #down = false;
  /** Called once, when it has read events and is about to write them. That write is then slow. */
  beforeWrite?: () => unknown;

  constructor(
    private readonly world: World,
    private readonly network: Network,
  ) {}

  set down(down: boolean) {
    this.#down = down;
    this.#plan();
  }

  watch(changes: readonly ItemChange[]): void {
    for (const { newItem } of changes) {
      if (newItem?.publishedAt) this.#publishedAt = Math.max(this.#publishedAt, Number(newItem.publishedAt.N));
      if (newItem?.kind?.S !== 'archive') continue;
      this.#checkpoint = Number(newItem.checkpoint.N);
      this.#arrears = newItem.arrears.L.length > 0;
    }
    this.#plan();
  }

  /** Runs it when all that has been read so far is due for its second count. */
  recount(): void {
    this.world.scheduler.after(RECOUNT_AFTER_MS + HOUR, () => this.#run());
  }

  #plan(): void {
    const { world } = this;
    const behind = this.#arrears || (this.#publishedAt > 0 && this.#checkpoint <= this.#publishedAt);
    if (this.#planned || this.#down || !behind) return;
    this.#planned = true;
    world.scheduler.after(MINUTE, async () => {
      if (world.strikes('sweepDoubled')) world.scheduler.after(world.random.scale(1, SECOND), () => this.#run());
      if (!world.strikes('sweepMissed')) await this.#run();
      this.#planned = false;
      this.#plan();
    });
  }

  async #run(): Promise<void> {
    const { world, network } = this;
    if (this.#down) return;
    const process = new Process(world, 'archiver', HOLD_MS);
    const { system, logger } = process;
    const bucket = createBuckets({ client: network.client(process, 's3', 1) }, system)(ARCHIVE.bucket);
    // A passing fault is retried within the run, so only this makes a write fail for good.
    const refused = world.stormy && world.random.chance(0.5);
    if (refused) bucket.put = () => Promise.reject(new Error('Access denied'));
    const { put } = bucket;
    bucket.put = async (...object) => {
      const { beforeWrite } = this;
      this.beforeWrite = undefined;
      beforeWrite?.();
      if (beforeWrite) await system.sleep(HOLD_MS / 2);
      return put(...object);
    };
    const archiver = createArchiver({
      tableName: 'outbox',
      dynamo: { client: network.client(process, 'dynamodb', 1), own: true, timeoutMs: 10 * SECOND, system },
      archive: { bucket, prefix: ARCHIVE.prefix },
      logger,
      emitMetrics() {},
    });
    const excused = world.stormy;
    const ending = await process.run(() => archiver({}, process.context));
    if ('error' in ending && !excused && !world.stormy) {
      world.violate('exception', process.name, `${process.name} threw ${ending.error}`);
    }
  }
}
