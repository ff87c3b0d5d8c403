import { MINUTE, SECOND } from '../../../lib/base/time.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { routingOf } from '../../../lib/events/routing.js';
import { TIMEOUT_SOURCE, timeoutEventOf } from '../../../lib/events/saga-timeouts.js';
import {
  type ConsumerHandler,
  createOutbox,
  createSaga,
  defineEvent,
  defineSaga,
  type NewEvent,
} from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import type { Queue } from '../aws/queues.js';
import { type HandlerRun, type Request, SAGA, SagaOrder } from '../checker/sagas.js';
import { Process } from '../core/process.js';
import { runCommand } from './commands.js';
import { Noted, WRITER } from './contracts.js';
import type { Deployment } from './deployment.js';
import { mapQueue } from './mapping.js';

const REDRIVES = 8;

const { schema } = Noted;
const [Opened, Joined, Replied, Billed, Waved, Sent] = ['opened', 'joined', 'replied', 'billed', 'waved', 'sent'].map(
  (type) => defineEvent({ source: 'trips', type, schemaVersion: 1, schema }),
);

const trip = defineSaga({
  name: SAGA,
  state: schema,
  startedBy: [Opened, Joined],
  events: [Replied, Billed, Waved],
  ifNotStarted: { waved: 'ignore' },
  key: ({ data }) => (data as Request).key,
  timeouts: ['end', 'remind'],
});

/** Appends the event's id to the state, so that the state shows the order in which events took effect. */
function note(saga: Json, handler: HandlerRun['handler']): void {
  Object.assign(saga.run, { handler, saw: [...saga.state.log] });
  saga.state.log.push(saga.run.eventId);
}

/** A few sagas whose events, timeouts and operators race one another, beside the rest of the workload. */
export class Sagas {
  readonly #order: SagaOrder;
  readonly #queue: Queue;
  readonly #deadLetters: Queue;
  readonly #undelivered: Queue;
  readonly #delivered = new Set<string>();

  constructor(private readonly deployment: Deployment) {
    const { world, queues, bus, dynamo } = deployment;
    this.#order = new SagaOrder(world);
    this.#deadLetters = queues.create(`${SAGA}-dlq`);
    this.#undelivered = queues.create(`${SAGA}-undelivered`);
    this.#queue = queues.create(`${SAGA}-queue`, this.#deadLetters);
    this.#queue.onSend = ({ eventId }) => void this.#delivered.add(eventId);
    const routing = routingOf({ ...trip, events: [...trip.events, timeoutEventOf(trip)] });
    bus.rules.push({ routing, queue: this.#queue, undelivered: this.#undelivered });
    dynamo.watchers.push(this.#order);
    mapQueue(world, this.#queue, SAGA, (process) => this.#handler(process));
  }

  /** Spreads each saga's events, in bursts, over the time until `end`. */
  start(end: number): void {
    const { world } = this.deployment;
    const { random, scheduler } = world;
    for (let sagas = random.between(1, 4); sagas > 0; sagas--) {
      const key = world.id(SAGA);
      const first = random.between(world.now, end);
      const soon = () => first + random.scale(1, Math.max(2, Math.min(3 * MINUTE, end - first)));
      if (random.chance(0.5)) this.#startLate(key, first);
      for (let bursts = random.between(2, 5); bursts > 0; bursts--) scheduler.at(soon(), () => this.#produce(key));
      if (random.chance(0.3)) scheduler.at(soon() + random.between(0, SECOND), () => this.#endByHand(key));
    }
  }

  /** With the faults over, and dead letters redriven, nothing may be left but events whose saga never started. */
  async finish(rest: () => Promise<void>): Promise<void> {
    const { world, truth } = this.deployment;
    const { known, models, settled } = this.#order;
    const owed = () => [...this.#delivered].filter((id) => !settled.has(id) && models.has(known.get(id)?.key ?? ''));
    for (let left = REDRIVES; left > 0 && (left === REDRIVES || owed().length > 0); left--) {
      for (const queue of [this.#deadLetters, this.#undelivered]) queue.moveTo(this.#queue);
      await rest();
    }
    for (const id of owed()) world.violate('guarantee 9', id, `${id} was neither handled nor dropped`);
    for (const id of this.#delivered) {
      const starts = [Opened.type, Joined.type].includes(truth.events.get(id)?.envelope.eventType ?? '');
      if (starts && !settled.has(id)) world.violate('guarantee 9', id, `${id} did not start its saga`);
    }
    for (const [key, { timeouts }] of models) {
      // An operator may have discarded it while it was parked.
      const lost = [...timeouts.values()].find((id) => truth.events.get(id)?.acceptedAt);
      if (lost) world.violate('guarantee 9', key, `the timeout ${lost} of ${key} was published, and never ran`);
    }
  }

  /** Replies come first, and then a start whose timeout is due at once. */
  #startLate(key: string, at: number): void {
    const { random, scheduler } = this.deployment.world;
    scheduler.at(Math.max(this.deployment.world.now, at - 20 * SECOND), () => this.#produce(key, [Replied, Billed]));
    scheduler.at(at + random.between(0, SECOND), () => this.#produce(key, [Opened], { action: 'set', seconds: 0 }));
  }

  #produce(key: string, types = [Opened, Joined, Replied, Replied, Billed, Waved], fixed?: Partial<Request>): void {
    const { world, truth, network } = this.deployment;
    const { random } = world;
    const events = Array.from({ length: random.between(1, 5) }, () => {
      const eventId = world.id('e');
      const definition = random.pick(types);
      const request: Request = {
        text: eventId,
        key,
        action: random.chance(0.06) ? 'complete' : random.pick(['note', 'emit', 'set', 'set', 'clear']),
        timeout: random.pick(['end', 'remind', 'remind']),
        seconds: random.pick([0, random.scale(1, 120)]),
        ...fixed,
      };
      this.#order.known.set(eventId, { key, wantedLate: definition === Billed, ignoredEarly: definition === Waved });
      return definition.create(request, { eventId });
    });
    const process = new Process(world, 'producer', 30 * SECOND);
    const writes = [truth.declare({ id: world.id('intent'), scope: world.id('call'), events, onCommit() {} })];
    process.run(() => createOutbox({ ...WRITER, ...network.clientOptions(process) }).commit({ writes, events }));
  }

  #endByHand(key: string): void {
    const descriptor = {
      ...{ dynamodbOutbox: 1, kind: 'consumer', path: SAGA, subscription: SAGA, inboxTableName: 'inbox' },
      ...{ markerRetentionSeconds: DEFAULTS.markerRetentionSeconds, saga: { maxAgeSeconds: 1 } },
    };
    const outputs = { Stack: { saga: JSON.stringify(descriptor) } };
    runCommand(this.deployment, 'endSaga', { subscription: SAGA, key, reason: 'simulated' }, { outputs });
  }

  #handler(process: Process): ConsumerHandler {
    const { world, truth, network } = this.deployment;

    /** Tells the checker of all that a run emits, timeouts too, and of what its handler saw. */
    const declare = async ({ eventId, eventType, source, data }: Json, tx: Json, next: Json) => {
      const starts = [Opened.type, Joined.type].includes(eventType);
      const request = source === TIMEOUT_SOURCE ? undefined : data;
      const run: HandlerRun = { eventId, key: data.key, starts, request, scheduled: [] };
      const events: NewEvent[] = [];
      const emit = (event: NewEvent) => {
        const { availableAt } = event.options;
        if (availableAt) {
          run.scheduled.push(event.eventId);
          // It counts from a moment of this step, by this process's clock.
          const setAt = new Date(availableAt).getTime() - data.seconds * SECOND;
          const rule = setAt < process.startedAt ? 'too soon' : setAt > process.system.now() && 'too late';
          if (rule) world.violate(rule, data.key, `a timeout of ${data.seconds} s is due ${rule}, at ${availableAt}`);
        }
        events.push({ ...event, options: { ...event.options, availableAt: availableAt && new Date(availableAt) } });
        tx.emit(event);
      };
      await next({ ...tx, run, emit });
      const onCommit = () => this.#order.committed(run);
      tx.write(truth.declare({ id: world.id('run'), scope: `applied#${SAGA}#${eventId}`, events, onCommit }));
    };

    const failed: string[] = [];
    const handle = async ({ eventId, data }: Json, saga: Json) => {
      const { action, timeout, seconds } = data as Request;
      note(saga, 'on');
      // Time for another invocation to get in first.
      if (world.random.chance(0.3)) await process.system.sleep(world.random.scale(1, 2 * SECOND));
      if (saga.attempt === 1 && world.random.chance(0.2)) {
        if (saga.run.saw.length > 0) failed.push(eventId);
        throw new Error('A passing fault');
      }
      if (action === 'emit') saga.emit(Sent.create({ text: data.text }, { eventId: world.id('e') }));
      if (action === 'set') saga.setTimeout(timeout, { seconds });
      if (action === 'clear') saga.clearTimeout(timeout);
      if (action === 'complete') saga.complete();
    };

    const consumer = createSaga(
      trip,
      {
        initial: () => ({ log: [] }),
        on: { opened: handle, joined: handle, replied: handle, billed: handle, waved: handle },
        onTimeout: {
          remind: (saga) => note(saga, 'remind'),
          end(saga) {
            note(saga, 'end');
            saga.complete();
          },
        },
        afterComplete: { billed: (_event, saga) => note(saga, 'afterComplete') },
      },
      {
        ...network.clientOptions(process),
        sqsClient: network.client(process, 'sqs'),
        inboxTableName: 'inbox',
        queueUrl: this.#queue.url,
        maxReceiveCount: world.scenario.maxReceiveCount,
        outbox: WRITER,
        logger: process.logger,
        middleware: [declare],
      },
    );
    return async (event, context) => {
      const answer = await consumer(event, context);
      const troubled = process.hindered || process.setbacks > 0 || world.scenario.rates.conflict > 0;
      if (!troubled) for (const eventId of failed) this.#order.failed(eventId);
      return answer;
    };
  }
}
