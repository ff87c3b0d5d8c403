import { RetryLaterError } from '../base/errors.js';
import { MINUTE, SECOND } from '../base/time.js';
import { failedRead } from '../store/dynamo/transaction.js';
import type { Inbox } from '../store/inbox/attention.js';
import { readBackfill } from '../store/inbox/backfills.js';
import { putHistoryHeard, readHistoryHeard } from '../store/inbox/history-heard.js';

const NOTE_EVERY_MS = MINUTE;

/**
 * Knows whether history is still arriving. It comes in any order, so until it has all come, a saga can conclude nothing
 * from an event that it has not heard.
 */
export class HistoryWatch {
  #noted?: { readonly at: number; readonly written: Promise<void> };

  /** Call it before a step takes history. One process writes once a minute at most. */
  async note(inbox: Inbox): Promise<void> {
    const at = inbox.link.system.now();
    if (!this.#noted || at - this.#noted.at >= NOTE_EVERY_MS) this.#noted = { at, written: putHistoryHeard(inbox, at) };
    await this.#noted.written.catch((error) => {
      this.#noted = undefined;
      failedRead(error);
    });
  }

  /** Why to wait, unless no backfill is unfinished, and no history was sent or heard for `quietMs`. */
  async reasonToWait(inbox: Inbox, quietMs: number): Promise<RetryLaterError | undefined> {
    const [backfill, heardAt] = await Promise.all([readBackfill(inbox), readHistoryHeard(inbox)]).catch(failedRead);
    if (backfill && backfill.state !== 'done') {
      const message = "It waits for the rest of its saga's history. If the backfill has stopped, run it again.";
      return new RetryLaterError(message, { afterSeconds: quietMs / SECOND });
    }
    const left = Math.max(heardAt + NOTE_EVERY_MS, backfill?.updatedAt ?? 0) + quietMs - inbox.link.system.now();
    if (left <= 0) return undefined;
    return new RetryLaterError("It waits for the rest of its saga's history.", { afterSeconds: left / SECOND });
  }
}
