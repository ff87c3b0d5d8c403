import { MAX_REPORTED } from '../change/change-run.js';
import { type Statement, say } from '../session/advice.js';
import type { Place } from '../session/session.js';

const WORDS = {
  'not-marked': 'Published events that have no marker. Each may have been applied since.',
  'later-in-old-table': 'Items that the old table has, and this one lacks or has in an earlier state.',
  'old-table-damaged': 'Markers that the old table has lost. It may have lost later ones too.',
  'failed-before': 'Events that had failed or were waiting, and may have been applied since.',
  'cannot-deliver':
    'Events that were applied, and that no outbox can deliver again: external ones, history, and those that have expired.',
  'corrections-undone':
    'Corrections that were made since, and are not made again. Run reprocess if they are still needed.',
  'saga-may-differ': 'Sagas whose timeout ran. They hear their events in another order now, so check how each ends.',
  'emits-assumed':
    'Events that seem to have been applied, by the events that followed them, so they emit nothing now. One that was not still owes its events.',
  'head-behind': 'Aggregates whose later versions were issued, and are lost. A consumer that lacks one must skip it.',
  'events-lost': 'Events that were committed, and are lost. They cannot be replayed, verified or archived.',
  'events-never-sent': 'Events that were committed and not yet published, and are lost. Commit them again.',
  'receipts-lost': 'Idempotency keys that are forgotten, so a repeat of their request would commit again.',
  'schedules-behind':
    'Recurring schedules that are back as they were, or gone. Repeat any change to them: one that was ended since would go on.',
  'sent-again':
    'Events that are still to be published here. Consumers drop those that they have had. With no old table, one that was cancelled since is sent.',
  'written-early':
    'Events that were committed to this table before its recovery, by a producer that no construct told of the restore. Their versions may have been issued twice.',
} as const;

/** One kind of thing that is in doubt at one outbox or subscription. */
export interface Doubt extends Statement {
  readonly where: string;
  readonly count: number;
  /** The first 100 events, aggregates or keys. */
  readonly ids: readonly string[];
}

export class Doubts {
  readonly #found = new Map<string, Statement & { where: string; count: number; ids: string[] }>();

  get list(): Doubt[] {
    return [...this.#found.values()];
  }

  add({ label: where }: Place, code: keyof typeof WORDS, id: string): void {
    const doubt = this.#found.get(`${code} ${where}`) ?? { where, ...say(code, WORDS[code]), count: 0, ids: [] };
    this.#found.set(`${code} ${where}`, doubt);
    if (++doubt.count <= MAX_REPORTED) doubt.ids.push(id);
  }
}
