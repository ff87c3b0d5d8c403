import { type BackfillItem, BackfillPlaces } from '../../store/inbox/backfills.js';
import type { ChangeRun } from '../change/change-run.js';
import { say } from '../session/advice.js';
import type { Consumer } from '../session/session.js';
import type { Feed } from './backfill-feed.js';
import { type BackfillProgress, Checkpoint } from './backfill-progress.js';
import { BEGINNING, type Step } from './backfill-walk.js';

export const DEFAULT_RATE = 1000;
const MAX_FILTER_CHARACTERS = 1000;

/** What a backfill or a correction is to send. */
export interface Errand {
  readonly plan: string;
  readonly correction?: string;
  /** What a person must give again to resume it. */
  readonly filters: object;
  readonly restart?: boolean;
  readonly onProgress?: (progress: BackfillProgress) => void;
  /** How many of the archive's objects it reads, if its times count from `countsFrom`. */
  objectsFrom(countsFrom: number): Promise<number>;
}

export interface Start {
  readonly checkpoint: Checkpoint;
  readonly resumed: boolean;
  readonly countsFrom: number;
}

function textOf(filters: object): string | undefined {
  const json = JSON.stringify(filters);
  return json === '{}' ? undefined : Buffer.from(json.slice(0, MAX_FILTER_CHARACTERS)).toString();
}

/** Where an unfinished run of the same plan stopped, or else the beginning. It saves nothing. */
export async function startOf(run: ChangeRun, consumer: Consumer, errand: Errand): Promise<Start> {
  const { plan, correction, restart } = errand;
  const places = new BackfillPlaces(consumer.inbox, correction);
  const last = await places.find(plan);
  const resumed = !restart && last !== undefined && last.state !== 'done';
  const { actor, at } = run.stamp;
  // A restart must be the later run whatever this machine's clock says, or it could not save its place.
  const start = last ? Math.max(at, last.startedAt + 1) : at;
  const from: Partial<BackfillItem> = resumed ? last : {};
  const {
    startedAt = start,
    countsFrom = run.session.pass?.startedAt(at) ?? at,
    position = BEGINNING,
    sent = 0,
    skipped = [],
  } = from;
  if (skipped.length > 0) {
    const fact = `Before it was resumed, this ${correction ? 'correction' : 'backfill'} skipped ${skipped.join(', ')}.`;
    run.omissions.add(consumer, say({ code: 'skipped-earlier', names: skipped }, fact));
  }
  const item: BackfillItem = {
    plan,
    correction,
    state: 'running',
    actor,
    startedAt,
    updatedAt: at,
    countsFrom,
    filters: textOf(errand.filters),
    position,
    sent,
    objects: await errand.objectsFrom(countsFrom),
    skipped,
  };
  return { checkpoint: new Checkpoint(run, consumer, places, item, errand.onProgress), resumed, countsFrom };
}

/** Whether it reached the end. It is recorded as done only after `conclude`. */
export async function sendAll(
  feed: Feed,
  steps: AsyncIterable<Step>,
  checkpoint: Checkpoint,
  conclude: () => Promise<boolean> = async () => true,
): Promise<boolean> {
  let ended: boolean;
  try {
    ended = (await feed.take(steps)) && (await conclude());
  } catch (error) {
    // If this fails too, the item's silence says the same.
    await checkpoint.save({ state: 'stopped' }).catch(() => {});
    throw error;
  }
  await checkpoint.save({ state: ended ? 'done' : 'stopped' });
  return ended;
}
