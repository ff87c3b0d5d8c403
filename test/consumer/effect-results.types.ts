// Compiled by test/events/definitions.test.ts, and never run. Each expected error must occur, and no other.
import type { Effect, HandlerTransaction } from '../../lib/index.js';

declare const tx: HandlerTransaction;
declare function give<T>(key?: string): Promise<T>;
type Json = string | number | boolean | null | Json[] | { [key: string]: Json };
interface Tree {
  readonly name: string & { readonly brand: 'name' };
  readonly children?: readonly Tree[];
  readonly pair: [number, 'a' | 'b'];
}

export async function changedByJson() {
  const booking = await tx.effect('a', { run: (key) => give<{ at: Date; stops: { at?: Date }[] }>(key) });
  const times: (string | undefined)[] = [booking.at, booking.stops[0]?.at];
  // @ts-expect-error It is a string.
  booking.at.getTime();
  // @ts-expect-error It is a string.
  (await tx.effect('b', { run: () => new Date(), reconcile: () => ({ status: 'unknown' }) })).getTime();
  // @ts-expect-error It is empty.
  (await tx.effect('c', { run: () => ({ seats: new Set([1]) }) })).seats.has(1);
  return times;
}

export async function unchangedByJson() {
  const tree: Tree = await tx.effect('a', { run: (key) => give<Tree>(key) });
  const json: Json = await tx.effect('b', { run: () => give<Json>() });
  const status: 'paid' | 'due' = await tx.effect('c', { run: () => 'paid' });
  const tagged: { kind: 'paid'; key: string } = await tx.effect('d', { run: async (key) => ({ kind: 'paid', key }) });
  const parsed: Date = await tx.effect('e', { run: () => JSON.parse('') });
  const nothing: Promise<void> = tx.effect('f', { run() {} });
  const found = await tx.effect<{ id: string } | undefined>('g', {
    run: (key) => ({ id: key }),
    reconcile: async (key) => ({ status: 'done', result: { id: key } }),
    isDefiniteFailure: (error) => error instanceof Error,
  });
  // @ts-expect-error It is not an option.
  await tx.effect('h', { run: () => new Date(), repeatWithin: 60 });
  return [tree, json, status, tagged, parsed, nothing, found?.id];
}

export const generic = <T>(effect: Effect<T>): Promise<T> => tx.effect('a', effect);
export const wrapped = <T>(run: () => T): Promise<{ value: T }> => tx.effect('a', { run: () => ({ value: run() }) });
export const fake: Pick<HandlerTransaction, 'effect'> = {
  effect: async <Result>(name: string, effect: Effect<Result>) => effect.run(name),
};
export const inferredFake: Pick<HandlerTransaction, 'effect'> = { effect: async (name, effect) => effect.run(name) };
