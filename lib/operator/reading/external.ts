import { isOutboxError } from '../../base/errors.js';
import { type BusEvent, covers, envelopeAround, isFromBus } from '../../events/arrivals.js';
import { isAdmitted } from '../../events/message.js';
import { ownTypesOf } from '../../events/routing.js';
import { readArrival } from '../../store/inbox/arrivals.js';
import type { HistoryFilter } from '../options.js';
import { advisedError } from '../session/errors.js';
import type { Omissions } from '../session/omissions.js';
import type { Consumer } from '../session/session.js';
import type { OpenLetter } from './dead-letters.js';

const UNIDENTIFIED =
  'An external event that has no id yet: it never reached the consumer, or its id function failed. Redrive it.';

export function takesOnlyExternal(consumer: Consumer): boolean {
  return Object.keys(ownTypesOf(consumer)).length === 0;
}

/** For an operation that reads an outbox's history for one subscription. */
export function checkHasHistory(consumer: Consumer): void {
  if (takesOnlyExternal(consumer)) {
    throw advisedError('INVALID_ARGUMENT', { code: 'only-external', subscription: consumer.label });
  }
}

/** No outbox keeps external events. Nobody can change that, so it needs no attention. */
export function noteExternal(
  consumers: readonly Consumer[],
  { source, types }: Pick<HistoryFilter, 'source' | 'types'>,
  omissions: Omissions,
): void {
  for (const consumer of consumers) {
    const asked = (consumer.external ?? []).filter(
      (each) => (source ?? each.source) === each.source && (!types || types.includes(each.type)),
    );
    const sources = [...new Set(asked.map((each) => each.source))];
    if (sources.length > 0) omissions.add(consumer, { code: 'external-not-covered', sources }, false);
  }
}

function busEventIn(body: string): BusEvent | undefined {
  try {
    const message: unknown = JSON.parse(body);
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
