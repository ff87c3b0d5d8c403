import { parseResult } from '../../store/inbox/effects.js';
import { describeEffect, type EffectRecord } from '../reading/describe.js';
import { findEffect } from '../reading/find-effect.js';
import { checkFlags, type Keys } from '../session/arguments.js';
import type { Session } from '../session/session.js';

/** Where to look for an effect, and what to return. */
export interface ShowEffectOptions {
  /** Needed only where two subscriptions have the key. */
  readonly subscription?: string;
  /** Include what it returned. Default: false. */
  readonly result?: boolean;
}

export const SHOW_EFFECT_KEYS: Keys<ShowEffectOptions> = ['subscription', 'result'];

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
