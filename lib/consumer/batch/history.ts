import { safeError } from '../../base/errors.js';
import { parseKept } from '../../events/message.js';
import { replayOf } from '../../events/replay.js';
import { isSequential } from '../../events/routing.js';
import { failedRead } from '../../store/dynamo/transaction.js';
import { readHeld, streamOf } from '../../store/inbox/cursors.js';
import { readMarker } from '../../store/inbox/markers.js';
import type { Delivery } from '../delivery/delivery.js';
import { isWanted } from '../delivery/unwanted.js';
import type { Consumer } from '../process.js';
import type { Invocation } from './invocation.js';

function isLiveCopy(json: string | undefined, eventId: string): boolean {
  try {
    const { envelope, backfill } = parseKept(json);
    return envelope.eventId === eventId && !backfill && !replayOf(envelope);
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
 * `fail`, and is left out.
 */
export async function markHistory<One extends Delivery>(
  consumer: Consumer,
  invocation: Invocation,
  deliveries: One[],
  fail: (delivery: One, error: unknown) => Promise<void>,
): Promise<One[]> {
  const { record, settings, system, reporting } = consumer;
  const isUnjudgedReplay = ({ envelope, backfill }: Delivery): boolean =>
    !backfill && replayOf(envelope) !== undefined && isWanted(consumer.subscription, envelope);
  const hasReplays = deliveries.some(isUnjudgedReplay);
  // A replay needs it fresh: a stale one would take what the subscription has since asked for as history.
  if (!hasReplays && !(settings.hasMonitor && record.isStale(system.now()))) return deliveries;
  const reading = record.read(invocation.inbox);
  await reading.catch((error) => {
    const { category, message: reason } = safeError(error);
    const fields = { subscription: settings.subscription, category, reason };
    reporting.logger.warn("Could not read the subscription's record", fields);
  });

  async function judge(delivery: One): Promise<One[]> {
    if (!isUnjudgedReplay(delivery)) return [delivery];
    try {
      await reading;
      const backfill = record.historyMarkOf(delivery);
      if (!backfill) return [delivery];
      if (!(await cameLive(consumer, invocation, delivery).catch(failedRead))) return [{ ...delivery, backfill }];
      // Without its mark, so that it is still a live copy if it replaces the one in the inbox.
      return [{ ...delivery, envelope: { ...delivery.envelope, replay: undefined }, resent: true }];
    } catch (error) {
      await fail(delivery, error);
      return [];
    }
  }
  return (await Promise.all(deliveries.map(judge))).flat();
}
