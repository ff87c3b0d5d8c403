import { gunzipSync } from 'node:zlib';
import { DAY, HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { createOutbox, defineEvent, isOutboxError } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { createOperator, type Operator } from '../../../lib/operator/index.js';
import { storedEnvelope } from '../../support/binary.js';
import { bulkOf, OrderChanged, WRITER } from '../app/contracts.js';
import { BUS_ARN, Relays } from '../app/relays.js';
import { Bucket } from '../aws/bucket.js';
import { Bus } from '../aws/bus.js';
import { Dynamo } from '../aws/dynamodb.js';
import { Mappings } from '../aws/mappings.js';
import { Network } from '../aws/network.js';
import { Queues } from '../aws/queues.js';
import { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import { ARCHIVE, Archiver } from './archiver.js';
import { isCareless, Ledger, secretOf } from './ledger.js';
import { NEWCOMERS, Newcomer } from './newcomer.js';

const MAX_STEPS = 400_000;
const REPAIR_ROUNDS = 6;
const ORDERS = ['order1', 'order2', 'order3', 'order4'];
const { source, type, schemaVersion, schema } = OrderChanged;
/** For the second and the last order. */
const PersonalChanged = defineEvent({ source, type, schemaVersion, schema, personal: ['secret'] as never });
/** Erasure assumes this of whatever publishes or archives. Such a process may still stall for longer between requests. */
const longestWay = ({ name }: Process) => (/^(relay|sweeper|timer|archiver):/.test(name) ? MINUTE : Infinity);

/**
 * An outbox with an archive, on services of its own. It makes a history and erases part of it. Two consumers and a
 * saga are then added, and backfilled beside live events and the erasure of the rest.
 */
export class HistorySimulation {
  readonly ledger: Ledger;
  readonly queues: Queues;
  readonly network: Network;
  readonly #dynamo: Dynamo;
  readonly #bus: Bus;
  readonly #archiver: Archiver;
  readonly #s3 = new Bucket(() => this.world.now);
  readonly #consumers: Newcomer[] = [];
  /** The orders that an erasure has named. */
  readonly #erasable = new Set<string>();
  readonly #finished = new Set<string>();

  constructor(readonly world: World) {
    this.ledger = new Ledger(world);
    this.queues = new Queues(world);
    this.#dynamo = new Dynamo(world);
    this.#bus = new Bus(world, this.ledger);
    const services = { dynamodb: this.#dynamo, bus: this.#bus, sqs: this.queues, s3: this.#s3 };
    this.network = new Network(world, { ...services, lambda: new Mappings(world) } as Json, longestWay);
    this.#archiver = new Archiver(world, this.network);
    this.#dynamo.watchers.push(this.ledger, new Relays(this as Json), this.#archiver);
  }

  async run(): Promise<void> {
    const { world } = this;
    world.log?.('HISTORY STARTS');
    // The archive may be turned on when the table already has events.
    this.#archiver.down = world.random.chance(0.3);
    await this.#storm(8 * MINUTE, [...this.#commits(20), () => this.#eraseOrder(ORDERS[0])]);
    await this.#advance();
    await this.#archiveAll();
    // Published, but not yet archived, when the erasure comes.
    for (const commit of this.#commits(1, [ORDERS[0]])) commit();
    if (world.random.chance(0.5)) this.#archiver.beforeWrite = () => this.#eraseOrder(ORDERS[0]);
    else world.scheduler.after(world.random.scale(1, 2 * SECOND), () => this.#eraseOrder(ORDERS[0]));
    await this.#advance();
    this.#checkErased();
    await this.#erase();
    await this.#advance(world.now + world.random.pick([HOUR, 20 * DAY, 60 * DAY]));
    this.#dynamo.expire();

    // The archiver is still behind with the last of these when the backfill reads, or is down.
    this.#archiver.down = world.random.chance(0.5);
    await this.#storm(2 * MINUTE, this.#commits(8));
    await this.#addConsumers();
    const meddling = [1, 2, 3].map(() => () => this.#meddle());
    const backfills = this.#consumers.flatMap(({ name }) => [1, 2, 3].map(() => () => this.#backfill(name)));
    const late = ORDERS.slice(2).filter(() => world.random.chance(0.7));
    const erasures = late.map((order) => () => {
      // So that its queue still has copies when the erasure is over.
      if (world.random.chance(0.5)) world.random.pick(this.#consumers).pausedUntil = world.now + 10 * MINUTE;
      return this.#eraseOrder(order);
    });
    await this.#storm(6 * MINUTE, [...this.#commits(10), ...backfills, ...meddling, ...erasures]);
    await this.#advance();
    this.#checkErased();
    // Only one that a fault has ended is run again.
    for (const order of late) if (!this.#finished.has(order)) this.#eraseOrder(order);
    await this.#advance();
    await this.#finish();
    this.#checkErased();
  }

  #commits(count: number, orders = ORDERS): (() => unknown)[] {
    const { world, network } = this;
    return Array.from({ length: count }, () => () => {
      const process = new Process(world, 'producer', 30 * SECOND);
      const id = world.random.pick(orders);
      const events = [1, 2].slice(world.random.between(0, 1)).map(() => {
        const eventId = world.id('e');
        const data = {
          secret: secretOf(eventId),
          more: 'x'.repeat(world.random.pick([0, 300])),
        };
        return (ORDERS.indexOf(id) % 2 ? PersonalChanged : OrderChanged).create(data, {
          eventId,
          ...bulkOf(eventId),
          aggregate: { type: 'order', id, version: 'next' },
        });
      });
      return process.run(() => createOutbox({ ...WRITER, ...network.clientOptions(process) }).commit({ events }));
    });
  }

  async #addConsumers(): Promise<void> {
    const { world, ledger } = this;
    await this.#advance(Math.ceil(world.now / SECOND) * SECOND);
    ledger.birth = world.now;
    this.#consumers.push(...NEWCOMERS.map((subscription) => new Newcomer(this, subscription)));
    // As in a deploy, the rule comes some time after the queue, and misses what is published in between.
    await this.#storm(world.scenario.skewMs + world.random.scale(SECOND, MINUTE), this.#commits(2));
    ledger.liveSince = world.now;
    this.#bus.rules.push(...this.#consumers);
  }

  /** Two erasures at once, of orders whose events share objects, first under faults and then until they are done. */
  async #erase(): Promise<void> {
    const { world } = this;
    const both = () => ORDERS.slice(0, 2).map((order) => this.#eraseOrder(order));
    await this.#advance(world.now + DAY);
    if (world.random.chance(0.5)) await this.#storm(MINUTE, [both]);
    await this.#advance();
    this.#checkErased();
    both();
    await this.#advance();
    this.#checkErased();
    const left = [...this.ledger.facts.values()].find(
      ({ order, erased }) => ORDERS.slice(0, 2).includes(order) && !erased,
    );
    if (left) world.violate('liveness', left.id, `${left.id} could not be erased`);
  }

  async #eraseOrder(order: string): Promise<void> {
    const named = [...this.ledger.facts.values()].filter((fact) => fact.order === order);
    this.#erasable.add(order);
    const report = await this.#command('erase', { aggregates: [{ type: 'order', id: order }], reason: 'simulated' });
    if (!report) return;
    const advice = report.changes.map((change: Json) => change.advice);
    if (report.refused > advice.filter(({ code }: Json) => code === 'saga-still-open').length) return;
    this.#finished.add(order);
    for (const { code, copy } of advice) {
      if (code.startsWith('saga-') || ['effect', 'failure', 'held'].includes(copy))
        this.world.reach(`erasure: ${copy ?? code}`);
    }
    for (const fact of named) fact.erased = true;
    this.world.reach('event erased', named.length);
  }

  #objects(): Buffer[] {
    return [...this.#s3.objects].map(([key, { body }]) => (key.endsWith('.gz') ? gunzipSync(body) : body));
  }

  /** All that the tables and the buckets hold, but for sagas that are open. */
  #stored(): string {
    const { outbox, inbox } = this.#dynamo.tables;
    const kept = [...inbox.values()].filter(({ kind, completedAt }) => kind.S !== 'saga' || completedAt);
    return [...this.#objects(), ...[...outbox.values()].map(storedEnvelope), JSON.stringify(kept)].join('\n');
  }

  #checkErased(): void {
    const stored = this.#stored();
    for (const { id, order, erased } of this.ledger.facts.values()) {
      const kept = stored.includes(secretOf(id));
      if (kept && erased) this.world.violate('erasure', id, `${id} was reported as erased, and its payload is stored`);
      if (!kept && !this.#erasable.has(order)) this.world.violate('erasure', id, `${id} lost its payload unasked`);
    }
  }

  /** A parked event needs a person. The archive needs none, though one may repair it while it is behind. */
  async #archiveAll(): Promise<void> {
    this.#command('retry', { all: true, only: 'parked' });
    await this.#advance();
    this.#checkErased();
    if (this.world.random.chance(0.3)) this.#command('verifyArchive', { repair: true, graceSeconds: 0 });
    this.#archiver.down = false;
    await this.#advance();
    this.#archiver.recount();
    await this.#advance();
    const archived = this.#objects().join('\n');
    for (const { id, publishedAt } of this.ledger.facts.values()) {
      if (publishedAt === 0 || archived.includes(`"eventId":"${id}"`)) continue;
      this.world.violate('archive', id, `${id} was published, and is not in the archive`);
    }
  }

  #backfill(subscription: string): Promise<Json> {
    return this.#command('backfill', { subscription, maxQueueDepth: this.world.random.pick([8, 20]) });
  }

  /** Each way by which an operator sends a held or failed event on. */
  #meddle(): void {
    const { random } = this.world;
    const subscription = random.pick(this.#consumers).name;
    const force = random.chance(0.5);
    this.#command('redrive', { all: true, subscription, force, from: random.pick(['handler', 'failures']) });
  }

  async #finish(): Promise<void> {
    const { world, ledger } = this;
    for (const { name } of this.#consumers) {
      // A backfill that says that it is done is believed.
      const item = this.#dynamo.tables.inbox.get(`backfill#${name}`);
      if (item?.state.S !== 'done') this.#backfill(name);
    }
    this.#command('retry', { all: true, only: 'parked' });
    const missing = () =>
      [...ledger.facts.values()].flatMap((fact) =>
        this.#consumers.filter(({ name }) => !this.#isSettled(name, fact.id)).map(({ name }) => ({ name, fact })),
      );
    await this.#advance();
    for (let round = 0; round < REPAIR_ROUNDS && missing().length > 0; round++) {
      this.#command(
        round % 2 === 0 ? 'verify' : 'redrive',
        round % 2 === 0 ? { repair: true, graceSeconds: 0 } : { all: true },
      );
      await this.#advance();
    }
    this.#command('redrive', { all: true, from: 'failures' });
    await this.#advance();
    const [first] = missing();
    if (first) world.violate('backfill', first.fact.id, `${first.fact.id} never reached ${first.name}`);
  }

  /** Applied, passed as erased, or refused where history asked for an effect or an effect's result is gone. */
  #isSettled(name: string, eventId: string): boolean {
    const { ledger } = this;
    const fact = ledger.facts.get(eventId);
    const item = this.#dynamo.tables.inbox.get(`marker#${name}#${OrderChanged.source}#${eventId}`);
    if (ledger.hasApplied(name, eventId)) return true;
    const named = this.#erasable.has(fact?.order as string);
    if (item?.outcome?.S === 'passed') return named && !fact?.personal;
    const reason: string = item?.lastError?.M.message.S ?? '';
    return (
      (isCareless(eventId) && reason.includes('--allow-effects')) || (named && reason.includes('result was erased'))
    );
  }

  /** The report, or nothing if the command failed or died. */
  async #command(name: keyof Operator, options: object): Promise<Json> {
    const { world, network } = this;
    const process = new Process(world, 'operator', 30 * MINUTE);
    const clients = network.operatorClients(process);
    const operator = createOperator({ outputs: this.#outputs(), clients, clock: process.system, actor: 'someone' });
    const excused = world.stormy;
    world.log?.(`${process.name} runs ${name} ${JSON.stringify(options)}`);
    const ending = await process.run(() => operator[name](options as Json));
    if ('value' in ending) {
      if (ending.value.resumed) world.reach('backfill resumed');
      return ending.value;
    }
    if (!('error' in ending)) return undefined;
    const { error } = ending;
    world.log?.(`${process.name} fails: ${error}`);
    const bug = /^(Type|Range|Reference|Syntax)Error$|^Validation|^Unsupported/.test(error.cause?.name);
    if (bug || !excused || !isOutboxError(error)) world.violate('exception', process.name, `${name} threw ${error}`);
  }

  #outputs() {
    const wiring = (path: string) => ({
      ...DEFAULTS,
      dynamodbOutbox: 1,
      path,
      busArn: BUS_ARN,
      mappingId: path,
      rules: [],
    });
    const descriptors = [
      { ...wiring('Outbox'), ...WRITER, kind: 'outbox', archive: ARCHIVE },
      ...this.#consumers.map(({ name, routing, queue, deadLetters, undelivered }) => ({
        ...{ ...wiring(name), ...routing, kind: 'consumer', subscription: name, inboxTableName: 'inbox' },
        ...{ queueUrl: queue.url, deadLetterQueueUrl: deadLetters.url, deliveryDeadLetterQueueUrl: undelivered.url },
      })),
    ];
    return {
      Stack: Object.fromEntries(descriptors.map((descriptor) => [descriptor.path, JSON.stringify(descriptor)])),
    };
  }

  /** Starts each of `actions` at some time within a spell of faults. */
  async #storm(duration: number, actions: (() => unknown)[]): Promise<void> {
    const { world } = this;
    const end = world.now + duration;
    world.stormy = true;
    for (const action of actions) world.scheduler.at(world.random.between(world.now, end - 1), action);
    await this.#advance(end);
    world.stormy = false;
  }

  /** Runs up to a time, or until nothing more can move. */
  async #advance(until?: number): Promise<void> {
    if (await this.world.scheduler.run(MAX_STEPS, until)) return;
    this.world.violate('liveness', undefined, `the history is still busy after ${MAX_STEPS} steps`);
  }
}
