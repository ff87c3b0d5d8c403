import { isDeepStrictEqual } from 'node:util';
import type { Connection } from '../../base/requests.js';
import { conditionOf, TableKeys, tableOf } from '../../store/dynamo/item-names.js';
import { type Action, runTransaction, type TransactionResult } from '../../store/dynamo/transaction.js';
import { sumOf } from '../../store/writes/increments.js';
import { type Member, MergedCommit, type Verdict } from './merged-commit.js';
import { Turn, Turns } from './turns.js';

/** After this many, SQS's backoff serves better than a Lambda that waits. */
export const COMMIT_ATTEMPTS = 8;
/** More, since giving up would fail up to 99 events. */
const MERGED_ATTEMPTS = 16;

/** A transaction that waits for its turn, and that the holder of the turn may merge into its own. */
interface Offer extends Member {
  beforeSend(): void;
  /** Set by the holder that merged it. */
  verdict?: Promise<Verdict>;
}

/**
 * What the commits of one invocation share. DynamoDB cancels transactions that overlap on an item, so those that
 * share one take turns, and those that only add to it go together.
 */
export class BatchCommits {
  readonly keys = new TableKeys();
  readonly turns: Turns<Offer>;

  constructor(readonly inbox: Connection & { readonly name: string }) {
    this.turns = new Turns(inbox.link.system);
    this.keys.addOwnTable(inbox.name);
  }
}

function maySend(offer: Offer): boolean {
  try {
    offer.beforeSend();
    return true;
  } catch {
    // It throws again in its own turn.
    return false;
  }
}

/** Sends the transactions of one delivery, over all the runs of its handler. Call `end` after the last. */
export class DeliveryCommits {
  readonly #turn = new Turn<Offer>();
  /** Tables with an unknown key on which a `Put` met another writer. The whole table then stands for its item. */
  readonly #contested = new Set<string>();
  #lastRefused?: readonly unknown[];
  /** Whether its last two refusals were of different conditions, which shows that others keep changing the item. */
  lostRace = false;

  constructor(private readonly batch: BatchCommits) {}

  /** `actions` start with the marker, and may write to the table `outbox`. `beforeSend` may stop them, by throwing. */
  async send(
    actions: readonly Action[],
    outbox: string | undefined,
    beforeSend: () => void,
  ): Promise<TransactionResult> {
    if (outbox) this.batch.keys.addOwnTable(outbox);
    for (let merges = actions.some(sumOf); ; ) {
      const offer: Offer = { actions, items: this.#itemsOf(actions), beforeSend };
      await this.#take(offer.items, merges ? offer : undefined);
      if (!offer.verdict) beforeSend();
      const verdict = await (offer.verdict ?? (merges ? this.#sendMerged(offer) : this.#sendAlone(offer)));
      if (typeof verdict === 'object') {
        await this.#keepTurnIfStale(offer, verdict);
        return verdict;
      }
      if (verdict === 'alone') merges = false;
    }
  }

  end(): void {
    this.batch.turns.release(this.#turn);
  }

  #itemsOf(actions: readonly Action[]): (string | undefined)[] {
    return this.batch.keys.itemsOf(actions).map((item, position) => {
      const table = tableOf(actions[position] as Action);
      return item ?? (this.#contested.has(table) ? table : undefined);
    });
  }

  #take(items: Member['items'], offer?: Offer): Promise<void> {
    const known = items.filter((item) => item !== undefined);
    return this.batch.turns.take(this.#turn, known, offer);
  }

  #contest({ actions, items }: Member, positions: Iterable<number>): void {
    for (const at of positions) if (items[at] === undefined) this.#contested.add(tableOf(actions[at] as Action));
  }

  async #sendAlone(member: Member): Promise<Verdict> {
    const yieldsAt = (position: number): boolean => member.items[position] === undefined;
    const options = { guarded: true, maxAttempts: COMMIT_ATTEMPTS, yieldsAt };
    const result = await runTransaction(this.batch.inbox, member.actions, options);
    if (!result.blocked || result.failed.size > 0) return result;
    this.#contest(member, result.blocked);
    return 'again';
  }

  #sendMerged(own: Offer): Promise<Verdict> {
    const merged = new MergedCommit();
    const others: Offer[] = [];
    const accept = (offer: Offer): boolean => maySend(offer) && merged.add(offer) && others.push(offer) > 0;
    merged.add(own);
    for (const sum of own.actions.map(sumOf)) if (sum) this.batch.turns.takeOver(this.#turn, sum.item, accept);
    if (others.length === 0) return this.#sendAlone(own);

    const sent = merged.send(this.batch.inbox, MERGED_ATTEMPTS);
    for (const offer of others) offer.verdict = sent.then((verdictOn) => verdictOn(offer));
    return sent.then((verdictOn) => verdictOn(own));
  }

  /**
   * A failed condition usually means a stale read. The next read is then made in turn, or the rest of the batch would
   * overtake it again. A condition that fails twice unchanged came from no read, and holds nobody up.
   */
  async #keepTurnIfStale(member: Member, { failed }: TransactionResult): Promise<void> {
    const refused = [...failed.keys()].map((position) => conditionOf(member.actions[position] as Action));
    const stale = failed.size > 0 && !failed.has(0) && !isDeepStrictEqual(refused, this.#lastRefused);
    this.lostRace = stale && this.#lastRefused !== undefined;
    this.#lastRefused = refused;
    if (!stale) return this.end();
    this.#contest(member, failed.keys());
    await this.#take(this.#itemsOf(member.actions));
  }
}
