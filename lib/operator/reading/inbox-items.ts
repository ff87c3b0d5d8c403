import type { OutboxError } from '../../base/errors.js';
import { asCorrection } from '../../events/correction.js';
import { readCorrections } from '../../store/inbox/corrections.js';
import { markerKey } from '../../store/inbox/markers.js';
import {
  type Identity,
  type InspectedFailure,
  identityInMarkerKey,
  inspectFailure,
  inspectOpenEffect,
} from '../../store/inspection.js';
import { attentionListing, listKeys } from '../../store/listing.js';
import { say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import { flatten, mapAll, mapPages } from '../session/pages.js';
import type { Consumer } from '../session/session.js';
import { describeEffect, type EffectRecord } from './describe.js';

export function readFailure({ inbox }: Consumer, identity: Identity): Promise<InspectedFailure | undefined> {
  return inspectFailure(inbox, markerKey(inbox.subscription, identity));
}

/** Every identity that `eventIds` could have at this consumer. */
export function identitiesOf(consumer: Consumer, eventIds: readonly string[], source?: string): Identity[] {
  const sources = source === undefined ? Object.keys(consumer.types) : [source];
  return eventIds.flatMap((eventId) => sources.map((each) => ({ source: each, eventId })));
}

/** With `everySource`, it also looks for a second event of an id that it has found. That reads the whole index. */
export async function failuresNamed(
  consumer: Consumer,
  ids: readonly string[],
  source?: string,
  everySource = false,
): Promise<Identity[]> {
  const names = [undefined, ...(await readCorrections(consumer.inbox)).map(({ name }) => name)];
  const identities = identitiesOf(consumer, ids, source).flatMap((each) =>
    names.map((name) => asCorrection(each, name)),
  );
  const read = await mapAll(identities, (identity) => readFailure(consumer, identity));
  const keys = new Set(read.filter((failure) => failure !== undefined).map(({ pk }) => pk));
  const wanted = new Set(ids);
  if (!everySource) for (const failure of read) wanted.delete(failure?.eventId ?? '');
  const searches = source === undefined && wanted.size > 0;
  // The subscription may have dropped the source since the event failed.
  for (const kind of searches ? (['failure', 'waiting'] as const) : []) {
    for await (const page of listKeys(attentionListing(consumer.inbox, kind))) {
      for (const { pk } of page) if (wanted.has(identityInMarkerKey(pk).eventId)) keys.add(pk);
    }
  }
  return [...keys].map(identityInMarkerKey);
}

export async function readOpenEffect(consumer: Consumer, pk: string): Promise<EffectRecord | undefined> {
  const effect = await inspectOpenEffect(consumer.inbox, pk);
  return effect && describeEffect(consumer, effect);
}

/** The effects that are running or unknown. */
export function openEffects(consumer: Consumer): AsyncGenerator<EffectRecord> {
  const keys = listKeys(attentionListing(consumer.inbox, 'effect'));
  return flatten(mapPages(keys, ({ pk }) => readOpenEffect(consumer, pk)));
}

export function idInTwoSources(eventId: string, among: readonly string[]): OutboxError {
  const fact = `${among.join(' and ')} both have an event ${eventId}.`;
  return advisedError('INVALID_ARGUMENT', say({ code: 'id-in-two-sources', eventId, among }, fact, 'Give --source.'));
}
