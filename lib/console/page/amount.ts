import { number, sum } from './format.js';

/** A reading stops at 500 entries of one shard, at the soonest. A smaller count is whole, whatever else was cut short. */
const SMALLEST_PARTIAL = 500;

/** One count of the status, over some outboxes or subscriptions. */
export interface Amount {
  readonly count: number;
  /** Counting stopped early, or a part could not be read. */
  readonly partial: boolean;
}

export function amountOf<Place extends { readonly partial?: boolean }>(
  places: readonly Place[],
  pick: (place: Place) => number | undefined,
): Amount {
  const isCut = (place: Place, count = pick(place)): boolean =>
    count === undefined || (place.partial === true && count >= SMALLEST_PARTIAL);
  return { count: sum(places, pick), partial: places.some((place) => isCut(place)) };
}

export function together(...amounts: readonly Amount[]): Amount {
  return { count: sum(amounts, ({ count }) => count), partial: amounts.some(({ partial }) => partial) };
}

export function amountText({ count, partial }: Amount): string {
  if (!partial) return number(count);
  return count > 0 ? `${number(count)}+` : '?';
}

/** One count of an outbox or a subscription, whose reading may have been `partial`. */
export function countText(count: number | undefined, partial: boolean | undefined): string {
  return amountText(amountOf([{ partial }], () => count));
}
