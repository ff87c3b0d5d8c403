import { overLimit } from '../base/checks.js';
import { LIMITS } from '../events/limits.js';
import { type EffectItem, isRunning, parseResult, readEffect, replaceEffect } from '../store/effects.js';
import type { ChangeAdvice } from './advice.js';
import { badArgument, checkChoice, checkText } from './arguments.js';
import { ChangeRun, requireReason } from './change-run.js';
import { deliveryOf } from './deliveries.js';
import { describeEffect, timeOf } from './describe.js';
import { advisedError } from './errors.js';
import type { ResolveEffectOptions } from './options.js';
import { RETRY_PLAN, redriveAt } from './redrive.js';
import type { ChangeReport, EffectRecord } from './results.js';
import { Chosen } from './selection.js';
import type { Consumer, Session } from './session.js';

async function findEffect({ consumers }: Session, key: string): Promise<{ consumer: Consumer; effect: EffectItem }> {
  checkText('key', key);
  const read = await Promise.all(consumers.map(({ inbox }) => readEffect(inbox, key)));
  const [found, other] = consumers.flatMap((consumer, index) => (read[index] ? { consumer, effect: read[index] } : []));
  if (!found) throw advisedError('NOT_FOUND', { code: 'effect-not-found', key });
  if (other) {
    const among = [found.consumer.label, other.consumer.label];
    throw advisedError('INVALID_ARGUMENT', { code: 'key-in-two-subscriptions', among });
  }
  return found;
}

export async function showEffect(session: Session, key: string, withResult = false): Promise<EffectRecord> {
  const { consumer, effect } = await findEffect(session, key);
  const record = describeEffect(consumer, { key, fields: effect });
  return withResult ? { ...record, result: parseResult(effect.result) } : record;
}

function encodeResult({ outcome, result }: ResolveEffectOptions): string | undefined {
  if (result === undefined) return undefined;
  if (outcome === 'absent') throw badArgument('An effect that did not happen has no result.');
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

/** An operator's slip in a result would fail its event for ever, so it can be repaired until the event has used it. */
async function isCorrectable(consumer: Consumer, effect: EffectItem): Promise<boolean> {
  return effect.audit !== undefined && (await deliveryOf(consumer, effect)).state === 'failed';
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
  const refuse = (advice: ChangeAdvice): false => {
    run.note('refused', consumer, key, advice);
    return false;
  };
  if (isRunning(effect, run.session.system.now())) {
    return refuse({ code: 'effect-leased', until: timeOf(effect.leaseUntil) });
  }
  if (effect.status === status && effect.result === result) {
    run.note('unchanged', consumer, key, { code: 'effect-already-recorded', outcome: status });
    return true;
  }
  if (effect.status === 'done' && !(status === 'done' && (await isCorrectable(consumer, effect)))) {
    return refuse({ code: 'effect-final' });
  }
  const change = { status, result, audit: run.stamp };
  const replace = () => replaceEffect(consumer.inbox, effect, change, consumer.markerRetentionSeconds).then(Boolean);
  if (!(await run.write(consumer, replace))) return refuse({ code: 'effect-taken-up' });
  run.note('changed', consumer, key, { code: 'effect-recorded', outcome: status });
  return true;
}

export async function resolveEffect(session: Session, options: ResolveEffectOptions): Promise<ChangeReport> {
  checkChoice('outcome', options.outcome, ['done', 'absent']);
  requireReason(options);
  const result = encodeResult(options);
  const run = new ChangeRun(session, 'effect resolve', options);
  const { consumer, effect } = await findEffect(session, options.key);
  if (await record(run, consumer, effect, options.outcome, result)) {
    const chosen = new Chosen({ ids: [effect.eventId], source: effect.source });
    await chosen.resolve([consumer]);
    await redriveAt(run, consumer, chosen, RETRY_PLAN);
  }
  return run.finish();
}
