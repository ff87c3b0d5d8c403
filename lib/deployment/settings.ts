import { OutboxError } from '../base/errors.js';

/** The environment variables that the constructs set. Each holds JSON. */
export const WRITER_VARIABLE = 'OUTBOX_WRITERS';
export const CONSUMER_VARIABLE = 'OUTBOX_CONSUMERS';
export const RELAY_VARIABLE = 'OUTBOX_RELAY';

/** Where in the payload bucket the payloads are. */
export const PAYLOAD_PREFIX = 'payloads/';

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

/** One entry of `OUTBOX_WRITERS`, for each outbox that the function may write to. */
export interface WriterSettings {
  readonly name?: string;
  readonly tableName: string;
  readonly leaseSeconds: number;
  readonly eventRetentionSeconds: number;
  readonly receiptRetentionSeconds: number;
  readonly payloadBucket?: string;
  readonly payloadThresholdBytes: number;
}

/** One entry of `OUTBOX_CONSUMERS`, for each subscription that the function handles. */
export interface ConsumerSettings {
  readonly subscription: string;
  readonly inboxTableName: string;
  readonly markerRetentionSeconds: number;
  readonly queueUrl?: string;
  readonly outboxTableName?: string;
  /** The deployed subscription's types by source, which may be ahead of the code's. */
  readonly types?: Readonly<Record<string, readonly string[]>>;
}

export interface RelaySettings {
  readonly tableName: string;
  readonly busArn: string;
  readonly leaseSeconds: number;
  readonly eventRetentionSeconds: number;
  readonly maxPublishAttempts: number;
  readonly maxPublishSeconds: number;
  readonly maxPublishesPerSweep: number;
}

/** The input of the inbox monitor's schedule. */
export interface MonitorSettings {
  readonly inboxTableName: string;
  readonly subscription: string;
}

export function readSettings<T>(variable: string): T | undefined {
  const text = process.env[variable];
  try {
    return text ? JSON.parse(text) : undefined;
  } catch (cause) {
    throw new OutboxError('INVALID_CONFIG', `${variable} is not JSON. Leave it to the constructs to set.`, { cause });
  }
}

export function requireSettings<T>(variable: string): T {
  const settings = readSettings<T>(variable);
  if (settings) return settings;
  throw new OutboxError('INVALID_CONFIG', `${variable} is not set. Deploy this function through its construct.`);
}
