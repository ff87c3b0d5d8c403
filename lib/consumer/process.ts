import { createLogger, type Logger } from '../base/logger.js';
import { once } from '../base/once.js';
import type { AwsClient, Link } from '../base/requests.js';
import { createSystem, type System } from '../base/time.js';
import { inboxDimensions } from '../deployment/metric-names.js';
import { createMetrics, type Measurements } from '../deployment/metrics.js';
import type { WriterSettings } from '../deployment/settings.js';
import type { Envelope } from '../events/envelope.js';
import { listsType, routingOf } from '../events/routing.js';
import { type Subscription, storedNameOf } from '../events/subscription.js';
import { createDynamoLink } from '../store/dynamo/table.js';
import { createObjects, type Objects } from '../transport/objects.js';
import { createSqsLink } from '../transport/queue.js';
import { writerSettings } from '../writer/options.js';
import type { Observer } from './delivery/observer.js';
import { EffectDurations } from './effects/durations.js';
import { EffectRestraint } from './effects/restraint.js';
import { errorText } from './failure/error-text.js';
import type { RetryPolicy } from './failure/fate.js';
import type { Router } from './handler/handlers.js';
import { KnownRecord } from './known-record.js';
import { type ConsumerOptions, consumerSettings, outboxOptionsOf, type Settings } from './options.js';

/** What `createConsumer` was given. It needs no settings and no client, so `runHandler` can use it too. */
export interface ConsumerCode {
  readonly subscription: Subscription;
  readonly route: Router;
  readonly maxHops: number;
  /** The user's own DynamoDB client, whose options say how a write's values are marshalled. */
  readonly client?: AwsClient;
  /** Only a traced consumer has it. */
  readonly observe?: Observer;
}

/** Where a consumer says what happened. */
export interface Reporting {
  readonly logger: Logger;
  /** Never throws. */
  onError(error: unknown, envelope: Envelope): void;
  /** What may be logged and stored of an error that is not the package's. Never throws. */
  describe(error: unknown): string;
  emitMetrics(measurements: Measurements): void;
}

/** What lasts as long as the process: code, settings and clients. */
export interface Consumer extends ConsumerCode {
  readonly settings: Settings;
  readonly policy: RetryPolicy;
  readonly record: KnownRecord;
  readonly effectDurations: EffectDurations;
  /** Only with a monitor, since it has events wait. */
  readonly effectRestraint?: EffectRestraint;
  readonly system: System;
  readonly reporting: Reporting;
  readonly dynamo: Link;
  readonly objects: Objects;
  sqs(): Link;
  outbox(): WriterSettings;
  /** Whether the event's type is in the subscription, as this code or as the deployed rule knows it. */
  subscribes(envelope: Envelope): boolean;
}

/** Reads the settings and makes the clients. It waits for the first invocation, so that an import needs neither. */
export function connectConsumer(code: ConsumerCode, options: ConsumerOptions): Consumer {
  // From here on it goes by its stored name, so that a rename changes no key, metric or log.
  const subscription = { ...code.subscription, name: storedNameOf(code.subscription) };
  const settings = consumerSettings(subscription.name, options);
  const writer = outboxOptionsOf(options);
  const { s3Client = writer?.s3Client, clientConfig = writer?.clientConfig } = options;
  const system = createSystem(options.clock);
  const { types } = routingOf(code.subscription);
  const emit = createMetrics(settings);
  const dimensions = inboxDimensions(settings.inboxTableName, settings.subscription);
  return {
    ...code,
    subscription,
    settings,
    policy: {
      backoff: {
        baseSeconds: options.backoffSeconds ?? 5,
        maxSeconds: options.maxBackoffSeconds ?? 900,
        maxReceiveCount: settings.maxReceiveCount,
      },
      hasMonitor: settings.hasMonitor,
      maxRetrySeconds: settings.maxRetrySeconds,
      sequential: subscription.ordering?.mode === 'sequential',
    },
    record: new KnownRecord(settings.markerRetentionSeconds),
    effectDurations: new EffectDurations(),
    effectRestraint: settings.hasMonitor ? new EffectRestraint(system) : undefined,
    system,
    reporting: {
      logger: options.logger ?? createLogger(),
      // A reporter that throws or rejects must not change what happens to the message, or end the process.
      onError: (error, envelope) => void (async () => options.onError?.(error, envelope))().catch(() => {}),
      describe: (error) => errorText(error, options.describeError),
      emitMetrics: (measurements) => emit(dimensions, measurements),
    },
    dynamo: createDynamoLink({ client: code.client, clientConfig, timeoutMs: options.requestTimeoutMs }, system),
    objects: createObjects({ client: s3Client, clientConfig }, system),
    sqs: once(() => createSqsLink({ client: options.sqsClient, clientConfig }, system)),
    outbox: once(() => writerSettings(writer ?? { tableName: settings.outboxTableName })),
    subscribes: (envelope) => listsType(types, envelope) || listsType(settings.types ?? {}, envelope),
  };
}
