import { isoTime } from '../../base/time.js';
import { type Envelope, FORMAT } from '../../events/envelope.js';
import { INTACT, stageOf } from '../../events/erased.js';
import { ownTypesOf } from '../../events/routing.js';
import { TIMEOUT_SOURCE } from '../../events/saga-timeouts.js';
import { splitKey } from '../../store/dynamo/keys.js';
import { commitActions } from '../../store/dynamo/transaction.js';
import { eventKey, putEvent } from '../../store/outbox/events.js';
import { headKey } from '../../store/outbox/heads.js';
import {
  copyEntry,
  type Entry,
  envelopeIn,
  raiseVersion,
  readEntries,
  sagaOf,
  scanEntries,
} from '../../store/recovery.js';
import { say } from '../session/advice.js';
import { aggregateName } from '../session/names.js';
import { consumersFedBy } from '../session/scope.js';
import type { Consumer, Outbox } from '../session/session.js';
import { laterItems } from './old-table.js';
import { type Findings, type Recovery, refusal } from './recovery.js';
import { outboxTablesOf } from './unmarked.js';

const OPEN = ['pending', 'scheduled', 'parked'];

function nameOfHead(pk: string): string {
  const [, , type = '', id = ''] = splitKey(pk);
  return aggregateName({ type, id });
}

function isLiveSchedule({ kind, expiresAt }: Entry): boolean {
  return kind === 'schedule' && expiresAt === Infinity;
}

function stageIn(entry: Entry): number {
  const envelope = envelopeIn(entry);
  return envelope ? stageOf(envelope) : INTACT;
}

/** The version that an inbox's item shows to have been issued, and the key of its head. */
function issuedIn(entry: Entry): [pk: string, version: number] | undefined {
  const [, source = '', type = '', id = ''] = entry.parts;
  if (entry.kind === 'cursor' && entry.progress !== undefined) return [headKey(source, { type, id }), entry.progress];
  const envelope = entry.kind === 'held' || entry.kind === 'failure' ? envelopeIn(entry) : undefined;
  const version = envelope?.aggregate?.version;
  return envelope?.aggregate && version !== undefined
    ? [headKey(envelope.source, envelope.aggregate), version]
    : undefined;
}

/** The events of an open saga's timeouts, as its steps scheduled them. */
function timeoutsIn(entry: Entry, now: number): Envelope[] {
  const [subscription, key] = entry.parts;
  const { timeouts = [], workflowId } = sagaOf(entry) ?? {};
  return timeouts.map(({ name, token, dueAt }) => ({
    ...{ format: FORMAT, source: TIMEOUT_SOURCE, eventId: token, eventType: `${subscription}.timeout` },
    ...{ schemaVersion: 1, occurredAt: isoTime(now), availableAt: isoTime(Math.max(dueAt, now)), workflowId },
    data: { key, name },
  }));
}

/** What the inboxes and the old table know, and the restored outbox does not. */
class Losses {
  /** The highest version that was issued, by the key of each head that is below it. */
  readonly heads = new Map<string, number>();
  readonly events = new Set<string>();
  readonly timeouts: Envelope[] = [];
  /** Events and schedules that it still has whole, though they were cancelled, discarded or erased. */
  readonly withdrawn: Entry[] = [];

  constructor(
    private readonly recovery: Recovery,
    private readonly outbox: Outbox,
  ) {}

  async readOldTable(): Promise<void> {
    const { run, doubts } = this.recovery;
    await run.eachPage(laterItems(this.recovery), async (page) => {
      for (const { old, restored } of page) {
        const {
          pk,
          kind,
          state = '',
          progress = 0,
          parts: [id = ''],
        } = old;
        if (kind === 'head' && progress > (restored?.progress ?? -1)) this.#raise(pk, progress);
        if (kind === 'receipt' && !restored) doubts.add(this.outbox, 'receipts-lost', pk);
        if (isLiveSchedule(old)) doubts.add(this.outbox, 'schedules-behind', pk);
        else if (restored && isLiveSchedule(restored)) this.withdrawn.push(old);
        if (kind !== 'event') continue;
        if (restored && (state === 'discarded' || stageIn(old) > stageIn(restored))) this.withdrawn.push(old);
        else if (state === 'published' && !restored) this.events.add(id);
        // A saga's timeouts are made again from its state.
        else if (OPEN.includes(state) && !restored && envelopeIn(old)?.source !== TIMEOUT_SOURCE)
          doubts.add(this.outbox, 'events-never-sent', id);
      }
    });
  }

  async readInboxes(consumers: readonly Consumer[], since: number): Promise<void> {
    for (const name of new Set(consumers.map(({ inbox }) => inbox.name))) {
      const users = consumers.filter(({ inbox }) => inbox.name === name);
      await this.recovery.run.eachPage(scanEntries({ ...this.outbox.table, name }), async (page) => {
        for (const consumer of users) {
          const its = page.filter(({ parts }) => parts[0] === consumer.subscription);
          await this.#compare(consumer, its, since);
        }
      });
    }
  }

  async #compare(consumer: Consumer, entries: readonly Entry[], since: number): Promise<void> {
    const { session } = this.recovery.run;
    const sources = ownTypesOf(consumer);
    const issued = entries.map(issuedIn).filter((each) => each !== undefined);
    const timeouts = entries.flatMap((entry) => timeoutsIn(entry, session.system.now()));
    const applied = entries.flatMap(({ kind, writtenAt, parts: [, source = '', id = '', correction] }) =>
      kind === 'marker' && !correction && writtenAt >= since && Object.hasOwn(sources, source) ? [id] : [],
    );
    const pks = [
      ...issued.map(([pk]) => pk),
      ...[...applied, ...timeouts.map(({ eventId }) => eventId)].map((id) => eventKey(id)),
    ];
    // What another of its outboxes has was never this one's.
    const found = await Promise.all(
      outboxTablesOf(session, consumer).map((name) => readEntries({ ...this.outbox.table, name }, pks)),
    );
    const lacks = (id: string): boolean => found.every((items) => !items.has(eventKey(id)));
    for (const [pk, version] of issued) {
      if (found.every((items) => (items.get(pk)?.progress ?? -1) < version)) this.#raise(pk, version);
    }
    for (const id of applied.filter(lacks)) this.events.add(id);
    this.timeouts.push(...timeouts.filter(({ eventId }) => lacks(eventId)));
  }

  #raise(pk: string, version: number): void {
    this.heads.set(pk, Math.max(version, this.heads.get(pk) ?? version));
  }
}

/** An ended schedule soon expires, so the old table's lack of one cannot be told from damage. */
async function doubtSchedules({ old, doubts }: Recovery, outbox: Outbox, page: readonly Entry[]): Promise<void> {
  const pks = page.filter(isLiveSchedule).map(({ pk }) => pk);
  const known = old && (await readEntries(old.table, pks));
  for (const pk of pks) if (!known?.has(pk)) doubts.add(outbox, 'schedules-behind', pk);
}

/** Gives the last time at which the table that it came from is known to have been in use. */
async function survey(recovery: Recovery, outbox: Outbox): Promise<number> {
  const { run, restored, doubts, asked } = recovery;
  const createdAt = restored.description.CreationDateTime?.getTime() ?? Infinity;
  let lastWrittenAt = 0;
  await run.eachPage(scanEntries(outbox.table), async (page) => {
    if (asked.case !== 'as-it-stood') await doubtSchedules(recovery, outbox, page);
    for (const {
      kind,
      state,
      writtenAt,
      parts: [id = ''],
    } of page) {
      const isEarly = restored.awaits === 'restored' && writtenAt > createdAt;
      if (!isEarly) lastWrittenAt = Math.max(lastWrittenAt, writtenAt);
      if (kind !== 'event' || asked.case === 'as-it-stood') continue;
      if (isEarly) doubts.add(outbox, 'written-early', id);
      else if (state === 'pending' || state === 'scheduled') doubts.add(outbox, 'sent-again', id);
    }
  });
  return lastWrittenAt;
}

export async function readOutbox(recovery: Recovery): Promise<Findings> {
  const { run, asked, restored, old, doubts } = recovery;
  const outbox = restored.places[0] as Outbox;
  const { table } = outbox;
  const consumers = consumersFedBy(run.session, outbox);
  const lastWrittenAt = await survey(recovery, outbox);
  const losses = new Losses(recovery, outbox);
  await losses.readOldTable();
  await losses.readInboxes(consumers, lastWrittenAt);
  for (const pk of losses.heads.keys()) doubts.add(outbox, 'head-behind', nameOfHead(pk));
  for (const id of losses.events) doubts.add(outbox, 'events-lost', id);
  if (!old && asked.case !== 'as-it-stood') {
    const asked = consumers.map(({ label }) => label).join(', ') || 'no subscription';
    const fact = `The old table was not read, so only what had reached ${asked} is known. A version that only a queue or another subscription has can be issued again.`;
    run.omissions.add(outbox, say('only-inboxes-read', fact), false);
  }

  async function mend(): ReturnType<Findings['mend']> {
    if (asked.case === 'as-it-stood') {
      if (losses.heads.size + losses.events.size === 0 || asked.force) return {};
      const fact = `${table.name} is not as it last stood: consumers have had events or versions that it lacks.`;
      throw refusal('went-back', fact, 'Give --case outbox.');
    }
    await run.each([[...losses.heads]], async ([pk, version]) => {
      await run.write(outbox, () => raiseVersion(table, 'head', pk, version));
      run.note(
        'changed',
        outbox,
        nameOfHead(pk),
        say({ code: 'head-raised', version }, `goes on after version ${version}`),
      );
    });
    await run.each([losses.withdrawn], async (entry) => {
      await run.write(outbox, () => copyEntry(table, entry));
      run.note(
        'changed',
        outbox,
        entry.parts[0] ?? '',
        say('withdrawn', 'was cancelled, discarded or erased, and is so again'),
        {},
      );
    });
    await run.each([losses.timeouts], async (envelope) => {
      const put = putEvent(outbox, eventKey(envelope.eventId), envelope, JSON.stringify(envelope));
      await run.write(outbox, () => commitActions(table, [put]));
      run.note(
        'changed',
        outbox,
        envelope.eventId,
        say('timeout-set', "is a saga's timeout, and is scheduled again"),
        envelope,
      );
    });
    return {};
  }
  return { lastWrittenAt, mend };
}
