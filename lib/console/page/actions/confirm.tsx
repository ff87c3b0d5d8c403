import { createContext, type JSX } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { ChangeReport } from '../../../operator/index.js';
import type { Fault, Job } from '../../protocol.js';
import { setParams } from '../address.js';
import { ApiError } from '../client.js';
import { Button, type ButtonProps, ProgressBar } from '../components/basics.js';
import { FaultNotice, Notice } from '../components/states.js';
import { counted, number } from '../format.js';
import { isRunning, startJob, stopJob, useAbout, useJob } from '../queries.js';
import type { Action } from './catalog.js';
import { Dialog } from './dialog.js';
import { Changes, reportOf } from './report.js';

export const READ_ONLY = 'This console is read-only. Start it again with --allow-changes.';

/** Opens an action's dialog. */
export const Propose = createContext<(action: Action) => void>(() => undefined);

interface ActionButtonProps extends ButtonProps {
  readonly action: Action;
  /** Why it cannot be used for a moment. It keeps the focus meanwhile, which a disabled button would lose. */
  readonly notYet?: string;
}

export function ActionButton({ action, notYet, children, ...rest }: ActionButtonProps): JSX.Element {
  const propose = useContext(Propose);
  const allowed = useAbout().data?.allowChanges;
  return (
    <Button
      icon={action.icon}
      disabled={!allowed}
      aria-disabled={notYet ? true : undefined}
      title={allowed ? notYet : READ_ONLY}
      onClick={() => notYet || propose(action)}
      {...rest}
    >
      {children ?? action.verb}
    </Button>
  );
}

function faultIn(error: unknown): Fault {
  return error instanceof ApiError ? error.fault : { code: 'INVALID_ARGUMENT', message: (error as Error).message };
}

/** Counts by a dry run, which ends with the dialog. */
function useDryRun({ operation, options, count }: Action): { job?: Job; fault?: Fault } {
  const [started, setStarted] = useState<{ id?: string; fault?: Fault }>({});
  useEffect(() => {
    if (count !== undefined) return undefined;
    const starting = startJob({ operation, options: { ...options, dryRun: true } });
    starting.then(setStarted, (error) => setStarted({ fault: faultIn(error) }));
    return () =>
      void starting.then(
        ({ id }) => stopJob(id),
        () => undefined,
      );
  }, []);
  const { data: job, error } = useJob(started.id);
  return { job, fault: started.fault ?? error?.fault ?? job?.fault };
}

function DryRun({ action, job, report }: { action: Action; job?: Job; report?: ChangeReport }): JSX.Element {
  if (!report) {
    return (
      <div class="stack" role="status">
        <span class="muted">Counting, and changing nothing: {number(job?.progress.changed ?? 0)} so far</span>
        <ProgressBar label="Counting" />
      </div>
    );
  }
  const { changed, refused } = report;
  const { verb, noun } = action;
  const what = noun ? `${verb.toLowerCase()} ${counted(changed, noun)}` : `make ${counted(changed, 'change')}`;
  return (
    <>
      <Notice
        tone={changed > 0 ? 'info' : 'warn'}
        title={changed > 0 ? `This will ${what}` : 'There is nothing to change'}
      >
        {changed > 0 && 'Only what was counted just now is taken.'}{' '}
        {refused > 0 && `${number(refused)} cannot be changed, as it says below.`}
      </Notice>
      <Changes report={report} open={refused > 0 || changed <= 3} />
    </>
  );
}

function SendingOptions(): JSX.Element {
  return (
    <details>
      <summary>Options</summary>
      <label class="field">
        The most events a second
        <input name="rate" type="number" min={1} placeholder="100" />
      </label>
      <label class="choice">
        <input name="force" type="checkbox" /> Also send events that may be applied twice, being older than the inbox
        remembers, or out of order
      </label>
    </details>
  );
}

function optionsOf(action: Action, form: FormData): Record<string, unknown> {
  return {
    ...action.options,
    ...action.readFields?.(form),
    reason: String(form.get('reason')).trim() || undefined,
    ratePerSecond: Number(form.get('rate')) || undefined,
    force: form.has('force') || undefined,
  };
}

export function ConfirmDialog({ action, onClose }: { action: Action; onClose(): void }): JSX.Element {
  const about = useAbout().data;
  const dryRun = useDryRun(action);
  const [{ sending, fault }, setSubmission] = useState<{ sending?: boolean; fault?: Fault }>({});
  const preview = isRunning(dryRun.job) ? undefined : reportOf(dryRun.job);
  // What a dry run refuses, `force` may yet send.
  const total = action.count ?? (preview && preview.changed + (action.sends || action.forcible ? preview.refused : 0));

  async function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    if (sending || !total) return;
    setSubmission({ sending: true });
    try {
      const options = optionsOf(action, new FormData(event.currentTarget));
      const { operation, title } = action;
      const countedBy = dryRun.job?.id;
      const { id } = await startJob({ operation, options, title, total, countedBy });
      onClose();
      setParams({ run: id });
    } catch (error) {
      setSubmission({ fault: faultIn(error) });
    }
  }

  return (
    <Dialog title={`${action.title}?`} onClose={onClose}>
      <form onSubmit={submit}>
        {action.subject && <p class="subject">{action.subject}</p>}
        <p>{action.explanation}</p>
        {action.count === undefined && !dryRun.fault && <DryRun action={action} job={dryRun.job} report={preview} />}
        {action.fields}
        <label class="field">
          Reason, for the audit log{action.needsReason ? '' : ' (optional)'}
          <input name="reason" required={action.needsReason} pattern=".*\S.*" maxLength={1000} autocomplete="off" />
        </label>
        {action.sends && <SendingOptions />}
        {[dryRun.fault, fault].map((each) => each && <FaultNotice key={each.message} fault={each} retry={false} />)}
        <div class="dialog-footer">
          <span class="muted">{about && [...about.topology.accounts, ...about.topology.regions].join(' · ')}</span>
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" look={action.final ? 'danger' : 'primary'} icon={action.icon} disabled={!total}>
            {action.verb}
            {total && total > 1 ? ` ${number(total)}` : ''}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
