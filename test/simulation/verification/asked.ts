import { HOUR } from '../../../lib/base/time.js';
import type { Subscription } from '../../../lib/index.js';
import type { Fact } from '../checker/truth.js';
import type { World } from '../core/world.js';

/** One deploy. With no `subscription`, the name was gone for so long that the time is history. */
export interface Deploy {
  readonly subscription?: Subscription;
  readonly at: number;
  /** From when it counts for sure: when a monitor with its settings had written the record. */
  notedAt: number;
}

export function lists({ events }: Subscription, { envelope }: Fact): boolean {
  return events.some(({ type }) => type === envelope.eventType);
}

/** The checker's own reading of a subscription's rule. */
export function takes(subscription: Subscription | undefined, fact: Fact): boolean {
  if (!subscription) return false;
  const { ordering, where } = subscription;
  if (ordering) return fact.envelope.aggregate !== undefined;
  return lists(subscription, fact) && (!where || where.tenant.includes(fact.envelope.metadata?.tenant as string));
}

/**
 * What one name has asked for over time. An event that was published between a deploy and the monitor's note of it
 * may count for either side, and so may one that was published twice.
 */
export class Asked {
  readonly deploys: Deploy[] = [];
  /** When the record last said that the name was deployed. */
  seenAt?: number;
  #removedAt = 0;

  constructor(
    private readonly world: World,
    private readonly lastPublished: (fact: Fact) => number,
  ) {}

  deploy(subscription: Subscription): Deploy {
    const { now } = this.world;
    const deploy = { subscription, at: now, notedAt: this.deploys.length === 0 ? now : Infinity };
    this.deploys.push(deploy);
    return deploy;
  }

  remove(): void {
    this.#removedAt = this.world.now;
  }

  /** Says whether the name has been away for too long for this to be a move. */
  comeBack(subscription: Subscription): boolean {
    const { now } = this.world;
    const seenAt = this.seenAt as number;
    if (now - seenAt <= HOUR) return false;
    this.deploys.push({ at: seenAt, notedAt: this.#removedAt }, { subscription, at: now, notedAt: now });
    return true;
  }

  /** It was asked for from before its publication until now, beyond doubt. */
  isOwed(fact: Fact): boolean {
    const { skewMs } = this.world.scenario;
    if (!fact.acceptedAt || fact.acceptedAt - skewMs < (this.deploys[0]?.at ?? Infinity)) return false;
    const until = this.lastPublished(fact) + skewMs;
    return this.#inForce(fact.acceptedAt - skewMs, Infinity).every(({ subscription, at }) =>
      subscription ? takes(subscription, fact) : at > until,
    );
  }

  /** It may have been asked for when it was published. */
  mayBeOwed(fact: Fact): boolean {
    const { skewMs } = this.world.scenario;
    if (!fact.acceptedAt) return false;
    // A queue's age is given in whole seconds.
    const deploys = this.#inForce(fact.acceptedAt - skewMs, this.lastPublished(fact) + skewMs + 1000);
    return deploys.some(({ subscription }) => takes(subscription, fact));
  }

  #inForce(since: number, until: number): Deploy[] {
    const endOf = (index: number) => Math.min(...this.deploys.slice(index + 1).map(({ notedAt }) => notedAt));
    return this.deploys.filter(({ at }, index) => at <= until && endOf(index) >= since);
  }
}
