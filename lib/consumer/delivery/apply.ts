import { isOutboxError, OutboxError } from '../../base/errors.js';
import { againOrThrow, retry } from '../../base/retry.js';
import { type Deadline, within } from '../../base/time.js';
import { type Envelope, parseJson } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { LIMITS } from '../../events/limits.js';
import { type Action, runTransaction } from '../../store/dynamo/transaction.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { jsonOf } from '../../store/inbox/envelopes.js';
import { type MarkerOutcome, mayBeForgotten, putMarker, readMarker } from '../../store/inbox/markers.js';
import { translationOf } from '../../store/writes/writes.js';
import type { Objects } from '../../transport/objects.js';
import { commitPlan } from '../../writer/commit.js';
import { isConflict } from '../../writer/outbox.js';
import { planChanges } from '../../writer/plan.js';
import type { Changes } from '../../writer/staging.js';
import type { Invocation } from '../batch/invocation.js';
import { COMMIT_ATTEMPTS, DeliveryCommits } from '../commit/batch-commits.js';
import { DeliveryEffects } from '../effects/effects.js';
import { withHints } from '../failure/backoff.js';
import { isGivenUp, settleFailure, tooOld } from '../failure/failures.js';
import { callHandler, checkHops, inheritedFrom, type Surroundings } from '../handler/call.js';
import type { Route } from '../handler/handlers.js';
import { LateWork, logLostWork } from '../handler/late-work.js';
import type { Consumer } from '../process.js';
import { DEAD_LETTER, type Delivery, type Outcome } from './delivery.js';

const HANDLER_RUNS = 5;
const MAX_ARTIFACT_BYTES = 67_108_864;
const NOTHING: Changes = { writes: [], events: [], cancel: [] };

/** `overtaken` means that the cursor had moved, or the saga had changed, and nothing was written. */
export type Applied = Outcome | { readonly status: 'overtaken' };

/** The runs of a handler that lead to one commit. */
export interface Runs {
  routeFor(late: LateWork): Route;
  /** What must commit with the run that has just ended. If a condition fails, the result is `overtaken`. */
  actions(): readonly Action[];
}

/** Applies an event whose handler has state in the inbox, as a saga's has. `run` runs the handler and commits. */
export type ApplyWithState = (given: {
  readonly consumer: Consumer;
  readonly invocation: Invocation;
  readonly delivery: Delivery;
  readonly route: Route;
  readonly json: string;
  run(runs: Runs): Promise<Applied>;
}) => Promise<Applied>;

type Committer = Pick<Consumer, 'objects' | 'outbox' | 'system' | 'settings' | 'maxHops'>;

async function commitChanges(
  { objects, outbox, system, settings, maxHops }: Committer,
  inbox: Inbox,
  envelope: Envelope,
  changes: Changes,
  outcome: Exclude<MarkerOutcome, 'discarded'>,
  others: readonly Action[],
  handled?: { readonly late: LateWork; readonly commits: DeliveryCommits },
): Promise<Applied> {
  const writer = changes.events.length > 0 ? outbox() : undefined;
  const plan = await planChanges(changes, {
    now: system.now(),
    inherited: inheritedFrom(envelope),
    payloadBucket: writer?.payloadBucket,
    payloadThresholdBytes: writer?.payloadThresholdBytes,
    marshallOptions: translationOf(inbox.link.client).marshallOptions,
    ownActions: 1 + others.length,
  });
  checkHops(plan, maxHops);
  const first = () => putMarker(inbox, envelope, { outcome, at: plan.now }, settings.markerRetentionSeconds);
  if (writer) handled?.commits.useOutbox(writer.tableName);
  const send = (actions: readonly Action[]) =>
    handled?.commits.send(actions, () => handled.late.check()) ??
    runTransaction(inbox, actions, { guarded: true, maxAttempts: COMMIT_ATTEMPTS });
  const result = await commitPlan({ connection: inbox, objects, outbox, send }, plan, { first, others });
  if (result.status !== 'repeat') return { status: result.status === 'committed' ? outcome : 'overtaken' };
  return { status: 'duplicate' };
}

/** Marks an event as dealt with, and runs no handler. */
export function markOnly(
  consumer: Committer,
  inbox: Inbox,
  { envelope }: Delivery,
  outcome: 'passed' | 'stale',
  others: readonly Action[],
): Promise<Applied> {
  return commitChanges(consumer, inbox, envelope, NOTHING, outcome, others);
}

function nestedTooDeeply(): never {
  throw new OutboxError('LIMIT_EXCEEDED', 'data is nested too deeply to be read. Discard the event.', { path: 'data' });
}

async function loadPayload(objects: Objects, { data, dataRef }: Envelope, deadline: Deadline): Promise<string> {
  if (!dataRef) return jsonOf(data) ?? nestedTooDeeply();
  const json = (await objects.read(dataRef, LIMITS.payloadBytes, deadline)).toString();
  parseJson(json, 'dataRef');
  return json;
}

async function runAndCommit(
  consumer: Consumer,
  invocation: Invocation,
  delivery: Delivery,
  json: string,
  runs: Runs,
): Promise<Applied> {
  const { objects, system, reporting } = consumer;
  const { inbox } = invocation;
  const { envelope } = delivery;
  const effects = new DeliveryEffects(consumer, invocation, delivery);
  const around: Surroundings = {
    attempt: delivery.attempt,
    backfill: delivery.backfill,
    signal: invocation.time.signal,
    lambdaContext: invocation.lambdaContext,
    runEffect: (name, effect) => effects.run(name, effect),
    readArtifact: (ref) => objects.read(ref, MAX_ARTIFACT_BYTES, inbox.deadline),
  };
  const reportLoss = (error: OutboxError): void => {
    logLostWork(reporting.logger, inbox.subscription, delivery, error);
    // At once, since the invocation may be over.
    reporting.emitMetrics({ LostWork: 1 });
    reporting.onError(error, envelope);
  };

  const commits = new DeliveryCommits(invocation.commits);

  return retry<Applied>({ deadline: inbox.deadline, system, maxAttempts: HANDLER_RUNS }, async () => {
    const late = new LateWork(reportLoss);
    const running = callHandler(runs.routeFor(late), envelope, json, around, late);
    const changes = await within(running, inbox.deadline, system, 'The handler').catch((error) => {
      late.end('dropped');
      throw error;
    });
    const outcome = changes.skipped ? 'passed' : 'applied';
    let applied: Applied;
    try {
      applied = await commitChanges(
        consumer,
        inbox,
        envelope,
        changes,
        outcome,
        [...runs.actions(), ...effects.guards()],
        { late, commits },
      );
    } catch (error) {
      late.end(isOutboxError(error, 'OUTCOME_UNKNOWN') ? 'committed' : 'dropped');
      late.check();
      // The handler decided on a stale read. Another run reads afresh, and may decide otherwise.
      if (isConflict(error)) return againOrThrow(withHints(error as OutboxError, { contended: commits.lostRace }));
      throw error;
    }
    late.end(applied.status === outcome ? 'committed' : 'dropped');
    if (applied.status === 'overtaken') {
      late.check();
      effects.checkNotOvertaken();
    }
    return applied;
  }).finally(() => commits.end());
}

/**
 * Runs the handler and commits what it staged with the marker. `cursorMove` joins the transaction of an ordered
 * event, and since a cursor never expires, such an event is never too old. Never throws.
 */
export async function applyEvent(
  consumer: Consumer,
  invocation: Invocation,
  delivery: Delivery,
  cursorMove?: readonly Action[],
): Promise<Applied> {
  const { envelope, attempt, admitted } = delivery;
  try {
    if (isErased(envelope)) return await markOnly(consumer, invocation.inbox, delivery, 'passed', cursorMove ?? []);
    const old =
      !cursorMove &&
      !admitted &&
      mayBeForgotten(delivery, consumer.settings.markerRetentionSeconds, consumer.system.now());
    // A first delivery reads nothing.
    const stored = attempt > 1 || old ? await readMarker(invocation.inbox, envelope) : undefined;
    if (stored?.kind === 'marker') return { status: 'duplicate' };
    if (isGivenUp(stored, delivery)) return DEAD_LETTER;
    if (old) throw tooOld();
    const apply = async (): Promise<Applied> => {
      const route = consumer.route(envelope);
      const json = await loadPayload(consumer.objects, envelope, invocation.inbox.deadline);
      const run = (runs: Runs) => runAndCommit(consumer, invocation, delivery, json, runs);
      if (consumer.withState) return consumer.withState({ consumer, invocation, delivery, route, json, run });
      return run({ routeFor: () => route, actions: () => cursorMove ?? [] });
    };
    return await (consumer.observe?.(consumer.subscription.name, delivery, apply) ?? apply());
  } catch (error) {
    return settleFailure(consumer, invocation, delivery, error);
  }
}
