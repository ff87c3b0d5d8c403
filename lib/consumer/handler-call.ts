import type { Context } from 'aws-lambda';
import { overLimit } from '../base/checks.js';
import type { ArtifactRef, Envelope, EventContext } from '../events/envelope.js';
import { decodePayload } from '../events/payload.js';
import { parseResult } from '../store/effects.js';
import type { Plan } from '../writer/plan.js';
import { type Changes, createStaging } from '../writer/staging.js';
import { checkEffect } from './effect-key.js';
import type { EffectOutcome } from './effects.js';
import type { ConsumerTransaction, Effect, Route } from './handlers.js';
import { withoutPayload } from './redaction.js';

/** What a handler's `tx` reaches beyond its staging: AWS in a Lambda, and the test's own data under `runHandler`. */
export interface Surroundings {
  readonly attempt: number;
  readonly signal: AbortSignal;
  readonly lambdaContext: Context;
  runEffect(name: string, effect: Effect<unknown>): Promise<EffectOutcome>;
  readArtifact(ref: ArtifactRef): Promise<Buffer>;
}

/** Runs a handler once on the payload `json`, and returns what it staged. */
export async function callHandler(
  route: Route,
  envelope: Envelope,
  json: string,
  around: Surroundings,
): Promise<Changes> {
  // Parsed for each run, so that a handler that changes its event cannot change a later run's, or the stored one.
  const { data: _data, dataRef: _dataRef, ...header } = envelope;
  const payload: unknown = JSON.parse(json);
  const data = await decodePayload(route.versions, payload);
  const schemaVersion = route.versions.at(-1)?.schemaVersion as number;
  const event = { ...header, ...(header.aggregate && { aggregate: { ...header.aggregate } }), schemaVersion, data };

  const staging = createStaging();
  const names = new Set<string>();
  const effects: Promise<EffectOutcome>[] = [];
  const tx: ConsumerTransaction = {
    ...staging.tx,
    attempt: around.attempt,
    signal: around.signal,
    lambdaContext: around.lambdaContext,
    readArtifact: around.readArtifact,
    effect<Result>(name: string, effect: Effect<Result>): Promise<Result> {
      staging.checkOpen('effect');
      checkEffect(name, effect, names);
      const running = around.runEffect(name, effect);
      effects.push(running);
      const result = running.then((outcome) => {
        if (!('definiteFailure' in outcome)) return parseResult<Result>(outcome.json);
        names.delete(name);
        throw outcome.definiteFailure;
      });
      // A forgotten `await` must fail this event below, and not crash the process under the whole batch.
      result.catch(() => {});
      return result;
    },
  };

  let thrown: { error: unknown } | undefined;
  try {
    await route.handler(event, tx);
  } catch (error) {
    thrown = { error };
  }
  const changes = staging.close();
  // An unsettled effect fails the delivery even if the handler caught its error: to commit would be to guess.
  for (const effect of await Promise.allSettled(effects)) if (effect.status === 'rejected') throw effect.reason;
  if (thrown) throw withoutPayload(thrown.error, JSON.parse(json));
  return changes;
}

/** From the event alone, never from the invocation: one batch holds events of many traces. */
export function inheritedFrom({ eventId, workflowId, correlationId, trace, hops = 0 }: Envelope): EventContext {
  return { workflowId, correlationId, causationId: eventId, hops: hops + 1, trace };
}

/** Lambda's own loop detection does not see a loop that runs through DynamoDB. */
export function checkHops({ drafts }: Plan, maxHops: number): void {
  for (const [index, { header }] of drafts.entries()) {
    if ((header.hops ?? 0) <= maxHops) continue;
    const fix = 'Break the feedback loop, schedule the event, or raise maxHops.';
    throw overLimit(`events[${index}]`, header.hops ?? 0, maxHops, 'hops', fix);
  }
}
