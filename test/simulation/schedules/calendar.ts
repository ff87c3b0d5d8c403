import { MINUTE } from '../../../lib/base/time.js';
import type { Envelope } from '../../../lib/index.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../lib/local/wire.js';
import { storedEnvelope } from '../../support/binary.js';
import type { BusWatcher } from '../aws/bus.js';
import type { Process } from '../core/process.js';
import type { World } from '../core/world.js';

/** Its times are `from`, and every `minutes` after. */
export interface Rhythm {
  readonly from: number;
  readonly minutes: number;
  readonly latestOnly: boolean;
}

/** One commit, which sets the key's schedule or, with no `rhythm`, ends it. */
export interface Call {
  /** Also the payload of its events. */
  readonly id: string;
  readonly key: string;
  readonly rhythm?: Rhythm;
  readonly process: Process;
}

/** A commit's own time lies between these two readings of its caller's clock. */
interface Moment {
  readonly earliest: number;
  readonly latest: number;
}

interface Term {
  readonly key: string;
  readonly rhythm: Rhythm;
  readonly began: Moment;
  ended?: Moment;
}

export interface Occurrence {
  readonly id: string;
  readonly key: string;
  readonly time: number;
  readonly json: string;
  acceptedAt?: number;
  parked?: boolean;
}

/** The times after `after`, and up to `until`. */
function timesOf({ from, minutes }: Rhythm, after: number, until: number): number[] {
  const period = minutes * MINUTE;
  const first = from + Math.max(0, Math.floor((after - from) / period) + 1) * period;
  return Array.from({ length: Math.max(0, Math.floor((until - first) / period) + 1) }, (_, n) => first + n * period);
}

/** The checker's own calendar: each time of a schedule gives exactly one event, and no other time gives any. */
export class Calendar implements BusWatcher {
  readonly occurrences = new Map<string, Occurrence>();
  readonly #calls = new Map<string, Call>();
  /** By the id of the call that began it, in the order of their commits. */
  readonly #terms = new Map<string, Term>();
  readonly #current = new Map<string, Term>();
  readonly #made = new Set<string>();

  constructor(private readonly world: World) {}

  /** Returns the write by which the call's commit is seen. */
  declare(call: Call) {
    this.#calls.set(call.id, call);
    return { Put: { TableName: 'domain', Item: { pk: call.id } } };
  }

  watch(changes: readonly ItemChange[], caller?: Process): void {
    for (const { tableName, keys, oldItem, newItem } of changes) {
      if (tableName === 'domain') this.#committed(this.#calls.get(keys.pk.S) as Call);
      if (newItem?.kind?.S !== 'event' || !caller) continue;
      const id = keys.pk.S.split('#')[1];
      if (!oldItem) this.#created(id, storedEnvelope(newItem), caller);
      else if (oldItem.status.S === 'published' && newItem.status.S !== 'published') this.#wrong(id, 'was made again');
      if (!oldItem && newItem.envelope.B) this.world.reach("schedule's event compressed");
      const occurrence = this.occurrences.get(id);
      if (occurrence) occurrence.parked = newItem.status.S === 'parked';
    }
  }

  defectOf(): undefined {}

  failedUnexplained(): void {}

  accepted({ Detail }: Json, { eventId }: Envelope): void {
    const occurrence = this.occurrences.get(eventId);
    if (!occurrence || occurrence.json !== Detail) this.#wrong(eventId, 'was published with other content');
    else occurrence.acceptedAt ??= this.world.now;
  }

  /** Call it at rest, with every schedule ended. */
  checkComplete(): void {
    const all = [...this.occurrences.values()];
    for (const [id, { key, rhythm, began, ended }] of this.#terms) {
      const { earliest, latest } = ended as Moment;
      const due = timesOf(rhythm, began.latest, earliest);
      const isMade = (time: number) => this.#made.has(`${key} ${time}`);
      const missed = rhythm.latestOnly
        ? due.slice(-1).find((last) => !timesOf(rhythm, last - 1, latest + this.world.scenario.skewMs).some(isMade))
        : due.find((time) => !isMade(time));
      if (missed) this.world.violate('schedules', key, `${key}, as ${id} set it, has no event for ${missed}`);
    }
    for (const { id, acceptedAt, parked } of all) if (!acceptedAt && !parked) this.#wrong(id, 'was never published');
  }

  #committed({ id, key, rhythm, process }: Call): void {
    const moment = { earliest: process.startedAt, latest: process.system.now() };
    const current = this.#current.get(key);
    this.world.log?.(`COMMIT ${id} ${rhythm ? `sets ${key} to ${JSON.stringify(rhythm)}` : `ends ${key}`}`);
    if (current) current.ended = moment;
    this.#current.delete(key);
    if (!rhythm) return;
    const term = { key, rhythm, began: moment };
    this.#terms.set(id, term);
    this.#current.set(key, term);
  }

  #created(id: string, json: string, maker: Process): void {
    const { data, availableAt } = JSON.parse(json);
    const time = Date.parse(availableAt);
    const term = this.#terms.get(data.text);
    if (!term) {
      this.#wrong(id, 'is of no schedule that was committed');
      return;
    }
    const { key, rhythm, began, ended } = term;
    const now = maker.system.now();
    this.world.log?.(`${maker.name} makes ${id} of ${key}, as ${data.text} set it`);
    if (time > now) this.world.violate('too soon', id, `${id} was made before its time`);
    if (this.#made.has(`${key} ${time}`)) this.#wrong(id, `is the second event of ${key} for its time`);
    if (!timesOf(rhythm, began.earliest, ended?.latest ?? now).includes(time))
      this.#wrong(id, `is at no time of ${key}`);
    const overtaken = timesOf(rhythm, time, Math.min(maker.startedAt, ended?.earliest ?? Infinity)).length > 0;
    if (rhythm.latestOnly && overtaken) this.#wrong(id, 'was missed, and is not the latest');
    this.#made.add(`${key} ${time}`);
    this.occurrences.set(id, { id, key, time, json });
  }

  #wrong(id: string, what: string): void {
    this.world.violate('schedules', id, `${id} ${what}`);
  }
}
