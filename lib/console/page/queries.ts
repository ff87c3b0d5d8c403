import {
  type InfiniteData,
  InfiniteQueryObserver,
  QueryClient,
  QueryObserver,
  type QueryObserverOptions,
  type QueryObserverResult,
} from '@tanstack/query-core';
import { useEffect, useMemo, useReducer } from 'preact/hooks';
import type { Omission, Operator, Page } from '../../operator/index.js';
import type { ListOptions, Lists, PagedList } from '../../operator/look/lists.js';
import type { About, Job, JobName, JobRequest, Overview, ReadName } from '../protocol.js';
import { type ApiError, request } from './client.js';

/** A hidden tab does not poll. */
export const STATUS_POLL_MS = 10_000;
/** A reading that hangs gives no error for a long while. */
const CURRENT_MS = 2.5 * STATUS_POLL_MS;
/** What has left the screen is kept for this long, so that Back finds it as it was. */
const KEPT_MS = 30 * 60_000;
const JOB_POLL_MS = 400;
const PAGE_ROWS = 50;
/** A page that passes over many entries comes back short. This many are read before the reader must ask for more. */
const PAGES_UNASKED = 10;

const queries = new QueryClient({
  defaultOptions: {
    // The server is on this machine, so it answers when the browser thinks that it is offline.
    queries: { retry: false, networkMode: 'always', staleTime: 5000, gcTime: KEPT_MS, refetchOnWindowFocus: false },
  },
});
queries.mount();

export type Query<Data> = QueryObserverResult<Data, ApiError>;
export type ReadResult<Name extends ReadName> = Awaited<ReturnType<Operator[Name]>>;

function useObserver<Result>(
  key: unknown,
  make: () => { subscribe(listener: () => void): () => void; getCurrentResult(): Result },
): Result {
  const observer = useMemo(make, [JSON.stringify(key)]);
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  useEffect(() => observer.subscribe(() => redraw(undefined)), [observer]);
  return observer.getCurrentResult();
}

export function useQuery<Data>(options: QueryObserverOptions<Data, ApiError>): Query<Data> {
  return useObserver([options.queryKey, options.enabled], () => new QueryObserver(queries, options));
}

export function read<Name extends ReadName>(
  name: Name,
  ...args: Parameters<Operator[Name]>
): Promise<ReadResult<Name>> {
  return request(`read/${name}?${new URLSearchParams({ args: JSON.stringify(args) })}`);
}

export function useRead<Name extends ReadName>(
  name: Name,
  ...args: Parameters<Operator[Name]>
): Query<ReadResult<Name>> {
  return useQuery({ queryKey: ['aws', name, args], queryFn: () => read(name, ...args) });
}

/** Only the shell polls. Others see what it reads. */
function polling(poll: boolean) {
  return poll ? { refetchInterval: STATUS_POLL_MS, refetchOnWindowFocus: true } : { enabled: false };
}

/** It reaches only the server, whose stacks change under outbox dev. */
export function useAbout({ poll = false } = {}): Query<About> {
  return useQuery({ queryKey: ['about'], queryFn: () => request<About>('about'), ...polling(poll) });
}

export function useOverview({ poll = false } = {}): Query<Overview> {
  return useQuery({
    queryKey: ['overview'],
    queryFn: () => request<Overview>('overview'),
    ...polling(poll),
  });
}

/** Whether what a query polls may be shown as how things are now. */
export function useIsCurrent({ error, dataUpdatedAt }: Query<unknown>): boolean {
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  const leftMs = dataUpdatedAt + CURRENT_MS - Date.now();
  useEffect(() => {
    const timer = leftMs > 0 ? setTimeout(() => redraw(undefined), leftMs) : undefined;
    return () => clearTimeout(timer);
  });
  return !error && leftMs > 0;
}

export function refreshStatus(): Promise<void> {
  return queries.prefetchQuery({ queryKey: ['overview'], queryFn: () => request('overview?fresh'), staleTime: 0 });
}

/** Reads again all that is on the screen, and forgets the rest. */
export async function refresh(): Promise<void> {
  const rest = queries.invalidateQueries({
    predicate: ({ queryKey, state }) =>
      queryKey[0] === 'aws' || queryKey[0] === 'job' || (queryKey[0] !== 'overview' && state.status === 'error'),
  });
  await Promise.allSettled([refreshStatus(), rest]);
}

/** A list that was empty is an all-clear, so it is read again once the status counts something for it. */
export function useRereadEmptyList(count: number): void {
  useEffect(() => {
    if (count === 0) return;
    queries.invalidateQueries({
      queryKey: ['aws', 'pages'],
      predicate: ({ state }) =>
        (state.data as InfiniteData<Page<unknown>> | undefined)?.pages.every(({ entries }) => !entries.length) ?? false,
    });
  }, [count]);
}

export interface Pages<Entry> {
  /** Its data is every entry so far. */
  readonly query: Pick<Query<Entry[]>, 'data' | 'error'>;
  readonly omissions: readonly Omission[];
  /** `maybe` if the last page was cut short, among entries that do not belong. */
  readonly hasMore: boolean | 'maybe';
  readonly isFetching: boolean;
  readonly total?: number;
  more(): void;
}

/** With a `total`, it looks until it has found that many, and no further. */
export function usePages<Entry>(
  key: unknown,
  readPage: (page: { limit: number; pageToken?: string }) => Promise<Page<Entry>>,
  total?: number,
): Pages<Entry> {
  const result = useObserver(
    key,
    () =>
      new InfiniteQueryObserver<Page<Entry>, ApiError, Page<Entry>[], unknown[], string | undefined>(queries, {
        queryKey: ['aws', 'pages', key],
        queryFn: ({ pageParam }) => readPage({ limit: PAGE_ROWS, pageToken: pageParam }),
        initialPageParam: undefined,
        getNextPageParam: (page) => page.nextPageToken,
        select: ({ pages }) => pages,
        staleTime: 0,
      }),
  );
  const { data: pages = [], error } = result;
  const entries = pages.flatMap((page) => page.entries);
  // Where the reader last asked for more.
  const asked = useMemo(() => ({ entries: 0, pages: 0 }), [JSON.stringify(key)]);
  const isShort = (pages.at(-1)?.entries.length ?? 0) < PAGE_ROWS;
  const hasMore = result.hasNextPage && (isShort ? entries.length < (total ?? Infinity) && 'maybe' : true);
  const mayGoOn = total !== undefined || pages.length < asked.pages + PAGES_UNASKED;
  const goesOn = hasMore === 'maybe' && !error && mayGoOn && entries.length < asked.entries + PAGE_ROWS;
  useEffect(() => {
    if (goesOn && !result.isFetching) result.fetchNextPage();
  }, [goesOn, result]);
  return {
    query: { data: result.data && entries, error },
    omissions: pages.flatMap((page) => page.omissions),
    hasMore,
    isFetching: result.isFetching || goesOn,
    total,
    more() {
      Object.assign(asked, { entries: entries.length, pages: pages.length });
      result.fetchNextPage();
    },
  };
}

export function useList<Kind extends PagedList>(
  kind: Kind,
  filter: ListOptions = {},
  total?: number,
): Pages<Lists[Kind]> {
  return usePages(
    [kind, filter],
    (page) => read('listPage', kind, { ...filter, ...page }) as Promise<Page<Lists[Kind]>>,
    total,
  );
}

export function isRunning(job: Job | undefined): boolean {
  return job?.state === 'running' || job?.state === 'stopping';
}

export function startJob<Name extends JobName>(job: JobRequest<Name>): Promise<Job<Name>> {
  return request('jobs', job);
}

export function stopJob(id: string): Promise<unknown> {
  // If the server has gone, the job's own query says so.
  return request(`jobs/${id}/stop`, {}).catch(() => undefined);
}

export function useJob<Name extends JobName>(id: string | undefined): Query<Job<Name>> {
  return useQuery<Job<Name>>({
    queryKey: ['job', id],
    queryFn: () => request(`jobs/${encodeURIComponent(id ?? '')}`),
    enabled: id !== undefined,
    refetchInterval: ({ state }) => !state.error && isRunning(state.data) && JOB_POLL_MS,
  });
}
