import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { World } from '../core/world.js';

export const SAGA = 'trip';

/** What an event asks of its saga. The timeout `end` completes it, and `remind` does nothing more. */
export interface Request {
  readonly text: string;
  readonly key: string;
  readonly action: 'note' | 'emit' | 'set' | 'clear' | 'complete';
  readonly timeout: 'end' | 'remind';
  readonly seconds: number;
}

/** What one run of a handler saw and did. */
export interface HandlerRun {
  readonly eventId: string;
  readonly key: string;
  readonly starts: boolean;
  /** Filled in by the handler: which one it was, and the ids that the state held. */
  handler?: 'on' | 'afterComplete' | Request['timeout'];
  saw?: readonly string[];
  readonly request?: Request;
  /** The ids of the timeouts that it scheduled. */
  readonly scheduled: string[];
}

interface Known {
  readonly key: string;
  /** It has a handler once its saga is over. */
  readonly wantedLate: boolean;
  /** It does not wait for the start. */
  readonly ignoredEarly?: boolean;
}

interface Model {
  readonly log: string[];
  readonly timeouts: Map<string, string>;
  over: boolean;
}

/**
 * Guarantee 9. It takes the events one at a time, in the order of their commits, through a model of its own. Every
 * handler must have seen the model's state, and the stored saga must equal the model after every write.
 */
export class SagaOrder {
  readonly models = new Map<string, Model>();
  /** The events and timeouts that were handled or dropped. */
  readonly settled = new Set<string>();
  /** By event id. */
  readonly known = new Map<string, Known>();
  /** The events that were told to wait before their saga had started, or whose step has failed. */
  readonly #early = new Set<string>();
  readonly #stepped = new Set<string>();

  constructor(private readonly world: World) {}

  committed({ eventId, key, starts, handler, saw = [], request, scheduled }: HandlerRun): void {
    const wrong = (how: string) => this.world.violate('guarantee 9', key, `${key} handled ${eventId} ${how}`);
    if (!this.models.has(key) && !starts) wrong('before it had started');
    const model: Model = this.models.get(key) ?? { log: [], timeouts: new Map(), over: false };
    this.models.set(key, model);
    if (this.settled.has(eventId)) wrong('twice');
    if (saw.join() !== model.log.join()) wrong(`on the state [${saw}], and not on [${model.log}]`);
    if (model.over !== (handler === 'afterComplete')) wrong(`with ${handler}, while ${model.over ? 'over' : 'open'}`);
    if (!request && model.timeouts.get(handler as string) !== eventId) wrong('as a timeout that was no longer set');
    const unheard = [...this.#early].find((id) => this.known.get(id)?.key === key && !this.settled.has(id));
    if (!request && unheard) wrong(`as a timeout, while ${unheard} still waited`);
    this.world.reach(request ? `saga step: ${handler}` : 'saga step: timeout');
    this.settled.add(eventId);
    this.#stepped.add(key);
    for (const id of scheduled) this.known.set(id, { key, wantedLate: false });

    model.log.push(eventId);
    if (model.over) return;
    if (!request) model.timeouts.delete(handler as string);
    if (request?.action === 'set') model.timeouts.set(request.timeout, scheduled[0]);
    if (request?.action === 'clear') model.timeouts.delete(request.timeout);
    if (request?.action === 'complete' || handler === 'end') this.#end(model);
  }

  /** Call it once the invocation has answered, if no fault can have kept it from telling the saga. */
  failed(eventId: string): void {
    this.#early.add(eventId);
  }

  /** Call it after `committed`, with the changes of the same transaction. */
  watch(changes: readonly ItemChange[]): void {
    const { world } = this;
    for (const { tableName, keys, newItem } of changes) {
      const [kind, name, key, eventId] = keys.pk.S.split('#');
      if (tableName !== 'inbox' || name !== SAGA || !newItem) continue;
      if (kind === 'marker' && ['stale', 'passed'].includes(newItem.outcome?.S)) this.#dropped(eventId);
      if (newItem.lastError?.M.category.S === 'RETRY_LATER') this.#waited(eventId);
      if (kind !== 'saga' || newItem.kind.S === 'unstarted') continue;
      const model = this.models.get(key) as Model;
      if (!this.#stepped.delete(key) && newItem.status.S === 'ended' && !model.over) {
        world.reach('saga ended by hand');
        this.#end(model);
      }
      const tokens = newItem.timeouts.L.map((timeout) => timeout.M.token.S).sort();
      const stored = JSON.stringify([JSON.parse(newItem.state.S).log, newItem.status.S !== 'open', tokens]);
      const wanted = JSON.stringify(model && [model.log, model.over, [...model.timeouts.values()].sort()]);
      if (stored !== wanted) world.violate('guarantee 9', key, `${key} is stored as ${stored}, and not as ${wanted}`);
    }
    for (const key of this.#stepped) world.violate('guarantee 9', key, `a step of ${key} committed without its state`);
  }

  #waited(eventId: string): void {
    const isEarly = !this.models.has(this.known.get(eventId)?.key ?? '');
    if (isEarly) this.#early.add(eventId);
    if (!isEarly && !eventId.startsWith('e')) this.world.reach('saga held a timeout for an early event');
  }

  #end(model: Model): void {
    model.over = true;
    model.timeouts.clear();
  }

  #dropped(eventId: string): void {
    const { key, wantedLate, ignoredEarly } = this.known.get(eventId) as Known;
    const model = this.models.get(key);
    const isTimeout = !eventId.startsWith('e');
    const isUnwanted = model ? model.over && !wantedLate : ignoredEarly;
    const rightly = isTimeout ? ![...(model?.timeouts.values() ?? [])].includes(eventId) : isUnwanted;
    if (!rightly) this.world.violate('guarantee 9', key, `${key} dropped ${eventId}, which it should have handled`);
    const event = model ? 'saga dropped a late event' : 'saga ignored an early event';
    this.world.reach(isTimeout ? 'saga dropped a cleared timeout' : event);
    this.settled.add(eventId);
  }
}
