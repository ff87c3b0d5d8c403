import { RetryLaterError } from '../../base/errors.js';
import { SECOND } from '../../base/time.js';
import { correctionOf } from '../../events/correction.js';
import { availableSince } from '../../events/envelope.js';
import { TIMEOUT_SOURCE, type TimeoutData } from '../../events/saga-timeouts.js';
import { failedRead } from '../../store/dynamo/transaction.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { readMarker } from '../../store/inbox/markers.js';
import { flowOf, putRedo, type Redone, readRedo } from '../../store/inbox/redo.js';
import type { Changes } from '../../writer/staging.js';
import type { Consumer } from '../process.js';
import { type Delivery, logFields } from './delivery.js';

const TURN_SECONDS = 15;

/** A release of stock first came after its reservation, since that caused it. Sent again together, it could come first. */
export async function checkTurnInRedo(inbox: Inbox, { envelope }: Delivery): Promise<void> {
  const flow = flowOf(envelope);
  const read = (of: Redone) => readRedo(inbox, of).catch(failedRead);
  const redo = (await read(envelope.eventId)) ?? (flow ? await read({ flow }) : undefined);
  if (!redo?.after || (await readMarker(inbox, redo.after).catch(failedRead))?.kind === 'marker') return;
  const message = `It waits for the event ${redo.after.eventId}, which is applied again after a restore.`;
  throw new RetryLaterError(message, { afterSeconds: TURN_SECONDS });
}

/**
 * Leaves out what an event emitted already, before its inbox went back in time. A saga's timeouts stay, since its state
 * knows the earlier ones no more. One that had run hands its own redo on to the one that takes its place.
 */
export async function withoutRepeats<Staged extends Changes>(
  { record, settings, system, reporting }: Consumer,
  inbox: Inbox,
  delivery: Delivery,
  changes: Staged,
): Promise<Staged> {
  const { forgottenUntil } = record;
  const { envelope } = delivery;
  const { events, cancel, schedules = [] } = changes;
  // A correction emits only where an operator has allowed that.
  if (!forgottenUntil || correctionOf(envelope) || events.length + cancel.length + schedules.length === 0)
    return changes;
  const { markerRetentionSeconds } = settings;
  const mayTakePlace =
    envelope.source === TIMEOUT_SOURCE && system.now() < forgottenUntil + markerRetentionSeconds * SECOND;
  if (availableSince(envelope) > forgottenUntil && !mayTakePlace) return changes;
  const redo = await readRedo(inbox, envelope.eventId).catch(failedRead);
  if (!redo || redo.emits) return changes;

  const timeouts = events.filter((event) => event?.source === TIMEOUT_SOURCE);
  for (const { eventId, data } of timeouts) {
    const earlier = redo.fired?.find(({ name }) => name === (data as TimeoutData).name);
    const its = earlier && (await readRedo(inbox, earlier.token).catch(failedRead));
    if (its) await putRedo(inbox, eventId, its, markerRetentionSeconds).catch(failedRead);
  }
  const count = events.length - timeouts.length + cancel.length + schedules.length;
  const fields = { ...logFields(settings.subscription, delivery), count };
  if (count > 0) reporting.logger.warn('An event is applied again after a restore, so it emits nothing', fields);
  return { ...changes, events: timeouts, cancel: [], schedules: [] };
}
