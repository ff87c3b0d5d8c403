import { SECOND } from '../../base/time.js';
import type { AuditStamp } from '../../store/audit.js';
import { type Statement, say } from '../session/advice.js';
import { badArgument, checkActor, checkFlags } from '../session/arguments.js';
import { INTERRUPTED, type Omission, Omissions } from '../session/omissions.js';
import { CONCURRENCY, mapAll } from '../session/pages.js';
import type { Place } from '../session/session.js';
import { AuditTrail } from './audit-trail.js';
import type { ChangeSession } from './pass.js';

const DEFAULT_RATE = 100;
const MAX_TEXT_CHARACTERS = 1000;
export const MAX_REPORTED = 100;

/** A yes that also sets some of the run's options, where the operation has them. */
export interface Answer {
  /** In place of the call's own. */
  readonly reason?: string;
  /** In place of the call's own. */
  readonly ratePerSecond?: number;
  /** In place of the call's own. */
  readonly force?: boolean;
  /** In place of the call's own. */
  readonly allowEffects?: boolean;
  /** In place of the call's own. */
  readonly allowEmits?: boolean;
}

/** What every operation that changes things takes. */
export interface ChangeOptions<Count = ChangeReport> {
  /** Who the audit log says made this change. By default, the operator's own `actor`. */
  readonly actor?: string;
  /** Why, for the audit log, in at most 1,000 characters. By default the log has none. */
  readonly reason?: string;
  /** Report what would change, and write nothing. Default: false. */
  readonly dryRun?: boolean;
  /** The most changes to make in a second. Default: 100. */
  readonly ratePerSecond?: number;
  /** Ends the run once the changes in progress are complete. */
  readonly signal?: AbortSignal;
  /** Called with every change, since the report lists only the first 100 of each outcome. */
  readonly onChange?: (change: Change) => void;
  /**
   * Counts first, by a dry run, and asks this. After a yes the run takes only what was counted. After anything else the
   * count is the result. By default nothing is asked.
   */
  readonly confirm?: (count: Count) => boolean | Answer | Promise<boolean | Answer>;
  /** Called with every change that the count for `confirm` plans. */
  readonly onCount?: (change: Change) => void;
}

/** What an operation did with one thing, or would do in a dry run. */
export interface Change extends Statement {
  /** `unchanged` needed nothing. `refused` was left as it is, and still needs a person. */
  readonly outcome: 'changed' | 'unchanged' | 'refused';
  /** The outbox or subscription. Absent for an id that was found nowhere. */
  readonly where?: string;
  /** The event, message, aggregate, effect or mapping, or `*` for what the operation could not cover. */
  readonly id: string;
}

/** What an operation did, with a count of each outcome. */
export interface ChangeReport {
  /** As the audit log names it. */
  readonly action: string;
  readonly dryRun: boolean;
  readonly changed: number;
  readonly unchanged: number;
  readonly refused: number;
  /** The signal ended it early. Running it again is safe. */
  readonly interrupted: boolean;
  /** The first 100 of each outcome. */
  readonly changes: readonly Change[];
  /** What it left out. Each that needs attention counts as refused too, except an interruption. */
  readonly omissions: readonly Omission[];
}

export const CHANGE_KEYS = [
  'actor',
  'reason',
  'dryRun',
  'ratePerSecond',
  'signal',
  'onChange',
  'confirm',
  'onCount',
] as const;

/** Of an item that is corrupt, or of a newer format. */
export function cannotRead(why = ''): Statement {
  return say({ code: 'unreadable', why }, why);
}

export function requireReason({ reason }: Pick<ChangeOptions, 'reason'>): void {
  if (typeof reason !== 'string' || reason.trim() === '') throw badArgument('Give a reason, for the audit log.');
}

type Pages<T> = AsyncIterable<readonly T[]> | Iterable<readonly T[]>;

/** An event that a run changes, for the audit log. */
interface Subject {
  readonly eventType?: string;
  readonly lastError?: { readonly category: string; readonly errorClass?: string; readonly frame?: string };
}

function cameLater(count: number): Statement {
  return say(
    { code: 'came-later', count },
    `${count} more came after the count, and ${count === 1 ? 'was' : 'were'} left.`,
  );
}

/** One run of an operation that changes things: its pace, its audit trail and its report. */
export class ChangeRun {
  readonly stamp: AuditStamp;
  readonly dryRun: boolean;
  readonly ratePerSecond: number;
  /** Those that need attention end up in the report as refusals. */
  readonly omissions = new Omissions();
  readonly #counts = { changed: 0, unchanged: 0, refused: 0 };
  readonly #changes: Change[] = [];
  readonly #audit: AuditTrail;
  #nextAt = 0;

  constructor(
    readonly session: ChangeSession,
    action: string,
    private readonly options: ChangeOptions<never>,
  ) {
    const { actor = session.actor, reason, dryRun = false, ratePerSecond = DEFAULT_RATE } = options;
    checkFlags({ dryRun });
    checkActor(actor, 'INVALID_ARGUMENT');
    if (typeof ratePerSecond !== 'number' || !(ratePerSecond >= 1)) throw badArgument('The rate must be 1 or more.');
    if (reason !== undefined && (typeof reason !== 'string' || reason.length > MAX_TEXT_CHARACTERS)) {
      throw badArgument(`The reason must be text of at most ${MAX_TEXT_CHARACTERS} characters.`);
    }
    this.dryRun = dryRun;
    this.ratePerSecond = ratePerSecond;
    this.stamp = { id: session.system.token(), action, actor, at: session.system.now(), reason };
    this.#audit = new AuditTrail(this.stamp, options);
    // If this fails too, the entry has no count, and the first error is the one to report.
    if (session.pass) session.pass.onError = (error) => this.#audit.close('failed', error).catch(() => {});
  }

  get interrupted(): boolean {
    return this.options.signal?.aborted === true;
  }

  /** Whether the run may change the thing with this key: after a count, only if that met it too. */
  takes(place: Place, key: string): boolean {
    return this.session.pass?.takes(place, key) ?? true;
  }

  /** Works through `pages` until they end or the run is interrupted. */
  async eachPage<T>(pages: Pages<T>, work: (page: readonly T[]) => Promise<unknown>): Promise<void> {
    if (this.interrupted) return;
    for await (const page of pages) {
      await work(page);
      if (this.interrupted) return;
    }
  }

  /** The same, an item at a time. By default a slow run has few waiting for their turn, so that it stops soon. */
  each<T>(
    pages: Pages<T>,
    work: (item: T) => Promise<void>,
    concurrency = Math.min(CONCURRENCY, Math.ceil(this.ratePerSecond / 5)),
  ): Promise<void> {
    return this.eachPage(pages, (page) =>
      mapAll(page, async (item) => (this.interrupted ? undefined : work(item)), concurrency),
    );
  }

  /**
   * Every write goes through here, after its audit entry and in its turn. A dry run writes nothing. Returns false only
   * if `action` does, for a condition that failed. A write that only completes another has a `count` of 0.
   */
  async write(place: Place, action: () => Promise<unknown>, count = 1): Promise<boolean> {
    if (this.dryRun) return true;
    await this.#audit.open(place);
    const { system } = this.session;
    const now = system.now();
    const at = Math.max(now, this.#nextAt);
    this.#nextAt = at + (count * SECOND) / this.ratePerSecond;
    if (count > 0 && at - now >= 1) await system.sleep(at - now);
    return (await action()) !== false;
  }

  /** With a `subject`, the audit log names the id and counts its cause. */
  note(
    outcome: Change['outcome'],
    place: Place | undefined,
    id: string,
    statement: Statement,
    subject?: Subject,
  ): void {
    const { category, errorClass, frame } = subject?.lastError ?? {};
    if (place)
      this.#audit.count(place, outcome, id, subject && { eventType: subject.eventType, category, errorClass, frame });
    this.#report({ outcome, where: place?.label, id, ...statement });
  }

  #report(change: Change): void {
    if (++this.#counts[change.outcome] <= MAX_REPORTED) this.#changes.push(change);
    this.options.onChange?.(change);
  }

  async finish(): Promise<ChangeReport> {
    for (const { needsAttention, ...omission } of this.omissions.list) {
      if (needsAttention) this.#report({ outcome: 'refused', id: '*', ...omission });
    }
    const { dryRun, interrupted } = this;
    await this.#audit.close(interrupted ? 'stopped' : 'finished');
    const later = this.session.pass?.cameLater;
    if (later) this.omissions.add(undefined, cameLater(later), false);
    if (interrupted) this.omissions.add(undefined, INTERRUPTED);
    return {
      action: this.stamp.action,
      dryRun,
      ...this.#counts,
      interrupted,
      changes: this.#changes,
      omissions: this.omissions.list,
    };
  }
}
