import { budgetOf } from '../../base/requests.js';
import { againOrThrow, retry } from '../../base/retry.js';
import { joinKey } from '../dynamo/keys.js';
import { fromItem, getItem, onlyIf, putItem, toItem } from '../dynamo/table.js';
import { contention } from '../dynamo/transaction.js';
import type { Inbox } from './attention.js';
import { type Cursor, moveCursor, readCursor, type Stream } from './cursors.js';

const ATTEMPTS = 10;
const MAX_LISTED = 100;

/** A correction that has been sent to a subscription. */
export interface BegunCorrection {
  readonly name: string;
  /** When its first run began, and its latest. */
  readonly firstAt: number;
  readonly lastAt: number;
}

interface Stored {
  readonly begun: readonly BegunCorrection[];
  readonly revision: number;
}

function correctionsKey({ subscription }: Inbox): string {
  return joinKey('corrections', subscription);
}

async function readStored(inbox: Inbox): Promise<Stored> {
  return fromItem<Stored>(await getItem(inbox, correctionsKey(inbox))) ?? { begun: [], revision: 0 };
}

/** The latest first. Whoever looks for an event's items needs their names. */
export async function readCorrections(inbox: Inbox): Promise<readonly BegunCorrection[]> {
  return (await readStored(inbox)).begun;
}

export function noteCorrection(inbox: Inbox, name: string, at: number): Promise<void> {
  return retry<void>(budgetOf(inbox, ATTEMPTS), async () => {
    const { begun, revision } = await readStored(inbox);
    const noted = { name, firstAt: begun.find((each) => each.name === name)?.firstAt ?? at, lastAt: at };
    const Item = toItem('corrections', {
      pk: correctionsKey(inbox),
      begun: [noted, ...begun.filter((each) => each.name !== name)].slice(0, MAX_LISTED),
      revision: revision + 1,
    });
    const unchanged = onlyIf('attribute_not_exists(pk) OR revision = :revision', { revision });
    const { written } = await putItem(inbox, { TableName: inbox.name, Item, ...unchanged });
    return written ? undefined : againOrThrow(contention('other corrections kept starting'));
  });
}

/** Has the aggregate's next version wait for a correction. The cursor's next move removes that. */
export function awaitOnCursor(inbox: Inbox, stream: Stream, awaits: NonNullable<Cursor['awaits']>): Promise<void> {
  return retry<void>(budgetOf(inbox, ATTEMPTS), async () => {
    const from = await readCursor(inbox, stream);
    const isCovered = from.awaits?.correction === awaits.correction && from.awaits.version > awaits.version;
    // With no cursor, it was applied before the subscription had an order.
    if (isCovered || from.version === undefined) return undefined;
    const { written } = await putItem(inbox, moveCursor(inbox, stream, from, { ...from, awaits }).Put);
    return written ? undefined : againOrThrow(contention("the consumer kept moving the aggregate's cursor"));
  });
}
