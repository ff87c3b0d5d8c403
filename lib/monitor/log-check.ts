import { HOUR, MINUTE, SECOND } from '../base/time.js';
import type { VerifiedOutbox } from '../deployment/settings.js';
import type { Checkpoint, SubscriptionRecord, UnverifiedSpan } from '../store/inbox/subscription-record.js';
import { isSameTally, type LogPage, type LogSpan, readLog, tallyLog, tallyOf } from '../store/outbox/log.js';
import { gapsIn, readLogCoverage } from '../store/outbox/log-record.js';
import { Comparison, type Standing } from './comparison.js';
import type { Run } from './run.js';

/** The log is read this far behind the present, for the index to catch up and for healthy events to be applied. */
export const LAG_MS = 5 * MINUTE;
/** An index can lag without bound, so each span is counted again this long after its end. */
const RECOUNT_MS = HOUR;
/** A span ends at this many entries, so that one run can count several. */
const SPAN_ENTRIES = 100_000;
/** Of each shard. A page that is held off is read again each minute, so it is not large. */
const PAGE_SIZE = 250;
const SAMPLE_SIZE = 16;

/** How many of the entries the consumer has got past: the start in which those that reached it lead by the most. */
function passedCount(standings: readonly Standing[]): number {
  let [lead, best, count] = [0, 0, 0];
  for (const [index, standing] of standings.entries()) {
    if (standing !== 'other') lead += standing === 'reached' ? 1 : -1;
    if (standing === 'reached' && lead >= best) [best, count] = [lead, index + 1];
  }
  return count;
}

/** Takes one outbox's checkpoint as far as a run can. `checkpoint` is true at every step, so an error loses no work. */
export class LogCheck {
  /** What it had to pass over. */
  readonly unverified: UnverifiedSpan[] = [];
  /** False for an outbox that has never kept a log. */
  hasLog = true;
  readonly #comparison: Comparison;
  readonly #horizon: number;

  constructor(
    private readonly run: Run,
    record: SubscriptionRecord,
    private readonly outbox: VerifiedOutbox,
    public checkpoint: Checkpoint,
  ) {
    const { link, deadline } = run.inbox;
    this.#comparison = new Comparison(run, record, { name: outbox.tableName, link, deadline });
    this.#horizon = run.now() - LAG_MS;
  }

  async advance(): Promise<void> {
    try {
      this.#skipExpired();
      await this.#recount();
      const span = { since: this.checkpoint.readUntil, until: this.#horizon };
      for await (const page of this.#account(span)) this.#moveOver(page);
    } finally {
      const times = this.#comparison.unreadable.map(({ publishedAt }) => publishedAt);
      const [since, last] = [
        times.reduce((a, b) => Math.min(a, b), Infinity),
        times.reduce((a, b) => Math.max(a, b), 0),
      ];
      if (times.length > 0) this.#passOver('unreadable', { since, until: last + 1 });
      await this.#certify();
    }
  }

  #passOver(reason: UnverifiedSpan['reason'], { since, until }: LogSpan): void {
    this.unverified.push({ since, until, reason, outbox: this.outbox.tableName, foundAt: this.run.now() });
  }

  #skipExpired(): void {
    const { verifiedUntil, readUntil, spans } = this.checkpoint;
    const until = this.run.now() - this.outbox.eventRetentionSeconds * SECOND;
    this.checkpoint = { ...this.checkpoint, spans: spans.filter((span) => span.until > until) };
    if (readUntil >= until) return;
    this.#passOver('expired', { since: verifiedUntil, until });
    this.checkpoint = { ...this.checkpoint, verifiedUntil: until, readUntil: until };
  }

  /** Yields each part of the span once it is accounted for. It stops where the consumer has not yet got to. */
  async *#account(span: LogSpan, stopAt?: number): AsyncGenerator<LogPage> {
    for await (const page of readLog(this.#comparison.outbox, span, PAGE_SIZE)) {
      const standings = await this.#comparison.standings(page.entries);
      const awaited = page.entries[await this.#firstAwaited(page, standings)];
      const until = awaited?.publishedAt ?? page.until;
      const entries = page.entries.filter(({ publishedAt }) => publishedAt < until);
      await this.#comparison.recover(entries.filter((_, index) => standings[index] === 'missing'));
      if (until > page.since) yield { since: page.since, until, entries };
      if (awaited || this.run.isOver(stopAt)) return;
    }
  }

  /** The place of the first missing event that may only be slow, or -1 if all the missing ones are lost. */
  async #firstAwaited(page: LogPage, standings: readonly Standing[]): Promise<number> {
    const flow = standings.includes('missing') ? await this.run.flow() : 'free';
    if (flow === 'free') return -1;
    if (flow === 'paused') return standings.indexOf('missing');
    const awaited = standings.indexOf('missing', passedCount(standings));
    return awaited >= 0 && (await this.#isOvertaken(page)) ? -1 : awaited;
  }

  /**
   * Whether later events have reached the consumer, as after a purge of a queue that is never empty. The sample is from
   * halfway to the present, which in time is past any run of lost events and behind any steady backlog.
   */
  async #isOvertaken({ until }: LogPage): Promise<boolean> {
    const later = { since: (until + this.#horizon) / 2, until: this.#horizon };
    const { value: sample } = await readLog(this.#comparison.outbox, later, SAMPLE_SIZE).next();
    const standings = await this.#comparison.standings(sample?.entries ?? []);
    const count = (wanted: Standing): number => standings.filter((standing) => standing === wanted).length;
    return count('reached') > count('missing');
  }

  #moveOver({ since, until, entries }: LogPage): void {
    const { spans } = this.checkpoint;
    const last = spans.at(-1);
    const goesOn =
      last?.tally && last.until === since && last.tally.count < SPAN_ENTRIES && since - last.since < RECOUNT_MS;
    const span = goesOn
      ? { since: last.since, until, tally: tallyOf(entries, last.tally) }
      : { since, until, tally: tallyOf(entries) };
    this.checkpoint = {
      ...this.checkpoint,
      readUntil: until,
      spans: [...spans.slice(0, goesOn ? -1 : undefined), span],
    };
  }

  /** It takes at most a third of the run, so that new losses are still found. */
  async #recount(): Promise<void> {
    const { run } = this;
    const now = run.now();
    const stopAt = now + (run.stopAt - now) / 3;
    for (const { since, until, tally } of this.checkpoint.spans) {
      if (until > now - RECOUNT_MS || run.isOver(stopAt)) return;
      const leaveFrom = (start: number): void => {
        const left = start < until ? [{ since: start, until }] : [];
        const spans = this.checkpoint.spans.flatMap((span) => (span.until === until ? left : [span]));
        this.checkpoint = { ...this.checkpoint, spans };
      };
      if (tally && isSameTally(tally, await tallyLog(this.#comparison.outbox, { since, until }))) leaveFrom(until);
      else for await (const page of this.#account({ since, until }, stopAt)) leaveFrom(page.until);
    }
  }

  /** Calls what has been read verified, as far as the log is known to have every event. */
  async #certify(): Promise<void> {
    const coverage = await readLogCoverage(this.#comparison.outbox);
    this.hasLog = coverage.until > 0;
    let { since, verifiedUntil } = this.checkpoint;
    let until = Math.min(this.checkpoint.readUntil, coverage.until);
    for (const gap of gapsIn(coverage, { since: verifiedUntil, until }).sort((a, b) => a.since - b.since)) {
      if (!gap.confirmed) {
        until = gap.since;
        break;
      }
      const end = Math.min(gap.until, until);
      // What an earlier release published before verification began is no loss of it.
      if (verifiedUntil === since && gap.since <= since) since = end;
      else this.#passOver('not-logged', { since: Math.max(gap.since, verifiedUntil), until: end });
      verifiedUntil = Math.max(verifiedUntil, end);
    }
    this.checkpoint = { ...this.checkpoint, since, verifiedUntil: Math.max(verifiedUntil, until) };
  }
}
