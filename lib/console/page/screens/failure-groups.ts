import { useRef } from 'preact/hooks';
import type { FailureGroups } from '../../../operator/look/failure-groups.js';
import type { Fault, Job } from '../../protocol.js';
import { now } from '../client.js';
import { HOUR } from '../format.js';
import { isRunning, startJob, stopJob, useJob, useQuery } from '../queries.js';

/** A count reads every failure, so one is kept while its groups are looked at. */
const COUNT_KEPT_MS = 60_000;
/** At each subscription. */
export const MAX_COUNTED = 10_000;

export interface Counting {
  /** The latest finished count, or before there is one, as much as has been counted. */
  readonly report?: FailureGroups;
  /** Set while it counts. */
  readonly job?: Job<'failureGroups'>;
  readonly counting: boolean;
  readonly fault?: Fault;
}

const latestCounts = new Map<number, Promise<Job>>();

/** Ends the count that it replaces, so that refreshing again and again does not multiply the reads. */
function startCount(withinHours: number): Promise<Job> {
  const replaced = latestCounts.get(withinHours);
  const options = { limit: MAX_COUNTED, since: withinHours ? now() - withinHours * HOUR : undefined };
  const started = startJob({ operation: 'failureGroups', options });
  latestCounts.set(withinHours, started);
  Promise.all([replaced, started]).then(
    ([job]) => job && stopJob(job.id),
    () => undefined,
  );
  return started;
}

/** `withinHours` leaves out what first failed before then. */
export function useFailureGroups(withinHours: number): Counting {
  const started = useQuery<Job>({
    queryKey: ['aws', 'failureGroups', withinHours],
    queryFn: () => startCount(withinHours),
    staleTime: COUNT_KEPT_MS,
  });
  const { data: job, error } = useJob<'failureGroups'>(started.data?.id);
  const fault = started.error?.fault ?? error?.fault ?? job?.fault;
  const finished = useRef<{ withinHours: number; report?: FailureGroups }>();
  if (job?.state === 'done') finished.current = { withinHours, report: job.result };
  const report = finished.current?.withinHours === withinHours ? finished.current.report : job?.result;
  const counting = !fault && (started.isFetching || !job || isRunning(job));
  return { report, job: counting && isRunning(job) ? job : undefined, counting, fault };
}
