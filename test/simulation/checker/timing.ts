import { DAY, MINUTE, SECOND } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Deployment } from '../app/deployment.js';
import { isWaitingItem } from '../app/monitor.js';
import type { Process } from '../core/process.js';
import { MAX_RETRY_SECONDS } from '../core/scenario.js';
import type { World } from '../core/world.js';
import { type Fact, versionOf } from './truth.js';

// The figures are the docs', and are not imported, so that a change to the code's own is caught.
const LEASE_MS = MINUTE;
const RETENTION_MS = {
  event: 14 * DAY,
  receipt: 14 * DAY,
  marker: 45 * DAY,
  effect: 45 * DAY,
  saga: 45 * DAY,
  unstarted: 45 * DAY,
};
const KEPT_FOR_EVER = ['head', 'cursor', 'held', 'failure'];
const RESEND_MS = 5 * MINUTE;
/** A schedule that runs each minute, and the requests of its run. */
const NEXT_RUN_MS = MINUTE + 5 * SECOND;
/** How long an index can still lag once the faults have stopped. */
const INDEX_LAG_MS = 3 * MINUTE;

/** The least and the most that attempt number `attempt` backs off for. */
export function backoffRange(attempt: number, baseMs: number, capMs: number): [number, number] {
  const most = Math.min(capMs, baseMs * 2 ** (attempt - 1));
  return [most / 2, most];
}

const numberAt = (item: Item | undefined, name: string) => Number(item?.[name]?.N);
const failedAt = (item: Item | undefined) => numberAt(item?.lastError?.M, 'at');

/**
 * Nothing happens before its time, and with no fault in its way nothing waits longer than the docs say. What is too
 * soon is judged by the clock of the process that acted, so skew excuses nothing.
 */
export class Timing {
  /** By key: when an item that waits for a schedule was last written. */
  readonly #writtenAt = new Map<string, number>();
  /** By event: its failures to publish since an operator last retried it. */
  readonly #failures = new Map<string, { readonly since: number; strikes: number }>();
  readonly #claims = new Map<Process, number>();
  /** When a sweep last used up its budget, and so left a backlog to the next. */
  #backlogAt = 0;
  readonly #startWaits = new Map<string, { readonly from: number; readonly calm: boolean; readonly at: number }>();
  /** By effect: who last wrote it. */
  readonly #holders = new Map<string, Process>();
  readonly #world: World;

  constructor(private readonly deployment: Deployment) {
    this.#world = deployment.world;
  }

  watch(changes: readonly ItemChange[], caller?: Process): void {
    if (!caller) return;
    for (const change of changes) {
      if (change.tableName === 'domain') continue;
      const pk = change.keys.pk.S;
      const kind = (change.newItem ?? change.oldItem)?.kind?.S;
      const fact = kind === 'event' && this.deployment.truth.events.get(pk.split('#')[1]);
      if (change.newItem) this.#checkExpiry(change, caller);
      if (fact) this.#checkEvent(fact, change, caller);
      else if (kind === 'cursor') this.#checkStart(change, caller, changes.length === 1);
      else if (kind === 'effect') this.#checkEffect(change, caller);
      else if (kind === 'failure' || kind === 'marker') this.#checkWait(change, caller);
      if (fact || kind === 'failure') this.#writtenAt.set(pk, this.#world.now);
    }
  }

  /** `time` was worked out as a reading of the caller's clock, and `duration` more. */
  #checkSet(pk: string, what: string, time: number, caller: Process, duration: number, slack = 0): void {
    if (!(time >= caller.startedAt + duration)) this.#wrong('too soon', pk, what, caller.startedAt + duration - time);
    const latest = caller.system.now() + duration + slack;
    if (time > latest) this.#wrong('too late', pk, what, time - latest);
  }

  #wrong(rule: 'too soon' | 'too late', pk: string, what: string, by: number): void {
    this.#world.violate(rule, pk.split('#').at(-1), `${pk} ${what} ${by} ms ${rule}`);
  }

  /** Something that was due at `dueAt` has been taken up by a schedule, which was free to do so from `freeSince`. */
  #checkPrompt(pk: string, what: string, dueAt: number, freeSince = 0): void {
    const { now, stormy, calmSince } = this.#world;
    if (stormy) return;
    const late = now - NEXT_RUN_MS - Math.max(dueAt, freeSince, calmSince + INDEX_LAG_MS, this.#writtenAt.get(pk) ?? 0);
    if (late > 0) this.#wrong('too late', pk, what, late);
  }

  #checkExpiry({ keys, oldItem, newItem }: ItemChange, caller: Process): void {
    const expiresAt = numberAt(newItem, 'expiresAt') * SECOND;
    if (!expiresAt || expiresAt === numberAt(oldItem, 'expiresAt') * SECOND) return;
    const kind = newItem?.kind.S;
    // The list of a saga's early events only poses as open. They list themselves again if it expires.
    const unsettled = kind !== 'unstarted' && ['running', 'unknown', 'open'].includes(newItem?.status?.S);
    if (unsettled || KEPT_FOR_EVER.includes(kind)) this.#wrong('too soon', keys.pk.S, 'expires', Infinity);
    // A marker counts from its event's time if that is later, which another clock may have set.
    const slack = SECOND + this.#world.scenario.skewMs;
    if (kind in RETENTION_MS) this.#checkSet(keys.pk.S, 'expires', expiresAt, caller, RETENTION_MS[kind], slack);
  }

  #checkEvent(fact: Fact, { keys, oldItem, newItem }: ItemChange, caller: Process): void {
    const pk = keys.pk.S;
    const dueAt = numberAt(newItem, 'dueAt');
    if (!newItem?.openKey || newItem.status.S === 'published') return;
    if (!oldItem) {
      if (newItem.status.S === 'pending' && !fact.envelope.availableAt)
        this.#checkSet(pk, 'has an initial lease that ends', dueAt, caller, LEASE_MS);
      // A late commit is available only once it has landed.
      if (newItem.status.S === 'scheduled' && fact.availableAt > fact.committedAt && dueAt !== fact.availableAt) {
        const by = dueAt - fact.availableAt;
        this.#wrong(by < 0 ? 'too soon' : 'too late', pk, 'is due', Math.abs(by));
      }
    } else if (newItem.leaseToken && newItem.leaseToken.S !== oldItem.leaseToken?.S) {
      this.#checkClaim(pk, oldItem, caller);
      this.#checkSet(pk, 'has a lease that ends', dueAt, caller, LEASE_MS);
    } else if (oldItem.status.S === 'parked') this.#failures.delete(pk);
    else if (oldItem.leaseToken || failedAt(newItem) !== failedAt(oldItem)) this.#checkFailure(pk, oldItem, newItem);
  }

  #checkClaim(pk: string, before: Item, caller: Process): void {
    const dueAt = numberAt(before, 'dueAt');
    const early = dueAt - caller.system.now();
    const ownsLease = caller.name.startsWith('relay') && before.status.S === 'pending' && before.attempts.N === '0';
    if (early > 0 && !ownsLease) this.#wrong('too soon', pk, `was claimed by ${caller.name}`, early);
    const { sweepingSince } = this.deployment.relays;
    this.#checkPrompt(pk, 'was claimed', dueAt, Math.max(sweepingSince, this.#backlogAt));
    const claims = (this.#claims.get(caller) ?? 0) + 1;
    this.#claims.set(caller, claims);
    if (claims >= this.#world.scenario.maxPublishesPerSweep) this.#backlogAt = this.#world.now;
  }

  /** An event parks when its budget is spent, and neither sooner nor later. Until then it backs off. */
  #checkFailure(pk: string, before: Item, after: Item): void {
    const { maxPublishAttempts, maxPublishSeconds } = this.#world.scenario;
    const at = failedAt(after);
    const category = after.lastError.M.category.S;
    // However often the stream feeds an event under its initial lease, that is its first attempt.
    const failures = (before.leaseToken && this.#failures.get(pk)) || { since: at, strikes: 0 };
    this.#failures.set(pk, failures);
    if (category === 'EVENT_FAILED') failures.strikes++;
    const spent =
      category === 'REJECTED' ||
      failures.strikes >= maxPublishAttempts ||
      at - failures.since >= maxPublishSeconds * SECOND;
    if (spent !== (after.status.S === 'parked')) {
      const story = `${failures.strikes} failures of its own in ${at - failures.since} ms`;
      this.#world.violate(
        spent ? 'too late' : 'too soon',
        pk.split('#')[1],
        `${pk} is ${after.status.S} after ${story}`,
      );
    }
    if (spent) return;
    // An initial lease runs to its end.
    const floor = before.leaseToken ? 0 : numberAt(before, 'dueAt') - at;
    const [least, most] = backoffRange(numberAt(after, 'attempts'), 15 * SECOND, 5 * MINUTE);
    this.#checkRange(
      pk,
      'is tried again',
      numberAt(after, 'dueAt') - at,
      Math.max(least, floor),
      Math.max(most, floor),
    );
  }

  #checkRange(pk: string, what: string, delay: number, least: number, most: number): void {
    if (delay < least) this.#wrong('too soon', pk, what, least - delay);
    if (delay > most) this.#wrong('too late', pk, what, delay - most);
  }

  #checkWait({ keys, oldItem, newItem }: ItemChange, caller: Process): void {
    const pk = keys.pk.S;
    if (isWaitingItem(oldItem)) {
      const dueAt = numberAt(oldItem, 'since');
      this.#checkPrompt(pk, 'was taken up', dueAt);
      const early = dueAt - caller.system.now();
      if (caller.name.startsWith('monitor') && early > 0) this.#wrong('too soon', pk, 'was sent', early);
    }
    const at = failedAt(newItem);
    if (!at || at === failedAt(oldItem)) return;
    const { category, message, retryingSince, expired } = (newItem as Item).lastError.M;
    const allowed = this.#world.scenario.waiting === 'retrying' ? MAX_RETRY_SECONDS * SECOND : DAY;
    const until = Number(retryingSince?.N) + allowed;
    if (expired?.BOOL && at < until) this.#wrong('too soon', pk, 'was given up', until - at);
    if (!isWaitingItem(newItem)) return;

    if (at > until) this.#wrong('too late', pk, 'was left to wait', at - until);
    // Other causes can bring a time of their own, such as the end of another worker's lease.
    if (category.S !== 'HANDLER_ERROR' && category.S !== 'RETRY_LATER') return;
    const asked = category.S === 'RETRY_LATER' ? caller.askedToWait.get(pk.split('#')[3]) : undefined;
    // The package asks too, for an effect that it holds back after a run of unknown outcomes.
    const usual = /^The effect \S+ was not started/.test(message.S)
      ? [SECOND, 15 * MINUTE]
      : backoffRange(numberAt(newItem?.wait.M, 'attempts'), 5 * SECOND, 15 * MINUTE);
    const [least, most] = (asked ? [asked, asked] : usual).map((delay) => Math.min(delay, until - at));
    // A short wait that was asked for stays in the queue, and the item is then only there in case that fails.
    const spare = category.S === 'RETRY_LATER' && least < MINUTE ? RESEND_MS : 0;
    this.#checkRange(pk, 'is due', numberAt(newItem, 'since') - at, least, most + spare);
  }

  /** An effect's lease outlasts its worker's invocation by twice the skew that is allowed, and nobody cuts it short. */
  #checkEffect({ keys, oldItem, newItem }: ItemChange, caller: Process): void {
    const pk = keys.pk.S;
    const holder = this.#holders.get(pk);
    this.#holders.set(pk, caller);
    if (newItem?.status.S !== 'running' || holder === caller) return;
    const early = oldItem?.status.S === 'running' ? numberAt(oldItem, 'leaseUntil') - caller.system.now() : 0;
    if (early > 0) this.#wrong('too soon', pk, `was taken from ${holder?.name}`, early);
    const spare = numberAt(newItem, 'leaseUntil') - caller.startedAt - caller.timeoutMs;
    this.#checkRange(pk, 'has a lease that ends', spare, 10 * SECOND, 10 * SECOND);
  }

  /** An aggregate under `start: 'any'` starts when its wait is over. */
  #checkStart({ keys, oldItem, newItem }: ItemChange, caller: Process, alone: boolean): void {
    const world = this.#world;
    const pk = keys.pk.S;
    if (!oldItem) this.#startWaits.set(pk, { from: caller.startedAt, calm: !world.stormy, at: world.now });
    const wait = this.#startWaits.get(pk);
    if (!wait || !oldItem?.waitingSince || !newItem?.version || newItem.audit || !alone) return;
    // The cursor also passes a first version that has a marker, as after a discard.
    const [, name, source, type, order] = pk.split('#');
    const { truth, dynamo } = this.deployment;
    const passed = truth.histories
      .get(`${type}/${order}`)
      ?.find((fact) => versionOf(fact) === numberAt(newItem, 'version'));
    if (dynamo.tables.inbox.get(`marker#${name}#${source}#${passed?.id}`)?.kind.S === 'marker') return;
    const waitMs = world.scenario.startWaitSeconds * SECOND;
    const early = wait.from + waitMs - caller.system.now();
    if (early > 0) this.#wrong('too soon', pk, 'started', early);
    const late = world.now - wait.at - waitMs - 5 * SECOND;
    if (late > 0 && wait.calm && wait.at > world.calmSince + 30 * SECOND && !world.stormy) {
      this.#wrong('too late', pk, 'started', late);
    }
  }
}
