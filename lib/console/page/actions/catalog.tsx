import {
  CalendarX,
  CircleStop,
  type LucideIcon,
  Pause,
  Play,
  RotateCw,
  Send,
  SkipForward,
  Stamp,
  Trash2,
  Undo2,
} from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import type { DeadLetter } from '../../../operator/look/lists.js';
import type { EffectRecord } from '../../../operator/reading/describe.js';
import type { SagaId } from '../../../operator/reading/sagas.js';
import type { ScheduleEntry } from '../../../operator/reading/schedules.js';
import type { RedriveOptions, RetryOptions } from '../../../operator/repair/retry.js';
import type { SkipOptions } from '../../../operator/repair/skip.js';
import type { VerifyOptions } from '../../../operator/repair/verify.js';
import { aggregateName } from '../../../operator/session/names.js';
import type { ChangeName } from '../../protocol.js';
import { Choice } from '../components/basics.js';
import { counted } from '../format.js';

/** A change that the page offers, with all that its dialog says. */
export interface Action {
  readonly operation: ChangeName | 'verify';
  readonly options: object;
  readonly verb: string;
  readonly icon: LucideIcon;
  /** It has no `count` until the operator has made one. */
  title(count?: number): string;
  /** Which group or event it is, since the dialog hides the row. */
  readonly subject?: string;
  readonly explanation: string;
  /** What the operator counts before it is confirmed. Absent where there is just one thing to change. */
  readonly noun?: string;
  readonly needsReason?: boolean;
  /** It cannot be undone. */
  readonly final?: boolean;
  /** It sends events to a consumer, and so takes a rate, `force` and history's allowances. */
  readonly sends?: boolean;
  /** One that is named `force` sets that option. */
  readonly fields?: ComponentChildren;
  /** The other options that `fields` hold. It throws what is wrong with them. */
  readFields?(form: FormData): object;
}

function eventsOf({ only, subscription, group, ids }: RetryOptions, count: number | undefined): string {
  const noun = only ? `${only} event` : 'failed event';
  const uncounted = ids ? counted(ids.length, noun) : `${group ? 'this group of' : 'all'} ${noun}s`;
  return `${count ? counted(count, noun) : uncounted}${subscription ? ` at ${subscription}` : ''}`;
}

const onlyOf = (ids?: readonly string[]): string | undefined => (ids?.length === 1 ? ids[0] : undefined);

export function retry(options: RetryOptions): Action {
  const explanation =
    options.only === 'parked'
      ? 'Each gets a new budget of attempts, and the next sweep publishes it.'
      : 'Each goes to the consumer’s queue again, and is applied at most once. Fix the cause first, or it fails again.';
  const asShown = options.group ? ' Events that first failed after this group was counted are left alone.' : '';
  return {
    operation: 'retry',
    options,
    verb: 'Retry',
    icon: RotateCw,
    title: (count) => `Retry ${eventsOf(options, count)}`,
    subject: onlyOf(options.ids),
    explanation: explanation + asShown,
    noun: 'event',
    sends: options.only !== 'parked',
  };
}

export function discard(options: RetryOptions): Action {
  return {
    operation: 'discard',
    options,
    verb: 'Discard',
    icon: Trash2,
    title: (count) => `Discard ${eventsOf(options, count)}`,
    subject: onlyOf(options.ids),
    explanation:
      options.only === 'parked'
        ? 'No consumer will ever get what you discard. This cannot be undone.'
        : 'This consumer will never apply what you discard, even from a replay. This cannot be undone.',
    noun: 'event',
    needsReason: true,
    final: true,
  };
}

/** It names the queue, since otherwise the operator also sends the failures that are no dead letters. */
export function redrive(options: RedriveOptions & Pick<DeadLetter, 'subscription'>, from: DeadLetter['queue']): Action {
  const all = from === 'handler' ? 'what the handler gave up' : 'what EventBridge could not deliver';
  return {
    operation: 'redrive',
    options: { ...options, from },
    verb: 'Redrive',
    icon: Undo2,
    title: () => `Redrive ${options.ids ? 'a dead letter' : all} at ${options.subscription}`,
    subject: onlyOf(options.ids),
    explanation: 'Each returns to the consumer’s queue. An event that has been applied is not applied again.',
    noun: 'event',
    sends: true,
  };
}

export function send(subscription: string, eventId: string, source?: string): Action {
  return {
    operation: 'replay',
    options: { subscription, ids: [eventId], source },
    verb: 'Send',
    icon: Send,
    title: () => `Send an event to ${subscription}`,
    subject: eventId,
    explanation: 'It goes from its outbox to the consumer’s queue. If it also arrives by itself, it is applied once.',
    noun: 'event',
    sends: true,
  };
}

export function repair(options: VerifyOptions): Action {
  const { only, subscription } = options;
  const outOfOrder = only === 'skipped' || only === 'passed';
  const isHistory = only === 'missing-history' || only === 'passed';
  return {
    operation: 'verify',
    options: { ...options, repair: true, force: outOfOrder || undefined },
    verb: 'Send',
    icon: Send,
    title: (count) => `Send ${count ? counted(count, 'event') : 'these events'} to ${subscription}`,
    explanation: [
      outOfOrder
        ? 'Each goes to the consumer’s queue, and is applied out of order: after later versions of its aggregate.'
        : 'Each goes to the consumer’s queue, and is applied at most once.',
      isHistory ? 'As history, it fails if its handler calls out or emits, unless you allow that under Options.' : '',
    ].join(' '),
    noun: 'event',
    sends: true,
  };
}

export function skip(options: Omit<SkipOptions, 'reason'>): Action {
  return {
    operation: 'skip',
    options,
    verb: 'Skip',
    icon: SkipForward,
    title: () => `Skip the gap in ${aggregateName(options.aggregate)} at ${options.subscription}`,
    explanation: 'The consumer goes on without the missing versions, and applies what is held behind them.',
    noun: 'gap',
    needsReason: true,
    final: true,
    fields: <Choice name="force">Skip even a version that can still be applied</Choice>,
  };
}

export function pause(subscription: string): Action {
  return {
    operation: 'pause',
    options: { subscription },
    verb: 'Pause',
    icon: Pause,
    title: () => `Pause ${subscription}`,
    explanation: 'Its handler stops getting events. They wait in its queue, until the queue expires them.',
  };
}

export function resume(subscription: string): Action {
  return {
    operation: 'resume',
    options: { subscription },
    verb: 'Resume',
    icon: Play,
    title: () => `Resume ${subscription}`,
    explanation: 'Its handler gets events again, with those that waited in its queue.',
  };
}

export function endSaga(options: SagaId): Action {
  return {
    operation: 'endSaga',
    options,
    verb: 'End',
    icon: CircleStop,
    title: () => `End the saga ${options.key} of ${options.subscription}`,
    explanation:
      'It counts as completed, and its timeouts do nothing. No handler runs, so nothing is released or refunded: do that yourself. This cannot be undone.',
    needsReason: true,
    final: true,
  };
}

export function unschedule({ outbox, id, key }: ScheduleEntry): Action {
  return {
    operation: 'unschedule',
    options: { outbox, key: id },
    verb: 'End',
    icon: CalendarX,
    title: () => `End the schedule ${key?.join(' ') ?? id}`,
    explanation: 'A time that is already due is still sent, and no later one. Only your code can start it again.',
    needsReason: true,
    final: true,
  };
}

function readResult(form: FormData): object {
  const text = String(form.get('result') ?? '').trim();
  if ((text === '') !== form.has('noResult')) throw new Error('Give the result, or say that the handler uses none.');
  if (text === '') return { outcome: 'done', noResult: true };
  let result: unknown;
  let rounded = false;
  try {
    result = JSON.parse(text, (_name, value) => {
      rounded ||= Number.isInteger(value) && !Number.isSafeInteger(value);
      return value;
    });
  } catch {
    throw new Error('The result is not JSON. Put text in double quotes, such as "ch_123".');
  }
  if (rounded) throw new Error('The result has a number that is too long to keep exactly. Put it in double quotes.');
  return { outcome: 'done', result };
}

function ResultFields() {
  return (
    <div class="stack result">
      <label class="field">
        What the handler gets back, as JSON
        <textarea name="result" rows={2} spellcheck={false} />
      </label>
      <Choice name="noResult">The handler uses no result</Choice>
    </div>
  );
}

export function resolve({ key, subscription, name }: EffectRecord): Action {
  return {
    operation: 'resolveEffects',
    options: { keys: [key], subscription },
    verb: 'Resolve',
    icon: Stamp,
    title: () => `Resolve the effect ${name ?? ''} at ${subscription}`,
    subject: key,
    explanation: 'Look up this key at the provider, and record what you find. Its event is then tried again.',
    needsReason: true,
    readFields: (form) => (form.get('outcome') === 'done' ? readResult(form) : { outcome: 'absent' }),
    fields: (
      <fieldset class="outcome">
        <legend>What became of it?</legend>
        <label class="choice">
          <input type="radio" name="outcome" value="done" required /> It happened, and must not run again
        </label>
        <label class="choice">
          <input type="radio" name="outcome" value="absent" /> It did not happen, and now cannot, so run it again
        </label>
        <ResultFields />
      </fieldset>
    ),
  };
}

export function correct(effect: EffectRecord): Action {
  return {
    ...resolve(effect),
    verb: 'Correct',
    title: () => `Correct the result of ${effect.name ?? 'the effect'} at ${effect.subscription}`,
    explanation:
      'This replaces the result that was given, unless its event has used it. The event is then tried again.',
    readFields: readResult,
    fields: <ResultFields />,
  };
}
