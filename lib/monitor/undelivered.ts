import { cutBatches, settleAll } from '../base/batches.js';
import type { SubscriptionRecord } from '../store/inbox/subscription-record.js';
import { deleteLetter, type Letter, readQueue, receiveLetters } from '../transport/dead-letters.js';
import { offerBatch, SEND_LIMITS } from '../transport/send-batch.js';
import { isOfDeploy } from './comparison.js';
import type { Run } from './run.js';

const MOST_READERS = 10;
/** Past the end of the run, so that it meets no letter twice. */
const HIDE_SECONDS = 60;

/** Moves what EventBridge could not put in the queue from its dead-letter queue to that queue. */
export async function moveUndelivered(run: Run, record: SubscriptionRecord, url: string): Promise<void> {
  const letterQueue = run.queue(url);
  const { visible } = await readQueue(letterQueue);
  if (visible === 0) return;
  // They are kept for longer where they are.
  if ((await run.flow()) === 'paused') return;

  async function move(letters: Letter[]): Promise<void> {
    const messages = letters.map(({ body }) => ({ MessageBody: body }));
    const unfit = await offerBatch(run.queue(), messages);
    const moved = letters.filter((_, at) => !unfit[at]);
    run.problems += letters.length - moved.length;
    run.recovered += moved.filter(({ sentAt }) => !isOfDeploy(record, sentAt)).length;
    await settleAll(moved.map((letter) => deleteLetter(letterQueue, letter)));
  }
  async function read(): Promise<void> {
    while (!run.isOver()) {
      const letters = await receiveLetters(letterQueue, HIDE_SECONDS, 1);
      await settleAll(cutBatches(letters, SEND_LIMITS, ({ body }) => Buffer.byteLength(body)).map(move));
      if (letters.length === 0) return;
    }
  }
  const readers = Math.min(MOST_READERS, Math.ceil(visible / SEND_LIMITS.count));
  await settleAll(Array.from({ length: readers }, read));
}
