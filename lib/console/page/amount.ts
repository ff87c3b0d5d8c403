import { number, sum } from './format.js';

/** A reading stops at 500 entries of one shard, at the soonest. A smaller count is whole, whatever else was cut short. */
const SMALLEST_PARTIAL = 500;

/** One count of the status, over some outboxes or subscriptions. */
export interface Amount {
  readonly count: number;
  readonly partial: boolean;
}

export function amountOf<Place extends { readonly partial?: boolean }>(
  places: readonly Place[],
  pick: (place: Place) => number | undefined,
): Amount {
  const partial = places.some((place) => place.partial && (pick(place) ?? 0) >= SMALLEST_PARTIAL);
  return { count: sum(places, pick), partial };
}

export function together(...amounts: readonly Amount[]): Amount {
  return { count: sum(amounts, ({ count }) => count), partial: amounts.some(({ partial }) => partial) };
}

export function amountText({ count, partial }: Amount): string {
  return `${number(count)}${partial ? '+' : ''}`;
}

/** One count of an outbox or a subscription, whose reading may have been `partial`. */
export function countText(count: number | undefined, partial: boolean | undefined): string {
  return amountText(amountOf([{ partial }], () => count));
}
