import { GetEventSourceMappingCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { type Connection, createLink, type Link, type LinkOptions, request } from '../base/requests.js';
import type { System } from '../base/time.js';

export function createLambdaLink(options: LinkOptions, system: System): Link {
  return createLink((config) => new LambdaClient(config), options, system);
}

/** Whether an event source mapping has been switched off. */
export async function isDisabled(lambda: Connection, mappingId: string): Promise<boolean> {
  const { State } = await request(lambda, new GetEventSourceMappingCommand({ UUID: mappingId }));
  return State === 'Disabled' || State === 'Disabling';
}
