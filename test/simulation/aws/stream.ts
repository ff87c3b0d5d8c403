import { DAY, MINUTE } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../lib/local/wire.js';
import { shardOf } from '../../../lib/store/dynamo/keys.js';
import type { World } from '../core/world.js';

const MAPPING_ATTEMPTS = 4;

interface Shard {
  readonly records: { readonly time: number; readonly record: Json }[];
  position: number;
  busy: boolean;
}

/** The outbox table's stream and its mapping. `invoke` gives the handler's answer, or nothing if it died. */
export class Stream {
  readonly #shards: Shard[];
  #enabled = true;

  constructor(
    private readonly world: World,
    private readonly invoke: (records: Json[]) => Promise<Json>,
  ) {
    this.#shards = Array.from({ length: world.scenario.streamShards }, () => ({
      records: [],
      position: 0,
      busy: false,
    }));
  }

  set enabled(enabled: boolean) {
    this.world.log?.(`the stream's mapping is ${enabled ? 'on' : 'off'}`);
    this.#enabled = enabled;
    for (const shard of this.#shards) this.#poll(shard);
  }

  append({ tableName, keys, oldItem, newItem, time }: ItemChange): void {
    const passes =
      newItem?.kind?.S === 'schedule' ? this.world.scenario.preciseTimers : !oldItem && newItem?.kind?.S === 'event';
    if (tableName !== 'outbox' || !passes) return;
    const shard = this.#shards[shardOf(keys.pk.S, this.#shards.length)];
    const dynamodb = { NewImage: newItem, SequenceNumber: `${shard.records.length}` };
    shard.records.push({ time, record: { eventName: oldItem ? 'MODIFY' : 'INSERT', dynamodb } });
    this.#poll(shard);
  }

  #poll(shard: Shard): void {
    const { world } = this;
    if (shard.busy || !this.#enabled || shard.position === shard.records.length) return;
    shard.busy = true;
    const delay = world.strikes('streamDelayed') ? world.random.scale(1000, 3 * MINUTE) : world.random.between(1, 250);
    world.scheduler.after(delay, async () => {
      await this.#feed(shard);
      shard.busy = false;
      this.#poll(shard);
    });
  }

  async #feed(shard: Shard): Promise<void> {
    const { world } = this;
    for (; shard.records[shard.position]?.time < world.now - DAY; shard.position++) world.count('streamExpired');
    const end = Math.min(shard.records.length, shard.position + world.scenario.streamBatch);
    const attempts = world.strikes('streamDropped') ? 0 : MAPPING_ATTEMPTS;
    for (let attempt = 0; attempt < attempts && shard.position < end; attempt++) {
      const answer = await this.invoke(shard.records.slice(shard.position, end).map(({ record }) => record));
      if (answer) shard.position = Number(answer.batchItemFailures[0]?.itemIdentifier ?? end);
    }
    shard.position = world.strikes('streamFedAgain') ? Math.max(0, end - world.random.scale(1, 20)) : end;
  }
}
