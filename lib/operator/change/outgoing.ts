import type { Envelope } from '../../events/envelope.js';
import { type BackfillMark, markMessage, messageAround, type QueuedEvent } from '../../events/message.js';
import type { HeldItem } from '../../store/inbox/cursors.js';
import { keptEvent } from '../../store/inbox/waiting.js';
import type { Inspected, InspectedFailure } from '../../store/inspection.js';
import type { OpenLetter } from '../reading/letter.js';
import type { StoredEvent } from '../reading/outbox-events.js';

// What the sender takes. Each has its stored text, which is never parsed and written again: that would round large
// numbers, and overflow the stack on deep ones.

export type Marks = Partial<Pick<QueuedEvent, 'admitted' | 'backfill' | 'earlierAttempts'>>;

/** An event of an outbox or an archive. The sender finds out which marks its message needs. */
export interface Published {
  readonly envelope: Envelope;
  readonly json: string;
  readonly publishedAt: number;
  readonly busArn: string;
  /** Set if it is history, whatever the inbox says of it. */
  readonly backfill?: BackfillMark;
}

/** A message that the consumer has had, or was meant to have, with the marks that it bears. */
export interface Copy extends Marks {
  /** A dead letter that is no readable event has none. */
  readonly envelope?: Envelope;
  readonly body: string;
  /** It is removed once its message has been sent. */
  readonly letter?: OpenLetter;
}

export type Outgoing = Published | Copy;

export function fromOutbox({ outbox, envelope, fields }: StoredEvent & { readonly envelope: Envelope }): Published {
  const { envelope: json = JSON.stringify(envelope), availableAt = 0, publishedAt = availableAt } = fields ?? {};
  return { envelope, json, publishedAt, busArn: outbox.busArn };
}

export function fromLetter(letter: OpenLetter): Copy {
  const { envelope, body, admitted, backfill } = letter;
  return { envelope, body, admitted, backfill, letter };
}

/** What an inbox item keeps of history is a whole message already. */
function fromKept(text: string, event: Marks & { readonly envelope: Envelope }): Copy {
  return { ...event, body: markMessage(event.backfill ? text : messageAround(text, event), event as QueuedEvent) };
}

/** Nothing if the item has no readable event. */
export function fromFailure({ envelope, fields }: InspectedFailure): Copy | undefined {
  return envelope && fields && fromKept(fields.envelope as string, keptEvent(fields));
}

export function fromHeld({ envelope, backfill, fields }: Inspected<HeldItem>): Copy | undefined {
  return envelope && fields && fromKept(fields.envelope, { envelope, backfill });
}

export function bodyOf(outgoing: Outgoing, { admitted = false, backfill, earlierAttempts }: Marks): string {
  if ('json' in outgoing) {
    const body = messageAround(outgoing.json, { envelope: outgoing.envelope, backfill });
    // JSON allows these two characters as they are, and SQS does not.
    const escaped = body.replace(/[\ufffe\uffff]/g, (found) => `\\u${found.charCodeAt(0).toString(16)}`);
    return markMessage(escaped, { admitted, earlierAttempts });
  }
  const { body, envelope, letter } = outgoing;
  return envelope || letter?.external ? markMessage(body, { admitted: admitted && !outgoing.admitted }) : body;
}
