import { type EffectItem, readEffect } from '../../store/inbox/effects.js';
import { say } from '../session/advice.js';
import { checkText } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import type { Consumer, Session } from '../session/session.js';

export interface FoundEffect {
  readonly consumer: Consumer;
  readonly effect: EffectItem;
}

export async function findEffect({ consumers }: Session, key: string): Promise<FoundEffect> {
  checkText('key', key);
  const read = await Promise.all(consumers.map(({ inbox }) => readEffect(inbox, key)));
  const [found, other] = consumers.flatMap((consumer, index) => (read[index] ? { consumer, effect: read[index] } : []));
  if (!found)
    throw advisedError(
      'NOT_FOUND',
      say({ code: 'effect-not-found', key }, `There is no effect with the key ${key}.`, 'Run: outbox list effects.'),
    );
  if (other) {
    const among = [found.consumer.label, other.consumer.label];
    throw advisedError(
      'INVALID_ARGUMENT',
      say({ code: 'key-in-two-subscriptions', among }, `${among.join(' and ')} have it.`, 'Give --subscription.'),
    );
  }
  return found;
}
