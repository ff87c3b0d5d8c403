import { safeError } from '../../base/errors.js';
import { parseKept } from '../../events/message.js';
import { replayOf } from '../../events/replay.js';
import { isSequential } from '../../events/routing.js';
import { readHeld, streamOf } from '../../store/inbox/cursors.js';
import { readMarker } from '../../store/inbox/markers.js';
import type { Delivery } from '../delivery/delivery.js';
import type { Consumer } from '../process.js';
import type { Invocation } from './invocation.js';

function isUnjudgedReplay({ envelope, backfill }: Delivery): boolean {
  return !backfill && replayOf(envelope) !== undefined;
}

function isLiveCopy(json: string | undefined, eventId: string): boolean {
  try {
    const { envelope, backfill } = parseKept(json);
    return envelope.eventId === eventId && !backfill;
  } catch {
    // A copy that is absent or damaged proves nothing.
    return false;
  }
}

/** Whether the inbox keeps a copy that came live, as from before the record began. A replay must not make history of it. */
function cameLive({ subscription }: Consumer, { inbox, reads }: Invocation, { envelope }: Delivery): Promise<boolean> {
  return reads.join(async (read) => {
    const stored = await readMarker(inbox, envelope, read);
    if (stored?.kind === 'marker') return false;
    const previous = envelope.aggregate?.previousVersion;
    const mayBeHeld = !stored && typeof previous === 'number' && isSequential(subscription, envelope);
    const json = (mayBeHeld ? await readHeld(inbox, streamOf(envelope), previous, read) : stored)?.envelope;
    return isLiveCopy(json, envelope.eventId);
  });
}

/**
 * Keeps the subscription's record fresh, and marks the replays that are history. A replay that cannot be judged goes to
 * `putBack`, and is left out.
 */
export async function markHistory<One extends Delivery>(
  consumer: Consumer,
  invocation: Invocation,
  deliveries: One[],
  putBack: (delivery: One, error: unknown) => void,
): Promise<One[]> {
  const { record, settings, system, reporting } = consumer;
  const hasReplays = deliveries.some(isUnjudgedReplay);
  // A replay needs it fresh: a stale one would take what the subscription has since asked for as history.
  if (!hasReplays && !(settings.hasMonitor && record.isStale(system.now()))) return deliveries;
  const warn = (what: string, error: unknown): void => {
    const { category, message: reason } = safeError(error);
    reporting.logger.warn(what, { subscription: settings.subscription, category, reason });
  };
  const reading = record.read(invocation.inbox);
  await reading.catch((error) => warn("Could not read the subscription's record", error));

  async function judge(delivery: One): Promise<One[]> {
    if (!isUnjudgedReplay(delivery)) return [delivery];
    try {
      await reading;
      const backfill = record.historyMarkOf(delivery);
      return [backfill && !(await cameLive(consumer, invocation, delivery)) ? { ...delivery, backfill } : delivery];
    } catch (error) {
      warn('Could not tell whether a replay is history', error);
      putBack(delivery, error);
      return [];
    }
  }
  return (await Promise.all(deliveries.map(judge))).flat();
}
