import { chunk } from '../../base/batches.js';
import { budgetOf } from '../../base/requests.js';
import { again, retry } from '../../base/retry.js';
import { deleteLetter, type Letter, type QueueState, readQueue, receiveLetters } from '../../transport/dead-letters.js';
import { type Queue, setVisibility } from '../../transport/queue.js';
import { type Statement, say } from '../session/advice.js';
import { mapAll } from '../session/pages.js';
import type { Consumer } from '../session/session.js';
import { contentOf, identifyLetter, type OpenLetter } from './letter.js';

/** Beyond this many, the messages that were only looked at come back by their timeout and not at once. */
const MAX_HIDDEN = 20_000;
/** SQS can give a message again shortly after its delete, so this many of the last that were removed are known. */
const MAX_REMOVED = 5000;
const MIN_HIDE_SECONDS = 30;
const MAX_HIDE_SECONDS = 43_200;
/** Messages a second that even a slow connection reads. */
const READING_RATE = 25;
const LONG_POLL_SECONDS = 1;
/** Even a long poll can miss messages, so it is repeated while SQS counts some. */
const LONG_POLLS = 3;
/** With no more than this many left, a search goes on after it has all that it wanted, for second copies. */
const FEW = 20;
/** The depth that SQS gives is approximate. */
const DEPTH_SLACK = 1000;

export function lettersUnseen(count: number): Statement {
  return say(
    { code: 'letters-unseen', count },
    `SQS counts ${count} more in a dead-letter queue than it gave. Another reader may be hiding them, or the count lags. Try again in a minute.`,
  );
}

/** An empty queue takes a long poll to prove, so ask for all queues at once before walking them in turn. */
export async function hasLetters(queue: Queue): Promise<boolean> {
  const { visible, inFlight } = await readQueue(queue);
  return visible + inFlight > 0 || (await receiveLetters(queue, 0, LONG_POLL_SECONDS)).length > 0;
}

export interface Walk {
  readonly ratePerSecond?: number;
  /** Whether the walk has found all that it is for. */
  readonly isSatisfied?: () => boolean;
  /** Called at the end if SQS counts messages that it did not give. */
  readonly onUnseen?: (count: number) => void;
}

/**
 * Goes through a dead-letter queue once. SQS has no way to browse, so each message stays hidden until the walk ends,
 * and those that were not removed are then shown again.
 */
export async function* walkLetters(consumer: Consumer, queue: Queue, walk: Walk): AsyncGenerator<OpenLetter[]> {
  const { ratePerSecond = Infinity, isSatisfied = () => false, onUnseen } = walk;
  const start = await readQueue(queue);
  const walkSeconds = Math.floor(start.visible / Math.min(ratePerSecond, READING_RATE));
  const hideSeconds = Math.min(MAX_HIDE_SECONDS, MIN_HIDE_SECONDS + walkSeconds);
  const hidden = new Map<string, string>();
  const removed = new Set<string>();
  const counts = { seen: 0, removed: 0 };
  const open = (letter: Letter): OpenLetter => ({
    ...letter,
    ...contentOf(letter.body),
    async remove() {
      await deleteLetter(queue, letter);
      hidden.delete(letter.messageId);
      counts.removed++;
      removed.add(letter.messageId);
      if (removed.size > MAX_REMOVED) removed.delete(removed.values().next().value as string);
    },
  });

  /** Counts lag, so a message is unseen only if the counts before and after the walk both say so. */
  const unseenIn = ({ visible, inFlight }: QueueState): number =>
    Math.min(start.visible + start.inFlight - counts.seen, visible + inFlight - (counts.seen - counts.removed));

  /** A short poll asks only some of SQS's servers, so an empty one proves nothing. */
  async function receive(): Promise<Letter[]> {
    const first = await receiveLetters(queue, hideSeconds, 0);
    if (first.length > 0 || isSatisfied()) return first;
    return retry<Letter[]>(budgetOf(queue, LONG_POLLS), async () => {
      const letters = await receiveLetters(queue, hideSeconds, LONG_POLL_SECONDS);
      if (letters.length > 0) return letters;
      const now = await readQueue(queue);
      const end = (): Letter[] => {
        if (unseenIn(now) > 0) onUnseen?.(unseenIn(now));
        return [];
      };
      return now.visible > 0 && unseenIn(now) > 0 ? again(end, { immediately: true }) : end();
    });
  }

  try {
    // Each message may fail and come back once. The bound ends a walk of a queue that fills as fast as it is read.
    for (let left = 2 * start.visible + DEPTH_SLACK; left > 0; ) {
      if (isSatisfied() && start.visible - counts.seen > FEW) return;
      const letters = await receive();
      if (letters.length === 0) return;
      left -= letters.length;
      const fresh: OpenLetter[] = [];
      for (const letter of letters) {
        if (removed.has(letter.messageId)) {
          await deleteLetter(queue, letter);
          continue;
        }
        const known = hidden.has(letter.messageId);
        if (known || hidden.size < MAX_HIDDEN) hidden.set(letter.messageId, letter.receiptHandle);
        if (!known) fresh.push(open(letter));
      }
      counts.seen += fresh.length;
      yield await mapAll(fresh, (letter) => identifyLetter(consumer, letter));
    }
    onUnseen?.(Math.max(1, (await readQueue(queue)).visible));
  } finally {
    const messages = [...hidden.values()].map((receiptHandle) => ({ receiptHandle, seconds: 0 }));
    // If this fails they come back by their timeout, and the error that ended the walk is the one to report.
    await mapAll(chunk(messages, 10), (batch) => setVisibility(queue, batch)).catch(() => undefined);
  }
}
