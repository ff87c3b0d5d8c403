import { safeError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import { once } from '../base/once.js';
import type { Link } from '../base/requests.js';
import { type Deadline, isPast } from '../base/time.js';
import type { MonitorSettings } from '../deployment/settings.js';
import type { Inbox } from '../store/inbox/attention.js';
import { type QueueState, readQueue } from '../transport/dead-letters.js';
import { isDisabled } from '../transport/mappings.js';
import type { Queue } from '../transport/queue.js';

export interface MonitorServices {
  readonly dynamo: Link;
  sqs(): Link;
  /** Used only once there is something to send. */
  lambda(): Link;
  readonly logger: Logger;
}

/** One minute's work for one subscription, and what its steps share. */
export class Run {
  readonly inbox: Inbox;
  /** Events that had to be sent because they were lost, other than in a deploy. */
  recovered = 0;
  /** What it found that cannot be verified or delivered. */
  problems = 0;

  /** No new work begins after `stopAt`, so that what has begun can end by the `deadline` of requests. */
  constructor(
    private readonly services: MonitorServices,
    readonly settings: MonitorSettings,
    deadline: Deadline,
    readonly stopAt: number,
  ) {
    const { inboxTableName: name, subscription } = settings;
    this.inbox = { name, subscription, link: services.dynamo, deadline };
  }

  now(): number {
    return this.inbox.link.system.now();
  }

  isOver(at = this.stopAt): boolean {
    return isPast({ at }, this.inbox.link.system);
  }

  queue(url = this.settings.queueUrl): Queue {
    return { url, link: this.services.sqs(), deadline: this.inbox.deadline };
  }

  /** The queue before this run has sent anything, since every step that sends asks first. */
  readonly queueState = once((): Promise<QueueState> => readQueue(this.queue()));

  readonly isPaused = once(async (): Promise<boolean> => {
    const { mappingId } = this.settings;
    if (!mappingId) return false;
    // To send to a paused consumer does less harm than to send nothing to a live one.
    return isDisabled({ link: this.services.lambda(), deadline: this.inbox.deadline }, mappingId).catch((error) => {
      this.report('Could not tell whether the consumer is paused', error);
      return false;
    });
  });

  /** Whether a message that is sent now would be taken at once. */
  async flow(): Promise<'paused' | 'backlog' | 'free'> {
    const [{ visible }, paused] = await Promise.all([this.queueState(), this.isPaused()]);
    if (paused) return 'paused';
    return visible > 0 ? 'backlog' : 'free';
  }

  log(level: 'warn' | 'error', message: string, fields: object): void {
    this.services.logger[level](message, { subscription: this.settings.subscription, ...fields });
  }

  report(what: string, error: unknown, fields?: object): undefined {
    const { category, message: reason } = safeError(error);
    this.log('error', what, { ...fields, category, reason });
  }
}
