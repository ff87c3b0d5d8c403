import { useRef } from 'preact/hooks';
import type { ChangeReport } from '../../../operator/index.js';
import type { Job } from '../../protocol.js';
import type { ApiError } from '../client.js';
import { isJob } from '../components/events.js';
import { read, useQuery } from '../queries.js';

/** Following costs a few reads an event in each round, so both are bounded. */
const MAX_FOLLOWED = 20;
const MAX_ROUNDS = 14;
/** The rounds take about 90 seconds, which outlasts the wait for a sweep. */
const waitAfter = (round: number): number => 800 * 1.25 ** round;

export type Fate = 'done' | 'failed' | 'open';

/** An event that a change has set going again. */
export interface Moved {
  readonly eventId: string;
  /** Absent for one that was parked, and is to be published. */
  readonly subscription?: string;
  readonly correction?: string;
}

/** The first of them, and whether there are more. */
export function movedBy({ changes }: ChangeReport): { events: Moved[]; more: boolean } {
  const events = changes.flatMap(({ id, where: subscription, advice }): Moved[] => {
    if (advice.code === 'pending-again') return [{ eventId: id }];
    const eventIds = advice.code === 'sent' ? [id] : ((advice.eventIds ?? []) as string[]);
    return eventIds.map((eventId) => ({ eventId, subscription, correction: advice.correction as string | undefined }));
  });
  const more = events.length > MAX_FOLLOWED || changes.some(({ advice }) => Number(advice.released) > MAX_FOLLOWED);
  return { events: events.slice(0, MAX_FOLLOWED), more };
}

async function fateOf({ eventId, subscription, correction }: Moved, { options, startedAt }: Job): Promise<Fate> {
  // An event that no outbox in view keeps leaves no trace until the consumer has it.
  const report = await read('show', eventId, { subscription, source: options.source as string | undefined }).catch(
    (error: ApiError) => {
      if (error.fault.code !== 'NOT_FOUND') throw error;
    },
  );
  if (!subscription) {
    const status = report?.stored?.status;
    return status === 'published' ? 'done' : status === 'parked' ? 'failed' : 'open';
  }
  const delivery = correction
    ? report?.corrections.find((each) => each.correction === correction)
    : report?.deliveries[0];
  const { state, lastError, passedOver } = delivery ?? { state: 'not-seen' };
  // It has failed again even if it now waits for another try.
  if (lastError) return lastError.at >= startedAt && !isJob(lastError) ? 'failed' : 'open';
  if (passedOver && options.force) return 'open';
  return ['applied', 'passed', 'stale', 'settled'].includes(state) ? 'done' : 'open';
}

/** Watches for a while what becomes of the events. */
export function useFates(job: Job, events: readonly Moved[]) {
  const known = useRef<readonly Fate[]>([]);
  const rounds = useRef(0);
  const isWatching = (): boolean => rounds.current < MAX_ROUNDS && known.current.includes('open');
  const query = useQuery<Fate[]>({
    queryKey: ['fates', job.id],
    async queryFn() {
      const reread = (event: Moved, index: number) => (known.current[index] === 'done' ? 'done' : fateOf(event, job));
      known.current = await Promise.all(events.map(reread));
      rounds.current++;
      return [...known.current];
    },
    refetchInterval: ({ state }) => !state.error && isWatching() && waitAfter(rounds.current),
    gcTime: 0,
  });
  const watchAgain = (): void => {
    rounds.current = 0;
    query.refetch();
  };
  return { query, watching: isWatching(), watchAgain };
}
