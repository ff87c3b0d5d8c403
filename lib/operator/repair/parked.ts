import { isSequential } from '../../events/routing.js';
import { expiry } from '../../store/dynamo/table.js';
import { discardParked, reopenParked } from '../../store/outbox/events.js';
import type { ChangeRun } from '../change/change-run.js';
import type { Chosen } from '../change/selection.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { consumersFedBy } from '../session/scope.js';

async function eachParked(
  run: ChangeRun,
  chosen: Chosen,
  change: (event: StoredEvent) => Promise<void>,
): Promise<void> {
  for (const outbox of run.session.outboxes) await run.each(chosen.parkedIn(outbox), change);
}

export function retryParked(run: ChangeRun, chosen: Chosen): Promise<void> {
  return eachParked(run, chosen, async ({ outbox, pk, eventId, unreadable }) => {
    if (unreadable) return run.note('refused', outbox, eventId, { code: 'unpublishable', why: unreadable });
    const reopened = await run.write(outbox, () => reopenParked(outbox.table, pk, run.stamp));
    if (reopened) run.note('changed', outbox, eventId, { code: 'pending-again' });
    else run.note('unchanged', outbox, eventId, { code: 'no-longer-parked' });
  });
}

export function discardAllParked(run: ChangeRun, chosen: Chosen): Promise<void> {
  return eachParked(run, chosen, async ({ outbox, pk, eventId, envelope, unreadable, newer }) => {
    if (newer) return run.note('refused', outbox, eventId, { code: 'unreadable', why: unreadable ?? '' });
    const expiresAt = expiry(run.stamp.at, outbox.eventRetentionSeconds);
    if (!(await run.write(outbox, () => discardParked(outbox.table, pk, run.stamp, expiresAt)))) {
      return run.note('unchanged', outbox, eventId, { code: 'no-longer-parked' });
    }
    const gapsAt = consumersFedBy(run.session, outbox)
      .filter((each) => envelope && isSequential(each, envelope) && Object.hasOwn(each.types, envelope.source))
      .map(({ label }) => label);
    run.note('changed', outbox, eventId, { code: 'discarded', gapsAt });
  });
}
