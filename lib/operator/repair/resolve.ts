import { overLimit } from '../../base/checks.js';
import { LIMITS } from '../../events/limits.js';
import { type EffectItem, ERASED_RESULT, isRunning, replaceEffect } from '../../store/inbox/effects.js';
import { inspectOpenEffect } from '../../store/inspection.js';
import { attentionListing, listKeys } from '../../store/listing.js';
import {
  CHANGE_KEYS,
  type ChangeOptions,
  type ChangeReport,
  ChangeRun,
  cannotRead,
  requireReason,
} from '../change/change-run.js';
import { Chosen } from '../change/selection.js';
import { Sender } from '../change/sending.js';
import { deliveryOf, isSettled } from '../reading/deliveries.js';
import { timeOf } from '../reading/describe.js';
import { findEffect } from '../reading/find-effect.js';
import { readFailure } from '../reading/inbox-items.js';
import { type Statement, say } from '../session/advice.js';
import {
  badArgument,
  checkChoice,
  checkFlags,
  checkText,
  checkTexts,
  type Keys,
  timeRangeOf,
} from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { mapAll, mapPages } from '../session/pages.js';
import type { Consumer, Session } from '../session/session.js';
import { Resend } from './retry.js';

/** What became of effects whose outcome is unknown. Give `keys` or `all`. The filters narrow `all`. */
export interface ResolveEffectsOptions extends ChangeOptions {
  /** `absent` means that it has not happened and now cannot, so it may run again. */
  readonly outcome: 'done' | 'absent';
  /** With `done`, what `tx.effect` returns to the handler: JSON of at most 64 KB. Give this or `noResult`. */
  readonly result?: unknown;
  /** With `done`, says that the handler uses no result, so `tx.effect` may return undefined. Default: false. */
  readonly noResult?: boolean;
  /** How you found out, for the audit log. */
  readonly reason: string;
  /** Needed only where two subscriptions have a key. */
  readonly subscription?: string;
  /** The effects' keys. If one is not found, nothing changes. */
  readonly keys?: readonly string[];
  /** Take every unknown effect that passes the filters. Default: false. */
  readonly all?: boolean;
  /** Only effects of this name in `tx.effect`. By default, any. */
  readonly name?: string;
  /** Only effects of this source's events. By default, any. */
  readonly source?: string;
  /** Only effects first attempted from this date or epoch milliseconds. By default, however old. */
  readonly since?: Date | number;
  /** Only effects first attempted up to this time. By default, the start of the call. */
  readonly until?: Date | number;
}

export const RESOLVE_EFFECTS_KEYS: Keys<ResolveEffectsOptions> = [
  ...CHANGE_KEYS,
  'subscription',
  'keys',
  'all',
  'name',
  'source',
  'since',
  'until',
  'outcome',
  'result',
  'noResult',
];

function encodeResult({ outcome, result, noResult }: ResolveEffectsOptions): string | undefined {
  checkFlags({ noResult });
  if (result !== undefined && noResult) throw badArgument('Give a result, or say that there is none, not both.');
  if (result !== undefined && outcome === 'absent') throw badArgument('An effect that did not happen has no result.');
  if (result === undefined) {
    if (noResult || outcome === 'absent') return undefined;
    const fact = 'The handler goes on with the result of an effect that is done, so give it, or say that it uses none.';
    throw advisedError('INVALID_ARGUMENT', say('result-needed', fact, 'Add --result JSON or --no-result.'));
  }
  let json: string | undefined;
  try {
    json = JSON.stringify(result);
  } catch {
    // Reported below, with the values that JSON leaves out.
  }
  if (json === undefined) throw badArgument('The result cannot be written as JSON.');
  const bytes = Buffer.byteLength(json);
  if (bytes > LIMITS.resultBytes) throw overLimit('The result', bytes, LIMITS.resultBytes, 'bytes', 'Give less.');
  return json;
}

async function isUsed(consumer: Consumer, effect: EffectItem): Promise<boolean> {
  return isSettled((await deliveryOf(consumer, effect)).state);
}

/** Whether the effect now has the outcome. */
async function record(
  run: ChangeRun,
  consumer: Consumer,
  effect: EffectItem,
  status: 'done' | 'absent',
  result?: string,
) {
  const { key } = effect;
  const refuse = (said: Statement): false => {
    run.note('refused', consumer, key, said);
    return false;
  };
  if (isRunning(effect, run.session.system.now())) {
    return refuse(
      say(
        { code: 'effect-leased', until: timeOf(effect.leaseUntil) },
        `is held by a worker until ${timeOf(effect.leaseUntil)}, and may yet end by itself`,
      ),
    );
  }
  // A definite failure stands until a person says that the effect may run again.
  if (effect.status === status && effect.result === result && !effect.failure) {
    run.note(
      'unchanged',
      consumer,
      key,
      say({ code: 'effect-already-recorded', outcome: status }, `is already recorded as ${status}`),
    );
    return true;
  }
  const corrects = effect.status === 'done';
  // An operator's slip in a result can be repaired until the event has used it. What the consumer recorded is no slip.
  const replaceable = effect.audit || effect.result === ERASED_RESULT;
  if (corrects && (status !== 'done' || !replaceable || (await isUsed(consumer, effect)))) {
    return refuse(say('effect-final', 'is already recorded as done, which is final'));
  }
  const redacted = effect.erased ?? effect.redacted;
  const change = { status, result, audit: run.stamp, failure: undefined, erased: undefined, redacted };
  const replace = () => replaceEffect(consumer.inbox, effect, change, consumer.markerRetentionSeconds).then(Boolean);
  if (!(await run.write(consumer, replace)))
    return refuse(say('effect-taken-up', 'was taken up by a worker just now. Look at it again'));
  run.note('changed', consumer, key, say({ code: 'effect-recorded', outcome: status }, `recorded as ${status}`), {});
  if (!corrects || !(await isUsed(consumer, effect))) return true;
  return refuse(say('effect-used', 'may have been used with its earlier result, since its event was settled just now'));
}

/** The unknown effects at one consumer that pass the filters. */
function unknownEffects(
  run: ChangeRun,
  consumer: Consumer,
  options: ResolveEffectsOptions,
): AsyncIterable<EffectItem[]> {
  const { name, source } = options;
  // An attempt that a retried event makes during the run is not one that the operator has asked the provider about.
  const { since, until } = timeRangeOf({ since: options.since, until: options.until ?? run.stamp.at });
  return mapPages(listKeys(attentionListing(consumer.inbox, 'effect')), async ({ pk }) => {
    const { key = pk, fields: effect, unreadable } = (await inspectOpenEffect(consumer.inbox, pk)) ?? {};
    if (unreadable) run.note('refused', consumer, key, cannotRead(unreadable));
    if (!effect || effect.firstAttemptAt < since || effect.firstAttemptAt > until) return undefined;
    if ((name ?? effect.name) !== effect.name || (source ?? effect.source) !== effect.source) return undefined;
    const now = run.session.system.now();
    // By its fence too: an attempt since the count is not one that the operator has asked the provider about.
    if (isRunning(effect, now) || !run.takes(consumer, `${key} ${effect.fence}`)) return undefined;
    if ((effect.needsPersonAt ?? 0) <= now) return effect;
    run.note(
      'unchanged',
      consumer,
      key,
      say('effect-retrying', 'is left to the consumer, which is still trying to settle it'),
    );
    return undefined;
  });
}

async function resolveAt(
  run: ChangeRun,
  consumer: Consumer,
  effects: AsyncIterable<EffectItem[]> | EffectItem[][],
  decide: (effect: EffectItem) => Promise<boolean>,
): Promise<void> {
  const resend = new Resend(run, new Sender(run, consumer, { resolving: true }));
  const idsBySource = new Map<string, string[]>();
  await run.each(effects, async (effect) => {
    if (!(await decide(effect))) return;
    // Sent at once: after an interruption, another run would no longer find the effect among the unknown.
    const failure = await readFailure(consumer, effect);
    if (failure?.envelope) await resend.failures([failure]);
    if (!idsBySource.has(effect.source)) idsBySource.set(effect.source, []);
    idsBySource.get(effect.source)?.push(effect.eventId);
  });
  // One pass through the dead letters removes those of all the events.
  for (const [source, ids] of idsBySource) {
    await new Chosen(run, { ids, source }, ['handler', 'failure', 'waiting']).take({ at: () => resend }, [consumer]);
  }
}

function checkSelection({ keys, all, name, source, since, until }: ResolveEffectsOptions): void {
  checkFlags({ all });
  checkTexts('keys', keys);
  if ((keys !== undefined) === (all === true)) throw badArgument('Name the effects by key, or ask for all, not both.');
  if (keys && [name, source, since, until].some((filter) => filter !== undefined)) {
    throw badArgument('A name, a source or a time narrows all effects. Leave it out when you give keys.');
  }
  if (name !== undefined) checkText('name', name);
}

export async function resolveEffects(session: Session, options: ResolveEffectsOptions): Promise<ChangeReport> {
  checkChoice('outcome', options.outcome, ['done', 'absent']);
  requireReason(options);
  checkSelection(options);
  const result = encodeResult(options);
  const run = new ChangeRun(session, 'effect resolve', options);
  const named = options.keys && (await mapAll([...new Set(options.keys)], (key) => findEffect(session, key)));
  for (const consumer of session.consumers) {
    const own = named?.filter((found) => found.consumer === consumer).map(({ effect }) => effect);
    const effects = own ? [own] : unknownEffects(run, consumer, options);
    await resolveAt(run, consumer, effects, (effect) => record(run, consumer, effect, options.outcome, result));
  }
  return run.finish();
}
