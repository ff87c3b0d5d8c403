import { MINUTE } from '../../../lib/base/time.js';
import type { ConsumerDescriptor, OutboxDescriptor } from '../../../lib/deployment/outputs.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { routingOf } from '../../../lib/events/routing.js';
import { isOutboxError } from '../../../lib/index.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import { createOperator, type Operator } from '../../../lib/operator/index.js';
import { Process } from '../core/process.js';
import type { SimulatedConsumer } from './consumer.js';
import type { Deployment } from './deployment.js';
import { hasUnnamedLetter } from './external.js';
import { BUS_ARN } from './relays.js';

const reason = 'simulated';
const wiring = (path: string) => ({ dynamodbOutbox: 1 as const, path, busArn: BUS_ARN, mappingId: path, rules: [] });

export function outputsOf(consumers: readonly SimulatedConsumer[]) {
  const { eventRetentionSeconds, markerRetentionSeconds } = DEFAULTS;
  const descriptors: (OutboxDescriptor | ConsumerDescriptor)[] = [
    { ...wiring('Outbox'), kind: 'outbox', tableName: 'outbox', eventRetentionSeconds },
    ...consumers.map(({ name, record, queue, deadLetters, undelivered }) => ({
      ...wiring(name),
      ...routingOf(record.subscription),
      kind: 'consumer' as const,
      subscription: name,
      inboxTableName: 'inbox',
      markerRetentionSeconds,
      queueUrl: queue.url,
      deadLetterQueueUrl: deadLetters.url,
      deliveryDeadLetterQueueUrl: undelivered.url,
    })),
  ];
  return { Stack: Object.fromEntries(descriptors.map((descriptor) => [descriptor.path, JSON.stringify(descriptor)])) };
}

/** People who run the real operator commands: at random while faults are on, and with a purpose afterwards. */
export class Operators {
  /** The effects that somebody has asked the provider about, and is resolving. */
  readonly #resolving = new Set<string>();

  constructor(private readonly deployment: Deployment) {}

  /** One command, whether or not it makes sense just now. */
  meddle(): void {
    const { world, truth, consumers } = this.deployment;
    const { random } = world;
    const consumer = random.pick(consumers);
    const subscription = consumer.name;
    const force = random.chance(0.3);
    const recent = [...truth.events.keys()].slice(-40);
    const ids = random.shuffle(recent).slice(0, 5);
    const aggregate = { type: 'order', id: `order${random.between(1, world.scenario.orders)}` };
    const history = random.chance(0.15) ? {} : { aggregate };
    const some = <T>(values: T[]) => random.shuffle(values).slice(0, 2);
    random.pick([
      () => this.#run('retry', { all: true, force }),
      () => this.#run('redrive', { all: true, subscription, force }),
      () => this.#run('replay', { subscription, force, ...(ids.length > 0 && random.chance(0.6) ? { ids } : history) }),
      () => this.#run('replay', { toAll: true, force, ...(ids.length > 0 && random.chance(0.6) ? { ids } : history) }),
      () => this.#run('verify', { subscription, repair: true, graceSeconds: random.pick([0, 60]), force, ...history }),
      () => this.#discardParked(some(this.deployment.parked())),
      () => this.#discardFailed(consumer, some(this.#failed(consumer))),
      () => {
        for (const order of some(this.#heldOrders(consumer))) {
          this.#skip(
            consumer,
            order,
            random.chance(0.6) ? (consumer.cursorOf(order) ?? 0) + random.between(1, 3) : undefined,
          );
        }
      },
      () => {
        for (const effect of this.#unknownEffects(consumer)) this.#resolve(consumer, effect, false);
      },
      () => {
        world.reach('console redrive');
        consumer.deadLetters.moveTo(consumer.queue);
      },
    ])();
  }

  /** Takes the next step that the runbook has for each thing that waits. Call it with the system at rest. */
  repair(round: number): void {
    const { truth, consumers } = this.deployment;
    const incurable = (id: string) => truth.defectOf(id) !== undefined;
    const parked = this.deployment.parked();
    this.#resolving.clear();
    if (parked.some(incurable)) this.#discardParked(parked.filter(incurable));
    else if (parked.length > 0) this.#run('retry', { all: true, only: 'parked' });

    for (const consumer of consumers) {
      const subscription = consumer.name;
      // An event that failed once and is now held behind a gap keeps its failure, which no redrive can end.
      const failed = this.#failed(consumer).filter((id) => !this.#isBehindGap(consumer, id));
      const effects = this.#unknownEffects(consumer);
      const held = this.#heldOrders(consumer);
      if (effects.length > 0) for (const effect of effects) this.#resolve(consumer, effect, true);
      else if (hasUnnamedLetter(this.deployment, consumer)) this.#run('redrive', { all: true, subscription });
      else if (failed.some(incurable)) this.#discardFailed(consumer, failed.filter(incurable));
      else if (failed.length > 0) this.#run('redrive', { all: true, subscription, force: round > 0 });
      else if (held.length > 0 && parked.length === 0) {
        if (round % 4 === 0) this.#run('verify', { subscription, repair: true, graceSeconds: 0 });
        else for (const order of held) this.#skip(consumer, order);
      }
    }
  }

  #failed(consumer: SimulatedConsumer): string[] {
    const failures = consumer.items('failure').map((item) => item.pk.S.split('#')[3]);
    return [...new Set([...failures, ...consumer.deadLettered()])];
  }

  #isBehindGap(consumer: SimulatedConsumer, eventId: string): boolean {
    const held = consumer.items('held').map((item) => JSON.parse(item.envelope.S));
    const aggregate = held.find((envelope) => envelope.eventId === eventId)?.aggregate;
    return aggregate?.previousVersion > (consumer.cursorOf(aggregate?.id) ?? -1);
  }

  #heldOrders(consumer: SimulatedConsumer): string[] {
    return [...new Set(consumer.items('held').map((item) => item.pk.S.split('#')[4]))];
  }

  #unknownEffects(consumer: SimulatedConsumer): Item[] {
    const lapsed = (item: Item) => item.status.S === 'running' && item.leaseUntil.N < this.deployment.world.now;
    return consumer.items('effect').filter((item) => item.status.S === 'unknown' || lapsed(item));
  }

  #discardParked(ids: string[]): void {
    for (const id of ids) this.deployment.publications.waived.add(id);
    if (ids.length > 0) this.#run('discard', { ids, only: 'parked', reason });
  }

  #discardFailed({ name, record }: SimulatedConsumer, ids: string[]): void {
    for (const id of ids) record.mayDiscard.add(id);
    if (ids.length > 0) this.#run('discard', { ids, subscription: name, reason });
  }

  async #skip({ name, record }: SimulatedConsumer, id: string, toVersion?: number): Promise<void> {
    record.maySkipTo.set(id, Math.max(record.maySkipTo.get(id) ?? 0, toVersion ?? Infinity));
    const ending = await this.#run('skip', { subscription: name, aggregate: { type: 'order', id }, toVersion, reason });
    if (ending !== 'finished') record.skipsCutShort.add(id);
  }

  /** Tells the truth, as the provider gives it. `absent` stays true only if no worker can try again meanwhile. */
  async #resolve({ name }: SimulatedConsumer, effect: Item, atRest: boolean): Promise<void> {
    const { provider } = this.deployment;
    const key = effect.key.S;
    const operation = provider.byKey.get(key);
    if (this.#resolving.has(key) || !(atRest || operation?.kind === 'bare' || operation?.result)) return;
    this.#resolving.add(key);
    const { status, result } = provider.settle(key);
    const options = { key, subscription: name, outcome: status, result, reason };
    if ((await this.#run('resolveEffect', options)) !== 'paused') this.#resolving.delete(key);
  }

  async #run(command: keyof Operator, options: object): Promise<'finished' | 'failed' | 'paused'> {
    const { deployment } = this;
    const { world, network } = deployment;
    const process = new Process(world, 'operator', 30 * MINUTE);
    const { client: dynamodb, clientConfig, clock } = network.clientOptions(process);
    const clients = { dynamodb, sqs: network.client(process, 'sqs'), eventBridge: network.client(process, 'bus') };
    const operator = createOperator({
      outputs: outputsOf(deployment.consumers),
      clients,
      clientConfig,
      clock,
      actor: 'someone',
    });
    const excuses = world.stormy ? ['EVENT_TOO_OLD', 'REQUEST_FAILED', 'TIMEOUT', 'NOT_FOUND'] : [];
    const onChange = ({ outcome, id, detail }: Record<string, string>) => {
      world.log?.(`${process.name} ${command}: ${id} ${outcome}: ${detail}`);
      if (outcome === 'changed') world.reach(`changed by ${command}`);
    };
    world.log?.(`${process.name} runs ${command} ${JSON.stringify(options)}`);
    const ending = await process.run(() => operator[command]({ ...options, onChange }));
    if ('error' in ending) {
      const { error } = ending;
      world.log?.(`${process.name} fails: ${error}`);
      // The operator wraps every error, a bug's too.
      const bug = /^(Type|Range|Reference|Syntax)Error$|^Validation|^Unsupported/.test(error.cause?.name);
      if (bug || !isOutboxError(error) || !excuses.includes(error.code)) {
        world.violate('exception', process.name, `${command} threw ${error}`);
      }
    }
    if ('value' in ending) return 'finished';
    return 'died' in ending && !process.dead ? 'paused' : 'failed';
  }
}
