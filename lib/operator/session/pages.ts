import pLimit from 'p-limit';

export const CONCURRENCY = 16;
export const PAGE_SIZE = 100;

/** After a failure it starts no more, and throws only when those that had started have ended. */
export async function mapAll<T, R>(
  items: readonly T[],
  work: (item: T) => Promise<R>,
  concurrency = CONCURRENCY,
): Promise<R[]> {
  const limit = pLimit(concurrency);
  const errors: unknown[] = [];
  const attempt = async (item: T) =>
    errors.length > 0 ? undefined : work(item).catch((error) => void errors.push(error));
  const results = await Promise.all(items.map((item) => limit(attempt, item)));
  if (errors.length > 0) throw errors[0];
  return results as R[];
}

/** The same for work that only reads items. Those that are asked for together are one request, so more go at once. */
export function readAll<T, R>(items: readonly T[], read: (item: T) => Promise<R>): Promise<R[]> {
  return mapAll(items, read, PAGE_SIZE);
}

export async function* flatten<T>(pages: AsyncIterable<readonly T[]>): AsyncGenerator<T> {
  for await (const page of pages) yield* page;
}

/** Reads more about each entry, a page at a time, and leaves out those for which `read` gives nothing. */
export async function* mapPages<T, R>(
  pages: AsyncIterable<readonly T[]>,
  read: (entry: T) => Promise<R | undefined>,
): AsyncGenerator<R[]> {
  for await (const page of pages) yield (await readAll(page, read)).filter((result) => result !== undefined);
}

/** Reads each page while the one before it is worked on. */
export async function* readAhead<T>(pages: AsyncGenerator<T>): AsyncGenerator<T> {
  let next = pages.next();
  try {
    for (let page = await next; !page.done; page = await next) {
      next = pages.next();
      // Its error is thrown when its turn comes.
      next.catch(() => {});
      yield page.value;
    }
  } finally {
    await pages.return(undefined);
  }
}
