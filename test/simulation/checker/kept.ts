import type { Envelope } from '../../../lib/index.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';

export const BACKFILL = 'outbox-backfill';

/** The envelope in a held or failed event's item. History is kept inside its mark. */
export function keptEnvelope(item: Item): Envelope {
  const kept = JSON.parse(item.envelope.S);
  return kept[BACKFILL]?.envelope ?? kept;
}
