import { overLimit } from '../../base/checks.js';
import type { Envelope, EventContext } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { inheritableOf } from '../../events/metadata.js';
import { inheritedTrace } from '../../events/trace.js';
import { type Action, runTransaction, type TransactionResult } from '../../store/dynamo/transaction.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { type MarkerOutcome, putMarker } from '../../store/inbox/markers.js';
import { replacementOf } from '../../store/inbox/tombstones.js';
import { translationOf } from '../../store/writes/writes.js';
import { commitPlan } from '../../writer/commit.js';
import { type Plan, planChanges } from '../../writer/plan.js';
import type { Changes } from '../../writer/staging.js';
import { erasedMeanwhile } from '../delivery/erasure.js';
import { type Done, done, OVERTAKEN, type Overtaken } from '../delivery/outcome.js';
import type { Consumer } from '../process.js';
import { COMMIT_ATTEMPTS } from './batch-commits.js';

/** Far beyond any process that never waits, and some hours of a loop. */
const MAX_SAGA_STEPS = 10_000;
const NOTHING: Changes = { writes: [], events: [], cancel: [] };

export interface Committer extends Pick<Consumer, 'objects' | 'outbox' | 'system' | 'maxHops'> {
  readonly settings: Pick<Consumer['settings'], 'markerRetentionSeconds'>;
}

/** All that commits with an event's marker. */
export interface Commit {
  readonly changes: Changes & { readonly skipped?: boolean };
  /** What the marker says. */
  readonly how: Exclude<MarkerOutcome, 'discarded'>;
  /** The guard's. If one fails, the commit was overtaken. */
  readonly conditions: readonly Action[];
}

/** A commit that has passed every check that needs no request. */
export interface PlannedCommit extends Omit<Commit, 'changes'> {
  readonly envelope: Envelope;
  readonly plan: Plan;
  /** It is `passed` for a reason other than its type. */
  readonly skipped: boolean;
}

/** Sends a transaction that starts with the marker, and that writes to the table `outbox` if there is one. */
export type Send = (actions: readonly Action[], outbox: string | undefined) => Promise<TransactionResult>;

/** From the event alone, never from the invocation: one batch holds events of many traces. */
function inheritedFrom(envelope: Envelope): EventContext {
  const { eventId, workflowId, correlationId, metadata, hops = 0, sagaSteps } = envelope;
  const trace = inheritedTrace(envelope);
  return {
    workflowId,
    correlationId,
    causationId: eventId,
    hops: hops + 1,
    sagaSteps,
    trace,
    metadata: inheritableOf(metadata),
  };
}

/** Lambda's own loop detection does not see a loop that runs through DynamoDB. */
function checkHops({ drafts }: Plan, maxHops: number): void {
  for (const [index, { header }] of drafts.entries()) {
    const { sagaSteps = 0 } = header;
    if (sagaSteps > MAX_SAGA_STEPS) {
      const fix = 'Break the feedback loop, or have the saga wait for a timeout.';
      throw overLimit(`events[${index}]`, sagaSteps, MAX_SAGA_STEPS, 'steps of sagas behind it', fix);
    }
    if ((header.hops ?? 0) <= maxHops) continue;
    const fix = 'Break the feedback loop, schedule the event, or raise maxHops.';
    throw overLimit(`events[${index}]`, header.hops ?? 0, maxHops, 'hops', fix);
  }
}

/** Checks what a handler staged. `runHandler` and `runSaga` come through here too, and so refuse the same. */
export async function planCommit(
  { outbox, system, maxHops }: Committer,
  inbox: Inbox,
  envelope: Envelope,
  { changes, how, conditions }: Commit,
): Promise<PlannedCommit> {
  const writer = changes.events.length > 0 ? outbox() : undefined;
  const plan = await planChanges(changes, {
    now: system.now(),
    inherited: inheritedFrom(envelope),
    payloadBucket: writer?.payloadBucket,
    payloadThresholdBytes: writer?.payloadThresholdBytes,
    marshallOptions: translationOf(inbox.link.client).marshallOptions,
    ownActions: 1 + conditions.length,
  });
  checkHops(plan, maxHops);
  return { envelope, plan, how, conditions, skipped: how === 'passed' && (changes.skipped || isErased(envelope)) };
}

/** Commits it with the event's marker. */
export async function commitPlanned(
  { objects, outbox, settings }: Committer,
  inbox: Inbox,
  { envelope, plan, how, conditions, skipped }: PlannedCommit,
  sendWith: Send,
): Promise<Done | Overtaken> {
  const marker = { outcome: how, at: plan.now, ...(skipped && { skipped }) };
  const first = () => putMarker(inbox, envelope, marker, settings.markerRetentionSeconds);
  const send = (actions: readonly Action[]) =>
    sendWith(actions, plan.drafts.length + plan.schedules.length > 0 ? outbox().tableName : undefined);
  const outcome = await commitPlan({ connection: inbox, objects, outbox, send }, plan, {
    first,
    others: conditions,
  });
  if (outcome.status === 'overtaken') return OVERTAKEN;
  if (outcome.status === 'committed') return done(how);
  if (replacementOf(envelope, outcome.item)) throw erasedMeanwhile();
  return done('duplicate');
}

/** For a commit that takes no turn with the others of its batch. */
export function sendAlone(inbox: Inbox): Send {
  return (actions) => runTransaction(inbox, actions, { guarded: true, maxAttempts: COMMIT_ATTEMPTS });
}

/** Marks an event as dealt with, with nothing of a handler's. */
export async function commitMark(
  consumer: Committer,
  inbox: Inbox,
  envelope: Envelope,
  { how, conditions }: Omit<Commit, 'changes'>,
): Promise<Done | Overtaken> {
  const commit = await planCommit(consumer, inbox, envelope, { changes: NOTHING, how, conditions });
  return commitPlanned(consumer, inbox, commit, sendAlone(inbox));
}
