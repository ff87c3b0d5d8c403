import { createContext, type JSX } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { ChangeReport } from '../../../operator/index.js';
import type { Fault, Job } from '../../protocol.js';
import { setParams } from '../address.js';
import { ApiError } from '../client.js';
import { Button, type ButtonProps, Choice, ProgressBar } from '../components/basics.js';
import { FaultNotice, Notice, Omissions } from '../components/states.js';
import { counted, number } from '../format.js';
import { isRunning, startJob, stopJob, useAbout, useJob } from '../queries.js';
import type { Action } from './catalog.js';
import { Dialog } from './dialog.js';
import { Changes, notesOf, reportOf } from './report.js';

export const READ_ONLY = 'This console is read-only. Start it again with --allow-changes.';

/** Opens an action's dialog. */
export const Propose = createContext<(action: Action) => void>(() => undefined);

export function ActionButton({ action, children, ...rest }: ButtonProps & { action: Action }): JSX.Element {
  const propose = useContext(Propose);
  const allowed = useAbout().data?.allowChanges;
  return (
    <Button
      icon={action.icon}
      disabled={!allowed}
      title={allowed ? undefined : READ_ONLY}
      onClick={() => propose(action)}
      {...rest}
    >
      {children ?? action.verb}
    </Button>
  );
}

function faultIn(error: unknown): Fault {
  return error instanceof ApiError ? error.fault : { code: 'INVALID_ARGUMENT', message: (error as Error).message };
}

/** The operator's count, which lasts as long as the dialog. The run that confirms it takes nothing else. */
function useCount({ operation, options, noun }: Action): { job?: Job; fault?: Fault } {
  const [started, setStarted] = useState<{ id?: string; fault?: Fault }>({});
  useEffect(() => {
    if (!noun) return undefined;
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

function Count({ action, job, report }: { action: Action; job?: Job; report?: ChangeReport }): JSX.Element {
  if (!report) {
    return (
      <div class="stack" role="status">
        <span class="muted">Counting, and changing nothing: {number(job?.progress.changed ?? 0)} so far</span>
        <ProgressBar label="Counting" />
      </div>
    );
  }
  const { changed, refused } = report;
  const what = `${action.verb.toLowerCase()} ${counted(changed, action.noun ?? '')}`;
  return (
    <>
      <Notice
        tone={changed > 0 ? 'info' : 'warn'}
        title={changed > 0 ? `This will ${what}` : 'There is nothing to change'}
      >
        {changed > 0 && 'Only what was counted just now is taken.'}{' '}
        {refused > 0 && `${number(refused)} cannot be changed, as it says below.`}
      </Notice>
      <Omissions list={notesOf(report)} />
      <Changes job={job as Job} open={refused > 0 || changed <= 3} />
    </>
  );
}

function SendingOptions(): JSX.Element {
  // A browser cannot point to a bad value that is folded away, and so would only refuse in silence.
  const unfold = (event: JSX.TargetedEvent<HTMLDetailsElement>): void => event.currentTarget.setAttribute('open', '');
  return (
    <details onInvalidCapture={unfold}>
      <summary>Options</summary>
      <label class="field">
        The most events a second
        <input name="rate" type="number" min={1} placeholder="100" />
      </label>
      <Choice name="force">
        Also send events that may be applied twice, being older than the inbox remembers, or out of order
      </Choice>
      <Choice name="allowEffects">Let history call outside systems</Choice>
      <Choice name="allowEmits">Let history emit events</Choice>
    </details>
  );
}

const TICKED = ['force', 'allowEffects', 'allowEmits'];

function optionsOf(action: Action, form: FormData): Record<string, unknown> {
  return {
    ...action.options,
    ...Object.fromEntries(TICKED.filter((name) => form.has(name)).map((name) => [name, true])),
    ...action.readFields?.(form),
    reason: String(form.get('reason')).trim() || undefined,
    ratePerSecond: Number(form.get('rate')) || undefined,
  };
}

export function ConfirmDialog({ action, onClose }: { action: Action; onClose(): void }): JSX.Element {
  const about = useAbout().data;
  const count = useCount(action);
  const [forced, setForced] = useState(false);
  const [{ sending, fault }, setSubmission] = useState<{ sending?: boolean; fault?: Fault }>({});
  const preview = isRunning(count.job) ? undefined : reportOf(count.job);
  // What the count refuses, `force` may yet send.
  const total = action.noun ? preview && preview.changed + (forced ? preview.refused : 0) : 1;
  const title = action.title(total);

  async function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    if (sending || !total) return;
    setSubmission({ sending: true });
    try {
      const options = optionsOf(action, new FormData(event.currentTarget));
      const { id } = await startJob({ operation: action.operation, options, title, countedBy: count.job?.id });
      onClose();
      setParams({ run: id });
    } catch (error) {
      setSubmission({ fault: faultIn(error) });
    }
  }

  return (
    <Dialog title={`${title}?`} onClose={onClose}>
      <form onSubmit={submit} onChange={(event) => setForced(new FormData(event.currentTarget).has('force'))}>
        {action.subject && <p class="subject">{action.subject}</p>}
        <p>{action.explanation}</p>
        {action.noun && !count.fault && <Count action={action} job={count.job} report={preview} />}
        {action.fields}
        <label class="field">
          Reason, for the audit log{action.needsReason ? '' : ' (optional)'}
          <input name="reason" required={action.needsReason} pattern=".*\S.*" maxLength={1000} autocomplete="off" />
        </label>
        {action.sends && <SendingOptions />}
        {[count.fault, fault].map((each) => each && <FaultNotice key={each.message} fault={each} retry={false} />)}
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
