import { OutboxError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import {
  CLIENT,
  CLIENT_CONFIG,
  COUNT,
  checkOptions,
  FLAG,
  FUNCTION,
  type Kind,
  TEXT,
  withMembers,
  withMethods,
} from '../base/option-kinds.js';
import type { AwsClient, ClientConfig } from '../base/requests.js';
import type { Clock } from '../base/time.js';
import { DEFAULTS, readSettings, WRITER_VARIABLE, type WriterSettings } from '../deployment/settings.js';
import type { NewEvent } from '../events/definition.js';
import type { TraceContext } from '../events/envelope.js';

/** How a writer or a consumer reaches AWS. */
export interface ClientOptions {
  /**
   * A `DynamoDBClient`, or a `DynamoDBDocumentClient`, whose marshalling options then apply to your writes.
   * By default the package makes its own.
   */
  readonly client?: AwsClient;
  /** For large payloads and artifacts. By default the package makes its own, on first use. */
  readonly s3Client?: AwsClient;
  /** For the clients that are not given. By default they follow the environment. */
  readonly clientConfig?: ClientConfig;
  /** How long one DynamoDB request may take. By default 3,000. */
  readonly requestTimeoutMs?: number;
  /** Stands in for the system's clock in a test. */
  readonly clock?: Partial<Clock>;
}

export const CLIENT_OPTIONS: Record<keyof ClientOptions, Kind> = {
  client: CLIENT,
  s3Client: CLIENT,
  clientConfig: CLIENT_CONFIG,
  requestTimeoutMs: COUNT,
  clock: /* @__PURE__ */ withMembers('an object with the functions now and sleep', { now: FUNCTION, sleep: FUNCTION }),
};

/** What `grantWrite` sets in the environment is the default for `tableName` and the six options after it. */
export interface OutboxOptions extends ClientOptions {
  /** The id of the `Outbox` construct, for a function that may write to several. By default, the only one. */
  readonly name?: string;
  /** The outbox's table. By default, the one that `grantWrite` named. */
  readonly tableName?: string;
  /** Where large payloads go. By default the construct's; with none, an event must fit in an item. */
  readonly payloadBucket?: string;
  /** A payload above this size goes to the bucket. By default the construct's, or 65,536. */
  readonly payloadThresholdBytes?: number;
  /** Stores an envelope compressed when that saves a write unit. By default the construct's, or true. */
  readonly compress?: boolean;
  /** How long a new event is left to the stream before a sweep may take it. By default the construct's. */
  readonly leaseSeconds?: number;
  /** How long a cancelled event is kept. By default the construct's. */
  readonly eventRetentionSeconds?: number;
  /** How long an idempotency key is remembered. By default the construct's. */
  readonly receiptRetentionSeconds?: number;
  /** How long a commit may take, retries included. By default 10,000. */
  readonly timeoutMs?: number;
  /** Gives the trace context of a commit. By default, the X-Ray header of the Lambda invocation. */
  readonly trace?: () => TraceContext | undefined;
  /** Is told of work that a `transact` function left running past its commit. By default, `console`. */
  readonly logger?: Pick<Logger, 'error'>;
}

type Count = 'payloadThresholdBytes' | 'leaseSeconds' | 'eventRetentionSeconds' | 'receiptRetentionSeconds';

export function checkOutboxOptions(options: OutboxOptions, owner = 'createOutbox'): void {
  const kinds: Record<keyof OutboxOptions, Kind> = {
    name: TEXT,
    tableName: TEXT,
    payloadBucket: TEXT,
    compress: FLAG,
    payloadThresholdBytes: COUNT,
    leaseSeconds: COUNT,
    eventRetentionSeconds: COUNT,
    receiptRetentionSeconds: COUNT,
    timeoutMs: COUNT,
    trace: FUNCTION,
    logger: withMethods('an object with the function error', 'error'),
    ...CLIENT_OPTIONS,
  };
  checkOptions(options, kinds, owner, 'INVALID_CONFIG');
}

export function writerSettings(options: OutboxOptions): WriterSettings {
  const granted = readSettings<WriterSettings[]>(WRITER_VARIABLE) ?? [];
  const matching = granted.filter(
    ({ name, tableName }) => (options.name ?? name) === name && (options.tableName ?? tableName) === tableName,
  );
  const deployed = matching.length === 1 ? matching[0] : undefined;
  const tableName = options.tableName ?? deployed?.tableName;
  if (!tableName) {
    const fix =
      granted.length === 0
        ? 'Call outbox.grantWrite() on this function in the stack, or give its Consumer the `outbox` prop, or pass { tableName }.'
        : `Pass { tableName }, or as { name } one of ${granted.map(({ name }) => name).join(', ')}.`;
    throw new OutboxError('INVALID_CONFIG', `It is not clear which outbox to write to. ${fix}`);
  }
  const count = (name: Count): number => options[name] ?? deployed?.[name] ?? DEFAULTS[name];
  return {
    tableName,
    monitoring: deployed?.monitoring,
    tableOrigin: deployed?.tableOrigin,
    payloadBucket: options.payloadBucket ?? deployed?.payloadBucket,
    payloadThresholdBytes: count('payloadThresholdBytes'),
    compress: options.compress ?? (deployed ? deployed.compress === true : true),
    leaseSeconds: count('leaseSeconds'),
    eventRetentionSeconds: count('eventRetentionSeconds'),
    receiptRetentionSeconds: count('receiptRetentionSeconds'),
  };
}

/** Where a tracer's `trace` function keeps the one that gives each event a context of its own. */
export const TRACE_EVENT = Symbol.for('dynamodb-outbox.trace-event');

export function traceEach(events: readonly NewEvent[], trace: object): readonly NewEvent[] {
  const traceEvent = (trace as { [TRACE_EVENT]?: (event: NewEvent) => NewEvent })[TRACE_EVENT];
  return traceEvent && Array.isArray(events) ? events.map(traceEvent) : events;
}

/** Without `Lineage`, which counts invocations for Lambda's loop detection and says nothing about the trace. */
export function lambdaTrace(): TraceContext | undefined {
  const xray = process.env._X_AMZN_TRACE_ID?.replace(/;Lineage=[^;]*/, '');
  return xray ? { xray } : undefined;
}
