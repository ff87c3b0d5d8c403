import { createArchiver } from '../../../lib/archive/archiver.js';
import { MINUTE, SECOND } from '../../../lib/base/time.js';
import { ARCHIVER_RECORD_AGE_SECONDS, ARCHIVER_TIMEOUT_SECONDS } from '../../../lib/deployment/archive.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../lib/local/wire.js';
import { createBuckets } from '../../../lib/transport/bucket.js';
import type { Network } from '../aws/network.js';
import { Process } from '../core/process.js';
import type { World } from '../core/world.js';

export const ARCHIVE = { bucket: 'archive', prefix: 'history/', mappingId: 'archiver' };

/** The archiver and its mapping. A batch that is retried or fed again may be cut differently. */
export class Archiver {
  readonly #records: { readonly time: number; readonly record: Json }[] = [];
  #position = 0;
  #busy = false;

  constructor(
    private readonly world: World,
    private readonly network: Network,
  ) {}

  watch(changes: readonly ItemChange[]): void {
    for (const { newItem, time } of changes) {
      if (newItem?.status?.S === 'published') this.#records.push({ time, record: { dynamodb: { NewImage: newItem } } });
    }
    this.#poll();
  }

  #poll(): void {
    const { world } = this;
    if (this.#busy || this.#position === this.#records.length) return;
    this.#busy = true;
    world.scheduler.after(world.random.scale(SECOND, 5 * MINUTE), async () => {
      await this.#feed();
      this.#busy = false;
      this.#poll();
    });
  }

  async #feed(): Promise<void> {
    const { world } = this;
    const end = Math.min(this.#records.length, this.#position + world.random.between(3, 30));
    const oldest = world.now - ARCHIVER_RECORD_AGE_SECONDS * SECOND;
    const batch = this.#records.slice(this.#position, end).filter(({ time }) => time >= oldest);
    if (!world.strikes('streamDropped', 0.5)) {
      const process = new Process(world, 'archiver', ARCHIVER_TIMEOUT_SECONDS * SECOND);
      const bucket = createBuckets({ client: this.network.client(process, 's3', 1) }, process.system)(ARCHIVE.bucket);
      const archive = createArchiver({ bucket, prefix: ARCHIVE.prefix });
      if (!('value' in (await process.run(() => archive({ Records: batch.map(({ record }) => record) }))))) return;
    }
    this.#position = world.strikes('streamFedAgain') ? Math.max(0, end - world.random.scale(1, 20)) : end;
  }
}
