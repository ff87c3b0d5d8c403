import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { isSequential, listsType } from '../../events/routing.js';
import { isHistory, type SubscriptionRecord } from '../../store/inbox/subscription-record.js';
import type { Delivery } from '../reading/deliveries.js';
import { type EventHeading, headingOf, type WaitTimes } from '../reading/describe.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { type Statement, say } from '../session/advice.js';
import type { Consumer } from '../session/session.js';

/**
 * A published event that a subscription should have applied and has not. Its words say what to do, and are the same
 * for every finding with that subscription and `advice.code`.
 */
export interface Finding extends EventHeading, Statement {
  readonly subscription: string;
  /** `passed` only moved a sequential cursor, since the subscription did not yet take its type. */
  readonly state: 'missing' | 'failed' | 'waiting' | 'held' | 'skipped' | 'passed' | 'unreadable';
  /** Only if it is `waiting`. */
  readonly waiting?: WaitTimes;
}

/** What a comparison can find. `history` was published while the subscription did not ask for it. */
export type Verdict = Finding['state'] | 'done' | 'inFlight' | 'forgotten' | 'history';

/** The codes of the findings that a repair can send. */
export const REPAIRABLE = ['missing', 'missing-history', 'failed', 'waiting', 'held', 'skipped', 'passed'] as const;

/** Whom events are compared with. */
export interface Subject {
  readonly consumer: Consumer;
  readonly record?: SubscriptionRecord;
  /** An event that was published after this is too recent to judge. */
  readonly graceFrom: number;
}

export function isFinding(verdict: Verdict): verdict is Finding['state'] {
  return !['done', 'inFlight', 'forgotten', 'history'].includes(verdict);
}

function wasUnasked({ record }: Subject, { outbox, envelope, fields }: StoredEvent): boolean {
  return Boolean(record && envelope && isHistory(record, envelope, fields?.publishedAt ?? 0, outbox.busArn));
}

function isPassedOver({ consumer }: Subject, envelope: Envelope, { passedOver }: Delivery): boolean {
  return (
    Boolean(passedOver) &&
    isSequential(consumer, envelope) &&
    listsType(consumer.types, envelope) &&
    !isErased(envelope)
  );
}

export function judge(subject: Subject, event: StoredEvent, delivery: Delivery | undefined): Verdict {
  const { consumer, record, graceFrom } = subject;
  const { envelope, fields } = event;
  if (!envelope || !delivery) return 'unreadable';
  const { state } = delivery;
  const publishedAt = fields?.publishedAt ?? 0;
  if (state === 'waiting') return state;
  if (state === 'failed' || state === 'held' || state === 'forgotten' || state === 'unreadable') return state;
  if (isPassedOver(subject, envelope, delivery)) return 'passed';
  if (state !== 'not-seen' && state !== 'skipped') return 'done';
  // Of the time before its first routing, the record cannot say what was asked for.
  if (publishedAt >= (record?.routings[0]?.since ?? Infinity) && wasUnasked(subject, event)) return 'history';
  if (publishedAt > graceFrom) return 'inFlight';
  // Under `latest` a later version passes the cursor as a matter of course, and delivery marks this one as stale.
  return state === 'skipped' && isSequential(consumer, envelope) ? 'skipped' : 'missing';
}

function advise(subject: Subject, event: StoredEvent, state: Finding['state']): Statement {
  const subscription = subject.consumer.label;
  const of = `--subscription ${subscription}`;
  const so = (code: string, fact: string, hint?: string) => say({ code, subscription }, fact, hint);
  switch (state) {
    case 'missing':
      return wasUnasked(subject, event)
        ? so(
            'missing-history',
            'Published before the subscription is known to have asked for it, so a repair sends it as history.',
            'To send it, add --repair, and --allow-effects or --allow-emits if its handler needs them.',
          )
        : so('missing', 'Lost on its way, or still in a queue.', 'To send it now, add --repair.');
    case 'failed':
      return so('failed', 'Its handler failed. Fix the cause, and then retry it.', `Run: outbox failures ${of}`);
    case 'waiting':
      return so('waiting', 'It will be tried again by itself.', `For the cause, run: outbox failures ${of}`);
    case 'held':
      return so('held', 'It is applied once an earlier version is.', `For which, run: outbox list held ${of}`);
    case 'skipped':
      return so('skipped', 'The cursor went past without it.', 'To apply it out of order, add --repair --force.');
    case 'passed':
      return so(
        'passed',
        'It only moved the cursor, since the handler did not yet take its type.',
        'To apply it out of order, add --repair --force.',
      );
    case 'unreadable':
      return so(
        'unreadable',
        'Its item is corrupt, or needs a newer release of this command.',
        'Run outbox show on it.',
      );
  }
}

export function findingOf(subject: Subject, event: StoredEvent, state: Finding['state'], delivery?: Delivery): Finding {
  const { envelope, eventId, unreadable } = event;
  return {
    subscription: subject.consumer.label,
    state,
    waiting: delivery?.waiting,
    ...(envelope ? headingOf(envelope) : { eventId, unreadable }),
    ...advise(subject, event, state),
  };
}
