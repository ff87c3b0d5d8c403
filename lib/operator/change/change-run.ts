import { SECOND } from '../../base/time.js';
import { type AuditStamp, putAudit } from '../../store/audit.js';
import { type Statement, say } from '../session/advice.js';
import { badArgument, checkActor, checkFlags } from '../session/arguments.js';
import { INTERRUPTED, type Omission, Omissions } from '../session/omissions.js';
import { CONCURRENCY, mapAll } from '../session/pages.js';
import { logOf, type Place, type Session } from '../session/session.js';

const DEFAULT_RATE = 100;
const MAX_TEXT_CHARACTERS = 1000;
export const MAX_REPORTED = 100;

/** What every operation that changes things takes. */
export interface ChangeOptions {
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

export const CHANGE_KEYS = ['actor', 'reason', 'dryRun', 'ratePerSecond', 'signal', 'onChange'] as const;

/** Of an item that is corrupt, or of a newer format. */
export function cannotRead(why = ''): Statement {
  return say({ code: 'unreadable', why }, why);
}

export function requireReason({ reason }: ChangeOptions): void {
  if (typeof reason !== 'string' || reason.trim() === '') throw badArgument('Give a reason, for the audit log.');
}

/** What an action was aimed at, for the audit log. An effect's result is left out, like a payload. */
function targetOf(options: object): string {
  const { actor, reason, dryRun, ratePerSecond, signal, result, ...aim } = options as Record<string, unknown>;
  return Buffer.from(JSON.stringify(aim).slice(0, MAX_TEXT_CHARACTERS)).toString();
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
  readonly #logged = new Map<Place, Promise<void>>();
  readonly #changedIn = new Map<Place | undefined, number>();
  #nextAt = 0;

  constructor(
    readonly session: Session,
    action: string,
    private readonly options: ChangeOptions,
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
  }

  get interrupted(): boolean {
    return this.options.signal?.aborted === true;
  }

  /** Works through `pages` until they end or the run is interrupted. */
  async each<T>(
    pages: AsyncIterable<readonly T[]> | Iterable<readonly T[]>,
    work: (item: T) => Promise<void>,
  ): Promise<void> {
    if (this.interrupted) return;
    // A slow run has few items waiting for their turn, so that it stops soon when asked to.
    const concurrency = Math.min(CONCURRENCY, Math.ceil(this.ratePerSecond / 5));
    for await (const page of pages) {
      await mapAll(page, async (item) => (this.interrupted ? undefined : work(item)), concurrency);
      if (this.interrupted) return;
    }
  }

  /**
   * Every write goes through here, after its audit entry and in its turn. A dry run writes nothing. Returns false only
   * if `action` does, for a condition that failed. A write that only completes another has a `count` of 0.
   */
  async write(place: Place, action: () => Promise<unknown>, count = 1): Promise<boolean> {
    if (this.dryRun) return true;
    if (!this.#logged.has(place)) this.#logged.set(place, this.#log(place));
    await this.#logged.get(place);
    const { system } = this.session;
    const now = system.now();
    const at = Math.max(now, this.#nextAt);
    this.#nextAt = at + (count * SECOND) / this.ratePerSecond;
    if (count > 0 && at - now >= 1) await system.sleep(at - now);
    return (await action()) !== false;
  }

  note(outcome: Change['outcome'], place: Place | undefined, id: string, statement: Statement): void {
    if (outcome === 'changed') this.#changedIn.set(place, (this.#changedIn.get(place) ?? 0) + 1);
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
    await mapAll([...this.#logged.keys()], (place) => this.#log(place, this.#changedIn.get(place) ?? 0));
    const { dryRun, interrupted } = this;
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

  #log(place: Place, changed?: number): Promise<void> {
    const entry = { ...this.stamp, target: targetOf(this.options), changed };
    const { table, subscription } = logOf(place);
    return putAudit(table, subscription, entry);
  }
}
