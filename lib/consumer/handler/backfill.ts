import { OutboxError } from '../../base/errors.js';
import type { BackfillMark } from '../../events/message.js';
import type { Changes } from '../../writer/staging.js';

function refusal({ correction }: BackfillMark, what: string, flag: string): OutboxError {
  if (correction) {
    const message = `The correction ${correction} may not ${what}. Have it test tx.backfill, or run outbox reprocess again with ${flag}.`;
    return new OutboxError('PERMANENT', message);
  }
  return new OutboxError(
    'PERMANENT',
    `The event is history, which may not ${what}. Have the handler test tx.backfill, or discard the ` +
      `event, or send it again with ${flag}.`,
  );
}

/** Whatever history calls for was done when it was new, perhaps by another consumer, whose keys were different. */
export function checkMayRunEffect(mark: BackfillMark | undefined, name: string): void {
  if (mark && !mark.effects) throw refusal(mark, `run the effect ${name}`, '--allow-effects');
}

/** What history emits would be live to every other consumer. */
export function checkMayEmit(mark: BackfillMark | undefined, { events, cancel, schedules = [] }: Changes): void {
  if (mark && !mark.emits && events.length + cancel.length + schedules.length > 0)
    throw refusal(mark, 'emit, schedule or cancel events', '--allow-emits');
}
