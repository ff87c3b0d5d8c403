import { Square } from 'lucide-preact';
import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Job } from '../../protocol.js';
import { setParams } from '../address.js';
import { Button, ProgressBar } from '../components/basics.js';
import { FaultNotice, Loading, Notice } from '../components/states.js';
import { number } from '../format.js';
import { isRunning, refresh, refreshStatus, stopJob, useJob } from '../queries.js';
import { Dialog } from './dialog.js';
import { FollowUp } from './follow-up.js';
import { Changes, reportOf, Tally } from './report.js';

export function StopButton({ job }: { job: Job }): JSX.Element {
  return (
    <Button icon={Square} onClick={() => stopJob(job.id)}>
      {job.state === 'stopping' ? 'Stopping…' : 'Stop'}
    </Button>
  );
}

const SAFE_AGAIN = 'What was changed stays changed. It is safe to run it again for the rest.';
const CHANGED: Partial<Record<Job['operation'], string>> = {
  retry: 'Sent again',
  redrive: 'Sent again',
  verify: 'Sent again',
  discard: 'Discarded',
};

function Ending({ job }: { job: Job }): JSX.Element {
  const report = reportOf(job);
  if (job.fault) {
    return (
      <>
        <FaultNotice fault={job.fault} retry={false} />
        {job.progress.changed > 0 && <p>{SAFE_AGAIN}</p>}
      </>
    );
  }
  if (report?.interrupted) {
    return (
      <Notice tone="warn" title="Stopped">
        {SAFE_AGAIN}
      </Notice>
    );
  }
  if (report?.refused) {
    return (
      <Notice tone="warn" title="Finished, with refusals">
        What was refused is as it was, and still needs you.
      </Notice>
    );
  }
  return (
    <Notice tone="good" title="Finished">
      {report?.changed ? 'The audit log has a record of it.' : 'Nothing needed changing.'}
    </Notice>
  );
}

/** Finding the events can take a while, before the first of them changes. */
function Progress({ done, total }: { done: number; total?: number }): JSX.Element {
  return (
    <div class="stack">
      <span class="muted">{done > 0 && total ? `${number(done)} of ${number(total)}` : 'Starting…'}</span>
      <ProgressBar label="Progress" value={done} total={done > 0 ? total : undefined} />
    </div>
  );
}

function Run({ job }: { job: Job }): JSX.Element {
  const { changed, unchanged, refused } = job.progress;
  const report = reportOf(job);
  return (
    <>
      {isRunning(job) ? <Progress done={changed + unchanged + refused} total={job.total} /> : <Ending job={job} />}
      <Tally
        counts={[
          [CHANGED[job.operation] ?? 'Changed', changed, 'info'],
          ['Needed nothing', unchanged, 'neutral'],
          ['Refused', refused, 'bad'],
        ]}
      />
      {report && <FollowUp job={job} />}
      {report && <Changes report={report} open={refused > 0 || report.changes.length <= 3} />}
    </>
  );
}

/** A change's progress, and then its result. It goes on in the server if this is closed. */
export function RunDialog({ id }: { id: string }): JSX.Element {
  const query = useJob(id);
  // Its last progress says nothing of a run that can no longer be followed.
  const lost = query.error !== null && isRunning(query.data);
  const job = lost ? undefined : query.data;
  const close = (): void => setParams({ run: undefined });
  // However it closes, which a link or the browser's Back can also do.
  useEffect(() => () => void refresh(), []);
  const ended = job !== undefined && !isRunning(job);
  useEffect(() => void (ended && refreshStatus()), [ended]);
  return (
    <Dialog title={query.data?.title ?? 'A change'} onClose={close}>
      {query.error && <FaultNotice fault={query.error.fault} retry={false} />}
      {lost && <p>It may not have finished. {SAFE_AGAIN}</p>}
      {job ? <Run job={job} /> : !query.error && <Loading what="its progress" />}
      <div class="dialog-footer">
        <span class="muted">{isRunning(job) && 'It goes on if you close this.'}</span>
        {job && !ended && <StopButton job={job} />}
        <Button look={ended ? 'primary' : 'plain'} onClick={close}>
          Close
        </Button>
      </div>
    </Dialog>
  );
}
