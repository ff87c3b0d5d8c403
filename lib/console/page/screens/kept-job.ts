import { useEffect, useState } from 'preact/hooks';
import type { Fault, Job, JobName } from '../../protocol.js';
import { useParams } from '../address.js';
import type { ApiError } from '../client.js';
import { isRunning, startJob, useJob } from '../queries.js';

export interface KeptJob<Name extends JobName> {
  readonly job?: Job<Name>;
  readonly running: boolean;
  readonly fault?: Fault;
  start(options: Job['options']): void;
}

/**
 * A job that runs only when asked to. The tab keeps its id, so its result is there after a reload or a visit to another
 * screen. Once a change has outdated it, it is run again if it `renews`, and is otherwise dropped.
 */
export function useKeptJob<Name extends JobName>(operation: Name, { renews = true } = {}): KeptJob<Name> {
  const key = `outbox-${operation}`;
  const [{ starting, refusal }, setStart] = useState<{ starting?: boolean; refusal?: Fault }>({});
  const id = sessionStorage.getItem(key) ?? undefined;
  const { data, error } = useJob<Name>(id);
  // Such as one of an earlier run of the server.
  const gone = error?.fault.code === 'NO_SUCH_JOB';
  const outdated = data?.outdated && data.state === 'done' ? data : undefined;
  const job = gone || starting || outdated ? undefined : data;
  const fault = refusal ?? (gone || starting ? undefined : (error?.fault ?? job?.fault));
  const running = !fault && Boolean(starting || isRunning(job) || (id && !gone && !data));

  function start(options: Job['options']): void {
    if (running) return;
    setStart({ starting: true });
    startJob({ operation, options }).then(
      (started) => {
        sessionStorage.setItem(key, started.id);
        setStart({});
      },
      (refused: ApiError) => setStart({ refusal: refused.fault }),
    );
  }

  // Not under a change's dialog, where what was sent may still be on its way.
  const { run } = useParams();
  const due = renews && !run ? outdated : undefined;
  useEffect(() => due && start(due.options), [due?.id]);
  return { job, running, fault, start };
}
