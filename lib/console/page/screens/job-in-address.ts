import { useState } from 'preact/hooks';
import type { Fault, Job, JobName } from '../../protocol.js';
import { setParams, useParams } from '../address.js';
import type { ApiError } from '../client.js';
import { isRunning, startJob, useJob } from '../queries.js';

export interface AddressedJob<Name extends JobName> {
  readonly job?: Job<Name>;
  readonly running: boolean;
  readonly fault?: Fault;
  start(options: Record<string, unknown>): void;
}

/** A job that runs only when asked to. Its id goes in the address, so a reload shows it and does not run it again. */
export function useJobInAddress<Name extends JobName>(operation: Name): AddressedJob<Name> {
  const id = useParams()[operation];
  const { data: job, error } = useJob<Name>(id);
  const [refusal, setRefusal] = useState<Fault>();
  const fault = refusal ?? error?.fault ?? job?.fault;
  const running = !fault && id !== undefined && (!job || isRunning(job));
  return {
    job,
    running,
    fault,
    start(options) {
      if (running) return;
      setRefusal(undefined);
      startJob({ operation, options }).then(
        (started) => setParams({ [operation]: started.id }),
        (refused: ApiError) => setRefusal(refused.fault),
      );
    },
  };
}
