import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import type { Context } from 'aws-lambda';
import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { createLogger } from '../base/logger.js';
import { COUNT, FLAG, type Kind, TEXT } from '../base/option-kinds.js';
import { createSystem, isoTime, MINUTE } from '../base/time.js';
import { type Committer, commitPlanned, planCommit, sendAlone } from '../consumer/commit/commit.js';
import type { Run } from '../consumer/delivery/guard.js';
import { storedNameOfEffect } from '../consumer/effects/key.js';
import type { EffectOutcome } from '../consumer/effects/turn.js';
import { callHandler, type Surroundings } from '../consumer/handler/call.js';
import { LateWork, logLostWork } from '../consumer/handler/late-work.js';
import type { ConsumerCode } from '../consumer/process.js';
import { DEFAULTS } from '../deployment/settings.js';
import { correctionOf } from '../events/correction.js';
import { type Aggregate, type Envelope, parseEnvelope } from '../events/envelope.js';
import { isErased } from '../events/erased.js';
import { storedNameOf } from '../events/subscription.js';
import type { Action } from '../store/dynamo/transaction.js';
import type { Inbox } from '../store/inbox/attention.js';
import { checkEffectUnchanged, effectKey } from '../store/inbox/effects.js';
import type { Increment } from '../store/writes/increments.js';
import type { Write } from '../store/writes/writes.js';
import { checkHash, createObjects } from '../transport/objects.js';
import { seal } from '../writer/drafts.js';
import type { Plan } from '../writer/plan.js';
import { numberChain } from '../writer/versions.js';
import { dryDynamoDb } from './dry-dynamodb.js';
import { StubbedEffects } from './stubbed-effects.js';

/** What stands in for the world outside the handler. */
export interface RunHandlerOptions {
  /**
   * Results by the name of an effect or a job. The `run` of an effect with no stub is really called, and if a stub then goes unused,
   * `runHandler` warns of it. If the two names are nearly the same, it rejects before the call.
   */
  readonly effects?: Readonly<Record<string, unknown>>;
  /**
   * Errors by effect name, as if `run` had thrown them. The effect's `isDefiniteFailure` decides whether the handler
   * gets the error or the outcome is unknown. By default, none.
   */
  readonly failedEffects?: Readonly<Record<string, unknown>>;
  /** The names of effects whose outcome is unknown, as after a lost answer. By default, none. */
  readonly unknownEffects?: readonly string[];
  /** The names of jobs that run out of time. By default, none. */
  readonly timedOutJobs?: readonly string[];
  /** What `tx.readArtifact` finds, by URI. Its hash is checked. By default, it finds nothing. */
  readonly artifacts?: Readonly<Record<string, string | Uint8Array>>;
  /** The value of `tx.attempt`. By default 1. */
  readonly attempt?: number;
  /** Run it as history from a backfill. By default it is live. */
  readonly backfill?: boolean;
  /** Give it the event as an erasure leaves it, without its `personal` fields. By default it is whole. */
  readonly redacted?: boolean;
  /** Let history or a correction run effects, as `--allow-effects` does. Default: false. */
  readonly allowEffects?: boolean;
  /** Let history or a correction emit and cancel events, as `--allow-emits` does. Default: false. */
  readonly allowEmits?: boolean;
}

const BY_NAME: Kind = [isRecord, 'an object by name'];
const NAMES: Kind = [(value) => Array.isArray(value) && value.every(TEXT[0]), 'an array of names'];
const isContent = (value: unknown): boolean => typeof value === 'string' || ArrayBuffer.isView(value);

export const RUN_OPTIONS: Record<keyof RunHandlerOptions, Kind> = {
  effects: BY_NAME,
  failedEffects: BY_NAME,
  unknownEffects: NAMES,
  timedOutJobs: NAMES,
  artifacts: [(value) => isRecord(value) && Object.values(value).every(isContent), 'an object of text or bytes by URI'],
  attempt: COUNT,
  backfill: FLAG,
  redacted: FLAG,
  allowEffects: FLAG,
  allowEmits: FLAG,
};

/** What a handler would commit. */
export interface HandlerRun {
  /** As the handler passed them. */
  readonly writes: readonly Write[];
  /** The calls of `tx.increment`, as the handler made them. */
  readonly increments: readonly Increment[];
  /** As they would be published. `'next'` counts from 1. */
  readonly events: readonly Envelope[];
  /** Each recurring schedule that it sets, with its event and its first time, or ends, with neither. */
  readonly schedules: readonly {
    readonly key: readonly string[];
    readonly event?: Envelope;
    readonly nextAt?: string;
  }[];
  /** The ids given to `tx.cancel`. */
  readonly cancelled: readonly string[];
  /** Each call of `tx.effect` or `tx.job`, with the idempotency key that the provider would get. */
  readonly effects: readonly { readonly name: string; readonly key: string }[];
  /** True if a middleware called `tx.skip()`, and otherwise absent. */
  readonly skipped?: true;
}

const INBOX = 'dynamodb-outbox.inbox';
const OUTBOX = 'dynamodb-outbox.outbox';
const LOOP_TURNS = 3;

export function envelopesOf(plan: Plan): Envelope[] {
  const numbered = new Map<number, Aggregate>();
  for (const chain of plan.chains) numberChain(chain, plan.drafts, numbered);
  return plan.drafts.map((draft, index) => parseEnvelope(seal(draft, numbered.get(index)).json));
}

/** Gives work that a handler left running a chance to show itself. A test's fake timers could stop any timer. */
async function letLoopTurn(): Promise<void> {
  for (let turn = 0; turn < LOOP_TURNS; turn++) {
    const { port1, port2 } = new MessageChannel();
    port2.close();
    await once(
      port1.on('message', () => {}),
      'close',
    );
  }
}

/** The JSON of the payload that a test gave. */
export function payloadOf(envelope: Envelope): string {
  if (isErased(envelope)) throw new OutboxError('INVALID_ARGUMENT', 'An erased event reaches no handler.');
  if (envelope.dataRef) throw new OutboxError('INVALID_ARGUMENT', 'A test reads no dataRef. Put the payload in data.');
  return JSON.stringify(envelope.data);
}

/** What a deployed consumer commits with, where nothing is stored and the time is always `now`. */
function dryWorld({ subscription, client, maxHops }: ConsumerCode, now: number): { consumer: Committer; inbox: Inbox } {
  const system = createSystem({ now: () => now });
  const link = { client: dryDynamoDb(client, [INBOX, OUTBOX]), own: true, timeoutMs: MINUTE, system };
  const outbox = () => ({ ...DEFAULTS, tableName: OUTBOX });
  return {
    consumer: { system, maxHops, outbox, settings: DEFAULTS, objects: createObjects({}, system) },
    inbox: { name: INBOX, subscription: storedNameOf(subscription), link, deadline: { at: now + MINUTE } },
  };
}

/** Runs a handler once, as its guard would have it run, and takes what it staged through the consumer's own commit. */
export async function rehearse(
  code: ConsumerCode,
  envelope: Envelope,
  options: RunHandlerOptions,
  now: number,
  runIn: (inbox: Inbox) => Run,
): Promise<HandlerRun> {
  const stubs = new StubbedEffects(options);
  const json = payloadOf(envelope);
  const { consumer, inbox } = dryWorld(code, now);
  const effects: { name: string; key: string }[] = [];
  /** A deployed commit has a condition for each effect that failed definitely. */
  const absent = new Map<string, Action>();

  async function call(
    name: string,
    given: { readonly storedAs?: string },
    run: (key: string) => Promise<EffectOutcome>,
  ): Promise<EffectOutcome> {
    const key = effectKey(inbox.subscription, storedNameOfEffect(name, given), envelope);
    effects.push({ name, key });
    const outcome = await run(key);
    if ('definiteFailure' in outcome) absent.set(key, checkEffectUnchanged(inbox, { key, fence: key }));
    else absent.delete(key);
    return outcome;
  }

  const around: Surroundings = {
    attempt: options.attempt ?? 1,
    backfill:
      options.backfill || correctionOf(envelope)
        ? {
            until: Infinity,
            effects: options.allowEffects === true,
            emits: options.allowEmits === true,
            correction: correctionOf(envelope),
          }
        : undefined,
    signal: new AbortController().signal,
    lambdaContext: {
      functionName: code.subscription.name,
      awsRequestId: 'test',
      getRemainingTimeInMillis: () => 30_000,
    } as Context,
    runEffect: (name, effect) => call(name, effect, (key) => stubs.run(name, key, effect)),
    runJob: (name, job) => call(name, job, (key) => stubs.runJob(name, key, job, now)),
    async readArtifact(ref) {
      const given = options.artifacts?.[ref.uri];
      if (given === undefined)
        throw new OutboxError('NOT_FOUND', `Give runHandler ${ref.uri} in its artifacts option.`);
      const content = Buffer.from(given);
      checkHash(content, ref);
      return content;
    },
    memory: () => ({
      subscription: inbox.subscription,
      correction: correctionOf(envelope),
      now,
      endsAt: inbox.deadline.at,
      retentionSeconds: DEFAULTS.markerRetentionSeconds,
      forgettable: false,
    }),
  };

  const delivery = { envelope, admitted: false, attempt: around.attempt };
  const late = new LateWork((error) => logLostWork(createLogger(), code.subscription.name, delivery, error));
  try {
    const run = runIn(inbox);
    const changes = await callHandler(run.routeFor(late), envelope, json, around, late).finally(() =>
      stubs.warnOfUnused(),
    );
    const conditions = [...run.conditions(), ...absent.values()];
    const commit = await planCommit(consumer, inbox, envelope, { changes, how: 'applied', conditions });
    await commitPlanned(consumer, inbox, commit, sendAlone(inbox));
    await letLoopTurn();
    late.check();
    late.end('committed');
    const { writes, increments = [], skipped } = changes;
    const events = envelopesOf(commit.plan);
    const schedules = commit.plan.schedules.map(({ key, content }) => ({
      key,
      ...(content && { event: parseEnvelope(content.event), nextAt: isoTime(content.nextAt) }),
    }));
    const result = {
      writes,
      increments,
      events,
      schedules,
      cancelled: commit.plan.cancel,
      effects,
      ...(skipped && { skipped }),
    };
    // A test that compares the whole run need not list these where there are none.
    return Object.defineProperties(result, {
      increments: { enumerable: increments.length > 0 },
      schedules: { enumerable: schedules.length > 0 },
    });
  } catch (error) {
    late.end('dropped');
    throw error;
  }
}
