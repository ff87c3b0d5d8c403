import { identityKey } from '../../archive/identities.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import type { Identity, Inspected } from '../../store/inspection.js';
import type { EventItem } from '../../store/outbox/events.js';
import type { ChangeRun } from '../change/change-run.js';
import { say } from '../session/advice.js';
import { unreadableItem } from '../session/omissions.js';
import type { Outbox, Place } from '../session/session.js';
import { type Copy, erasedCopy } from './copies.js';
import { Payloads } from './payloads.js';
import type { Selector } from './selector.js';
import { lastWriterOf, tooSoon } from './timing.js';

/** What one erasure has decided so far. Every copy of every event is shown to it, once. */
export class Erasure {
  readonly payloads: Payloads;
  /** The events that it has erased or found erased, whose effects' results go too. */
  readonly #erased = new Set<string>();
  /** Those that it is too soon for. They are left whole everywhere, so that the next run finds them as they were. */
  readonly #postponed = new Set<string>();

  constructor(
    readonly run: ChangeRun,
    private readonly selector: Selector,
  ) {
    this.payloads = new Payloads(run);
  }

  get count(): number {
    return this.#erased.size;
  }

  covers(identity: Identity): boolean {
    const key = identityKey(identity);
    return this.#erased.has(key) || (this.selector.names(identity) && !this.#postponed.has(key));
  }

  /** Whether this copy must be erased now. One from an outbox or its archive comes with the event's state there. */
  takes(envelope: Envelope, from?: { readonly outbox: Outbox; readonly event: Partial<EventItem> }): boolean {
    const named = this.selector.names(envelope);
    const erased = isErased(envelope);
    const taken = erased ? named || this.selector.mayHaveErased(envelope) : named && !this.#isTooSoon(envelope, from);
    if (!taken) {
      this.payloads.keep(envelope);
      return false;
    }
    this.#erased.add(identityKey(envelope));
    this.payloads.release(envelope, named);
    return !erased;
  }

  /** Erases an item's copy through `write`, which gives false if the item has changed since it was read. */
  async eraseItem(
    place: Place,
    copy: Copy,
    event: Identity | Envelope,
    write: () => Promise<boolean>,
  ): Promise<boolean> {
    const erased = await this.run.write(place, write);
    if (erased) this.run.note('changed', place, event.eventId, erasedCopy(copy));
    else
      this.run.note(
        'refused',
        place,
        event.eventId,
        say('changed-meanwhile', 'changed just now, and was not erased. Run this again'),
      );
    if (!erased && 'format' in event) this.payloads.keep(event);
    return erased;
  }

  /** It could be anyone's. */
  skip(place: Place, { pk, unreadable = '' }: Inspected<unknown>): void {
    this.run.omissions.add(place, unreadableItem(pk, unreadable));
  }

  #isTooSoon(envelope: Envelope, from: Parameters<Erasure['takes']>[1]): boolean {
    const key = identityKey(envelope);
    if (this.#postponed.has(key)) return true;
    if (!from) return false;
    const { writer, until } = lastWriterOf(from.outbox, from.event);
    // By the run's start, since the copy may have been read at any time after it.
    if (until <= this.run.stamp.at) return false;
    this.#postponed.add(key);
    this.run.note('refused', from.outbox, envelope.eventId, tooSoon(writer, until));
    return true;
  }
}
