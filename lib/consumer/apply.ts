import type { TransactWriteItem } from '@aws-sdk/client-dynamodb';
import { pauseBeforeRetry, within } from '../base/time.js';
import { type Envelope, parseJson } from '../events/envelope.js';
import { LIMITS } from '../events/limits.js';
import { checkEffectUnchanged, type EffectItem } from '../store/effects.js';
import { type MarkerOutcome, outlivesMarker, putMarker, readMarker } from '../store/markers.js';
import { fromItem } from '../store/table.js';
import { commitPlan } from '../writer/commit.js';
import { isConflict } from '../writer/outbox.js';
import { planChanges } from '../writer/plan.js';
import type { Changes } from '../writer/staging.js';
import { translationOf } from '../writer/writes.js';
import type { Batch, Delivery, Outcome } from './batch.js';
import { inProgress, runEffect } from './effects.js';
import { DEAD_LETTER, settleFailure, tooOld } from './failures.js';
import { checkHops, inheritedFrom, invokeHandler, type Surroundings } from './invoke.js';

const HANDLER_RUNS = 5;
/** After this many, SQS's backoff serves better than a Lambda that waits. */
export const COMMIT_ATTEMPTS = 8;
const MAX_ARTIFACT_BYTES = 67_108_864;
const NOTHING: Changes = { writes: [], events: [], cancel: [] };

/** `overtaken` means that the cursor had moved, and nothing was written. */
export type Applied = Outcome | { readonly status: 'overtaken' };

async function commitChanges(
  batch: Batch,
  envelope: Envelope,
  changes: Changes,
  outcome: Exclude<MarkerOutcome, 'discarded'>,
  others: readonly TransactWriteItem[],
): Promise<Applied> {
  const { inbox, objects, outbox, system, settings } = batch;
  const writer = changes.events.length > 0 ? outbox() : undefined;
  const plan = await planChanges(changes, {
    now: system.now(),
    inherited: inheritedFrom(envelope),
    payloadBucket: writer?.payloadBucket,
    payloadThresholdBytes: writer?.payloadThresholdBytes,
    marshallOptions: translationOf(inbox.link.client).marshallOptions,
    ownActions: 1 + others.length,
  });
  checkHops(plan, batch.maxHops);
  const first = () => putMarker(inbox, envelope, { outcome, at: plan.now }, settings.markerRetentionSeconds);
  const target = { connection: inbox, objects, outbox, maxAttempts: COMMIT_ATTEMPTS };
  const result = await commitPlan(target, plan, { first, others });
  if (result.status !== 'repeat') return { status: result.status === 'committed' ? outcome : 'overtaken' };
  fromItem(result.item);
  return { status: 'duplicate' };
}

/** Marks an event as dealt with, and runs no handler. */
export function markOnly(
  batch: Batch,
  { envelope }: Delivery,
  outcome: 'passed' | 'stale',
  others: readonly TransactWriteItem[],
): Promise<Applied> {
  return commitChanges(batch, envelope, NOTHING, outcome, others);
}

async function loadPayload({ objects, inbox }: Batch, { data, dataRef }: Envelope): Promise<string> {
  if (!dataRef) return JSON.stringify(data);
  const json = (await objects.read(dataRef, LIMITS.payloadBytes, inbox.deadline)).toString();
  parseJson(json, 'dataRef');
  return json;
}

async function runAndCommit(batch: Batch, delivery: Delivery, others: readonly TransactWriteItem[]): Promise<Applied> {
  const { inbox, system } = batch;
  const { envelope } = delivery;
  const route = batch.route(envelope);
  const json = await loadPayload(batch, envelope);
  const absent = new Map<string, EffectItem>();
  const around: Surroundings = {
    attempt: delivery.attempt,
    signal: batch.signal,
    lambdaContext: batch.lambdaContext,
    async runEffect(name, effect) {
      const outcome = await runEffect(batch, delivery, name, effect);
      if ('absent' in outcome && outcome.absent) absent.set(name, outcome.absent);
      else absent.delete(name);
      return outcome;
    },
    readArtifact: (ref) => batch.objects.read(ref, MAX_ARTIFACT_BYTES, inbox.deadline),
  };
  for (let run = 1; ; run++) {
    const changes = await within(invokeHandler(route, envelope, json, around), inbox.deadline, system, 'The handler');
    // A definite failure frees the effect. A concurrent delivery may have run it since, and this run must not commit that it failed.
    const stillAbsent = [...absent.values()].map((effect) => checkEffectUnchanged(inbox, effect));
    try {
      const applied = await commitChanges(batch, envelope, changes, 'applied', [...others, ...stillAbsent]);
      if (applied.status === 'overtaken' && absent.size > 0) throw inProgress([...absent.keys()].join(', '));
      return applied;
    } catch (error) {
      // The handler decided on a stale read. Another run reads afresh, and may decide otherwise.
      if (!isConflict(error) || run === HANDLER_RUNS) throw error;
      if (!(await pauseBeforeRetry(run, inbox.deadline, system))) throw error;
    }
  }
}

/**
 * Runs the handler and commits what it staged with the marker. `cursorMove` joins the transaction of an ordered
 * event, and since a cursor never expires, such an event is never too old. Never throws.
 */
export async function applyEvent(
  batch: Batch,
  delivery: Delivery,
  cursorMove?: readonly TransactWriteItem[],
): Promise<Applied> {
  const { envelope, attempt, admitted, messageId } = delivery;
  try {
    const old =
      !cursorMove && !admitted && outlivesMarker(envelope, batch.settings.markerRetentionSeconds, batch.system.now());
    // A first delivery reads nothing.
    const stored = attempt > 1 || old ? await readMarker(batch.inbox, envelope) : undefined;
    if (stored?.kind === 'marker') return { status: 'duplicate' };
    const last = stored?.lastError;
    // This very message is on its way to the DLQ. A redriven one has a new id, and runs the handler.
    if (last?.permanent && last.messageId === messageId && last.attempt < attempt) return DEAD_LETTER;
    if (old) throw tooOld();
    return await runAndCommit(batch, delivery, cursorMove ?? []);
  } catch (error) {
    return settleFailure(batch, delivery, error);
  }
}
