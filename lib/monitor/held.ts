import { chunk, settleAll } from '../base/batches.js';
import { MINUTE } from '../base/time.js';
import { formatMessage, parseKept } from '../events/message.js';
import { BATCH_KEYS } from '../store/dynamo/batch-reads.js';
import { attentionEntries, attentionPartitions } from '../store/inbox/attention.js';
import { type Cursor, cursorKey, type HeldItem, parseHeldKey } from '../store/inbox/cursors.js';
import { inspectAll, lookUpMarks } from '../store/inbox/lookups.js';
import { markerKey } from '../store/inbox/markers.js';
import { recordLost } from '../store/inbox/waiting.js';
import { sendMessage } from '../transport/queue.js';
import type { Run } from './run.js';

/** An event that was held more recently may still be the concern of whoever moves its cursor. */
const PATIENCE_MS = 2 * MINUTE;
/** Past the longest wait for an aggregate's start, whose end a delayed message brings. */
const START_OVERDUE_MS = 17 * MINUTE;

function hasTurn({ version, startAfter, waitingSince = 0 }: Cursor, previousVersion: number, now: number): boolean {
  if (version !== undefined) return version >= previousVersion;
  return startAfter === previousVersion && now - waitingSince > START_OVERDUE_MS;
}

async function withTurn(run: Run, keys: readonly string[]): Promise<string[]> {
  const places = keys.map(parseHeldKey);
  const cursorKeys = places.map(({ stream }) => cursorKey(run.inbox.subscription, stream));
  const cursors = await inspectAll<Cursor>(run.inbox, cursorKeys);
  const turns = places.map(({ previousVersion }, at) => hasTurn(cursors[at]?.fields ?? {}, previousVersion, run.now()));
  return keys.filter((_, at) => turns[at]);
}

async function wake(run: Run, keys: readonly string[]): Promise<void> {
  const { inbox } = run;
  const held = (await inspectAll<HeldItem>(inbox, keys)).flatMap(({ envelope, fields } = { pk: '' }) =>
    envelope && fields ? [{ envelope, json: fields.envelope }] : [],
  );
  const marks = await lookUpMarks(
    inbox,
    held.map(({ envelope }) => markerKey(inbox.subscription, envelope)),
  );
  const wakes = held.map(async ({ envelope, json }, at) => {
    if (marks[at] === undefined) await recordLost(inbox, envelope, json, true);
    // Its marker leaves no room for a wait, and only a delivery moves the cursor past it.
    else if (marks[at] === 'discarded' && (await run.flow()) === 'free')
      await sendMessage(run.queue(), formatMessage(parseKept(json)));
  });
  await settleAll(wakes);
}

/** Makes a waiting event of each held one whose turn has come, since whoever moved its cursor did not go on to it. */
export async function wakeHeld(run: Run): Promise<void> {
  const range = { upTo: run.now() - PATIENCE_MS };
  async function walk(partition: string): Promise<void> {
    for await (const page of attentionEntries(run.inbox, partition, range)) {
      const keys = page.map(({ pk }) => pk);
      for (const batch of chunk(await withTurn(run, keys), BATCH_KEYS)) await wake(run, batch);
      if (run.isOver()) return;
    }
  }
  await settleAll(attentionPartitions(run.inbox.subscription, 'held').map(walk));
}
