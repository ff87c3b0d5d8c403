import { cutBatches } from '../../base/batches.js';
import { OutboxError } from '../../base/errors.js';
import { isoTime, NO_DEADLINE, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { markReplay } from '../../events/replay.js';
import { isRouted } from '../../events/routing.js';
import { publicationOf, publishAll } from '../../relay/publish.js';
import { createEventBridgePublisher } from '../../transport/eventbridge.js';
import type { Publication, Publisher } from '../../transport/publisher.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun, cannotRead } from '../change/change-run.js';
import { fromOutbox, type Published } from '../change/outgoing.js';
import { SEND_KEYS, Sender, type SendOptions, sendersOf } from '../change/sending.js';
import { noArchive } from '../history/archives.js';
import { Coverage, requireOutboxes } from '../reading/coverage.js';
import { deliveriesOf, isSettled, isTooOld } from '../reading/deliveries.js';
import { checkHasHistory, noteExternal } from '../reading/external.js';
import { HISTORY_KEYS, type HistoryFilter } from '../reading/history-filter.js';
import { type History, historyOf, publishedEvents } from '../reading/published.js';
import { type Statement, say } from '../session/advice.js';
import { badArgument, checkFlags, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { Omissions } from '../session/omissions.js';
import { mapAll, readAhead } from '../session/pages.js';
import { narrow, SCOPE_KEYS } from '../session/scope.js';
import type { Consumer, Outbox, Session } from '../session/session.js';

/** Give `subscription` or `toAll`. */
export interface ReplayOptions extends HistoryFilter, ChangeOptions, SendOptions {
  /** Only these events. By default, all that match the filters. */
  readonly ids?: readonly string[];
  /** Publish to the bus, so that every rule on it gets the events again, those of other stacks too. */
  readonly toAll?: boolean;
}

export const REPLAY_KEYS: Keys<ReplayOptions> = [
  ...SCOPE_KEYS,
  ...CHANGE_KEYS,
  ...HISTORY_KEYS,
  ...SEND_KEYS,
  'ids',
  'toAll',
];

const NOT_REPLAYABLE = say('not-replayable', 'is no published event that this replay covers');

type Entry = Publication & { readonly envelope: Envelope };

function forgottenBy({ consumers }: Session, envelope: Envelope): Consumer | undefined {
  return consumers.find((consumer) => isRouted(consumer, envelope) && isTooOld(consumer, envelope));
}

function tooOldFor({ label: subscription }: Consumer): Statement {
  const fact = `is older than ${subscription} remembers, so it may have been applied.`;
  return say({ code: 'too-old-to-send', subscription }, fact, 'If it was not, add --force');
}

/** A replay reads only the table, so one that is asked to begin before that says so. */
function noteExpired({ session, omissions, stamp }: ChangeRun, { since }: History): void {
  for (const outbox of session.outboxes) {
    const keptSince = stamp.at - outbox.eventRetentionSeconds * SECOND;
    if (since === 0 || since >= keptSince) continue;
    const at = isoTime(keptSince);
    const fact = `Events from before about ${at} are only in its archive, which a replay does not read.`;
    omissions.add(outbox, outbox.archive ? say({ code: 'only-in-archive', at }, fact) : noArchive(at), false);
  }
}

/** The events to send. What cannot be read or is not covered, and each name that leads to nothing, is reported. */
async function* replayable(run: ChangeRun, history: History, wanted: (envelope: Envelope) => boolean) {
  const unmatched = new Set(history.ids);
  const coverage = new Coverage(run.session, run.omissions);
  for await (const page of readAhead(publishedEvents(run.session.outboxes, history, run.omissions))) {
    const taken: Published[] = [];
    for (const event of page) {
      const { envelope, outbox, pk, eventId, unreadable } = event;
      coverage.see(outbox, envelope?.source);
      if (envelope && !wanted(envelope)) continue;
      unmatched.delete(eventId);
      if (!envelope) run.note('refused', outbox, eventId, cannotRead(unreadable));
      else if (run.takes(outbox, pk)) taken.push(fromOutbox({ ...event, envelope }));
    }
    yield taken;
  }
  run.omissions.throwIfNothingRead();
  for (const id of unmatched) run.note('refused', undefined, id, NOT_REPLAYABLE);
  if (history.ids) return;
  await coverage.report(history, false);
  noteExternal(run.session.consumers, history, run.omissions);
  noteExpired(run, history);
}

/** The subscriptions that are known to be done with the event. The bus has other rules, so it is published anyway. */
async function duplicateAt({ consumers }: Session, envelope: Envelope, omissions: Omissions): Promise<string[]> {
  const routed = consumers.filter((consumer) => isRouted(consumer, envelope));
  const deliveries = await deliveriesOf(routed, omissions, envelope);
  return deliveries.filter(({ state }) => isSettled(state)).map(({ subscription }) => subscription);
}

function publishedAgain(duplicateAt: readonly string[]): Statement {
  const dropped = duplicateAt.length > 0 ? `; a duplicate for ${duplicateAt.join(', ')}, which will drop it` : '';
  return say({ code: 'published-again', duplicateAt }, `published again${dropped}`);
}

function busRefused(errorCode: string): Statement {
  return say({ code: 'bus-refused', errorCode }, `was not taken by the bus (${errorCode})`);
}

async function publishBatch(run: ChangeRun, outbox: Outbox, publisher: Publisher, batch: Entry[]): Promise<void> {
  // An inbox that cannot be read only goes unmentioned.
  const ignored = new Omissions();
  const duplicates = await mapAll(batch, ({ envelope }) => duplicateAt(run.session, envelope, ignored));
  let failures: Awaited<ReturnType<typeof publishAll>> | undefined;
  const publish = async (): Promise<void> => {
    failures = await publishAll(publisher, batch, NO_DEADLINE, run.session.system);
  };
  await run.write(outbox, publish, batch.length);
  for (const [index, entry] of batch.entries()) {
    const { eventId } = entry.envelope;
    const failure = failures?.get(entry);
    if (failure) run.note('refused', outbox, eventId, busRefused(failure.code));
    else run.note('changed', outbox, eventId, publishedAgain(duplicates[index] ?? []), {});
  }
  const outage = [...(failures?.values() ?? [])].find(({ kind }) => kind === 'outage');
  if (!outage) return;
  const message = `The bus is not taking events (${outage.code}). It is safe to run the replay again.`;
  throw new OutboxError('REQUEST_FAILED', message);
}

/** The mark lets each consumer, those of other stacks too, tell whether the event is history to it. */
function entryOf({ envelope, json, publishedAt, busArn }: Published, { allowEffects, allowEmits }: SendOptions): Entry {
  const marked = markReplay(json, { publishedAt: isoTime(publishedAt), busArn, allowEffects, allowEmits });
  return { ...publicationOf(envelope, marked), envelope };
}

async function replayToAll(session: Session, options: ReplayOptions, history: History): Promise<ChangeReport> {
  const [outbox, other] = session.outboxes as [Outbox, ...Outbox[]];
  if (other) {
    const among = session.outboxes.map(({ label }) => label);
    const hint = `Choose with --outbox among ${among.join(', ')}.`;
    throw advisedError('INVALID_ARGUMENT', say({ code: 'choose-outbox', among }, '', hint));
  }
  const run = new ChangeRun(narrow(session, { outbox: outbox.path }), 'replay', options);
  const publisher = createEventBridgePublisher(session.eventBridge().link, outbox.busArn);
  if (!(await publisher.mayExist(NO_DEADLINE))) {
    const message = `The bus ${outbox.busArn} does not exist, and would drop every event. Restore it and its rules first.`;
    throw new OutboxError('NOT_FOUND', message);
  }

  const senderOf = sendersOf(run, options);
  const limits = { ...publisher.limits, count: Math.min(publisher.limits.count, Math.floor(run.ratePerSecond)) };
  const pages = replayable(run, history, () => true);
  await run.eachPage(pages, async (page) => {
    // Nothing on the bus can admit an event, so one that needs that goes to each queue directly.
    const old = new Set(page.filter(({ envelope }) => forgottenBy(run.session, envelope)));
    for (const { envelope } of options.force ? [] : old) {
      run.note('refused', outbox, envelope.eventId, tooOldFor(forgottenBy(run.session, envelope) as Consumer));
    }
    for (const consumer of options.force ? run.session.consumers : []) {
      await senderOf(consumer).send([...old].filter(({ envelope }) => isRouted(consumer, envelope)));
    }
    const entries = page.filter((event) => !old.has(event)).map((event) => entryOf(event, options));
    const batches = cutBatches(entries, limits, publisher.sizeOf);
    await run.each([batches], (batch) => publishBatch(run, outbox, publisher, batch));
  });
  return run.finish();
}

export async function replay(session: Session, options: ReplayOptions): Promise<ChangeReport> {
  const { toAll, force, allowEffects, allowEmits, subscription } = options;
  checkFlags({ toAll, force, allowEffects, allowEmits });
  const history = historyOf(options);
  if ((subscription !== undefined) === (toAll === true)) {
    throw badArgument('Name one subscription to replay to, or ask for all, not both.');
  }
  const [consumer] = session.consumers as [Consumer];
  if (!toAll) checkHasHistory(consumer);
  requireOutboxes(session);
  if (toAll) return replayToAll(session, options, history);

  const run = new ChangeRun(session, 'replay', options);
  const sender = new Sender(run, consumer, options);
  const pages = replayable(run, history, (envelope) => isRouted(consumer, envelope));
  await run.eachPage(pages, (page) => sender.send(page));
  return run.finish();
}
