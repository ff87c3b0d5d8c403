import { CONSUMER_VARIABLE } from '../../../lib/deployment/settings.js';
import type { ConsumerHandler, Logger } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import type { Message } from '../aws/queues.js';
import { MAX_RETRY_SECONDS } from '../core/scenario.js';
import type { World } from '../core/world.js';

const BLAMELESS = ['CONTENTION', 'EFFECT_IN_PROGRESS', 'RETRY_LATER'];

/** Gives a consumer its construct's settings for waiting, and notes where nothing stopped an event from waiting. */
export class WaitingSettings {
  /** By message: the last receive at which the consumer could store a failure of a kind that waits. */
  readonly #couldWait = new Map<string, number>();

  constructor(
    private readonly world: World,
    private readonly place: { subscription: string; inboxTableName: string; queueUrl: string },
  ) {}

  /** Faults do not excuse the dead letter of such a message. */
  couldHaveWaited({ id, receives }: Message): boolean {
    return this.#couldWait.get(id) === receives;
  }

  wrap(logger: Logger, load: (logger: Logger) => ConsumerHandler): ConsumerHandler {
    const stored: Json[] = [];
    const log = (message: string, fields: Json) => {
      if (fields.recorded) stored.push(fields);
      logger.warn(message, fields);
    };
    const consumer = load({ debug: log, warn: log, error: log });
    return async (event, context) => {
      const answer = await this.#withSettings(() => consumer(event, context));
      // An answer that comes too late acknowledges nothing.
      if (context.getRemainingTimeInMillis() === 0) return answer;
      for (const { messageId, body, attributes } of event.Records) {
        if (!answer.batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === messageId)) continue;
        const { detail, 'outbox-attempts': earlier = 0 } = JSON.parse(body);
        const receives = Number(attributes.ApproximateReceiveCount);
        const lines = stored.filter((line) => line.eventId === detail.eventId && line.attempt === earlier + receives);
        const copies = event.Records.filter((other) => JSON.parse(other.body).detail.eventId === detail.eventId);
        if (copies.length === 1 && lines.some(({ category }) => this.#waits(category))) {
          this.#couldWait.set(messageId, receives);
        }
      }
      return answer;
    };
  }

  #waits(category: string): boolean {
    const { waiting } = this.world.scenario;
    if (waiting === 'retrying') return category !== 'OUTCOME_UNKNOWN';
    return waiting === 'default' && BLAMELESS.includes(category);
  }

  /** A consumer reads its settings as it is called, before it first awaits. */
  #withSettings<T>(call: () => T): T {
    const { waiting } = this.world.scenario;
    const maxRetrySeconds = waiting === 'retrying' ? MAX_RETRY_SECONDS : undefined;
    const abilities = waiting !== 'none' && { waits: true, batchReads: true };
    process.env[CONSUMER_VARIABLE] = JSON.stringify([{ ...this.place, ...abilities, maxRetrySeconds }]);
    try {
      return call();
    } finally {
      delete process.env[CONSUMER_VARIABLE];
    }
  }
}
