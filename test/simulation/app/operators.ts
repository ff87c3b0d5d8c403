import { MINUTE, SECOND } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Operator } from '../../../lib/operator/index.js';
import { keptEnvelope } from '../checker/kept.js';
import { runCommand } from './commands.js';
import type { SimulatedConsumer } from './consumer.js';
import type { Deployment } from './deployment.js';
import { hasUnnamedLetter } from './external.js';
import { isWaitingItem } from './monitor.js';

/** These handlers treat history as they do live events. */
const AS_LIVE = { allowEffects: true, allowEmits: true };

const reason = 'simulated';
const LISTS = ['pending', 'scheduled', 'parked', 'failed', 'failed', 'waiting', 'held', 'held', 'effects'];

/** People who run the real operator commands: at random while faults are on, and with a purpose afterwards. */
export class Operators {
  /** The effects that somebody has asked the provider about, and is resolving. */
  readonly #resolving = new Set<string>();
  #sawWaiting = false;

  constructor(private readonly deployment: Deployment) {
    deployment.dynamo.watchers.push(this);
  }

  /** No event waits at rest, and few do at a random moment. So somebody looks after the first has begun to. */
  watch(changes: readonly ItemChange[]): void {
    if (this.#sawWaiting || !changes.some(({ newItem }) => isWaitingItem(newItem))) return;
    this.#sawWaiting = true;
    const { deployment } = this;
    const { scheduler, random } = deployment.world;
    scheduler.after(random.pick([SECOND, MINUTE, 16 * MINUTE]), () => {
      runCommand(deployment, 'status', {}, { instant: true });
      runCommand(deployment, 'list', {}, { subject: 'waiting', instant: true });
    });
  }

  /** One command, whether or not it makes sense just now. */
  meddle(): void {
    const { world, truth, consumers } = this.deployment;
    const { random } = world;
    const consumer = random.pick(consumers);
    const subscription = consumer.name;
    const force = random.chance(0.3);
    const allowed = { force, ...AS_LIVE };
    const recent = [...truth.events.keys()].slice(-40);
    const ids = random.shuffle(recent).slice(0, 5);
    const aggregate = { type: 'order', id: `order${random.between(1, world.scenario.orders)}` };
    const history = random.chance(0.15) ? {} : { aggregate };
    const some = <T>(values: T[]) => random.shuffle(values).slice(0, 2);
    const stuck = [...some(this.deployment.parked()), ...some(this.#failed(consumer)), ...ids.slice(0, 1)];
    const selection = stuck.length > 0 && random.chance(0.3) ? { ids: stuck } : { all: true };
    random.pick([
      () => this.#run('retry', { ...selection, force }),
      () => this.#run('redrive', { ...selection, subscription, force }),
      () => this.#run(random.pick(['pause', 'pause', 'resume']), { subscription }),
      () => this.look(false),
      () =>
        this.#run('replay', {
          subscription,
          ...allowed,
          ...(ids.length > 0 && random.chance(0.6) ? { ids } : history),
        }),
      () =>
        this.#run('replay', { toAll: true, ...allowed, ...(ids.length > 0 && random.chance(0.6) ? { ids } : history) }),
      () =>
        this.#run('verify', { subscription, repair: true, graceSeconds: random.pick([0, 60]), ...allowed, ...history }),
      () => this.#discardParked(some(this.deployment.parked())),
      () => this.#discardFailed(consumer, some(this.#failed(consumer))),
      () => {
        for (const order of some(this.#heldOrders(consumer))) {
          const toVersion = random.chance(0.6) ? (consumer.cursorOf(order) ?? 0) + random.between(1, 3) : undefined;
          this.#skip(consumer, order, random.chance(0.6), toVersion);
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

  /** One command that only reads. An `instant` one sees a single moment, and so must be exact even in a storm. */
  look(instant: boolean): void {
    const { deployment } = this;
    const { world, truth, consumers } = deployment;
    const { random } = world;
    const consumer = random.pick(consumers);
    const aggregate = { type: 'order', id: `order${random.between(1, world.scenario.orders)}` };
    const history = random.chance(0.5) ? {} : { aggregate };
    const failed = this.#failed(consumer);
    const eventId = random.pick(failed.length > 0 && random.chance(0.5) ? failed : [...truth.events.keys()]);
    const read = (name: keyof Operator, options = {}, subject?: string) =>
      runCommand(deployment, name, options, { subject, instant });
    const verify = () =>
      read('verify', { subscription: consumer.name, graceSeconds: random.pick([0, 60]), ...history });
    const list = () => read('list', {}, random.pick(LISTS));
    random.pick([
      verify,
      list,
      list,
      () => read('status'),
      () => read('failureGroups'),
      () => read('timeline', { aggregate }),
      () => eventId && read('show', {}, eventId),
    ])();
  }

  /** Asks what an operator asks first. Call it with the system at rest, where the answers must be exact. */
  survey(): void {
    const { deployment } = this;
    const { name: subscription } = deployment.world.random.pick(deployment.consumers);
    runCommand(deployment, 'status', {}, { instant: true });
    runCommand(deployment, 'verify', { subscription, graceSeconds: 0 }, { instant: true });
    runCommand(deployment, 'list', { subscription }, { subject: 'dead-letters' });
    this.look(true);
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
        if (round % 4 === 0) this.#run('verify', { subscription, repair: true, graceSeconds: 0, ...AS_LIVE });
        else for (const order of held) this.#skip(consumer, order, round % 4 > 1);
      }
    }
  }

  #failed(consumer: SimulatedConsumer): string[] {
    const failures = consumer.items('failure').map((item) => item.pk.S.split('#')[3]);
    return [...new Set([...failures, ...consumer.deadLettered()])];
  }

  #isBehindGap(consumer: SimulatedConsumer, eventId: string): boolean {
    const held = consumer.items('held').map(keptEnvelope);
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

  async #skip({ name, record }: SimulatedConsumer, id: string, force: boolean, toVersion?: number): Promise<void> {
    record.maySkipTo.set(id, Math.max(record.maySkipTo.get(id) ?? 0, toVersion ?? Infinity));
    const ending = await this.#run('skip', {
      subscription: name,
      aggregate: { type: 'order', id },
      toVersion,
      reason,
      force,
    });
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
    const options = { keys: [key], subscription: name, outcome: status, result, reason };
    if ((await this.#run('resolveEffects', options)) !== 'paused') this.#resolving.delete(key);
  }

  /** Now and then a dry run comes first. */
  async #run(command: keyof Operator, options: object) {
    const { deployment } = this;
    if (deployment.world.random.chance(0.05)) await runCommand(deployment, command, { ...options, dryRun: true });
    return runCommand(deployment, command, options);
  }
}
