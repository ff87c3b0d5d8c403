import { budgetOf } from '../../base/requests.js';
import { again, retry } from '../../base/retry.js';
import { joinKey } from '../dynamo/keys.js';
import { fromItem, getItem, onlyIf, putItem, toItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';

const SAVE_ATTEMPTS = 10;
/** Beyond this many, the backfill that has been stopped the longest starts again when it is run. */
const MAX_OTHERS = 10;

/** A place in a backfill's walk, which takes each outbox's table and then its archive. */
export interface BackfillPosition {
  /** The outbox's place among those of the backfill. */
  readonly outbox: number;
  readonly source: 'table' | 'archive';
  /** The key of the last item or object that is done with. */
  readonly after?: string;
  /** An object past `after` of which only the first lines are done with. */
  readonly partial?: { readonly key: string; readonly lines: number };
  /** Of all the outboxes' archives. */
  readonly objectsRead: number;
}

/** A backfill's place. All that comes before `position` has been sent. */
export interface BackfillItem {
  /** A hash of what decides which messages are sent. Only a run with the same one may go on from here. */
  readonly plan: string;
  /** Present if it sends a correction. Each has an item of its own. */
  readonly correction?: string;
  readonly state: 'starting' | 'running' | 'waiting' | 'stopped' | 'done';
  readonly actor: string;
  readonly startedAt: number;
  readonly updatedAt: number;
  /** What its times that were given as how long ago count from. */
  readonly countsFrom?: number;
  /** Its filters as JSON, so that a person can run it again. Absent if it has none, or release 1.1 began it. */
  readonly filters?: string;
  readonly position: BackfillPosition;
  readonly sent: number;
  readonly objects: number;
  /** The first few objects and items that could not be read. */
  readonly skipped: readonly string[];
}

function backfillKey({ subscription }: Inbox, correction: string | undefined): string {
  return joinKey('backfill', subscription, ...(correction === undefined ? [] : [correction]));
}

/** The backfill that saved last, and under `others` those with other plans that have not finished. */
interface Stored extends BackfillItem {
  readonly others?: readonly BackfillItem[];
  /** New with every write, and the condition of the next. */
  readonly writer?: string;
}

function placesIn(stored: Stored | undefined): BackfillItem[] {
  if (!stored) return [];
  const { others = [], writer, pk, kind, format, ...latest } = stored as Stored & Record<string, unknown>;
  return [latest, ...others];
}

async function readStored(inbox: Inbox, correction: string | undefined): Promise<Stored | undefined> {
  return fromItem(await getItem(inbox, backfillKey(inbox, correction)));
}

/** The latest backfill, and then any that have not finished. */
export async function readBackfills(inbox: Inbox, correction?: string): Promise<BackfillItem[]> {
  return placesIn(await readStored(inbox, correction));
}

/** The latest that has not finished, or else the latest. */
export async function readBackfill(inbox: Inbox): Promise<BackfillItem | undefined> {
  const places = await readBackfills(inbox);
  return places.find(({ state }) => state !== 'done') ?? places[0];
}

/** Saves one run's place among the others. It needs no lease: each run writes only what it has sent. */
export class BackfillPlaces {
  #stored?: Stored;

  constructor(
    private readonly inbox: Inbox,
    private readonly correction?: string,
  ) {}

  async find(plan: string): Promise<BackfillItem | undefined> {
    this.#stored = await readStored(this.inbox, this.correction);
    return placesIn(this.#stored).find((place) => place.plan === plan);
  }

  /** A backfill that has sent `everything` leaves no other anything to do. */
  save(backfill: BackfillItem, everything = false): Promise<void> {
    const { inbox } = this;
    const writer = inbox.link.system.token();
    return retry<void>(budgetOf(inbox, SAVE_ATTEMPTS), async () => {
      const places = placesIn(this.#stored);
      // A restart says that what was sent no longer counts, so an earlier run of the same plan leaves its place alone.
      if (places.some(({ plan, startedAt }) => plan === backfill.plan && startedAt > backfill.startedAt))
        return undefined;
      // One with the same filters and another plan was for the subscription as it used to be, or allowed other things.
      const isReplaced = ({ plan, filters }: BackfillItem) => plan === backfill.plan || filters === backfill.filters;
      const others = places.filter((place) => !everything && !isReplaced(place) && place.state !== 'done');
      const stored = { ...backfill, others: others.slice(0, MAX_OTHERS), writer };
      const from = this.#stored?.writer;
      // Its own write is accepted too, so that a retry after a lost response succeeds.
      const condition = onlyIf(`${from ? 'writer = :from' : 'attribute_not_exists(writer)'} OR writer = :writer`, {
        from,
        writer,
      });
      const Item = toItem('backfill', { ...stored, pk: backfillKey(inbox, this.correction) });
      const { written, item } = await putItem(inbox, { TableName: inbox.name, Item, ...condition });
      this.#stored = written ? stored : fromItem(item);
      // A place that is not saved only makes a resumed run send some events again.
      return written ? undefined : again(() => undefined, { immediately: true });
    });
  }
}
