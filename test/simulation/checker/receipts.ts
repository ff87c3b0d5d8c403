import { isDeepStrictEqual } from 'node:util';
import { MINUTE } from '../../../lib/base/time.js';
import { isOutboxError, type Receipt } from '../../../lib/index.js';
import type { World } from '../core/world.js';
import type { Intent, Truth } from './truth.js';

const TOKEN_LIFE_MS = 10 * MINUTE;
const SURELY_NOT_COMMITTED = [
  'CONTENTION',
  'CONDITION_FAILED',
  'VERSION_CONFLICT',
  'CANCEL_TOO_LATE',
  'REQUEST_FAILED',
];

/** Guarantee 2, and that what a writer tells its caller is true. */
export class Receipts {
  readonly #firstReceipts = new Map<string, Receipt>();
  readonly #toldFirst = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly truth: Truth,
  ) {}

  committed(scope: string, earlier: Intent | undefined): void {
    if (!earlier) return;
    // With neither a key nor an event, all that stops a late copy of the request is its token.
    const unguarded = scope.startsWith('call') && earlier.events.length === 0;
    if (unguarded && this.world.now - Number(earlier.committedAt) >= TOKEN_LIFE_MS) this.world.reach('token outlived');
    else this.world.violate('guarantee 2', scope, `${scope} committed again, after ${earlier.id}`);
  }

  /** `own` are the intents of the call that returned it. Each intent's result is its own id. */
  returned(scope: string, own: readonly Intent[], receipt: Receipt): void {
    const { world, truth } = this;
    const intent = truth.committed.get(scope);
    if (!intent) {
      world.violate('guarantee 1', scope, `${scope} has a receipt, and was never committed`);
      return;
    }
    const eventIds = intent.events.map((event) => event.eventId);
    const versions = eventIds.map((id) => truth.events.get(id)?.envelope.aggregate?.version ?? null);
    const { committedAt } = this.#firstReceipts.get(scope) ?? receipt;
    const { duplicate } = receipt;
    if (!isDeepStrictEqual({ ...receipt }, { eventIds, versions, committedAt, duplicate, result: intent.id })) {
      world.violate('guarantee 2', scope, `${scope} is ${intent.id}, but its receipt is ${JSON.stringify(receipt)}`);
    }
    this.#firstReceipts.set(scope, receipt);
    if (duplicate) world.reach('duplicate receipt');
    else if (!own.includes(intent) || this.#toldFirst.has(scope)) {
      world.violate('guarantee 2', scope, `a repeat of ${scope} was told that it came first`);
    } else this.#toldFirst.add(scope);
  }

  /** `own` leaves out an intent that other calls share, since one of them may commit it. */
  threw(scope: string, own: readonly Intent[], error: unknown): void {
    const { world } = this;
    const code = isOutboxError(error) ? error.code : '';
    const lateUse = code === 'INVALID_ARGUMENT' && /after its function ended/.test(String(error));
    if (code !== 'OUTCOME_UNKNOWN' && !lateUse && !SURELY_NOT_COMMITTED.includes(code)) {
      world.violate('exception', scope, `${scope} threw ${code} ${error}`);
    }
    world.reach(code);
    if (code === 'OUTCOME_UNKNOWN') return;
    for (const intent of own) {
      if (intent.committedAt) world.violate('guarantee 1', scope, `${intent.id} committed, yet failed with ${code}`);
      const { eventId = '', ifTooLate } = intent.cancel ?? {};
      if (code === 'CANCEL_TOO_LATE' && (ifTooLate === 'ignore' || !this.truth.claimed.has(eventId))) {
        world.violate('guarantee 1', scope, `${intent.id} failed with ${code}, and should have committed`);
      }
      intent.refusedWith = code;
    }
  }
}
