import {
  type EventSourceMappingConfiguration,
  GetEventSourceMappingCommand,
  UpdateEventSourceMappingCommand,
} from '@aws-sdk/client-lambda';
import { isNamed, request } from '../../base/requests.js';
import { SECOND } from '../../base/time.js';
import { ChangeRun } from '../change/change-run.js';
import type { PauseOptions } from '../options.js';
import type { ChangeReport } from '../results.js';
import { checkWait } from '../session/arguments.js';
import { consumerNamed } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { waitUntil } from '../session/wait-until.js';

export const POLLING_STATES = ['Enabled', 'Enabling', 'Updating', 'Creating'];
/** The state of a consumer that has no mapping. Only its alarm can tell whether the worker is running. */
export const WORKER_STATE = 'Worker';
const CHANGING_STATES = ['Enabling', 'Disabling', 'Updating', 'Creating'];
const DEFAULT_WAIT_SECONDS = 20;
const PAUSING = {
  from: 'Enabled',
  through: 'Disabling',
  to: 'Disabled',
  done: 'paused',
  already: 'already-paused',
} as const;
const RESUMING = {
  from: 'Disabled',
  through: 'Enabling',
  to: 'Enabled',
  done: 'resumed',
  already: 'not-paused',
} as const;

export type Mapping = EventSourceMappingConfiguration & { readonly State: string };

/** A mapping that has been deleted has the state `Missing`. */
export async function readMapping(session: Session, { mappingId }: Pick<Consumer, 'mappingId'>): Promise<Mapping> {
  if (!mappingId) return { State: WORKER_STATE };
  try {
    return {
      State: 'Unknown',
      ...(await request(session.lambda(), new GetEventSourceMappingCommand({ UUID: mappingId }))),
    };
  } catch (error) {
    if (isNamed(error, 'ResourceNotFoundException')) return { State: 'Missing' };
    throw error;
  }
}

export async function setPolling(session: Session, options: PauseOptions, Enabled: boolean): Promise<ChangeReport> {
  const consumer = consumerNamed(session, options.subscription);
  const run = new ChangeRun(session, Enabled ? 'resume' : 'pause', options);
  const UUID = consumer.mappingId;
  const { waitSeconds = DEFAULT_WAIT_SECONDS } = options;
  checkWait('waitSeconds', waitSeconds, 0);
  const { from, through, to, done, already } = Enabled ? RESUMING : PAUSING;
  const waitEnd = run.stamp.at + (run.dryRun ? 0 : waitSeconds * SECOND);
  let state = '';
  const reach = (isReached: () => boolean) =>
    waitUntil(session, Math.max(0, waitEnd - session.system.now()) / SECOND, async () => {
      state = (await readMapping(session, consumer)).State;
      return isReached() || run.interrupted;
    });

  // Lambda goes on polling while a mapping is Disabling, and takes no other change until it has finished.
  await reach(() => !CHANGING_STATES.includes(state));
  if (!UUID) {
    run.note('refused', consumer, consumer.label, { code: 'worker-unpausable' });
  } else if (state === to) {
    run.note('unchanged', consumer, UUID, { code: already });
  } else if (state !== from) {
    run.note('refused', consumer, UUID, {
      code: state === through ? 'mapping-in-between' : 'mapping-unchangeable',
      state,
    });
  } else if (!run.interrupted) {
    await run.write(consumer, () => request(session.lambda(), new UpdateEventSourceMappingCommand({ UUID, Enabled })));
    if (!run.dryRun) await reach(() => state === to);
    const finished = run.dryRun || state === to;
    run.note('changed', consumer, UUID, { code: finished ? done : 'change-requested' });
    if (!finished) run.note('refused', consumer, UUID, { code: 'mapping-in-between', state });
  }
  return run.finish();
}
