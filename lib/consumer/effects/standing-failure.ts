import { OutboxError, safeName } from '../../base/errors.js';
import type { EffectItem } from '../../store/inbox/effects.js';

/** What a handler can tell an error by. Its message is not kept, since it may quote a payload. */
export function identifiersOf(error: unknown): { name: string; code?: string } {
  const { name, code } = Object(error);
  return { name: safeName(name, 'Error'), code: safeName(code, '') || undefined };
}

/** Gives an earlier delivery's definite failure again, since its handler went on to the effect `sequel`. */
export function standingFailure(
  absent: EffectItem,
  sequel: string,
): { definiteFailure: Error; ifUncaught: OutboxError } {
  const fact = `The effect ${absent.name} failed in an earlier delivery, which went on to ${sequel}, so it was not tried again.`;
  const fix = `Have the handler tell that error by its name or code. To try the effect again, run: outbox effect resolve ${absent.key} --absent`;
  const { name, code } = absent.failure ?? {};
  return {
    definiteFailure: Object.assign(new Error(fact), { name, code }),
    ifUncaught: new OutboxError('PERMANENT', `${fact} ${fix}`),
  };
}
