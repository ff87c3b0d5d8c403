import { type EffectItem, parseResult, readEffect } from '../../store/inbox/effects.js';
import { describeEffect } from '../reading/describe.js';
import type { EffectRecord } from '../results.js';
import { checkFlags, checkText } from '../session/arguments.js';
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
  if (!found) throw advisedError('NOT_FOUND', { code: 'effect-not-found', key });
  if (other) {
    const among = [found.consumer.label, other.consumer.label];
    throw advisedError('INVALID_ARGUMENT', { code: 'key-in-two-subscriptions', among });
  }
  return found;
}

export async function showEffect(session: Session, key: string, withResult = false): Promise<EffectRecord> {
  checkFlags({ result: withResult });
  const { consumer, effect } = await findEffect(session, key);
  const record = describeEffect(consumer, { key, fields: effect });
  try {
    return withResult ? { ...record, result: parseResult(effect.result) } : record;
  } catch {
    // The parser's own message would quote the result.
    return { ...record, unreadable: 'Its result is not JSON.' };
  }
}
