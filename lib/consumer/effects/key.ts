import { sha256 } from '../../base/hash.js';
import type { Envelope } from '../../events/envelope.js';
import { joinKey } from '../../store/dynamo/keys.js';

/** Providers hold these keys, so the derivation can never change. */
export function effectKey(subscription: string, name: string, { operationId, source, eventId }: Envelope): string {
  const identity = operationId === undefined ? ['event', source, eventId] : ['operation', operationId];
  return sha256(joinKey('effect', subscription, name, ...identity));
}

/** The name that an effect's key is made from. */
export function storedNameOfEffect(name: string, { storedAs }: { readonly storedAs?: string }): string {
  return storedAs ?? name;
}

/** Where the end of the job with this key is recorded. */
export function jobEndKey(key: string): string {
  return sha256(joinKey('job', key));
}
