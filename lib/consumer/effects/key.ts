import { sha256 } from '../../base/hash.js';
import { joinKey } from '../../store/dynamo/keys.js';

/** The name that an effect's key is made from. */
export function storedNameOfEffect(name: string, { storedAs }: { readonly storedAs?: string }): string {
  return storedAs ?? name;
}

/** Where the end of the job with this key is recorded. */
export function jobEndKey(key: string): string {
  return sha256(joinKey('job', key));
}
