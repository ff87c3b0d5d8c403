import { isRecord } from '../base/checks.js';
import { newerFormat, OutboxError } from '../base/errors.js';
import type { Routing } from '../events/routing.js';

/** The environment variables that the constructs set. Each holds JSON. */
export const WRITER_VARIABLE = 'OUTBOX_WRITERS';
export const CONSUMER_VARIABLE = 'OUTBOX_CONSUMERS';
export const RELAY_VARIABLE = 'OUTBOX_RELAY';

/** Raised only for a change that an older function would mishandle. A new optional field keeps the format. */
const SETTINGS_FORMAT = 1;

/** Where in the payload bucket the payloads are. */
export const PAYLOAD_PREFIX = 'payloads/';

/** What the constructs deploy, and what a function falls back on when it has neither settings nor options. */
export const DEFAULTS = {
  leaseSeconds: 60,
  eventRetentionSeconds: 1_209_600,
  receiptRetentionSeconds: 1_209_600,
  markerRetentionSeconds: 3_888_000,
  payloadThresholdBytes: 65_536,
  maxPublishAttempts: 10,
  maxPublishSeconds: 259_200,
  maxPublishesPerSweep: 30_000,
} as const;

/** In the settings of every function that emits metrics. */
export interface MonitoringSettings {
  /** `'none'` waives metrics, and any work that only feeds them. */
  readonly monitoring?: 'full' | 'none';
}

/** In the settings of whatever must not use a restored table before `outbox recover`. */
export interface TableSettings {
  /** Whether the construct made its table, or was given one. Release 1.1 did not say, and granted no look at it. */
  readonly tableOrigin?: 'own' | 'given';
}

export function isMonitored({ monitoring }: MonitoringSettings): boolean {
  return monitoring !== 'none';
}

/** One entry of `OUTBOX_WRITERS`, for each outbox that the function may write to. */
export interface WriterSettings extends MonitoringSettings, TableSettings {
  readonly name?: string;
  readonly tableName: string;
  readonly leaseSeconds: number;
  readonly eventRetentionSeconds: number;
  readonly receiptRetentionSeconds: number;
  readonly payloadBucket?: string;
  readonly payloadThresholdBytes: number;
  /** Envelopes may be stored compressed. Release 1.1 did not set it, and its relay cannot read them. */
  readonly compress?: boolean;
}

/** One entry of `OUTBOX_CONSUMERS`, for each subscription that the function handles. */
export interface ConsumerSettings extends MonitoringSettings, TableSettings {
  readonly subscription: string;
  readonly inboxTableName: string;
  readonly markerRetentionSeconds: number;
  readonly queueUrl?: string;
  /** The delivery after which SQS dead-letters a message. */
  readonly maxReceiveCount?: number;
  /** The construct's `maxRetryTime`. */
  readonly maxRetrySeconds?: number;
  readonly outboxTableName?: string;
  /** The subscription is a saga, and a rule brings its timeouts to the queue. */
  readonly timeouts?: boolean;
  /** The deployed subscription's types by source, which may be ahead of the code's. */
  readonly types?: Readonly<Record<string, readonly string[]>>;
}

/** `OUTBOX_RELAY`, for the relay, the sweeper and the heartbeat's receiver. */
export interface RelaySettings extends MonitoringSettings, TableSettings {
  readonly tableName: string;
  readonly busArn: string;
  readonly leaseSeconds: number;
  readonly eventRetentionSeconds: number;
  readonly maxPublishAttempts: number;
  readonly maxPublishSeconds: number;
  readonly maxPublishesPerSweep: number;
  /** The events that schedules make may be stored compressed. */
  readonly compress?: boolean;
}

/** An outbox whose log the monitor may read. */
export interface VerifiedOutbox {
  /** Or its ARN, for another account's. */
  readonly tableName: string;
  readonly eventRetentionSeconds: number;
}

/** What the subscription asks for, and where its events come from. */
export interface VerificationSettings {
  readonly routing: Routing & { readonly busArns?: readonly string[] };
  readonly markerRetentionSeconds: number;
  readonly outboxes: readonly VerifiedOutbox[];
  readonly deliveryDeadLetterQueueUrl: string;
}

/** In seconds. The monitor compares each with its metric, so that one alarm can watch them all. */
export interface MonitorThresholds {
  readonly heldAge: number;
  readonly failureAge: number;
  readonly waitingAge: number;
  readonly sagaAge?: number;
  readonly verificationLag: number;
}

/** The input of the inbox monitor's schedule. */
export interface MonitorSettings extends MonitoringSettings, TableSettings {
  readonly inboxTableName: string;
  readonly subscription: string;
  readonly queueUrl: string;
  /** Nothing is sent while this mapping is disabled. */
  readonly mappingId?: string;
  /** The subscription is a saga, so its open sagas are counted. */
  readonly saga?: boolean;
  /** These two are absent while an upgrade has reached the inbox's stack, and not yet the consumer's. */
  readonly verification?: VerificationSettings;
  readonly thresholds?: MonitorThresholds;
}

/** Settings as a construct writes them. */
export function versioned<T extends object>(settings: T): T & { readonly format: number } {
  return { format: SETTINGS_FORMAT, ...settings };
}

/** Refuses settings that a newer construct wrote. Those of release 1.0.0 name no format, and are format 1. */
export function checkSettings<T>(what: string, settings: T): T {
  for (const entry of [settings].flat()) {
    if (!isRecord(entry)) {
      throw new OutboxError('INVALID_CONFIG', `${what} does not hold settings. Leave it to the constructs to set.`);
    }
    if ((entry.format ?? SETTINGS_FORMAT) !== SETTINGS_FORMAT) throw newerFormat(what, entry.format);
  }
  return settings;
}

function parse(variable: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new OutboxError('INVALID_CONFIG', `${variable} is not JSON. Leave it to the constructs to set.`, { cause });
  }
}

/** The settings in an environment variable, or undefined if no construct set it. */
export function readSettings<T>(variable: string): T | undefined {
  const text = process.env[variable];
  return text ? checkSettings(variable, parse(variable, text) as T) : undefined;
}

/** For the package's own functions, which have no options to fall back on. */
export function requireSettings<T>(variable: string): T {
  const settings = readSettings<T>(variable);
  if (settings) return settings;
  throw new OutboxError('INVALID_CONFIG', `${variable} is not set. Deploy this function through its construct.`);
}
