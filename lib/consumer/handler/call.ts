import type { Context } from 'aws-lambda';
import { isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { timedOut } from '../../base/time.js';
import type { EventDefinition, EventOf } from '../../events/definition.js';
import type { ArtifactRef, Envelope } from '../../events/envelope.js';
import type { BackfillMark } from '../../events/message.js';
import { decodePayload } from '../../events/payload.js';
import { snapshot } from '../../events/snapshot.js';
import { type Changes, createStaging } from '../../writer/staging.js';
import { checkEffect, checkJob, claimName } from '../effects/checks.js';
import { inside } from '../effects/inside.js';
import { type AsJson, decodeResult } from '../effects/result.js';
import type { EffectOutcome } from '../effects/turn.js';
import { DeliveryError, isDeferral, setbackOf } from '../failure/setback.js';
import { checkMayEmit, checkMayRunEffect } from './backfill.js';
import { CallSites, withCallSite } from './call-sites.js';
import { HANDLER_RUN, type HandlerRun, type Memory } from './handler-run.js';
import type { Effect, HandlerTransaction, Job, Route } from './handlers.js';
import type { LateWork } from './late-work.js';
import { SKIPPED } from './middleware.js';
import { withoutPayload } from './redaction.js';
import { never, TxCalls } from './tx-calls.js';

/** What a handler's `tx` reaches beyond its staging: AWS in a Lambda, and the test's own data under `runHandler`. */
export interface Surroundings {
  readonly attempt: number;
  readonly backfill: BackfillMark | undefined;
  readonly signal: AbortSignal;
  readonly lambdaContext: Context;
  runEffect(name: string, effect: Effect<unknown>): Promise<EffectOutcome>;
  runJob(name: string, job: Job<unknown, unknown>): Promise<EffectOutcome>;
  readArtifact(ref: ArtifactRef): Promise<Buffer>;
  memory(): Memory;
}

/** What one run staged. */
export interface Staged extends Changes {
  /** A middleware called `tx.skip()`. */
  readonly skipped: boolean;
  readonly sites: CallSites;
}

/** Made for each run, so that a handler that changes its event cannot change a later run's, or the stored one. */
export async function eventOf(route: Route, envelope: Envelope, json: string): Promise<EventOf<EventDefinition>> {
  const { data: _data, dataRef: _dataRef, erasedPayload: _erasedPayload, ...header } = envelope;
  const payload: unknown = JSON.parse(json);
  // A schema's default, or an upcast's constant, is one object for every event.
  const data = snapshot(await decodePayload(route.versions, payload));
  const schemaVersion = route.versions.at(-1)?.schemaVersion as number;
  const aggregate = header.aggregate && { aggregate: { ...header.aggregate } };
  const metadata = isRecord(header.metadata) && { metadata: { ...header.metadata } };
  return Object.assign(header, aggregate, metadata, { schemaVersion, data });
}

function stagedInside(method: string, name: string): OutboxError {
  const message = `tx.${method} was called inside ${name}, which a later delivery skips. Return what you need, and use tx afterwards.`;
  return new OutboxError('INVALID_ARGUMENT', message);
}

/** A failure before a wait, and a short wait before a long one. */
function mostPressing(errors: readonly unknown[]): unknown {
  const waitOf = (error: unknown): number => {
    const setback = setbackOf(error);
    return isDeferral(setback) ? (setback.kind === 'asked' && setback.afterSeconds) || 0 : -1;
  };
  return errors.reduce((most, error) => (waitOf(error) < waitOf(most) ? error : most));
}

/** Runs a handler once on the payload `json`, and returns what it staged. What it does after that goes to `late`. */
export async function callHandler(
  route: Route,
  envelope: Envelope,
  json: string,
  around: Surroundings,
  late: LateWork,
): Promise<Staged> {
  const event = await eventOf(route, envelope, json);

  const sites = new CallSites();
  // Permanent, since a retry could win the race to the commit, and so lose the work.
  const refuse = (error: OutboxError): void =>
    late.add(withCallSite(DeliveryError.from(error, { kind: 'permanent' }), sites.current));
  // It does not throw, which would leave the effect's outcome unknown.
  const staging = createStaging(refuse, (method) => {
    const call = inside.getStore();
    if (call?.owner === late) refuse(stagedInside(method, call.name));
  });
  const calls = new TxCalls((error) => late.add(error));
  const names = new Set<string>();
  const unsettled: unknown[] = [];
  let explained: Map<unknown, OutboxError> | undefined;

  async function resultOf(name: string, storedName: string, run: () => Promise<EffectOutcome>): Promise<unknown> {
    // The handler may have taken that error for a refusal, and be trying another card.
    if (unsettled.length > 0) throw unsettled[0];
    const site = sites.current;
    let outcome: EffectOutcome;
    try {
      checkMayRunEffect(around.backfill, name);
      outcome = await inside.run({ owner: late, name, nested: inside.getStore()?.owner === late }, run);
      if (!('definiteFailure' in outcome)) return decodeResult(name, outcome.json);
    } catch (error) {
      unsettled.push(withCallSite(error, site));
      throw error;
    }
    names.delete(storedName);
    if (outcome.ifUncaught) explained = new Map(explained).set(outcome.definiteFailure, outcome.ifUncaught);
    throw outcome.definiteFailure;
  }

  const methods: Omit<HandlerTransaction, 'attempt' | 'backfill' | 'signal' | 'lambdaContext'> = {
    readArtifact: (ref) =>
      staging.checkOpen('readArtifact') ? calls.watch('tx.readArtifact', around.readArtifact(ref)) : never(),
    effect<Result>(name: string, effect: Effect<Result>): Promise<Result> {
      if (!staging.checkOpen('effect')) return never();
      checkEffect(name, effect);
      const result = resultOf(name, claimName(name, effect, names), () => around.runEffect(name, effect));
      return calls.watch(`The effect ${name}`, result as Promise<Result>);
    },
    job<Id, Result>(name: string, given: Job<Id, Result>): Promise<AsJson<Result>> {
      const job = given as Job<unknown, unknown>;
      if (!staging.checkOpen('job')) return never();
      checkJob(name, job);
      const result = resultOf(name, claimName(name, job, names), () => around.runJob(name, job));
      return calls.watch(`The job ${name}`, result as Promise<AsJson<Result>>);
    },
    // Last, since V8 is slow to add members to an object that began as a spread.
    ...staging.tx,
  };
  const tx: HandlerTransaction & { [HANDLER_RUN]: HandlerRun } = {
    [HANDLER_RUN]: { envelope, around, staging, late, calls, unsettled },
    attempt: around.attempt,
    backfill: around.backfill !== undefined,
    signal: around.signal,
    lambdaContext: around.lambdaContext,
    ...sites.watch(methods),
  };

  let thrown: { error: unknown } | undefined;
  let skipped = false;
  try {
    skipped = (await route.handler(event, tx)) === SKIPPED;
  } catch (error) {
    thrown = { error };
  }
  const changes = staging.close();
  const missed = await calls.finish();
  // An unsettled effect fails the delivery even if the handler caught its error: to commit would be to guess.
  if (unsettled.length > 0) throw withoutPayload(mostPressing(unsettled), json);
  if (thrown) throw explained?.get(thrown.error) ?? withoutPayload(thrown.error, json);
  // A handler that stopped on the signal has done only part of its work. A timer can fire before its time.
  if (around.signal.aborted) throw timedOut('The handler');
  if (missed) late.add(missed);
  late.check();
  checkMayEmit(around.backfill, changes);
  return { skipped, sites, ...changes };
}
