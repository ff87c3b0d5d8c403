import { OutboxError } from '../../base/errors.js';
import { NO_DEADLINE } from '../../base/time.js';
import { asCorrection } from '../../events/correction.js';
import { type Envelope, parseJson } from '../../events/envelope.js';
import { LIMITS } from '../../events/limits.js';
import { readCorrections } from '../../store/inbox/corrections.js';
import { effectKey, readEffect, readRoll } from '../../store/inbox/effects.js';
import type { Identity } from '../../store/inspection.js';
import { type ArchiveSpan, searchArchives } from '../reading/archive-search.js';
import { type Delivery, deliveriesOf, deliveryOf, isFailedOrWaiting } from '../reading/deliveries.js';
import { describeEffect, describeEvent, type EffectRecord, type OutboxEvent } from '../reading/describe.js';
import { failuresNamed, identitiesOf, idInTwoSources, openEffects, readFailure } from '../reading/inbox-items.js';
import { findEvent } from '../reading/outbox-events.js';
import { say } from '../session/advice.js';
import { checkFlags, checkText, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { consumersFedBy, SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';

/** What `show` looks at and returns. */
export interface ShowOptions extends Scope {
  /** Where to look in the archive for an event that has expired. By default the archive is not read. */
  readonly archive?: ArchiveSpan;
  /** Needed only where two sources used the same id. */
  readonly source?: string;
  /** Include the payload, which is read from S3 if it is there. Default: false. */
  readonly payload?: boolean;
}

/** The state of one correction of an event, at one subscription. */
export interface CorrectionDelivery extends Delivery {
  readonly correction: string;
}

/** All that is known of one event. */
export interface EventReport {
  readonly eventId: string;
  /** Absent if the event has expired from its outbox, or came from another. */
  readonly stored?: OutboxEvent;
  readonly envelope?: Omit<Envelope, 'data'>;
  /** Only if asked for. */
  readonly payload?: unknown;
  readonly deliveries: readonly Delivery[];
  /** The corrections that `reprocess` has sent of it, once they have reached their consumer. */
  readonly corrections: readonly CorrectionDelivery[];
  /** Its outside effects that are running or unknown, and those whose result an operator gave and can still correct. */
  readonly effects: readonly EffectRecord[];
  readonly omissions: readonly Omission[];
}

export const SHOW_KEYS: Keys<ShowOptions> = [...SCOPE_KEYS, 'source', 'payload', 'archive'];

interface Trace {
  readonly identity?: Identity;
  readonly envelope?: Envelope;
}

/** What an inbox still knows of an event that no outbox can give. */
async function traceIn(consumer: Consumer, eventId: string, source?: string): Promise<Trace | undefined> {
  const [identity] = await failuresNamed(consumer, [eventId], source);
  if (identity) return { identity, envelope: (await readFailure(consumer, identity))?.envelope };
  for (const candidate of identitiesOf(consumer, [eventId], source)) {
    if ((await deliveryOf(consumer, candidate)).state !== 'not-seen') return { identity: candidate };
  }
  return undefined;
}

async function effectsAt(consumer: Consumer, { eventId, source }: Identity): Promise<EffectRecord[]> {
  const found: EffectRecord[] = [];
  for await (const effect of openEffects(consumer)) {
    if (effect.eventId === eventId && effect.source === source) found.push(effect);
  }
  return found;
}

/** A result that an operator gave may be wrong, and can be given again until the event has used it. */
async function correctableAt(consumer: Consumer, envelope: Envelope): Promise<EffectRecord[]> {
  const { inbox } = consumer;
  const keys = (await readRoll(inbox, envelope)).map((name) => effectKey(inbox.subscription, name, envelope));
  const effects = await mapAll(keys, (key) => readEffect(inbox, key));
  return effects.flatMap((fields) =>
    fields?.status === 'done' && fields.audit ? describeEffect(consumer, { key: fields.key, fields }) : [],
  );
}

async function correctionsAt(consumer: Consumer, identity: Identity): Promise<CorrectionDelivery[]> {
  const read = await mapAll(await readCorrections(consumer.inbox), async ({ name }) => ({
    ...(await deliveryOf(consumer, asCorrection(identity, name))),
    correction: name,
  }));
  return read.filter(({ state }) => state !== 'not-seen');
}

async function payloadOf({ objects }: Session, { data, dataRef }: Envelope): Promise<unknown> {
  if (!dataRef) return data;
  return parseJson((await objects.read(dataRef, LIMITS.payloadBytes, NO_DEADLINE)).toString(), 'dataRef');
}

export async function show(session: Session, eventId: string, options: ShowOptions): Promise<EventReport> {
  checkText('eventId', eventId);
  checkFlags({ payload: options.payload });
  const omissions = new Omissions();
  const inInboxes = async <T>(consumers: readonly Consumer[], read: (consumer: Consumer) => Promise<T | undefined>) =>
    (await mapAll(consumers, (each) => omissions.read(each, 'inbox', () => read(each)))).filter(
      (each) => each !== undefined,
    );
  const read = await mapAll(session.outboxes, (outbox) =>
    omissions.read(outbox, 'table', () => findEvent(outbox, eventId, options.source)),
  );
  const kept = read.filter((each) => each !== undefined);
  const isWanted = (each: Envelope): boolean =>
    each.eventId === eventId && (options.source ?? each.source) === each.source;
  const [event, other] =
    kept.length === 0 && options.archive ? await searchArchives(session, options.archive, omissions, isWanted) : kept;
  if (event && event.outbox === other?.outbox) {
    const among = [event, other].map(({ envelope }) => envelope?.source ?? '');
    throw idInTwoSources(eventId, among);
  }
  if (event && other) {
    const among = [event.outbox.label, other.outbox.label];
    throw advisedError(
      'INVALID_ARGUMENT',
      say({ code: 'id-in-two-outboxes', among }, `${among.join(' and ')} have that id.`, 'Give --outbox.'),
    );
  }
  const traces: Trace[] = event?.envelope
    ? [{ identity: event.envelope, envelope: event.envelope }]
    : await inInboxes(session.consumers, (consumer) => traceIn(consumer, eventId, options.source));
  const trace = traces.find((each) => each.envelope) ?? traces[0] ?? {};
  // What an inbox keeps may be a correction's copy.
  const identity = trace.identity && asCorrection(trace.identity, undefined);
  const envelope = trace.envelope && asCorrection(trace.envelope, undefined);
  if (!event && !identity) {
    omissions.throwIfIncomplete();
    const lookFurther = session.outboxes.some(({ archive }) => archive)
      ? ' The archive is read only within a span of time that you give.'
      : '';
    const message = `No outbox or inbox has an event ${eventId}. It may have expired, or belong to another stack.${lookFurther}`;
    throw new OutboxError('NOT_FOUND', message);
  }
  const consumers = event ? consumersFedBy(session, event.outbox) : session.consumers;
  const { data, ...heading } = envelope ?? {};
  const deliveries = identity ? await deliveriesOf(consumers, omissions, identity, envelope) : [];
  async function effectsOf(consumer: Consumer): Promise<EffectRecord[]> {
    const unapplied = deliveries.some((each) => each.subscription === consumer.label && isFailedOrWaiting(each.state));
    const open = identity ? await effectsAt(consumer, identity) : [];
    return envelope && unapplied ? [...open, ...(await correctableAt(consumer, envelope))] : open;
  }
  return {
    eventId,
    stored: event && describeEvent(event),
    envelope: envelope && (heading as Envelope),
    payload: options.payload && envelope ? await payloadOf(session, envelope) : undefined,
    deliveries,
    corrections: identity ? (await inInboxes(consumers, (each) => correctionsAt(each, identity))).flat() : [],
    effects: (await inInboxes(consumers, effectsOf)).flat(),
    omissions: omissions.list,
  };
}
