import { isoTime } from '../../base/time.js';
import type { BackfillMark } from '../../events/message.js';
import type { ChangeRun } from '../change/change-run.js';
import { type Force, Sender } from '../change/sending.js';
import { type Statement, say } from '../session/advice.js';
import type { Consumer } from '../session/session.js';
import { Depth } from './backfill-depth.js';
import type { Checkpoint } from './backfill-progress.js';
import type { Step } from './backfill-walk.js';

const DEFAULT_QUEUE_DEPTH = 1000;
/** The most events between two checkpoints, and so the most that a run which was killed sends again. */
const ROUND_EVENTS = 100;
const MAX_SKIPPED = 50;

/** Sends history to one queue in rounds, each when the queue has room, and saves the position after each. */
export class Feed {
  /** Events that were left out, since the consumer is done with them. */
  settled = 0;
  readonly #sender: Sender;
  readonly #depth: Depth;
  readonly #maxDepth: number;

  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    private readonly mark: BackfillMark,
    private readonly checkpoint: Checkpoint,
    private readonly options: Force & { readonly maxQueueDepth?: number },
  ) {
    this.#maxDepth = options.maxQueueDepth ?? DEFAULT_QUEUE_DEPTH;
    this.#depth = new Depth(consumer, this.#maxDepth);
    this.#sender = new Sender(run, consumer, options);
  }

  /** Whether it reached the end. */
  async take(steps: AsyncIterable<Step>): Promise<boolean> {
    const roundSize = Math.min(ROUND_EVENTS, Math.ceil(this.#maxDepth / 2), Math.floor(this.run.ratePerSecond));
    let round: Step[] = [];
    let events = 0;
    if (this.run.interrupted) return false;
    for await (const step of steps) {
      if (this.run.interrupted) return false;
      // Of the steps that only move on, the last says all.
      if (round.length > 0 && !round.at(-1)?.event && !round.at(-1)?.skipped) round.pop();
      round.push(step);
      if (step.event) events++;
      if (events < roundSize && !this.checkpoint.isDue) continue;
      if (!(await this.#send(round))) return false;
      [round, events] = [[], 0];
    }
    return this.#send(round);
  }

  async #send(round: readonly Step[]): Promise<boolean> {
    const { run, checkpoint } = this;
    const events = round.flatMap(({ event }) => (event ? { backfill: this.mark, ...event } : []));
    if (events.length > 0 && !run.dryRun && !(await this.#waitForRoom(events.length))) return false;
    const sentAt = run.session.system.now();
    const fates = await this.#sender.send(events);
    // Some of the round may not have been sent, so the position stays before it.
    if (run.interrupted) return false;
    const whose = (fate: string) => events.filter((_, at) => fates[at] === fate).map(({ envelope }) => envelope);
    if (!run.dryRun) for (const envelope of whose('sent')) this.#depth.add(envelope, sentAt);
    this.settled += whose('settled').length;
    const { sent, skipped, position } = checkpoint.item;
    const leftOut = [...round.flatMap((step) => step.skipped ?? []), ...whose('refused').map(({ eventId }) => eventId)];
    await checkpoint.save({
      state: 'running',
      position: round.at(-1)?.position ?? position,
      sent: sent + whose('sent').length,
      skipped: [...new Set([...skipped, ...leftOut])].slice(0, MAX_SKIPPED),
    });
    return true;
  }

  /** False if the run must stop. */
  async #waitForRoom(count: number): Promise<boolean> {
    const { run } = this;
    while (!run.interrupted) {
      const hasRoom = await this.#depth.hasRoomFor(count);
      const reason = this.#reasonToStop();
      if (reason) run.omissions.add(this.consumer, reason);
      if (reason || hasRoom) return !reason;
      await this.checkpoint.keepAlive('waiting');
      await this.#depth.wait();
    }
    return false;
  }

  #reasonToStop(): Statement | undefined {
    const subscription = this.consumer.label;
    const count = this.#depth.refused;
    // A consumer that refuses history empties its queue quickly, and would otherwise be sent all of it.
    if (count >= Math.max(this.#maxDepth, ROUND_EVENTS)) {
      return say(
        { code: 'backfill-failing', count, subscription },
        `Stopped, since ${count} messages have been dead-lettered during this run.`,
        `Run: outbox failures --subscription ${subscription}`,
      );
    }
    if (this.options.force || this.run.session.system.now() < this.mark.until) return undefined;
    const at = isoTime(this.mark.until);
    return say(
      { code: 'backfill-expired', at },
      `Stopped, since from ${at} the inbox may have forgotten what it applied.`,
      'To go on at that risk, add --force.',
    );
  }
}
