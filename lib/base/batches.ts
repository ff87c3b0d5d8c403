export interface BatchLimits {
  readonly count: number;
  readonly bytes: number;
}

/** Cuts `items`, in order, into runs within both limits. An item over the byte limit goes alone. */
export function cutBatches<T>(items: readonly T[], limits: BatchLimits, sizeOf: (item: T) => number): T[][] {
  const batches: T[][] = [];
  let bytes = 0;
  for (const item of items) {
    const size = sizeOf(item);
    const batch = batches.at(-1);
    if (batch && batch.length < limits.count && bytes + size <= limits.bytes) {
      batch.push(item);
      bytes += size;
    } else {
      batches.push([item]);
      bytes = size;
    }
  }
  return batches;
}

export function chunk<T>(items: readonly T[], count: number): T[][] {
  return cutBatches(items, { count, bytes: 0 }, () => 0);
}

/** Throws the first error only when all have ended, since Lambda freezes whatever still runs after its answer. */
export async function settleAll(work: readonly Promise<void>[]): Promise<void> {
  for (const result of await Promise.allSettled(work)) if (result.status === 'rejected') throw result.reason;
}
