import { isoTime, MINUTE, SECOND } from '../../base/time.js';
import { type BackfillItem, type BackfillPlaces, readBackfills } from '../../store/inbox/backfills.js';
import { readCorrections } from '../../store/inbox/corrections.js';
import type { ChangeRun } from '../change/change-run.js';
import { mapAll } from '../session/pages.js';
import type { Consumer, Session } from '../session/session.js';

const LISTED_CORRECTIONS = 10;
const SAVE_EVERY_MS = 5 * SECOND;
/** A run that has saved nothing for this long was killed. */
const SILENT_MS = 2 * MINUTE;

/** How far a backfill has come, whichever process ran it. */
export interface BackfillProgress {
  readonly subscription: string;
  /** Present if it is `reprocess` that sends this correction. */
  readonly correction?: string;
  /**
   * `starting` lasts until the subscription is two leases old. `waiting` is for the queue to drain. `stopped` can be
   * resumed. `done` means sent, which is not yet applied.
   */
  readonly state: 'starting' | 'running' | 'waiting' | 'stopped' | 'done';
  /** Its filters, as JSON. Give the same to resume it. Absent if it has none. */
  readonly filters?: string;
  /** Who last started or resumed it. */
  readonly actor: string;
  readonly startedAt: string;
  readonly updatedAt: string;
  /** Events sent, over all of its runs. */
  readonly sent: number;
  /** What it is reading. It takes what only the table has, and then the archive. */
  readonly source: 'table' | 'archive';
  readonly objectsRead: number;
  /** The archive's objects in its span of time. */
  readonly objects: number;
  /** The day that it has reached in the archive. */
  readonly day?: string;
  /** Objects and items that could not be read, and events that were refused. It counts to 50. */
  readonly skipped: number;
}

function describe(consumer: Consumer, item: BackfillItem, now: number): BackfillProgress {
  const { state, actor, sent, objects, position } = item;
  const { source, objectsRead, partial, after } = position;
  return {
    subscription: consumer.label,
    ...(item.correction && { correction: item.correction }),
    state: state !== 'done' && now - item.updatedAt > SILENT_MS ? 'stopped' : state,
    filters: item.filters,
    actor,
    startedAt: isoTime(item.startedAt),
    updatedAt: isoTime(item.updatedAt),
    sent,
    source,
    objectsRead,
    // The archive grows while it is read.
    objects: Math.max(objects, objectsRead),
    day: source === 'archive' ? /dt=([\d-]{10})\//.exec(partial?.key ?? after ?? '')?.[1] : undefined,
    skipped: item.skipped.length,
  };
}

/** Each subscription's latest backfill, and those that have not finished. Then the same of its last few corrections. */
export async function backfills({ consumers, system }: Session): Promise<BackfillProgress[]> {
  const found = await mapAll(consumers, async (consumer) => {
    const names = (await readCorrections(consumer.inbox)).slice(0, LISTED_CORRECTIONS).map(({ name }) => name);
    const items = await Promise.all([undefined, ...names].map((name) => readBackfills(consumer.inbox, name)));
    return items.flat().map((item) => describe(consumer, item, system.now()));
  });
  return found.flat();
}

/** A running backfill's item, from which another run can resume and any process can see how far it is. */
export class Checkpoint {
  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    private readonly places: BackfillPlaces,
    public item: BackfillItem,
    private readonly onProgress?: (progress: BackfillProgress) => void,
  ) {}

  get progress(): BackfillProgress {
    return describe(this.consumer, this.item, this.item.updatedAt);
  }

  /** Whether it must be saved to show that the run is alive. */
  get isDue(): boolean {
    return this.run.session.system.now() - this.item.updatedAt >= SAVE_EVERY_MS;
  }

  async save(change: Partial<BackfillItem> = {}): Promise<void> {
    const { run, consumer } = this;
    this.item = { ...this.item, ...change, updatedAt: run.session.system.now() };
    const everything = this.item.state === 'done' && this.item.filters === undefined;
    await run.write(consumer, () => this.places.save(this.item, everything), 0);
    this.onProgress?.(this.progress);
  }

  async keepAlive(state: 'starting' | 'running' | 'waiting'): Promise<void> {
    if (this.isDue || this.item.state !== state) await this.save({ state });
  }
}
