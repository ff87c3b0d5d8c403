import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';
import { createOutbox, cron, every } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { bulkOf, Noted, WRITER } from '../app/contracts.js';
import { Relays } from '../app/relays.js';
import { Bucket } from '../aws/bucket.js';
import { Bus } from '../aws/bus.js';
import { Dynamo } from '../aws/dynamodb.js';
import { HalfCommits } from '../aws/half-commits.js';
import { Network } from '../aws/network.js';
import { Queues } from '../aws/queues.js';
import { Process } from '../core/process.js';
import { START, type World } from '../core/world.js';
import { Calendar, type Rhythm } from './calendar.js';

/** Past the latest request and the longest backoff. */
const RECOVERY_MS = 22 * MINUTE;
/** As the docs have it, with time for the requests. */
const PROMPT_MS = { swept: MINUTE + 5 * SECOND, timed: 3 * SECOND };
const EACH_MINUTE: Rhythm = { from: START, minutes: 1, latestOnly: false };

/** An outbox on services of its own, whose recurring schedules are set, replaced and ended as their times come. */
export class ScheduleSimulation {
  readonly queues: Queues;
  readonly network: Network;
  readonly #calendar: Calendar;
  readonly #relays: Relays;
  readonly #keys: string[];

  constructor(readonly world: World) {
    const dynamo = new Dynamo(world);
    this.#calendar = new Calendar(world);
    this.queues = new Queues(world);
    const services = { dynamodb: new HalfCommits(world, dynamo), bus: new Bus(world, this.#calendar) };
    this.network = new Network(world, { ...services, sqs: this.queues, s3: new Bucket() } as Json);
    this.#relays = new Relays(this as Json);
    this.#keys = Array.from({ length: world.random.between(2, 5) }, () => world.id('plan'));
    dynamo.watchers.push(this.#calendar, this.#relays);
  }

  get events(): number {
    return this.#calendar.occurrences.size;
  }

  async run(): Promise<void> {
    const { world } = this;
    const { random } = world;
    world.log?.('SCHEDULES START');
    const isDown = random.chance(0.5);
    for (const key of this.#keys) this.#change(key, isDown && key === this.#keys[0] ? EACH_MINUTE : this.#draw());
    if (isDown) {
      // More times are missed than one transaction has room for.
      this.#relays.sweeping = false;
      this.#relays.stream.enabled = false;
      await this.#storm(random.pick([10 * MINUTE, 2 * HOUR, 2 * HOUR]), 2);
      this.#relays.sweeping = true;
      this.#relays.stream.enabled = true;
    }
    await this.#storm(random.between(5 * MINUTE, 12 * MINUTE), 30);
    await world.advance(world.now + RECOVERY_MS);

    const since = world.now;
    this.#change(this.#keys[0], { ...EACH_MINUTE, from: since + 10 * SECOND });
    await world.advance(since + 4 * MINUTE);
    const until = world.now;
    for (const key of this.#keys) this.#change(key);
    await world.advance();
    this.#calendar.checkComplete();
    const limit = world.scenario.preciseTimers ? PROMPT_MS.timed : PROMPT_MS.swept;
    for (const { id, time, acceptedAt = Infinity } of this.#calendar.occurrences.values()) {
      if (time < since || time > until - limit || acceptedAt <= time + limit) continue;
      world.violate('too late', id, `${id} was not published within ${limit} ms, with no fault on`);
    }
  }

  /** Most changes come just as a sweep or a timer does, and some on the heels of another. */
  async #storm(duration: number, changes: number): Promise<void> {
    const { world } = this;
    const { random, scheduler, scenario } = world;
    const end = world.now + duration;
    world.log?.('FAULTS START');
    world.stormy = true;
    for (let count = 0; count < changes; count++) {
      const key = random.pick(this.#keys);
      const at = random.between(world.now, end);
      const racing = Math.floor(at / MINUTE) * MINUTE + random.between(0, 8 * scenario.maxLatencyMs);
      const time = random.chance(0.7) ? racing : at;
      const change = () => this.#change(key, random.chance(0.3) ? undefined : this.#draw());
      scheduler.at(time, change);
      if (random.chance(0.2)) scheduler.at(time + random.scale(1, 5 * SECOND), change);
    }
    for (let count = 0; count < scenario.outages; count++) {
      scheduler.at(random.between(world.now, end), () =>
        this.network.startOutage(random.pick(['dynamodb', 'bus', 'sqs']), random.scale(SECOND, 4 * MINUTE)),
      );
    }
    await world.advance(end);
    world.stormy = false;
    world.log?.('FAULTS STOP');
  }

  /** Most lie on whole minutes, so that a schedule and its replacement share times. */
  #draw(): Rhythm {
    const { random, now } = this.world;
    const from = random.chance(0.7) ? START : now + random.between(-5 * MINUTE, MINUTE);
    return { from, minutes: random.pick([1, 2, 3, 5]), latestOnly: random.chance(0.25) };
  }

  #change(key: string, rhythm?: Rhythm): void {
    const { world, network } = this;
    const process = new Process(world, 'producer', 30 * SECOND);
    const id = world.id('call');
    const writes = [this.#calendar.declare({ id, key, rhythm, process })];
    // `create` may be given no id here, and its random one would reach the schedule's revision and so spoil a replay.
    const event = { ...Noted.create({ text: id }, bulkOf(id)), eventId: id };
    const change = rhythm ? { schedule: [{ key, event, repeat: this.#repeatOf(rhythm) }] } : { unschedule: [key] };
    const outbox = createOutbox({ ...WRITER, ...network.clientOptions(process) });
    const excused = world.stormy;
    process
      .run(() => outbox.commit({ idempotencyKey: id, request: { id }, writes, ...change }))
      .then((ending) => {
        if ('error' in ending && !excused && !world.stormy)
          world.violate('exception', key, `${id} threw ${ending.error}`);
      });
  }

  #repeatOf({ from, minutes, latestOnly }: Rhythm) {
    const ifMissed = latestOnly ? 'latest' : 'all';
    return from === START && this.world.random.chance(0.3)
      ? cron(`*/${minutes} * * * *`, { ifMissed })
      : every({ minutes }, { from: new Date(from), ifMissed });
  }
}
