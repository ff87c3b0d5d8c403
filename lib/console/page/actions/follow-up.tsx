import type { JSX } from 'preact';
import type { Change } from '../../../operator/index.js';
import type { Job } from '../../protocol.js';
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
  const { deliveries } = await read('show', id, { subscription: where, source: options.source as string | undefined });
  const { state, lastError, waiting } = deliveries[0] ?? { state: 'not-seen' };
  if (lastError && !waiting) return lastError.at >= startedAt ? 'failed' : 'open';
  return ['applied', 'passed', 'stale', 'settled'].includes(state) ? 'applied' : 'open';
}

function Fates({ job, sent }: { job: Job; sent: readonly Change[] }): JSX.Element {
  const followed = sent.slice(0, MAX_FOLLOWED);
  const { data: fates, error } = useQuery<Fate[]>({
    queryKey: ['fates', job.id],
    queryFn: () => Promise.all(followed.map((change) => fateOf(change, job))),
    refetchInterval: ({ state }) =>
      !state.error && state.dataUpdateCount < MAX_ROUNDS && state.data?.includes('open') === true && ROUND_MS,
  });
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
          ['Not applied yet', countOf('open'), 'info'],
        ]}
      />
    </div>
  );
}

/** Sending an event again is no repair until its consumer has applied it. */
export function FollowUp({ job }: { job: Job }): JSX.Element | null {
  const sent = reportOf(job)?.changes.filter(({ advice }) => advice.code === 'sent') ?? [];
  return sent.length > 0 ? <Fates job={job} sent={sent} /> : null;
}
