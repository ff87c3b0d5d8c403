import { Square } from 'lucide-preact';
import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { ChangeReport } from '../../../operator/index.js';
import type { Job } from '../../protocol.js';
import { setParams } from '../address.js';
import { Button, ProgressBar } from '../components/basics.js';
import { FaultNotice, Loading, Notice, Omissions } from '../components/states.js';
import { number } from '../format.js';
import { isRunning, refresh, refreshStatus, stopJob, useJob } from '../queries.js';
import { Dialog } from './dialog.js';
import { movedBy } from './fates.js';
import { FollowUp } from './follow-up.js';
import { Changes, notesOf, reportOf, Tally } from './report.js';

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
  replay: 'Sent again',
  verify: 'Sent again',
  discard: 'Discarded',
};

/** Where a change has left events held: behind a later gap, or behind a version that it discarded. */
function leftHeldBy({ changes }: ChangeReport): boolean {
  return changes.some(({ advice }) => advice.waitsFor !== undefined || (advice.gapsAt as string[])?.length > 0);
}

/** Why the run has not settled all that it was for. */
function shortfallOf(report: ChangeReport): JSX.Element | undefined {
  if (report.interrupted) {
    return (
      <Notice tone="warn" title="Stopped">
        {SAFE_AGAIN}
      </Notice>
    );
  }
  if (report.refused > 0) {
    return (
      <Notice tone="warn" title="Finished, with refusals">
        What was refused is as it was, and still needs you.
      </Notice>
    );
  }
  if (!leftHeldBy(report)) return undefined;
  return (
    <Notice tone="warn" title="A version is still missing">
      Later ones are <a href="/held">held</a> until it is applied or skipped.
    </Notice>
  );
}

function Ending({ job }: { job: Job }): JSX.Element {
  const report = reportOf(job);
  if (!report) {
    return (
      <>
        {job.fault && <FaultNotice fault={job.fault} retry={false} />}
        {job.progress.changed > 0 && <p>{SAFE_AGAIN}</p>}
      </>
    );
  }
  const shortfall = shortfallOf(report);
  const isFollowed = movedBy(report).events.length > 0;
  const notes = notesOf(report).filter(({ advice }) => !isFollowed || advice.code !== 'consumer-paused');
  // A letter that is no readable event was only sent, and nothing can say what became of it.
  const isDone = report.changed > 0 && report.changes.every(({ advice }) => advice.code !== 'sent-unreadable');
  return (
    <>
      {shortfall}
      {isFollowed && <FollowUp job={job} report={report} whole={!shortfall} />}
      {!shortfall && !isFollowed && (
        <Notice tone={isDone ? 'good' : 'neutral'} title="Finished">
          {report.changed > 0 ? 'The audit log has a record of it.' : 'Nothing needed changing.'}
        </Notice>
      )}
      <Omissions list={notes} />
    </>
  );
}

/** Finding the events can take a while, before the first of them changes. */
function Progress({ job: { progress, total } }: { job: Job }): JSX.Element {
  const done = Math.min(progress.changed + progress.unchanged + progress.refused, total ?? 0);
  return (
    <div class="stack">
      <span class="muted">{done > 0 && total ? `${number(done)} of ${number(total)}` : 'Starting…'}</span>
      <ProgressBar label="Progress" value={done} total={done > 0 ? total : undefined} />
    </div>
  );
}

function Run({ job }: { job: Job }): JSX.Element {
  const { changed, unchanged, refused } = job.progress;
  return (
    <>
      <Tally
        counts={[
          [CHANGED[job.operation] ?? 'Changed', changed, 'info'],
          ['Needed nothing', unchanged, 'neutral'],
          ['Refused', refused, 'bad'],
        ]}
      />
      {isRunning(job) ? <Progress job={job} /> : <Ending job={job} />}
      <Changes job={job} open={refused > 0 || changed + unchanged <= 3} />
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
