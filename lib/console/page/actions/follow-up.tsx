import type { JSX } from 'preact';
import type { ChangeReport } from '../../../operator/index.js';
import type { Job } from '../../protocol.js';
import { address } from '../address.js';
import { Button } from '../components/basics.js';
import { Loaded, Notice } from '../components/states.js';
import { counted } from '../format.js';
import { resume } from './catalog.js';
import { ActionButton } from './confirm.js';
import { type Fate, movedBy, useFates } from './fates.js';
import { Tally } from './report.js';

interface FollowUpProps {
  readonly job: Job;
  readonly report: ChangeReport;
  /** Nothing else of the run is left to do. */
  readonly whole: boolean;
}

/** Sending an event again is no repair until its consumer has applied it, so this gives the run's verdict. */
export function FollowUp({ job, report, whole }: FollowUpProps): JSX.Element {
  const { events, more } = movedBy(report);
  const { query, watching, watchAgain } = useFates(job, events);
  const countOf = (wanted: Fate): number => query.data?.filter((fate) => fate === wanted).length ?? 0;
  const [failed, open] = [countOf('failed'), countOf('open')];
  const subscription = events[query.data?.indexOf('failed') ?? -1]?.subscription;
  const atOutbox = events.every((each) => !each.subscription);
  const done = atOutbox ? 'published' : 'applied';
  const paused = report.omissions.find(({ advice }) => advice.code === 'consumer-paused')?.where;

  function verdict(): JSX.Element {
    if (failed > 0) {
      return (
        <Notice tone="bad" title={`${counted(failed, 'event')} failed again`}>
          The cause is not fixed. <a href={address(atOutbox ? '/parked' : '/failures', { subscription })}>See why</a>.
        </Notice>
      );
    }
    if (open > 0 && paused) {
      return (
        <Notice tone="warn" title="Not applied yet" action={<ActionButton action={resume(paused)} />}>
          {paused} is paused, so what was sent stays in its queue.
        </Notice>
      );
    }
    if (open > 0 && watching) {
      return (
        <Notice tone="info" title={`Not ${done} yet`}>
          Watching for {atOutbox ? 'the next sweep, which comes within a minute' : 'the consumer'}.
        </Notice>
      );
    }
    if (open > 0) {
      return (
        <Notice tone="warn" title={`Not ${done} yet`} action={<Button onClick={watchAgain}>Look again</Button>}>
          {atOutbox
            ? 'No sweep has published them.'
            : 'They may wait in a long queue, for a job or for an earlier version.'}{' '}
          The <a href="/">overview</a> says if anything is wrong.
        </Notice>
      );
    }
    if (more) {
      return (
        <Notice tone="info" title={`The first ${events.length} were ${done}`}>
          The others were not followed. Any that fails again will be on the <a href="/">overview</a>.
        </Notice>
      );
    }
    const title = `${counted(events.length, 'event')} ${events.length === 1 ? 'was' : 'were'} ${done}`;
    return <Notice tone={whole ? 'good' : 'info'} title={title} />;
  }

  return (
    <Loaded query={query} what="what became of them">
      {() => (
        <>
          {verdict()}
          <Tally
            counts={[
              [atOutbox ? 'Published' : 'Applied', countOf('done'), 'good'],
              ['Failed again', failed, 'bad'],
              ['No result yet', open, 'info'],
            ]}
          />
        </>
      )}
    </Loaded>
  );
}
