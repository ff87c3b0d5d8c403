import { type AuditCause, type AuditItem, type AuditStamp, putAudit } from '../../store/audit.js';
import { meaningOf } from '../session/errors.js';
import { mapAll } from '../session/pages.js';
import { logOf, type Place } from '../session/session.js';

/** Of each list in a target, and of the events that were changed. */
const MAX_LISTED = 50;
const MAX_CAUSES = 10;
const MAX_TEXT_CHARACTERS = 1000;

export type Cause = Omit<AuditCause, 'count'>;
type Outcome = 'changed' | 'unchanged' | 'refused';

/** What an action was aimed at. An effect's result is left out, like a payload, and a list that is cut says by how much. */
function targetOf(options: object): string {
  const { actor, reason, dryRun, ratePerSecond, signal, result, ...aim } = options as Record<string, unknown>;
  for (const [name, value] of Object.entries(aim)) {
    if (!Array.isArray(value) || value.length <= MAX_LISTED) continue;
    Object.assign(aim, { [name]: value.slice(0, MAX_LISTED), [`${name}LeftOff`]: value.length - MAX_LISTED });
  }
  return JSON.stringify(aim, (_name, value) =>
    typeof value === 'string' ? value.slice(0, MAX_TEXT_CHARACTERS) : value,
  );
}

/** What a run has done at one place. */
class Account {
  readonly counts = { changed: 0, unchanged: 0, refused: 0 };
  readonly #ids: string[] = [];
  readonly #causes = new Map<string, Cause & { count: number }>();
  #events = 0;

  add(id: string, cause: Cause): void {
    if (++this.#events <= MAX_LISTED) this.#ids.push(id);
    if (cause.category === undefined) return;
    const key = JSON.stringify(cause);
    const known = this.#causes.get(key) ?? { ...cause, count: 0 };
    this.#causes.set(key, known);
    known.count++;
  }

  get summary(): Partial<AuditItem> {
    const causes = [...this.#causes.values()].sort((a, b) => b.count - a.count);
    return {
      ...this.counts,
      ...(this.#events > 0 && { ids: this.#ids, idsLeftOff: this.#events - this.#ids.length }),
      ...(causes.length > 0 && { causes: causes.slice(0, MAX_CAUSES) }),
    };
  }
}

/** A run's entry in the audit log of each place that it changes: written before the first change, and again at the end. */
export class AuditTrail {
  readonly #opened = new Map<Place, Promise<void>>();
  readonly #accounts = new Map<Place, Account>();

  constructor(
    private readonly stamp: AuditStamp,
    private readonly options: object,
  ) {}

  open(place: Place): Promise<void> {
    const opened = this.#opened.get(place) ?? this.#write(place);
    this.#opened.set(place, opened);
    return opened;
  }

  /** Only an event that comes with a `cause` is named, so an erasure names none. */
  count(place: Place, outcome: Outcome, id: string, cause?: Cause): void {
    const account = this.#accountAt(place);
    account.counts[outcome]++;
    if (outcome === 'changed' && cause) account.add(id, cause);
  }

  /** Of an error it keeps only the code, since a message may quote anything. */
  async close(ended: NonNullable<AuditItem['ended']>, error?: unknown): Promise<void> {
    const ending = { ended, error: ended === 'failed' ? meaningOf(error).advice.code : undefined };
    await mapAll([...this.#opened.keys()], (place) =>
      this.#write(place, { ...this.#accountAt(place).summary, ...ending }),
    );
  }

  #accountAt(place: Place): Account {
    const account = this.#accounts.get(place) ?? new Account();
    this.#accounts.set(place, account);
    return account;
  }

  #write(place: Place, summary?: Partial<AuditItem>): Promise<void> {
    const { table, subscription } = logOf(place);
    return putAudit(table, subscription, { ...this.stamp, target: targetOf(this.options), ...summary });
  }
}
