import pLimit from 'p-limit';
import { chunk, cutBatches, settleAll } from '../base/batches.js';
import { HOUR, MINUTE } from '../base/time.js';
import { BATCH_KEYS } from '../store/dynamo/batch-reads.js';
import { inspectAll } from '../store/inbox/lookups.js';
import { type FailureItem, isWaiting, type WaitingItem, waitingSince } from '../store/inbox/markers.js';
import { runningUntil } from '../store/inbox/running.js';
import { dueKeys, giveUpWait, isLost, keptMessage, postponeWait, RESEND_MS } from '../store/inbox/waiting.js';
import { identityInMarkerKey } from '../store/inspection.js';
import { offerBatch, SEND_LIMITS } from '../transport/send-batch.js';
import type { Run } from './run.js';

/** The most that one run sends. */
const SEND_BUDGET = 20_000;
/** Behind this many messages only as many again are sent, so that neither they nor the waiting events starve. */
const DEEP_QUEUE = 1000;
const CONCURRENT_BATCHES = 3;
/** A message that crashes its function never reports back, and must not be sent for ever. */
const MOST_UNANSWERED_SENDS = 3;
/** How long a message that may still be in a backlog is left there before another is sent. */
const BACKLOG_PATIENCE_MS = HOUR;

interface Outgoing {
  readonly item: WaitingItem;
  readonly MessageBody: string;
}

function wasSent({ wait }: WaitingItem): boolean {
  return wait.sentAt !== undefined || wait.sends !== undefined;
}

/** Sends one subscription's waiting events that are due back to its queue. */
export class Resend {
  /** When the longest wait that it came across began. */
  oldest = Infinity;
  #backlog = false;

  constructor(private readonly run: Run) {}

  /** Throws the first error, once it has tried every event. What was not sent is still due at the next run. */
  async sendDue(): Promise<void> {
    const { run } = this;
    const keys = await dueKeys(run.inbox, SEND_BUDGET);
    if (keys.length === 0) return;
    const flow = await run.flow();
    if (flow === 'paused') return;
    this.#backlog = flow === 'backlog';
    const deep = (await run.queueState()).visible >= DEEP_QUEUE;
    const limit = pLimit(CONCURRENT_BATCHES);
    const batches = chunk(deep ? keys.slice(0, DEEP_QUEUE) : keys, BATCH_KEYS);
    await settleAll(batches.map((batch) => limit(() => this.#take(batch))));
  }

  async #take(keys: string[]): Promise<void> {
    const { run } = this;
    if (run.isOver()) return;
    const found = await inspectAll<FailureItem>(run.inbox, keys);
    const now = run.now();
    const due = found.flatMap(({ fields: item, envelope, newer } = { pk: '' }) =>
      newer || !isWaiting(item) || item.since > now ? [] : [{ item, readable: envelope !== undefined }],
    );
    const running = await this.#running(due.map(({ item }) => item));
    const outgoing: Outgoing[] = [];
    const writes = due.map(async ({ item, readable }) => {
      const change = readable ? this.#insteadOfSending(item, running.get(item) ?? 0, now) : giveUpWait(run.inbox, item);
      if (change) return change;
      this.oldest = Math.min(this.oldest, waitingSince(item));
      outgoing.push({ item, MessageBody: keptMessage(item) });
    });
    const batches = cutBatches(outgoing, SEND_LIMITS, ({ MessageBody }) => Buffer.byteLength(MessageBody));
    await settleAll([...writes, ...batches.map((batch) => this.#send(batch))]);
  }

  /** A wait that a consumer stored has no message out until it is sent, so no handler can have it. */
  async #running(items: WaitingItem[]): Promise<Map<WaitingItem, number | undefined>> {
    const out = items.filter((item) => isLost(item) || wasSent(item));
    const times = await runningUntil(
      this.run.inbox,
      out.map(({ pk }) => identityInMarkerKey(pk)),
    );
    return new Map(out.map((item, index) => [item, times[index]]));
  }

  #insteadOfSending(item: WaitingItem, runsUntil: number, now: number): Promise<void> | undefined {
    const { inbox } = this.run;
    const { until, sends = 0, sentAt = 0 } = item.wait;
    if (runsUntil > now) return postponeWait(inbox, item, runsUntil + MINUTE, { running: true });
    if (this.#backlog && wasSent(item)) {
      const againAt = Math.min(sentAt + BACKLOG_PATIENCE_MS, now + 2 * RESEND_MS);
      return againAt > now ? postponeWait(inbox, item, againAt) : undefined;
    }
    return sends >= MOST_UNANSWERED_SENDS && (now >= until || isLost(item)) ? giveUpWait(inbox, item) : undefined;
  }

  async #send(batch: Outgoing[]): Promise<void> {
    const { run } = this;
    const unfit = await offerBatch(
      run.queue(),
      batch.map(({ MessageBody }) => ({ MessageBody })),
    );
    const sentAt = run.now();
    const record = ({ item }: Outgoing, index: number): Promise<void> => {
      if (unfit[index]) return giveUpWait(run.inbox, item);
      if (isLost(item) && !wasSent(item) && !item.wait.expected) run.recovered++;
      const { sends = 0 } = item.wait;
      // The last one may still be in the backlog, so this one takes its place in the count.
      const sent = { sentAt, sends: this.#backlog && wasSent(item) ? sends : sends + 1 };
      // The item stays until the event is settled, so a message that is lost is sent again.
      return postponeWait(run.inbox, item, sentAt + Math.min(RESEND_MS * 2 ** sends, HOUR), { sent });
    };
    await settleAll(batch.map(record));
  }
}
