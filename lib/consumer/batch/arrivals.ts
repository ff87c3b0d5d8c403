import { externalFor, isExternal, isFromBus } from '../../events/arrivals.js';
import type { EventDefinition } from '../../events/definition.js';
import { type Envelope, parseJson } from '../../events/envelope.js';
import { invalid } from '../../events/fields.js';
import { parseMessage, type QueuedEvent, queuedEventOf } from '../../events/message.js';
import { recordArrival } from '../../store/inbox/arrivals.js';
import type { Inbox } from '../../store/inbox/attention.js';

/** Reads a message of the queue, and gives an external event its envelope. */
export function parseArrival(body: string, definitions: readonly EventDefinition[]): QueuedEvent {
  const message = definitions.some(isExternal) && parseJson(body, 'The message', 'external');
  if (!isFromBus(message)) return parseMessage(body);
  const definition = externalFor(definitions, message.source, message['detail-type']);
  if (definition) return queuedEventOf(message, definition.external.wrap(message));
  const queued = parseMessage(body);
  // EventBridge vouches for the source of AWS's and partners' events, but anyone who can publish writes `detail`.
  if (externalFor(definitions, queued.envelope.source, queued.envelope.eventType)) {
    throw invalid('envelope', 'claims to be an external event, but came under another source or type. Discard it.');
  }
  return queued;
}

/** Lets an operator name the dead letters that these events may become. Without it they go by their message ids. */
export async function recordArrivals(
  inbox: Inbox,
  definitions: readonly EventDefinition[],
  envelopes: readonly Envelope[],
): Promise<void> {
  const record = ({ external, source, eventType, eventId }: Envelope) =>
    external && externalFor(definitions, source, eventType) && recordArrival(inbox, external.id, { source, eventId });
  await Promise.allSettled(envelopes.map(record));
}
