import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import { CLIENT, COUNT, checkOptions, FUNCTION, type Kind, TEXT, withMethods } from '../base/option-kinds.js';
import type { AwsClient } from '../base/requests.js';
import { CONSUMER_VARIABLE, type ConsumerSettings, DEFAULTS, readSettings } from '../deployment/settings.js';
import type { Envelope } from '../events/envelope.js';
import { CLIENT_OPTIONS, type ClientOptions, checkOutboxOptions, type OutboxOptions } from '../writer/options.js';
import { type OutboxWriter, WRITER_OPTIONS } from '../writer/outbox.js';
import { LONGEST_BACKOFF_SECONDS } from './failure/backoff.js';
import type { Middleware } from './handler/middleware.js';

/** The options of `createConsumer`. A function that a `Consumer` construct deploys needs none. */
export interface ConsumerOptions extends ClientOptions {
  /** The inbox's table. By default, the one that the `Consumer` construct was given. */
  readonly inboxTableName?: string;
  /** How long an applied event is remembered, and never less than 2 hours. By default the `Inbox` construct's, or 45 days. */
  readonly markerRetentionSeconds?: number;
  /** The consumer's own queue. By default the construct's, or the one that the records came from. */
  readonly queueUrl?: string;
  /** The queue's, so that the last delivery takes no backoff. By default the construct's, and otherwise unknown. */
  readonly maxReceiveCount?: number;
  /** Where `tx.emit` writes: a result of `createOutbox`, or its options. By default, the construct's `outbox`. */
  readonly outbox?: OutboxWriter | OutboxOptions;
  /** Sets backoffs and sends held events on. By default, a client made from `clientConfig`. */
  readonly sqsClient?: AwsClient;
  /** Gets a line for each failure, and a debug line for each handled event. By default, a Powertools logger. */
  readonly logger?: Logger;
  /** Gets each error in full, which the logs leave out because it may quote the payload. By default, nothing does. */
  readonly onError?: (error: unknown, envelope: Envelope) => void;
  /**
   * Chooses what is logged and stored of an error that a handler, a middleware or an effect threw, up to 250
   * characters. Without it, or if it returns nothing, that is only the error's class: a message may quote the payload.
   */
  readonly describeError?: (error: unknown) => string | undefined;
  /** Functions that wrap each run of a handler, the first outermost. By default, none. */
  readonly middleware?: readonly Middleware[];
  /** How many events, or aggregates if ordered, are handled at once. By default 100. */
  readonly concurrency?: number;
  /** The longest chain of events that cause one another with no scheduled delay. By default 25. */
  readonly maxHops?: number;
  /** The wait after a first failure, which doubles with each delivery. By default 5. */
  readonly backoffSeconds?: number;
  /** The longest wait between two deliveries, up to 42,000. By default 900. */
  readonly maxBackoffSeconds?: number;
}

/** An event counts as too old an hour before its marker expires, so a shorter time would refuse fresh ones. */
const SHORTEST_RETENTION_SECONDS = 7200;
const DEFAULT_RETRY_SECONDS = 86_400;

export function checkConsumerOptions(options: ConsumerOptions, owner = 'createConsumer'): void {
  const kinds: Record<keyof ConsumerOptions | 'reprocess', Kind> = {
    reprocess:
      owner === 'createSaga'
        ? [() => false, "left out, since a saga's steps cannot be taken again"]
        : [isRecord, 'an object of handlers by the name of their correction'],
    inboxTableName: TEXT,
    queueUrl: [(value) => typeof value === 'string' && !value.startsWith('arn:'), "the queue's URL"],
    outbox: [isRecord, 'a result of createOutbox, or its options'],
    sqsClient: CLIENT,
    logger: withMethods('an object with the functions debug, warn and error', 'debug', 'warn', 'error'),
    onError: FUNCTION,
    describeError: [FUNCTION[0], 'a function from an error to a string'],
    middleware: [
      (value) => Array.isArray(value) && [...value].every(FUNCTION[0]),
      'an array of functions that take (event, tx, next)',
    ],
    markerRetentionSeconds: COUNT,
    concurrency: COUNT,
    maxHops: COUNT,
    backoffSeconds: COUNT,
    maxBackoffSeconds: COUNT,
    maxReceiveCount: COUNT,
    ...CLIENT_OPTIONS,
  };
  checkOptions(options, kinds, owner, 'INVALID_CONFIG');
  if (options.outbox) checkOutboxOptions(outboxOptionsOf(options) as OutboxOptions, `The outbox of ${owner}`);
  if ((options.maxBackoffSeconds ?? 0) > LONGEST_BACKOFF_SECONDS) {
    throw new OutboxError(
      'INVALID_CONFIG',
      `maxBackoffSeconds must be at most ${LONGEST_BACKOFF_SECONDS}, which is all that SQS allows.`,
    );
  }
}

export interface Settings extends ConsumerSettings {
  /** A monitor sends this inbox's waiting events to this queue. Without one, no event may leave the queue to wait. */
  readonly hasMonitor: boolean;
  readonly maxRetrySeconds: number;
}

/** What the construct put in the environment, overridden by `options`. */
export function consumerSettings(subscription: string, options: ConsumerOptions): Settings {
  const deployed = readSettings<ConsumerSettings[]>(CONSUMER_VARIABLE)?.find(
    (entry) => entry.subscription === subscription,
  );
  const inboxTableName = options.inboxTableName ?? deployed?.inboxTableName;
  if (!inboxTableName) {
    throw new OutboxError(
      'INVALID_CONFIG',
      `Subscription ${subscription} has no inbox. Make this function the handler of a Consumer for it, or pass { inboxTableName }.`,
    );
  }
  const queueUrl = options.queueUrl ?? deployed?.queueUrl;
  const markerRetentionSeconds = Math.max(
    options.markerRetentionSeconds ?? deployed?.markerRetentionSeconds ?? DEFAULTS.markerRetentionSeconds,
    SHORTEST_RETENTION_SECONDS,
  );
  return {
    ...deployed,
    subscription,
    inboxTableName,
    queueUrl,
    tableOrigin: inboxTableName === deployed?.inboxTableName ? deployed.tableOrigin : undefined,
    // The monitor knows only the construct's inbox and queue.
    hasMonitor: Boolean(queueUrl) && inboxTableName === deployed?.inboxTableName && queueUrl === deployed.queueUrl,
    maxReceiveCount: options.maxReceiveCount ?? deployed?.maxReceiveCount,
    markerRetentionSeconds,
    // Under a short retention, an event would be refused as too old while it waited.
    maxRetrySeconds: deployed?.maxRetrySeconds ?? Math.min(DEFAULT_RETRY_SECONDS, markerRetentionSeconds / 2),
  };
}

/** One function may serve several `Consumer`s. Another's messages would be acknowledged under the wrong name. */
export function checkOwnQueue({ subscription, queueUrl }: ConsumerSettings, queueArn = ''): void {
  const isSource = (url?: string): boolean => url?.split('/').at(-1) === queueArn.split(':').at(-1);
  if (isSource(queueUrl)) return;
  const other = readSettings<ConsumerSettings[]>(CONSUMER_VARIABLE)?.find((entry) => isSource(entry.queueUrl));
  if (!other || other.subscription === subscription) return;
  throw new OutboxError(
    'INVALID_CONFIG',
    `The consumer of ${subscription} was given messages of ${other.subscription}. Give each subscription a function ` +
      "of its own, or choose the consumer by the records' eventSourceARN.",
  );
}

export function outboxOptionsOf({ outbox }: ConsumerOptions): OutboxOptions | undefined {
  return outbox && WRITER_OPTIONS in outbox
    ? (outbox[WRITER_OPTIONS] as OutboxOptions)
    : (outbox as OutboxOptions | undefined);
}
