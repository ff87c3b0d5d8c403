import { Bucket } from '../aws/bucket.js';
import { Bus } from '../aws/bus.js';
import { Dynamo } from '../aws/dynamodb.js';
import { HalfCommits } from '../aws/half-commits.js';
import { Mappings } from '../aws/mappings.js';
import { Network } from '../aws/network.js';
import { Queues } from '../aws/queues.js';
import { Provider } from '../checker/effects.js';
import { Deeds } from '../checker/operator/deeds.js';
import { Touches } from '../checker/operator/touches.js';
import { Publications } from '../checker/publications.js';
import { Receipts } from '../checker/receipts.js';
import { Timing } from '../checker/timing.js';
import { Truth } from '../checker/truth.js';
import { Waits } from '../checker/waits.js';
import type { World } from '../core/world.js';
import { SimulatedConsumer } from './consumer.js';
import { Relays } from './relays.js';
import { Unreadable } from './unreadable.js';

/** One outbox and its consumers on simulated services, with the checker attached. */
export class Deployment {
  readonly truth: Truth;
  readonly receipts: Receipts;
  readonly publications: Publications;
  readonly provider: Provider;
  readonly deeds = new Deeds(this);
  readonly touches: Touches;
  readonly dynamo: Dynamo;
  readonly bus: Bus;
  readonly queues: Queues;
  readonly mappings: Mappings;
  readonly network: Network;
  readonly unreadable = new Unreadable(this);
  readonly relays: Relays;
  readonly consumers: SimulatedConsumer[];

  constructor(readonly world: World) {
    this.truth = new Truth(world);
    this.receipts = new Receipts(world, this.truth);
    this.publications = new Publications(world, this.truth);
    this.provider = new Provider(world);
    this.touches = new Touches(world);
    this.dynamo = new Dynamo(world);
    this.bus = new Bus(world, this.publications);
    this.queues = new Queues(world);
    this.mappings = new Mappings(world);
    const { dynamo, bus, queues, mappings, provider, deeds } = this;
    const waits = new Waits(world, world.scenario.waiting);
    const dynamodb = new HalfCommits(world, dynamo);
    this.network = new Network(world, {
      dynamodb: deeds.tap(dynamodb),
      bus: deeds.tap(bus),
      sqs: waits.tap(deeds.tap(queues)),
      lambda: deeds.tap(mappings),
      s3: new Bucket(),
      provider,
    });
    this.relays = new Relays(this);
    this.consumers = world.scenario.subscriptions.map((name) => new SimulatedConsumer(this, name));
    dynamo.watchers.push(
      this.truth,
      this.publications,
      deeds,
      this.touches,
      new Timing(this),
      waits,
      this.relays,
      ...this.consumers.flatMap(({ record, receives, monitor }) => [record, receives, monitor]),
    );
  }

  /** The ids of the parked events. */
  parked(): string[] {
    const items = [...this.dynamo.tables.outbox.values()];
    return items.filter((item) => item.status?.S === 'parked').map((item) => item.pk.S.split('#')[1]);
  }

  /** Lets TTL and the dead-letter queues' retention act. */
  expire(): void {
    this.dynamo.expire();
    for (const { deadLetters, undelivered } of this.consumers) {
      deadLetters.expire();
      undelivered.expire();
    }
  }
}
