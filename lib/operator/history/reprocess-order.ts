import { chunk } from '../../base/batches.js';
import { overLimit } from '../../base/checks.js';
import type { BackfillMark, CorrectionRef } from '../../events/message.js';
import { BATCH_KEYS } from '../../store/dynamo/batch-reads.js';
import { awaitOnCursor } from '../../store/inbox/corrections.js';
import { type Cursor, cursorKey, streamOf } from '../../store/inbox/cursors.js';
import { inspectAll, lookUpMarks } from '../../store/inbox/lookups.js';
import { markerKey } from '../../store/inbox/markers.js';
import type { ChangeRun } from '../change/change-run.js';
import type { Published } from '../change/outgoing.js';
import { say } from '../session/advice.js';
import { mapAll } from '../session/pages.js';
import type { Consumer } from '../session/session.js';
import { BEGINNING, type Step } from './backfill-walk.js';

/** History comes in no order, so it is sorted in memory, where it takes about four times this. */
const MAX_CHARACTERS = 200_000_000;
const OVERTAKEN = say('later-version-corrected', 'would be corrected after a later version. Use a new name for both');

const versionOf = ({ envelope }: Published): number => envelope.aggregate?.version as number;
const markOf = ({ backfill }: Published): BackfillMark => backfill as BackfillMark;

/** Puts the corrections of each aggregate in version order, and has its live events wait for them. */
export class VersionOrder {
  /** By the key of their cursor, and then by version. */
  readonly #aggregates = new Map<string, Map<number, Published>>();
  readonly #lasts: Published[] = [];

  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    private readonly correction: string,
  ) {}

  /** None of its steps moves on from the beginning, since a run that resumes needs each aggregate whole. */
  async *sort(steps: AsyncIterable<Step>): AsyncGenerator<Step> {
    let characters = 0;
    for await (const { event, skipped } of steps) {
      const { version, type } = event?.envelope.aggregate ?? {};
      const isVersioned = event && version !== undefined && type === this.consumer.ordering?.aggregate;
      yield { position: BEGINNING, skipped, event: isVersioned ? undefined : event };
      if (!isVersioned) continue;
      characters += event.json.length;
      if (characters > MAX_CHARACTERS) {
        const fix = 'Correct a shorter time first, and then the time after it.';
        throw overLimit('What is to be put in order', characters, MAX_CHARACTERS, 'characters', fix);
      }
      const key = cursorKey(this.consumer.subscription, streamOf(event.envelope));
      this.#aggregates.set(key, (this.#aggregates.get(key) ?? new Map()).set(version, event));
    }
    for (const part of chunk([...this.#aggregates], BATCH_KEYS)) {
      const cursors = await inspectAll<Cursor>(
        this.consumer.inbox,
        part.map(([key]) => key),
      );
      const chains = await mapAll([...part.entries()], ([at, [, versions]]) =>
        this.#chain([...versions.values()], cursors[at]?.fields?.awaits),
      );
      for (const event of chains.flat()) yield { position: BEGINNING, event };
    }
  }

  /** Only once all is sent, or live events could wait for a correction that never comes. */
  holdLiveEvents(): Promise<void> {
    const { run, consumer, correction } = this;
    return run.each([this.#lasts], async (last) => {
      const awaits = {
        correction,
        eventId: last.envelope.eventId,
        version: versionOf(last),
        until: markOf(last).until,
      };
      await run.write(consumer, () => awaitOnCursor(consumer.inbox, streamOf(last.envelope), awaits));
    });
  }

  async #chain(events: Published[], awaits: Cursor['awaits']): Promise<Published[]> {
    const { run, consumer, correction } = this;
    const sorted = events.sort((a, b) => versionOf(a) - versionOf(b));
    const keys = sorted.map(({ envelope }) => markerKey(consumer.subscription, envelope));
    const marks = await lookUpMarks(consumer.inbox, keys);
    const open = sorted.filter((_, at) => marks[at] !== 'marker' && marks[at] !== 'discarded');
    const corrected = sorted[marks.lastIndexOf('marker')];
    const isLate = (event: Published): boolean => corrected !== undefined && versionOf(event) < versionOf(corrected);
    for (const { envelope } of open.filter(isLate)) run.note('refused', consumer, envelope.eventId, OVERTAKEN);
    const chain = open.filter((event) => !isLate(event));
    const [first] = chain;
    if (first) this.#lasts.push(chain.at(-1) as Published);
    // What an earlier run left for the cursor to wait for comes first, unless this run is sending it again.
    const comesFirst = first && awaits && (awaits.correction !== correction || awaits.version < versionOf(first));
    const earlier = comesFirst && run.stamp.at < awaits.until ? awaits : undefined;
    const linked = chain.map((event, at) => {
      const before = chain[at - 1]?.envelope.eventId;
      const after: CorrectionRef | undefined =
        before === undefined
          ? earlier && { correction: earlier.correction, eventId: earlier.eventId }
          : { correction, eventId: before };
      return { ...event, backfill: { ...markOf(event), after, next: chain[at + 1]?.envelope.eventId } };
    });
    // The sender reports those that need nothing.
    return [...sorted.filter((_, at) => marks[at] === 'marker' || marks[at] === 'discarded'), ...linked];
  }
}
