import type { Envelope } from '../../events/envelope.js';
import { joinKey } from '../dynamo/keys.js';
import { expiry, fromItem, getItem, putItem, toItem } from '../dynamo/table.js';
import type { Identity } from '../inspection.js';
import type { Inbox } from './attention.js';

/** How an event is applied after its inbox has gone back in time with the consumer's tables. */
export interface Redo {
  /** It may emit. Otherwise it has done so before. */
  readonly emits?: true;
  /** The event of its workflow that must be applied first. */
  readonly after?: Identity;
  /** The timeouts that its saga's step set then, and that have run. */
  readonly fired?: readonly { readonly name: string; readonly token: string }[];
}

/** An event by its id alone, which is all that another says of its cause, or the later events of a workflow. */
export type Redone = string | { readonly flow: string };

export function flowOf({ workflowId, correlationId }: Envelope): string | undefined {
  return workflowId ?? correlationId;
}

function redoKey({ subscription }: Inbox, of: Redone): string {
  return typeof of === 'string' ? joinKey('redo', subscription, of) : joinKey('redo', subscription, of.flow, 'later');
}

export async function readRedo(inbox: Inbox, of: Redone): Promise<Redo | undefined> {
  return fromItem(await getItem(inbox, redoKey(inbox, of)));
}

export async function putRedo(inbox: Inbox, of: Redone, redo: Redo, retentionSeconds: number): Promise<void> {
  const { emits, after, fired } = redo;
  const expiresAt = expiry(inbox.link.system.now(), retentionSeconds);
  const Item = toItem('redo', { pk: redoKey(inbox, of), emits, after, fired, expiresAt });
  await putItem(inbox, { TableName: inbox.name, Item });
}
