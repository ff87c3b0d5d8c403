import { SECOND } from '../../../lib/base/time.js';
import { eventKey, openKeyOf } from '../../../lib/store/outbox/events.js';
import { DEAD_LETTER_RETENTION_MS, JUNK, type Queue } from '../aws/queues.js';
import { Process } from '../core/process.js';
import { Noted, SOURCE } from './contracts.js';
import type { Deployment } from './deployment.js';

const wrapped = (detail: unknown) => JSON.stringify({ source: SOURCE, 'detail-type': Noted.type, detail });

/** Each holds its name, by which the checker follows it. */
const BODIES: ((name: string) => string)[] = [
  (name) => `<${name}>`,
  (name) => `{"detail":{"eventId":"${name}`,
  (name) => `"${name}"`,
  (name) => `[null,"${name}"]`,
  (name) => `{"detail":null,"outbox-backfill":{"envelope":"${name}"}}`,
  (name) => wrapped(name),
  (name) => wrapped({ format: 1, eventId: name, source: SOURCE, aggregate: 7 }),
  (name) => wrapped({ format: 2, eventId: name }),
];

/** Messages and stored events that no function can read. None may get lost, or get in the way of a neighbour. */
export class Unreadable {
  readonly #sent = new Map<string, { readonly deadLetters: Queue; readonly at: number }>();
  #damaged?: string;

  constructor(private readonly deployment: Deployment) {}

  /** Without `deadLetters`, the queue's function may drop it. */
  send(queue: Queue, deadLetters?: Queue): void {
    const { world } = this.deployment;
    const name = world.id(JUNK);
    if (deadLetters) this.#sent.set(name, { deadLetters, at: world.now });
    queue.send(world.random.pick(BODIES)(name));
  }

  /** Puts one in the way of the events that are committed next: in the outbox, and in each consumer's queue. */
  scatter(): void {
    const { world, dynamo, consumers } = this.deployment;
    const { random, now } = world;
    for (const { queue, deadLetters } of consumers) {
      world.scheduler.after(random.scale(50, SECOND), () => this.send(queue, deadLetters));
    }
    const name = world.id(JUNK);
    const pk = eventKey(name);
    this.#damaged = pk;
    const Item = {
      ...{ pk: { S: pk }, kind: { S: 'event' }, format: { N: '1' }, status: { S: 'pending' }, attempts: { N: '0' } },
      ...{
        openKey: { S: openKeyOf('pending', pk) },
        dueAt: { N: `${now + 60 * SECOND}` },
        availableAt: { N: `${now}` },
      },
      envelope: { S: random.pick([`<${name}>`, `{"format":1,"eventId":"${name}"}`, 'null', '']) },
      ...(/[05]$/.test(name) && { format: { N: '2' }, envelope: { B: btoa('no gzip') } }),
    };
    dynamo.call('PutItem', { TableName: 'outbox', Item }, new Process(world, 'stranger', SECOND));
  }

  /** At rest, each is dead-lettered or parked. A person then deletes them, as no command can repair them. */
  checkAndClear(): void {
    const { world, dynamo } = this.deployment;
    for (const [name, { deadLetters, at }] of this.#sent) {
      if (deadLetters.purge(name)) world.reach('unreadable message dead-lettered');
      else if (world.now - at < DEAD_LETTER_RETENTION_MS) {
        world.violate('guarantee 8', name, `the unreadable message ${name} is gone, and was never dead-lettered`);
      }
    }
    this.#sent.clear();
    if (!this.#damaged) return;
    const pk = this.#damaged;
    const { status, lastError } = dynamo.tables.outbox.get(pk) ?? {};
    if (status?.S !== 'parked' || lastError?.M.category.S !== 'CORRUPT_ITEM') {
      world.violate('guarantee 8', pk, `the damaged ${pk} is ${status?.S}, and not parked as corrupt`);
    }
    dynamo.call('DeleteItem', { TableName: 'outbox', Key: { pk: { S: pk } } }, new Process(world, 'stranger', SECOND));
    this.#damaged = undefined;
  }
}
