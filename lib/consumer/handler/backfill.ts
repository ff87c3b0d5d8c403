import { OutboxError } from '../../base/errors.js';
import type { BackfillMark } from '../../events/message.js';
import type { Changes } from '../../writer/staging.js';

function refusal(what: string, flag: string): OutboxError {
  return new OutboxError(
    'PERMANENT',
    `The event is history, which may not ${what}. Have the handler test tx.backfill, or discard the ` +
      `event, or send it again with ${flag}.`,
  );
}

/** Whatever history calls for was done when it was new, perhaps by another consumer, whose keys were different. */
export function checkMayRunEffect(mark: BackfillMark | undefined, name: string): void {
  if (mark && !mark.effects) throw refusal(`run the effect ${name}`, '--allow-effects');
}

/** What history emits would be live to every other consumer. */
export function checkMayEmit(mark: BackfillMark | undefined, { events, cancel, schedules = [] }: Changes): void {
  if (mark && !mark.emits && events.length + cancel.length + schedules.length > 0)
    throw refusal('emit, schedule or cancel events', '--allow-emits');
}
