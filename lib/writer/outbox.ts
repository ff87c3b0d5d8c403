import { checkCounts, checkKeys } from '../base/checks.js';
import { isOutboxError, OutboxError } from '../base/errors.js';
import { once } from '../base/once.js';
import { budgetOf, type Connection } from '../base/requests.js';
import { againOrThrow, retry } from '../base/retry.js';
import { createSystem, isoTime, within } from '../base/time.js';
import type { NewEvent } from '../events/definition.js';
import type { Envelope } from '../events/envelope.js';
import { checkTrace } from '../events/fields.js';
import { createDynamoLink, expiry } from '../store/dynamo/table.js';
import { AFTER_REFUSAL, contention, failedRead } from '../store/dynamo/transaction.js';
import { putReceipt, type ReceiptItem, readReceipt, toReceipt } from '../store/outbox/receipts.js';
import type { Increment } from '../store/writes/increments.js';
import { translationOf, type Write } from '../store/writes/writes.js';
import { createObjects } from '../transport/objects.js';
import type { Cancellation } from './cancellations.js';
import { checkOutbox, commitPlan, type Guards } from './commit.js';
import { contentFingerprint, FINGERPRINT_VERSION, requestFingerprint } from './fingerprints.js';
import { encodeResult, type Receipt, receiptKeyOf, replayReceipt } from './idempotency.js';
import { LateUse, reportLostWork } from './late-use.js';
import { checkOutboxOptions, lambdaTrace, type OutboxOptions, traceEach, writerSettings } from './options.js';
import { planChanges } from './plan.js';
import { type ScheduleKey, type Scheduling, scheduleChanges } from './schedules.js';
import { CHANGES, type Changes, createStaging, type WriterTransaction } from './staging.js';

interface CallOptions {
  /** Makes the call safe to repeat. An array scopes it: `[tenantId, key]`. Without it, each call commits anew. */
  readonly idempotencyKey?: string | readonly string[];
  /**
   * What a repeat under the same key must match, such as the HTTP body. Without it, `commit` compares its content,
   * and `transact` trusts the key.
   */
  readonly request?: unknown;
  /** The caller's deadline. Without it, only `timeoutMs` ends the call. */
  readonly signal?: AbortSignal;
}

/** What one transaction holds: at most 100 actions and 4 MB. */
export interface CommitInput<Result = undefined> extends CallOptions {
  /** Changes to your own tables. By default none. */
  readonly writes?: readonly Write[];
  /** Additions to counters on your items. By default none. */
  readonly increments?: readonly Increment[];
  /** Results of a definition's `create`. By default none. */
  readonly events?: readonly NewEvent[];
  /** Scheduled events to withdraw, each as its id or as `{ eventId, ifTooLate }`. By default none. */
  readonly cancel?: readonly (string | Cancellation)[];
  /** Recurring schedules to set or replace. By default none. */
  readonly schedule?: readonly Scheduling[];
  /** The keys of recurring schedules to end. By default none. */
  readonly unschedule?: readonly ScheduleKey[];
  /** A small JSON value that is kept in the receipt, and handed back to a repeat. By default none. */
  readonly result?: Result;
}

/** How `transact` recognises a repeat, and how long it keeps trying. */
export interface TransactOptions extends CallOptions {
  /** How many times the function may run. By default 10. */
  readonly maxAttempts?: number;
}

/** Commits your writes and their events together. `createOutbox` makes it. */
export interface OutboxWriter {
  /**
   * Commits writes and events in one DynamoDB transaction. If it throws an `OutboxError`, nothing was committed,
   * unless the code is `OUTCOME_UNKNOWN`.
   *
   * @example
   * ```ts
   * import { createOutbox, defineEvent } from 'dynamodb-outbox';
   * import { z } from 'zod';
   *
   * const OrderPlaced = defineEvent({
   *   source: 'shop.orders',
   *   type: 'order.placed',
   *   schemaVersion: 1,
   *   schema: z.object({ orderId: z.string() }),
   * });
   *
   * export const receipt = await createOutbox().commit({
   *   idempotencyKey: 'order-1',
   *   writes: [{ Put: { TableName: 'Orders', Item: { pk: 'order#1' } } }],
   *   events: [OrderPlaced.create({ orderId: '1' })],
   * });
   * ```
   */
  commit<Result = undefined>(input: CommitInput<Result>): Promise<Receipt<Result>>;
  /**
   * Runs `decide` and commits what it staged. If a condition or a version conflicts, it runs again, so it must have
   * no effect outside `tx`. It must also await all the work that uses `tx`.
   *
   * @example
   * ```ts
   * import { createOutbox, defineEvent } from 'dynamodb-outbox';
   * import { z } from 'zod';
   *
   * const OrderPlaced = defineEvent({
   *   source: 'shop.orders',
   *   type: 'order.placed',
   *   schemaVersion: 1,
   *   schema: z.object({ orderId: z.string() }),
   * });
   *
   * declare function loadCart(id: string): Promise<{ version: number }>;
   *
   * await createOutbox().transact({ idempotencyKey: 'checkout-1' }, async (tx) => {
   *   const cart = await loadCart('1');
   *   const aggregate = { type: 'cart', id: '1', version: cart.version + 1 };
   *   tx.write({ Put: { TableName: 'Carts', Item: { pk: '1', version: aggregate.version, ordered: true } } });
   *   tx.emit(OrderPlaced.create({ orderId: '1' }, { aggregate }));
   * });
   * ```
   */
  transact<Result>(
    options: TransactOptions,
    decide: (tx: WriterTransaction) => Result | Promise<Result>,
  ): Promise<Receipt<Result>>;
}

/** Lets a consumer read the options of the writer that it is given, from either module format. */
export const WRITER_OPTIONS = Symbol.for('dynamodb-outbox.writer');

const DEFAULT_TIMEOUT_MS = 10_000;
const DEFAULT_MAX_ATTEMPTS = 10;
const CALL_OPTIONS = ['idempotencyKey', 'request', 'signal'];

interface Call {
  readonly connection: Connection;
  readonly receiptKey?: string;
  /** Of `request`, if there is one. */
  readonly fingerprint?: string;
  beforeSend?(): void;
}

export function isConflict(error: unknown): boolean {
  return isOutboxError(error, 'CONDITION_FAILED') || isOutboxError(error, 'VERSION_CONFLICT');
}

/**
 * Makes a writer. Call it once, outside the handler. It reads the settings that `grantWrite` put in the
 * environment at its first commit.
 *
 * @example
 * ```ts
 * import { createOutbox, defineEvent } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * const OrderPlaced = defineEvent({
 *   source: 'shop.orders',
 *   type: 'order.placed',
 *   schemaVersion: 1,
 *   schema: z.object({ orderId: z.string() }),
 * });
 *
 * const outbox = createOutbox();
 *
 * export async function handler({ orderId }: { orderId: string }) {
 *   return outbox.commit({ idempotencyKey: orderId, events: [OrderPlaced.create({ orderId })] });
 * }
 * ```
 */
export function createOutbox(options: OutboxOptions = {}): OutboxWriter {
  checkOutboxOptions(options);
  const { client, clientConfig, timeoutMs = DEFAULT_TIMEOUT_MS, trace: currentTrace = lambdaTrace } = options;
  const system = createSystem(options.clock);
  const outbox = once(() => writerSettings(options));
  const link = once(() => createDynamoLink({ client, clientConfig, timeoutMs: options.requestTimeoutMs }, system));
  const objects = createObjects({ client: options.s3Client, clientConfig }, system);

  function begin({ idempotencyKey, request, signal }: CallOptions): Call {
    if (signal !== undefined && typeof signal?.addEventListener !== 'function') {
      throw new OutboxError('INVALID_ARGUMENT', 'signal must be an AbortSignal, such as AbortSignal.timeout(2000).');
    }
    const receiptKey = idempotencyKey === undefined ? undefined : receiptKeyOf(idempotencyKey);
    const fingerprint = receiptKey && request !== undefined ? requestFingerprint(request) : undefined;
    return {
      connection: { link: link(), deadline: { at: system.now() + timeoutMs, signal } },
      receiptKey,
      fingerprint,
    };
  }

  function findReceipt({ connection, receiptKey }: Call): Promise<ReceiptItem | undefined> {
    if (!receiptKey) return Promise.resolve(undefined);
    return readReceipt({ ...connection, name: outbox().tableName }, receiptKey).catch(failedRead);
  }

  async function commit<Result>(
    call: Call,
    changes: Changes,
    result: Result,
    byContent: boolean,
  ): Promise<Receipt<Result>> {
    const { connection, receiptKey } = call;
    const { tableName, receiptRetentionSeconds, payloadBucket, payloadThresholdBytes } = outbox();
    const trace = currentTrace();
    if (trace) checkTrace(trace, 'trace');
    const traced = { ...changes, events: traceEach(changes.events, currentTrace) };
    const plan = await planChanges(traced, {
      now: system.now(),
      inherited: { trace },
      payloadBucket,
      payloadThresholdBytes,
      marshallOptions: translationOf(client).marshallOptions,
      ownActions: receiptKey ? 1 : 0,
    });
    const identify = (events: readonly Envelope[]) => ({
      eventIds: events.map((event) => event.eventId),
      versions: events.map((event) => event.aggregate?.version ?? null),
    });

    let guards: Guards | undefined;
    let own: Omit<ReceiptItem, 'eventIds' | 'versions'> | undefined;
    if (receiptKey) {
      await checkOutbox(connection, outbox());
      const receipt = {
        pk: receiptKey,
        commitId: system.token(),
        fingerprint:
          call.fingerprint ?? (byContent ? contentFingerprint(plan, changes.events, changes.schedules) : undefined),
        fingerprintVersion: FINGERPRINT_VERSION,
        committedAt: plan.now,
        result: encodeResult(result),
        expiresAt: expiry(plan.now, receiptRetentionSeconds),
      };
      guards = { first: (events) => putReceipt(tableName, { ...receipt, ...identify(events) }) };
      own = receipt;
    }

    const outcome = await commitPlan({ connection, objects, outbox, beforeSend: call.beforeSend }, plan, guards);
    if (outcome.status === 'committed') {
      return { ...identify(outcome.events), committedAt: isoTime(plan.now), duplicate: false, result };
    }
    const stored = (outcome.status === 'repeat' && toReceipt(outcome.item)) || (await findReceipt(call));
    if (!stored) throw contention('the receipt that blocked the commit has since expired');
    return { ...replayReceipt<Result>(stored, own?.fingerprint), duplicate: stored.commitId !== own?.commitId };
  }

  const writer: OutboxWriter = {
    async commit<Result>(input: CommitInput<Result>) {
      checkKeys(input, [...CHANGES, 'schedule', 'unschedule', 'result', ...CALL_OPTIONS], 'commit', 'INVALID_ARGUMENT');
      const { writes = [], increments = [], events = [], cancel = [], schedule = [], unschedule = [] } = input;
      const schedules = scheduleChanges(schedule, unschedule);
      return commit(begin(input), { writes, increments, events, cancel, schedules }, input.result as Result, true);
    },

    async transact<Result>(input: TransactOptions, decide: (tx: WriterTransaction) => Result | Promise<Result>) {
      checkKeys(input, [...CALL_OPTIONS, 'maxAttempts'], 'transact', 'INVALID_ARGUMENT');
      const { maxAttempts = DEFAULT_MAX_ATTEMPTS } = input;
      checkCounts({ maxAttempts }, 'INVALID_ARGUMENT');
      if (typeof decide !== 'function') {
        throw new OutboxError('INVALID_ARGUMENT', 'transact takes its options, and then a function.');
      }
      const call = begin(input);
      const earlier = await findReceipt(call);
      if (earlier) return replayReceipt<Result>(earlier, call.fingerprint);

      const late = new LateUse((error, eventIds) =>
        reportLostWork({ logger: options.logger ?? console, outbox: outbox(), now: system.now() }, error, eventIds),
      );
      return retry<Receipt<Result>>(budgetOf(call.connection, maxAttempts), async () => {
        late.check();
        const staging = createStaging((error) => late.report(error));
        const deciding = Promise.allSettled([(async () => decide(staging.tx))()]);
        const [decision] = await within(deciding, call.connection.deadline, system, 'transact').catch((cause) => {
          staging.close();
          throw contention("time ran out in transact's function", cause);
        });
        if (decision.status === 'rejected') {
          staging.close();
          // A concurrent call may have committed since the first look, and so made the state that `decide` refused.
          const concurrent = await findReceipt(call).catch(() => {
            throw contention('the function threw, and DynamoDB did not say if the key has been used', decision.reason);
          });
          if (concurrent) return replayReceipt<Result>(concurrent, call.fingerprint);
          throw decision.reason;
        }
        try {
          const changes = staging.close();
          return await late.during(changes, (beforeSend) =>
            commit({ ...call, beforeSend }, changes, decision.value as Result, false),
          );
        } catch (error) {
          if (!isConflict(error)) throw error;
          return againOrThrow(error, AFTER_REFUSAL);
        }
      });
    },
  };
  return Object.defineProperty(writer, WRITER_OPTIONS, { value: options });
}
