import { type EventSourceMappingConfiguration, GetEventSourceMappingCommand } from '@aws-sdk/client-lambda';
import { isNamed, request } from '../../base/requests.js';
import { againOrThrow, retry } from '../../base/retry.js';
import { SECOND } from '../../base/time.js';
import type { Consumer, Session } from '../session/session.js';

/** Others share Lambda's limit, such as a deploy, so a throttled read goes on for this long. */
const PATIENCE = { ms: 15 * SECOND, attempts: 30 };

export const POLLING_STATES = ['Enabled', 'Enabling', 'Updating', 'Creating'];

/** The state of a consumer that has no mapping. Only its alarm can tell whether the worker is running. */
export const WORKER_STATE = 'Worker';

/** The state of one that could not be read. */
export const UNKNOWN_STATE = 'Unknown';

export type Mapping = EventSourceMappingConfiguration & { readonly State: string };

/** A mapping that is gone has no ARN, so Lambda authorizes its read against `*`, which no grant of ours allows. */
function isGone(error: unknown): boolean {
  if (isNamed(error, 'ResourceNotFoundException')) return true;
  return isNamed(error, 'AccessDeniedException') && /on resource: \*/.test((error as Error).message);
}

/** A mapping that has been deleted has the state `Missing`. */
export async function readMapping(session: Session, { mappingId }: Pick<Consumer, 'mappingId'>): Promise<Mapping> {
  if (!mappingId) return { State: WORKER_STATE };
  const { system } = session;
  const budget = { system, deadline: { at: system.now() + PATIENCE.ms }, maxAttempts: PATIENCE.attempts };
  return retry<Mapping>(budget, async () => {
    await session.lambdaTurn();
    try {
      const mapping = await request(session.lambda(), new GetEventSourceMappingCommand({ UUID: mappingId }));
      return { State: UNKNOWN_STATE, ...mapping };
    } catch (error) {
      if (isGone(error)) return { State: 'Missing' };
      if (isNamed(error, 'TooManyRequestsException')) return againOrThrow(error);
      throw error;
    }
  });
}
