import { HOUR, SECOND } from '../base/time.js';
import { failedRead } from '../store/dynamo/transaction.js';
import type { Inbox } from '../store/inbox/attention.js';
import { type FailureItem, readMarker } from '../store/inbox/markers.js';
import type { EarlyEvent } from '../store/inbox/sagas.js';

/** An early event that has no marker. It has no failure either, if its delivery has not recorded one. */
export interface Unheard {
  readonly failure?: FailureItem;
}

/** A step takes its own event off the list. One that was skipped, discarded or erased is known only by its marker. */
export async function unheardOf(
  inbox: Inbox,
  early: readonly EarlyEvent[],
  retentionSeconds: number,
): Promise<Unheard[]> {
  const forgottenBefore = inbox.link.system.now() - retentionSeconds * SECOND + HOUR;
  const found = await Promise.all(
    early.map(async (event): Promise<Unheard[]> => {
      const item = await readMarker(inbox, event).catch(failedRead);
      if (item) return item.kind === 'failure' ? [{ failure: item }] : [];
      // A failure never expires, so what is missing after this long was a marker.
      return event.at < forgottenBefore ? [] : [{}];
    }),
  );
  return found.flat();
}
