import { CircleStop, type LucideIcon, Pause, Play, RotateCw, SkipForward, Stamp, Trash2, Undo2 } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import type { DeadLetter } from '../../../operator/look/lists.js';
import type { EffectRecord } from '../../../operator/reading/describe.js';
import type { SagaId } from '../../../operator/reading/sagas.js';
import type { RedriveOptions, RetryOptions } from '../../../operator/repair/retry.js';
import type { SkipOptions } from '../../../operator/repair/skip.js';
import type { VerifyOptions } from '../../../operator/repair/verify.js';
import { aggregateName } from '../../../operator/session/names.js';
import type { ChangeName } from '../../protocol.js';
import { counted } from '../format.js';

/** A change that the page offers, with all that its dialog says. */
export interface Action {
  readonly operation: ChangeName | 'verify';
  readonly options: object;
  readonly verb: string;
  readonly icon: LucideIcon;
  readonly title: string;
  /** Which group or event it is, since the dialog hides the row. */
  readonly subject?: string;
  readonly explanation: string;
  /** What its dry run counts. By default, changes. */
  readonly noun?: string;
  /** How many things it covers. Without it, a dry run counts them first. */
  readonly count?: number;
  readonly needsReason?: boolean;
  /** It cannot be undone. */
  readonly final?: boolean;
  /** It sends events to a consumer, and so takes a rate and `force`. */
  readonly sends?: boolean;
  /** Its own `fields` offer `force`. */
  readonly forcible?: boolean;
  readonly fields?: ComponentChildren;
  /** The options that `fields` hold. It throws what is wrong with them. */
  readFields?(form: FormData): object;
}

function eventsOf({ only, subscription, group }: RetryOptions, count?: number): string {
  const noun = `${only ?? 'failed'} event`;
  const uncounted = group ? `this group of ${noun}s` : `all ${noun}s`;
  return `${count === undefined ? uncounted : counted(count, noun)}${subscription ? ` at ${subscription}` : ''}`;
}

const onlyOf = (ids?: readonly string[]): string | undefined => (ids?.length === 1 ? ids[0] : undefined);

export function retry(options: RetryOptions, count = options.ids?.length): Action {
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
    title: `Retry ${eventsOf(options, count)}`,
    subject: onlyOf(options.ids),
    explanation: explanation + asShown,
    noun: 'event',
    // Any other count is only as shown, so a dry run makes one that the run is held to.
    count: options.ids?.length,
    sends: options.only !== 'parked',
  };
}

/** It is for good, so it trusts no earlier count: what is not named is counted by a dry run, and only that goes. */
export function discard(options: RetryOptions): Action {
  const count = options.ids?.length;
  return {
    operation: 'discard',
    options,
    verb: 'Discard',
    icon: Trash2,
    title: `Discard ${eventsOf(options, count)}`,
    subject: onlyOf(options.ids),
    explanation:
      options.only === 'parked'
        ? 'No consumer will ever get what you discard. This cannot be undone.'
        : 'This consumer will never apply what you discard, even from a replay. This cannot be undone.',
    noun: 'event',
    count,
    needsReason: true,
    final: true,
  };
}

/** It names the queue, since otherwise the operator also sends the failures that are no dead letters. */
export function redrive(options: RedriveOptions & Pick<DeadLetter, 'subscription'>, from: DeadLetter['queue']): Action {
  const count = options.ids?.length;
  const all = from === 'handler' ? 'what the handler gave up' : 'what EventBridge could not deliver';
  return {
    operation: 'redrive',
    options: { ...options, from },
    verb: 'Redrive',
    icon: Undo2,
    title: `Redrive ${count ? counted(count, 'dead letter') : all} at ${options.subscription}`,
    subject: onlyOf(options.ids),
    explanation: 'Each returns to the consumer’s queue. An event that has been applied is not applied again.',
    noun: 'event',
    count,
    sends: true,
  };
}

export function repair(options: VerifyOptions): Action {
  return {
    operation: 'verify',
    options: { ...options, repair: true },
    verb: 'Repair',
    icon: RotateCw,
    title: 'Deliver again what is missing',
    explanation: 'Each event that is missing, failed or held goes to its consumer’s queue again.',
    sends: true,
  };
}

export function skip(options: Omit<SkipOptions, 'reason'>): Action {
  return {
    operation: 'skip',
    options,
    verb: 'Skip',
    icon: SkipForward,
    title: `Skip the gap in ${aggregateName(options.aggregate)} at ${options.subscription}`,
    explanation: 'The consumer goes on without the missing versions, and applies what is held behind them.',
    needsReason: true,
    final: true,
    forcible: true,
    fields: (
      <label class="choice">
        <input name="force" type="checkbox" /> Skip even a version that can still be applied
      </label>
    ),
  };
}

export function pause(subscription: string): Action {
  return {
    operation: 'pause',
    options: { subscription },
    verb: 'Pause',
    icon: Pause,
    title: `Pause ${subscription}`,
    explanation: 'Its handler stops getting events. They wait in its queue, until the queue expires them.',
    count: 1,
  };
}

export function resume(subscription: string): Action {
  return {
    operation: 'resume',
    options: { subscription },
    verb: 'Resume',
    icon: Play,
    title: `Resume ${subscription}`,
    explanation: 'Its handler gets events again, with those that waited in its queue.',
    count: 1,
  };
}

export function endSaga(options: SagaId): Action {
  return {
    operation: 'endSaga',
    options,
    verb: 'End',
    icon: CircleStop,
    title: `End the saga ${options.key} of ${options.subscription}`,
    explanation:
      'It counts as completed, and its timeouts do nothing. No handler runs, so nothing is released or refunded: do that yourself. This cannot be undone.',
    count: 1,
    needsReason: true,
    final: true,
  };
}

function readOutcome(form: FormData): object {
  const outcome = form.get('outcome');
  const text = String(form.get('result') ?? '').trim();
  if (outcome !== 'done') return { outcome };
  if ((text === '') !== form.has('noResult')) throw new Error('Give the result, or say that the handler uses none.');
  if (text === '') return { outcome, noResult: true };
  try {
    return { outcome, result: JSON.parse(text) };
  } catch {
    throw new Error('The result is not JSON. Put text in double quotes, such as "ch_123".');
  }
}

export function resolve({ key, subscription, name }: EffectRecord): Action {
  return {
    operation: 'resolveEffects',
    options: { keys: [key], subscription },
    verb: 'Resolve',
    icon: Stamp,
    title: `Resolve the effect ${name ?? ''} at ${subscription}`,
    explanation: 'Look up this key at the provider, and record what you find. Its event is then tried again.',
    needsReason: true,
    count: 1,
    readFields: readOutcome,
    fields: (
      <>
        <code class="subject">{key}</code>
        <fieldset class="outcome">
          <legend>What became of it?</legend>
          <label class="choice">
            <input type="radio" name="outcome" value="done" required /> It happened, and must not run again
          </label>
          <label class="choice">
            <input type="radio" name="outcome" value="absent" /> It did not happen, and now cannot, so run it again
          </label>
          <label class="field result">
            What the handler gets back, as JSON
            <textarea name="result" rows={2} spellcheck={false} />
          </label>
          <label class="choice result">
            <input type="checkbox" name="noResult" /> The handler uses no result
          </label>
        </fieldset>
      </>
    ),
  };
}
