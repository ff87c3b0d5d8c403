import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Change } from '../../../operator/index.js';
import type { Job } from '../../protocol.js';
import { address } from '../address.js';
import type { ApiError } from '../client.js';
import { Button } from '../components/basics.js';
import { FaultNotice, Loading } from '../components/states.js';
import { counted } from '../format.js';
import { read, useQuery } from '../queries.js';
import { reportOf, Tally } from './report.js';

/** Following costs a few reads an event in each round, so both are bounded. */
const MAX_FOLLOWED = 20;
const MAX_ROUNDS = 10;
const ROUND_MS = 2000;

type Fate = 'applied' | 'failed' | 'open';

async function fateOf({ id, where }: Change, { options, startedAt }: Job): Promise<Fate> {
  const scope = { subscription: where, source: options.source as string | undefined };
  // An event that no outbox in view keeps leaves no trace until the consumer has it.
  const report = await read('show', id, scope).catch((error: ApiError) => {
    if (error.fault.code !== 'NOT_FOUND') throw error;
  });
  const { state, lastError, waiting } = report?.deliveries[0] ?? { state: 'not-seen' };
  if (lastError && !waiting) return lastError.at >= startedAt ? 'failed' : 'open';
  return ['applied', 'passed', 'stale', 'settled'].includes(state) ? 'applied' : 'open';
}

function Fates({ job, sent }: { job: Job; sent: readonly Change[] }): JSX.Element {
  const followed = sent.slice(0, MAX_FOLLOWED);
  const known = useRef<readonly Fate[]>([]);
  const rounds = useRef(0);
  const isWatching = (): boolean => rounds.current < MAX_ROUNDS && known.current.includes('open');
  const {
    data: fates,
    error,
    refetch,
  } = useQuery<Fate[]>({
    queryKey: ['fates', job.id],
    async queryFn() {
      const reread = (change: Change, index: number) =>
        known.current[index] === 'applied' ? 'applied' : fateOf(change, job);
      known.current = await Promise.all(followed.map(reread));
      rounds.current++;
      return [...known.current];
    },
    refetchInterval: ({ state }) => !state.error && isWatching() && ROUND_MS,
    gcTime: 0,
  });
  const watchAgain = (): void => {
    rounds.current = 0;
    refetch();
  };
  const countOf = (wanted: Fate): number => fates?.filter((fate) => fate === wanted).length ?? 0;
  if (error) return <FaultNotice fault={error.fault} />;
  if (!fates) return <Loading what="what became of them" />;
  const which = followed.length < sent.length ? `the first ${followed.length}` : counted(followed.length, 'event');
  return (
    <div class="stack" role="status">
      <h3>What became of {which} at the consumer</h3>
      <Tally
        counts={[
          ['Applied', countOf('applied'), 'good'],
          ['Failed again', countOf('failed'), 'bad'],
          ['No result yet', countOf('open'), 'info'],
        ]}
      />
      {countOf('failed') > 0 && (
        <p>
          What failed again still needs you.{' '}
          <a href={address('/failures', { subscription: job.options.subscription as string | undefined })}>
            Find the cause
          </a>
          .
        </p>
      )}
      {countOf('open') > 0 && !isWatching() && (
        <p class="line">
          The consumer may be paused, or have a long queue.
          <Button onClick={watchAgain}>Look again</Button>
        </p>
      )}
    </div>
  );
}

/** Sending an event again is no repair until its consumer has applied it. */
export function FollowUp({ job }: { job: Job }): JSX.Element | null {
  const sent = reportOf(job)?.changes.filter(({ advice }) => advice.code === 'sent') ?? [];
  return sent.length > 0 ? <Fates job={job} sent={sent} /> : null;
}
