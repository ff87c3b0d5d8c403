import { parseHeldKey } from '../../store/inbox/cursors.js';
import { inspectHeld } from '../../store/inspection.js';
import { attentionListing } from '../../store/listing.js';
import { type EventHeading, headingOf, timeOf } from '../reading/describe.js';
import { Gaps, type HeldAggregate } from '../reading/gaps.js';
import type { Listing } from '../reading/listing.js';
import type { Session } from '../session/session.js';

/** An event that a sequential consumer keeps until the version before it is applied. */
export interface HeldEvent extends Partial<EventHeading>, HeldAggregate {
  readonly subscription: string;
  /** When it was first held. */
  readonly since?: string;
  /** The version that must be applied before it, which may be held too. `gap` has those that are missing. */
  readonly waitsFor: number;
}

export function heldListing(session: Session): Listing<HeldEvent> {
  return session.consumers.map((consumer) => {
    const gaps = new Gaps(session, consumer);
    return {
      partitions: attentionListing(consumer.inbox, 'held'),
      placeOf: () => consumer,
      async read({ pk }, omissions) {
        const held = await inspectHeld(consumer.inbox, pk);
        if (!held) return undefined;
        const { stream, previousVersion } = parseHeldKey(pk);
        const { source, ...aggregate } = stream;
        return {
          subscription: consumer.label,
          ...(held.envelope ? headingOf(held.envelope) : { source, aggregate, unreadable: held.unreadable }),
          since: timeOf(held.fields?.since),
          waitsFor: previousVersion,
          ...(await gaps.of(stream, previousVersion, omissions)),
        };
      },
    };
  });
}
