import pLimit from 'p-limit';
import { settleAll } from '../base/batches.js';
import { HOUR, isPast } from '../base/time.js';
import { formatMessage } from '../events/message.js';
import type { Inbox } from '../store/inbox/attention.js';
import { isWaiting, retryingSince } from '../store/inbox/markers.js';
import { dueKeys, giveUpWait, keptEvent, RESEND_MS, recordSent } from '../store/inbox/waiting.js';
import { inspectFailure } from '../store/inspection.js';
import { readQueue } from '../transport/dead-letters.js';
import { type Queue, sendMessage } from '../transport/queue.js';

/** The most that one run sends. */
const SEND_BUDGET = 2000;
/** With this many messages ahead of it, an event would only wait in the queue instead. */
const DEEP_QUEUE = 1000;
const CONCURRENCY = 25;
/** A message that crashes its function never reports back, and must not be sent for ever. */
const MOST_UNANSWERED_SENDS = 3;

/** Sends one subscription's waiting events that are due back to its queue. */
export class Resend {
  /** When the longest wait that it came across began. */
  oldest = Infinity;

  constructor(
    private readonly inbox: Inbox,
    private readonly queue: () => Queue,
    private readonly isPaused: () => Promise<boolean>,
  ) {}

  /** Throws the first error, once it has tried every event. What was not sent is still due at the next run. */
  async run(): Promise<void> {
    const { inbox } = this;
    const keys = await dueKeys(inbox, SEND_BUDGET);
    if (keys.length === 0) return;
    const [{ visible }, paused] = await Promise.all([readQueue(this.queue()), this.isPaused()]);
    if (paused || visible >= DEEP_QUEUE) return;
    const limit = pLimit(CONCURRENCY);
    await settleAll(keys.map((pk) => limit(() => this.#send(pk))));
  }

  async #send(pk: string): Promise<void> {
    const { inbox } = this;
    if (isPast(inbox.deadline, inbox.link.system)) return;
    const { fields: item, envelope, newer } = (await inspectFailure(inbox, pk)) ?? {};
    const now = inbox.link.system.now();
    if (newer || !isWaiting(item) || item.since > now) return;
    const { until, sends = 0 } = item.wait;
    if (!envelope || (now >= until && sends >= MOST_UNANSWERED_SENDS)) return giveUpWait(inbox, item);
    this.oldest = Math.min(this.oldest, retryingSince(item));
    await sendMessage(this.queue(), formatMessage(keptEvent(item)));
    // The item stays until the event is settled, so a message that is lost is sent again.
    await recordSent(inbox, item, now + Math.min(RESEND_MS * 2 ** sends, HOUR));
  }
}
