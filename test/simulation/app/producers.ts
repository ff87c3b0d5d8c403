import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';
import { createOutbox, isOutboxError, type NewEvent, type OutboxWriter, type Receipt } from '../../../lib/index.js';
import type { Cancellation } from '../../../lib/writer/cancellations.js';
import type { Intent } from '../checker/truth.js';
import { Process } from '../core/process.js';
import {
  BUS_DEFECTS,
  bulkOf,
  type Data,
  EFFECT_KINDS,
  HANDLER_DEFECTS,
  Noted,
  OrderChanged,
  OrderViewed,
  tenantOf,
  WRITER,
} from './contracts.js';
import type { Deployment } from './deployment.js';
import { ReadFailed, readNumber, replaceNumber } from './handler.js';

const CALLER_TRIES = 4;

/** One call of the writer. `declare` tells the checker of an intent, and returns the write that goes with it. */
type Call = (outbox: OutboxWriter, declare: Declare, process: Process) => Promise<Receipt>;
type Declare = (events: NewEvent[], cancel?: Cancellation) => { write: object; result: string };

/** The application's side: commits of every shape, from callers that retry, race themselves and crash. */
export class Producers {
  /** Work that a `transact` function did not await, by the process that is to run it. */
  readonly #forgotten = new WeakMap<Process, () => void>();

  constructor(private readonly deployment: Deployment) {}

  /** Starts one request, and returns how many events it asks for. */
  startRequest(): number {
    const { random, scenario } = this.deployment.world;
    const count = random.chance(0.02) ? random.between(11, 30) : random.pick([1, 1, 2, 3]);
    const order = random.between(1, scenario.orders);
    const kind = random.pick(['notes', 'notes', 'next', 'next', 'transact', 'numbered', 'scheduled', 'writes']);
    if (kind === 'writes') {
      this.#commit(() => []);
      return 0;
    }
    if (kind === 'notes') {
      this.#commit(() => {
        const operationId = random.chance(0.1) ? this.deployment.world.id('op') : undefined;
        const shared = operationId && { effect: this.#data().effect };
        return Array.from({ length: count }, () => this.#event(Noted, { operationId }, shared));
      });
    } else if (kind === 'next') {
      this.#commit(() => Array.from({ length: count }, () => this.#orderEvent(`order${order}`, 'next')));
    } else if (kind === 'numbered') this.#commitNumbered(`order${order}`);
    else if (kind === 'transact') this.#transact(`cart${order}`, count);
    else this.#schedule();
    return kind === 'numbered' || kind === 'scheduled' ? 1 : count;
  }

  /** Commits good events among bad ones, on fresh orders and with nothing that could contend. */
  commitMixture(): void {
    const { world } = this.deployment;
    const { random } = world;
    const plain = (share: number) => ({
      defect: random.chance(share) ? random.pick([...BUS_DEFECTS, ...HANDLER_DEFECTS]) : undefined,
      counter: undefined,
      echo: undefined,
    });
    const orders = [world.id('order'), world.id('order')];
    const notes = Array.from({ length: random.between(3, 8) }, () => this.#event(Noted, {}, plain(0.25)));
    const changes = [...orders, ...orders].map((id) => this.#orderEvent(id, 'next', plain(0.15)));
    const delays = world.scenario.preciseTimers
      ? [random.scale(SECOND, MINUTE), random.between(MINUTE, 6 * MINUTE)]
      : [];
    const timers = delays.map((delay) => this.#event(Noted, { availableAt: new Date(world.now + delay) }, plain(0)));
    const events = random.shuffle([...notes, ...changes, ...timers]);
    this.#call(world.id('call'), (outbox, declare) => {
      const { write, result } = declare(events);
      return outbox.commit({ writes: [write], events, result });
    });
  }

  #data(): Omit<Data, 'text'> {
    const { random, scenario } = this.deployment.world;
    const sometimes = <T>(share: number, values: readonly T[]) =>
      random.chance(share) ? random.pick(values) : undefined;
    return {
      defect: sometimes(scenario.badShare, [...BUS_DEFECTS, ...HANDLER_DEFECTS]),
      incurable: sometimes(0.3, [true]),
      effect: sometimes(scenario.effectShare, EFFECT_KINDS),
      echo: sometimes(0.15, ['now', 'now', 'later'] as const),
      counter: sometimes(0.3, ['counter#a', 'counter#b']),
    };
  }

  #event(definition: typeof Noted, options: object, data?: Partial<Data> | ''): NewEvent {
    const { world } = this.deployment;
    const eventId = world.id('e');
    const text = world.random.chance(0.05) ? eventId.padEnd(WRITER.payloadThresholdBytes, '.') : eventId;
    const metadata = { tenant: tenantOf(eventId) };
    return definition.create({ text, ...this.#data(), ...data }, { eventId, metadata, ...bulkOf(eventId), ...options });
  }

  #orderEvent(id: string, version: number | 'next', data?: Partial<Data>, allowGap?: boolean): NewEvent {
    const definition = this.deployment.world.random.chance(0.2) ? OrderViewed : OrderChanged;
    return this.#event(definition, { aggregate: { type: 'order', id, version, allowGap } }, data);
  }

  /** With no key, with a key over the content, or with a key over a request whose content is made anew each time. */
  #commit(makeEvents: () => NewEvent[], cancel?: Cancellation): void {
    const { world, truth, receipts } = this.deployment;
    const style = world.random.pick(['unkeyed', 'content', 'request']);
    const scope = world.id(style === 'unkeyed' ? 'call' : 'key');
    const cancelling = cancel ? [cancel.ifTooLate ? cancel : cancel.eventId] : [];
    if (style === 'content') {
      const events = makeEvents();
      const id = world.id('intent');
      const intent = { id, scope, events, cancel, onCommit: (earlier?: Intent) => receipts.committed(scope, earlier) };
      const input = { idempotencyKey: scope, writes: [truth.declare(intent)], events, cancel: cancelling, result: id };
      this.#repeat(scope, (outbox) => outbox.commit(input), intent);
      return;
    }
    const key = style === 'request' && { idempotencyKey: ['tenant', scope], request: { scope } };
    const call: Call = (outbox, declare) => {
      const events = makeEvents();
      const { write, result } = declare(events, cancel);
      return outbox.commit({ ...key, writes: [write], events, cancel: cancelling, result });
    };
    if (key) this.#repeat(scope, call);
    else this.#call(scope, call);
  }

  /** Claims the version after the last that it knows of, or a later one, and may lose it to another commit. */
  #commitNumbered(order: string): void {
    const { world, truth } = this.deployment;
    const last = truth.histories.get(`order/${order}`)?.at(-1)?.envelope.aggregate?.version ?? 0;
    const gap = world.random.pick([0, 0, 3]);
    this.#commit(() => [this.#orderEvent(order, last + 1 + gap, undefined, gap > 0)]);
  }

  #transact(cart: string, count: number): void {
    const { deployment } = this;
    const keyed = deployment.world.random.chance(0.7);
    const scope = deployment.world.id(keyed ? 'key' : 'call');
    const call: Call = (outbox, declare, process) =>
      outbox.transact(keyed ? { idempotencyKey: scope } : {}, async (tx) => {
        const revision = await readNumber(deployment, process, cart);
        const events = Array.from({ length: count }, (_, index) => this.#orderEvent(cart, revision + 1 + index));
        const { write, result } = declare(events);
        tx.write(write, replaceNumber(cart, revision, revision + count));
        if (deployment.world.random.chance(0.03)) this.#forgotten.set(process, () => tx.emit(...events));
        else tx.emit(...events);
        return result;
      });
    if (keyed) this.#repeat(scope, call);
    else this.#call(scope, call);
  }

  /** Schedules an event, and often tries to cancel it just as a publisher comes for it. */
  #schedule(): void {
    const { world, truth } = this.deployment;
    const { random, scheduler } = world;
    const availableAt = world.now + random.scale(SECOND, random.chance(0.05) ? HOUR / 2 : 3 * MINUTE);
    const ids: string[] = [];
    this.#commit(() => {
      const event = this.#event(Noted, { availableAt: new Date(availableAt) });
      ids.push(event.eventId);
      return [event];
    });
    if (random.chance(0.4)) return;
    const precision = world.scenario.preciseTimers ? SECOND : MINUTE;
    const claim = Math.ceil(availableAt / precision) * precision;
    const time = random.chance(0.6) ? claim + random.between(0, 6 * world.scenario.maxLatencyMs) : availableAt;
    scheduler.at(time, () => {
      const committed = ids.find((id) => truth.events.has(id));
      if (committed) this.#cancel(committed);
    });
  }

  /** Alone or beside a new event, which with `ifTooLate: 'ignore'` must be committed either way. */
  #cancel(eventId: string): void {
    const { world } = this.deployment;
    const { random } = world;
    const options = random.chance(0.5) ? { ifTooLate: 'ignore' as const } : undefined;
    const cancel = { eventId, ...options };
    const count = random.pick([0, 1]);
    const makeEvents = () => Array.from({ length: count }, () => this.#event(Noted, {}));
    if (random.chance(0.5)) {
      this.#commit(makeEvents, cancel);
      return;
    }
    const scope = world.id('key');
    this.#repeat(scope, (outbox, declare) =>
      outbox.transact({ idempotencyKey: scope }, (tx) => {
        const events = makeEvents();
        const { write, result } = declare(events, cancel);
        tx.write(write);
        tx.emit(...events);
        tx.cancel(eventId, options);
        return result;
      }),
    );
  }

  /** Calls under one key until it has a receipt. Sometimes a concurrent call races it, and another comes long after. */
  #repeat(scope: string, call: Call, shared?: Intent): void {
    const { random, scheduler } = this.deployment.world;
    const persist = async (tries: number) => {
      if ((await this.#call(scope, call, shared)) || tries === 1) return;
      scheduler.after(random.scale(10, 30 * SECOND), () => persist(tries - 1));
    };
    persist(CALLER_TRIES);
    if (random.chance(0.25)) scheduler.after(random.scale(1, 200), () => persist(1));
    if (random.chance(0.15)) scheduler.after(random.scale(SECOND, 15 * MINUTE), () => persist(1));
  }

  /** Says whether the caller has a final answer. */
  async #call(scope: string, call: Call, shared?: Intent): Promise<boolean> {
    const { world, truth, receipts, network } = this.deployment;
    const process = new Process(world, 'producer', 30 * SECOND);
    const own: Intent[] = [];
    const declare: Declare = (events, cancel) => {
      const onCommit = (earlier?: Intent) => receipts.committed(scope, earlier);
      const intent = { id: world.id('intent'), scope, events, cancel, onCommit };
      own.push(intent);
      return { write: truth.declare(intent), result: intent.id };
    };
    // The writer asks for the trace after the function has ended, and before it sends the commit.
    const trace = () => void this.#forgotten.get(process)?.();
    const outbox = createOutbox({
      ...WRITER,
      ...network.clientOptions(process),
      trace,
      timeoutMs: world.scenario.commitTimeoutMs,
    });
    const ending = await process.run(() => call(outbox, declare, process));
    if ('value' in ending) {
      world.log?.(`${process.name} has the receipt of ${scope}: ${JSON.stringify(ending.value)}`);
      receipts.returned(scope, shared ? [shared] : own, ending.value);
      return true;
    }
    if ('died' in ending || ending.error instanceof ReadFailed) return false;
    world.log?.(`${process.name} fails to commit ${scope}: ${ending.error}`);
    receipts.threw(scope, own, ending.error);
    return isOutboxError(ending.error, 'VERSION_CONFLICT') || isOutboxError(ending.error, 'CANCEL_TOO_LATE');
  }
}
