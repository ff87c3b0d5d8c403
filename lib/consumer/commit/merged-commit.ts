import { isOutboxError } from '../../base/errors.js';
import type { Connection } from '../../base/requests.js';
import { LIMITS } from '../../events/limits.js';
import { actionBytes } from '../../store/dynamo/sizes.js';
import { type Action, runTransaction, type TransactionResult } from '../../store/dynamo/transaction.js';
import { addSums, type Sum, sumOf, toUpdate } from '../../store/writes/increments.js';

/** One event's transaction. Its first action is the marker. */
export interface Member {
  readonly actions: readonly Action[];
  /** The name of each action's item, where it is known. */
  readonly items: readonly (string | undefined)[];
}

/** `again` means that another member was at fault, and `alone` that this one may have been. Neither wrote anything. */
export type Verdict = TransactionResult | 'again' | 'alone';

/** The transactions of several events as one: their own actions, and one update for each item that they add to. */
export class MergedCommit {
  readonly #actions: Action[] = [];
  /** For each of those actions: whose it is, and its position in that member's own transaction. */
  readonly #owners: { readonly member: Member; readonly position: number }[] = [];
  readonly #written = new Set<string | undefined>();
  readonly #sums = new Map<string, Sum>();
  #bytes = 0;

  /** Adds the member, unless the transaction would then pass a limit or have two actions on one item. */
  add(member: Member): boolean {
    const own: number[] = [];
    const sums: Sum[] = [];
    for (const [position, action] of member.actions.entries()) {
      const item = member.items[position];
      const sum = sumOf(action);
      if (item !== undefined && (this.#written.has(item) || (!sum && this.#sums.has(item)))) return false;
      if (sum) sums.push(addSums(this.#sums.get(sum.item), sum));
      else own.push(position);
    }
    const updates = this.#sums.size + sums.filter(({ item }) => !this.#sums.has(item)).length;
    if (this.#actions.length + own.length + updates > LIMITS.transactionActions) return false;
    if (sums.some(({ amounts }) => amounts.size > LIMITS.incrementAttributes)) return false;
    const bytes = member.actions.reduce((total, action) => total + actionBytes(action), this.#bytes);
    if (bytes > LIMITS.transactionBytes) return false;

    this.#bytes = bytes;
    for (const sum of sums) this.#sums.set(sum.item, sum);
    for (const position of own) {
      this.#actions.push(member.actions[position] as Action);
      this.#owners.push({ member, position });
      this.#written.add(member.items[position]);
    }
    return true;
  }

  /** Sends it, and returns what became of each member. It throws what befell them all. */
  async send(connection: Connection, maxAttempts: number): Promise<(member: Member) => Verdict> {
    const actions = [...this.#actions, ...[...this.#sums.values()].map(toUpdate)];
    try {
      const yieldsAt = (position: number): boolean => position < this.#owners.length;
      const result = await runTransaction(connection, actions, { maxAttempts, yieldsAt });
      return (member) => this.#verdictOn(member, result);
    } catch (error) {
      if (!isOutboxError(error, 'INVALID_WRITE') && !isOutboxError(error, 'REQUEST_FAILED')) throw error;
      // Only a transaction of its own shows whether an event is to blame.
      const suspect = this.#owners[error.index ?? -1]?.member;
      return (member) => (suspect && suspect !== member ? 'again' : 'alone');
    }
  }

  #verdictOn(member: Member, result: TransactionResult): Verdict {
    const { blocked = [] } = result;
    if (result.failed.size + blocked.length === 0) return result;
    const failed = new Map(
      [...result.failed].flatMap(([at, item]) => {
        const owner = this.#owners[at];
        return owner?.member === member ? [[owner.position, item] as const] : [];
      }),
    );
    // A concurrent delivery may be in flight. If it lands, a failed condition only means that this one is a duplicate.
    if (!failed.has(0) && blocked.some((at) => this.#owners[at]?.member === member)) return 'alone';
    return failed.size > 0 ? { failed, unanswered: result.unanswered, cause: result.cause } : 'again';
  }
}
