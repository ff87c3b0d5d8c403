import {
  type EventSourceMappingConfiguration,
  GetEventSourceMappingCommand,
  UpdateEventSourceMappingCommand,
} from '@aws-sdk/client-lambda';
import { isNamed, request } from '../base/requests.js';
import { ChangeRun } from './change-run.js';
import type { PauseOptions } from './options.js';
import type { ChangeReport } from './results.js';
import { consumerNamed } from './scope.js';
import type { Place, Session } from './session.js';

export const POLLING_STATES = ['Enabled', 'Enabling', 'Updating', 'Creating'];
const PAUSED_STATES = ['Disabled', 'Disabling'];

export type Mapping = EventSourceMappingConfiguration & { readonly State: string };

/** A mapping that has been deleted has the state `Missing`. */
export async function readMapping(session: Session, { mappingId }: Place): Promise<Mapping> {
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
  const { State } = await readMapping(session, consumer);
  if ((Enabled ? POLLING_STATES : PAUSED_STATES).includes(State)) {
    run.note('unchanged', consumer, UUID, { code: Enabled ? 'not-paused' : 'already-paused' });
  } else if (State === 'Enabled' || State === 'Disabled') {
    await run.write(consumer, () => request(session.lambda(), new UpdateEventSourceMappingCommand({ UUID, Enabled })));
    run.note('changed', consumer, UUID, { code: Enabled ? 'resumed' : 'paused' });
  } else {
    run.note('refused', consumer, UUID, { code: 'mapping-unchangeable', state: State });
  }
  return run.finish();
}
