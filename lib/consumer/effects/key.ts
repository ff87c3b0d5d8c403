import { checkCounts, checkKeys } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { sha256 } from '../../base/hash.js';
import type { Envelope } from '../../events/envelope.js';
import { checkName } from '../../events/fields.js';
import { LIMITS } from '../../events/limits.js';
import { joinKey } from '../../store/dynamo/keys.js';
import type { Effect } from '../handler/handlers.js';

/** Providers hold these keys, so the derivation can never change. */
export function effectKey(subscription: string, name: string, { operationId, source, eventId }: Envelope): string {
  const identity = operationId === undefined ? ['event', source, eventId] : ['operation', operationId];
  return sha256(joinKey('effect', subscription, name, ...identity));
}

/** Checks a call of `tx.effect`, and adds its name to `used`. */
export function checkEffect(name: string, effect: Effect<unknown>, used: Set<string>): void {
  checkName(name, 'tx.effect name', LIMITS.idBytes);
  checkKeys(effect, ['run', 'reconcile', 'repeatWithinSeconds', 'isDefiniteFailure'], 'tx.effect', 'INVALID_ARGUMENT');
  checkCounts({ repeatWithinSeconds: effect.repeatWithinSeconds }, 'INVALID_ARGUMENT');
  if (typeof effect.run !== 'function') throw new OutboxError('INVALID_ARGUMENT', 'tx.effect needs a run function.');
  // The second call would silently get the first one's result.
  if (used.has(name)) {
    throw new OutboxError(
      'INVALID_ARGUMENT',
      `The effect ${name} was already used for this event. Give each its own name.`,
    );
  }
  used.add(name);
}
