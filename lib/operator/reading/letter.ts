import { isOutboxError, safeError } from '../../base/errors.js';
import { type BusEvent, covers, envelopeAround, isFromBus } from '../../events/arrivals.js';
import { type Envelope, parseJson } from '../../events/envelope.js';
import { type BackfillMark, isAdmitted, parseMessage } from '../../events/message.js';
import { readArrival } from '../../store/inbox/arrivals.js';
import type { Letter } from '../../transport/dead-letters.js';
import type { Consumer } from '../session/session.js';

export interface OpenLetter extends Letter {
  readonly envelope?: Envelope;
  readonly admitted?: boolean;
  readonly backfill?: BackfillMark;
  readonly unreadable?: string;
  /** Present if the letter is an external event as EventBridge delivered it. Only its body can be sent on. */
  readonly external?: Pick<Envelope, 'source' | 'eventType'>;
  remove(): Promise<void>;
}

export function contentOf(body: string): Pick<OpenLetter, 'envelope' | 'admitted' | 'backfill' | 'unreadable'> {
  try {
    return parseMessage(body);
  } catch (error) {
    return { unreadable: safeError(error).message };
  }
}

const UNIDENTIFIED =
  'An external event that has no id yet: it never reached the consumer, or its id function failed. Redrive it.';

function busEventIn(body: string): BusEvent | undefined {
  try {
    const message = parseJson(body, 'The message', 'external');
    return isFromBus(message) ? message : undefined;
  } catch {
    return undefined;
  }
}

/** Gives the dead letter of an external event the identity that the consumer found for it, if it found one. */
export async function identifyLetter(consumer: Consumer, letter: OpenLetter): Promise<OpenLetter> {
  const event = consumer.external && busEventIn(letter.body);
  const kind = event && consumer.external?.find((each) => covers(each, event.source, event['detail-type']));
  if (!event || !kind) return letter;
  const external = { source: kind.source, eventType: kind.type };
  const known = { ...letter, external, admitted: isAdmitted(event) };
  const arrival = await readArrival(consumer.inbox, event.id);
  try {
    if (arrival) return { ...known, envelope: envelopeAround(event, arrival), unreadable: undefined };
  } catch (error) {
    // Only a message that was edited by hand, since the consumer wrapped one with this id.
    if (!isOutboxError(error)) throw error;
  }
  return { ...known, envelope: undefined, unreadable: UNIDENTIFIED };
}
