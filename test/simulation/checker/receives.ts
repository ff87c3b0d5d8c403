import { MINUTE, SECOND } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../lib/local/wire.js';
import type { SimulatedConsumer } from '../app/consumer.js';
import { SOURCE } from '../app/contracts.js';
import type { Deployment } from '../app/deployment.js';
import type { Message } from '../aws/queues.js';
import type { Process } from '../core/process.js';
import { backoffRange } from './timing.js';

/** One invocation of today's consumer that answered in time. */
export interface Answered {
  readonly process: Process;
  /** Whether faults were on when it began. */
  readonly troubled: boolean;
  readonly records: readonly Json[];
  readonly failed: readonly string[];
  /** The fields of what it logged. */
  readonly lines: readonly Json[];
}

/** Judges what a consumer does with each message that it fails: its backoff, and whether it should have waited. */
export class Receives {
  /** By message: the last receive that the consumer acknowledged. */
  readonly #acknowledged = new Map<string, number>();
  /** The messages that failed for good. */
  readonly #givenUp = new Set<string>();

  constructor(
    private readonly deployment: Deployment,
    private readonly consumer: SimulatedConsumer,
  ) {}

  /**
   * Whether faults account for a dead letter. Where events can wait, they must have been on at the very last receive,
   * and `judge` has seen to it that this either gave no answer, or had one of the docs' reasons to store no wait.
   */
  excuses({ id, receives, troubledAt }: Message): boolean {
    if (this.deployment.world.scenario.waiting === 'none') return troubledAt > 0;
    return troubledAt === receives && this.#acknowledged.get(id) !== receives;
  }

  watch(changes: readonly ItemChange[]): void {
    for (const { newItem } of changes) {
      const { permanent, expired, messageId } = newItem?.lastError?.M ?? {};
      if (permanent?.BOOL || expired?.BOOL) this.#givenUp.add(messageId?.S);
    }
  }

  judge(answered: Answered): void {
    const { world, truth } = this.deployment;
    const { queue, record } = this.consumer;
    for (const { messageId, attributes } of answered.records) {
      const receives = Number(attributes.ApproximateReceiveCount);
      if (!answered.failed.includes(messageId)) {
        this.#acknowledged.set(messageId, receives);
        continue;
      }
      const message = queue.messages.get(messageId);
      const fact = truth.events.get(message?.eventId ?? '');
      if (!message || !fact || !record.wants(fact)) continue;
      const lines = answered.lines.filter(({ eventId, category }) => eventId === fact.id && category);
      if (!answered.troubled && !world.stormy && lines.length === 1) this.#checkBackoff(message, lines[0], answered);
      const { waiting, maxReceiveCount } = world.scenario;
      if (waiting === 'none' || receives < Math.min(7, maxReceiveCount - 2)) continue;
      if (this.#isSettled(message) || lines.some((line) => this.#cannotWait(line, answered))) continue;
      const what = `${answered.process.name} left ${fact.id} in the queue at receive ${receives} of ${maxReceiveCount}`;
      world.violate('guarantee 7', fact.id, `${what}, and nothing kept it from waiting in the inbox`);
    }
  }

  #checkBackoff(message: Message, line: Json, { process, records }: Answered): void {
    const { world } = this.deployment;
    const { eventId, receives, hiddenFor } = message;
    const copies = records.filter(({ receiptHandle }) => receiptHandle.endsWith(`/${eventId}`));
    if (copies.length > 1 || receives >= world.scenario.maxReceiveCount || line.expired || !line.recorded) return;
    const asked = line.category === 'RETRY_LATER' && process.askedToWait.get(eventId);
    if (!asked && line.category !== 'HANDLER_ERROR') return;
    const [least, most] = asked ? [asked, asked] : backoffRange(receives, 5 * SECOND, 15 * MINUTE);
    if (hiddenFor >= least && hiddenFor <= most) return;
    const what = `${eventId} comes again after ${hiddenFor} ms, and not after ${least} to ${most}`;
    world.violate(hiddenFor < least ? 'too soon' : 'too late', eventId, what);
  }

  /** It is on its way to the dead-letter queue by right, or has its marker and only owes a move of its cursor. */
  #isSettled({ id, eventId }: Message): boolean {
    const { ordering } = this.consumer.record.subscription;
    return this.#givenUp.has(id) || (this.#itemOf(eventId)?.kind.S === 'marker' && ordering !== undefined);
  }

  #itemOf(eventId: string): Json {
    return this.deployment.dynamo.tables.inbox.get(`marker#${this.consumer.name}#${SOURCE}#${eventId}`);
  }

  #cannotWait({ category, permanent, expired, recorded }: Json, { troubled }: Answered): boolean {
    const { world } = this.deployment;
    if (permanent || expired) return true;
    // The write of its wait failed, or the drain of what is held behind it.
    if (!recorded) return troubled || world.stormy;
    return category === 'OUTCOME_UNKNOWN' && this.consumer.record.subscription.ordering?.mode === 'sequential';
  }
}
