import { isSequential } from '../../events/routing.js';
import { expiry } from '../../store/dynamo/table.js';
import { discardParked, reopenParked } from '../../store/outbox/events.js';
import { type ChangeRun, cannotRead } from '../change/change-run.js';
import type { Chosen } from '../change/selection.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { say } from '../session/advice.js';
import { consumersFedBy } from '../session/scope.js';

const NO_LONGER_PARKED = say('no-longer-parked', 'is no longer parked');

async function eachParked(
  run: ChangeRun,
  chosen: Chosen,
  change: (event: StoredEvent) => Promise<void>,
): Promise<void> {
  for (const outbox of run.session.outboxes) await run.each(chosen.parkedIn(outbox), change);
}

export function retryParked(run: ChangeRun, chosen: Chosen): Promise<void> {
  return eachParked(run, chosen, async ({ outbox, pk, eventId, unreadable }) => {
    if (unreadable)
      return run.note(
        'refused',
        outbox,
        eventId,
        say({ code: 'unpublishable', why: unreadable }, `cannot be published: ${unreadable}`),
      );
    const reopened = await run.write(outbox, () => reopenParked(outbox.table, pk, run.stamp));
    if (reopened) run.note('changed', outbox, eventId, say('pending-again', 'pending again, for the next sweep'));
    else run.note('unchanged', outbox, eventId, NO_LONGER_PARKED);
  });
}

export function discardAllParked(run: ChangeRun, chosen: Chosen): Promise<void> {
  return eachParked(run, chosen, async ({ outbox, pk, eventId, envelope, unreadable, newer }) => {
    if (newer) return run.note('refused', outbox, eventId, cannotRead(unreadable));
    const expiresAt = expiry(run.stamp.at, outbox.eventRetentionSeconds);
    if (!(await run.write(outbox, () => discardParked(outbox.table, pk, run.stamp, expiresAt)))) {
      return run.note('unchanged', outbox, eventId, NO_LONGER_PARKED);
    }
    const gapsAt = consumersFedBy(run.session, outbox)
      .filter((each) => envelope && isSequential(each, envelope) && Object.hasOwn(each.types, envelope.source))
      .map(({ label }) => label);
    const gaps = gapsAt.map((subscription) => `${subscription} will wait for this version until you skip it`);
    run.note('changed', outbox, eventId, say({ code: 'discarded', gapsAt }, ['discarded', ...gaps].join('; ')));
  });
}
