import { type EventSourceMappingConfiguration, GetEventSourceMappingCommand } from '@aws-sdk/client-lambda';
import { isNamed, request } from '../../base/requests.js';
import type { Consumer, Session } from '../session/session.js';

export const POLLING_STATES = ['Enabled', 'Enabling', 'Updating', 'Creating'];

/** The state of a consumer that has no mapping. Only its alarm can tell whether the worker is running. */
export const WORKER_STATE = 'Worker';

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
