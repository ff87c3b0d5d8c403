import { chunk } from '../base/batches.js';
import { safeError } from '../base/errors.js';
import type { Envelope } from '../events/envelope.js';
import { parseMessage } from '../events/message.js';
import { deleteLetter, type Letter, readQueue, receiveLetters } from '../transport/dead-letters.js';
import { type Queue, setVisibility } from '../transport/queue.js';
import { mapAll } from './pages.js';

/** Beyond this many, the messages that were only looked at come back by their timeout and not at once. */
const MAX_HIDDEN = 20_000;
const MIN_HIDE_SECONDS = 30;
const MAX_HIDE_SECONDS = 43_200;
/** Messages a second that even a slow connection reads. */
const READING_RATE = 25;
const LONG_POLL_SECONDS = 2;
/** The depth that SQS gives is approximate. */
const DEPTH_SLACK = 1000;

export interface OpenLetter extends Letter {
  readonly envelope?: Envelope;
  readonly admitted?: boolean;
  readonly unreadable?: string;
  remove(): Promise<void>;
}

function contentOf(body: string): Pick<OpenLetter, 'envelope' | 'admitted' | 'unreadable'> {
  try {
    return parseMessage(body);
  } catch (error) {
    return { unreadable: safeError(error).message };
  }
}

async function receive(queue: Queue, hideSeconds: number): Promise<Letter[]> {
  const letters = await receiveLetters(queue, hideSeconds, 0);
  if (letters.length > 0 || (await readQueue(queue)).visible === 0) return letters;
  // A short poll asks only some of SQS's servers.
  return receiveLetters(queue, hideSeconds, LONG_POLL_SECONDS);
}

/**
 * Goes through a dead-letter queue once. SQS has no way to browse, so each message stays hidden until the walk ends,
 * and those that were not removed are then shown again.
 */
export async function* walkLetters(queue: Queue, ratePerSecond = Infinity): AsyncGenerator<OpenLetter[]> {
  const { visible } = await readQueue(queue);
  const walkSeconds = Math.floor(visible / Math.min(ratePerSecond, READING_RATE));
  const hideSeconds = Math.min(MAX_HIDE_SECONDS, MIN_HIDE_SECONDS + walkSeconds);
  const hidden = new Map<string, string>();
  const open = (letter: Letter): OpenLetter => ({
    ...letter,
    ...contentOf(letter.body),
    remove: () => deleteLetter(queue, letter).then(() => void hidden.delete(letter.messageId)),
  });
  try {
    // Each message may fail and come back once. The bound ends a walk of a queue that fills as fast as it is read.
    for (let left = 2 * visible + DEPTH_SLACK; left > 0; ) {
      const letters = await receive(queue, hideSeconds);
      if (letters.length === 0) return;
      left -= letters.length;
      const fresh: OpenLetter[] = [];
      for (const letter of letters) {
        const known = hidden.has(letter.messageId);
        if (known || hidden.size < MAX_HIDDEN) hidden.set(letter.messageId, letter.receiptHandle);
        if (!known) fresh.push(open(letter));
      }
      yield fresh;
    }
  } finally {
    const messages = [...hidden.values()].map((receiptHandle) => ({ receiptHandle, seconds: 0 }));
    // If this fails they come back by their timeout, and the error that ended the walk is the one to report.
    await mapAll(chunk(messages, 10), (batch) => setVisibility(queue, batch)).catch(() => undefined);
  }
}
