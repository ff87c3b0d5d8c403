import { isRecord } from '../base/checks.js';
import { newerFormat, OutboxError } from '../base/errors.js';
import type { Routing } from '../events/routing.js';
import type { ArchiveLocation } from './archive.js';
import type { TableSettings } from './settings.js';

/** Raised only for a change that an older command would mishandle. A new optional field keeps the format. */
export const OUTPUT_FORMAT = 1;

/** A rule and its target, as `outbox doctor` checks them. */
export interface Route {
  readonly arn: string;
  readonly targetArn: string;
}

interface Wiring extends TableSettings {
  /** Tells a descriptor from the stack's other outputs, and gives its format. */
  readonly dynamodbOutbox: typeof OUTPUT_FORMAT;
  /** The construct's path. */
  readonly path: string;
  /** The bus that events are published to. */
  readonly busArn: string;
  /** Every rule that must be enabled, and the target that it must have. */
  readonly rules: readonly Route[];
}

export interface OutboxDescriptor extends Wiring {
  readonly kind: 'outbox';
  readonly mappingId: string;
  readonly tableName: string;
  readonly eventRetentionSeconds: number;
  readonly leaseSeconds: number;
  readonly receiptRetentionSeconds: number;
  readonly payloadBucket?: string;
  readonly archive?: ArchiveLocation;
  readonly timers?: { readonly mappingId: string };
}

export interface ConsumerDescriptor extends Wiring, Routing {
  readonly kind: 'consumer';
  /** The stored name, since an older command makes inbox keys of it. */
  readonly subscription: string;
  /** Present if the subscription was renamed. */
  readonly name?: string;
  /** Present if there are several. `busArn` is one of them. */
  readonly busArns?: readonly string[];
  readonly inboxTableName: string;
  readonly markerRetentionSeconds: number;
  readonly queueUrl: string;
  readonly deadLetterQueueUrl: string;
  readonly deliveryDeadLetterQueueUrl: string;
  /** Runs the monitor for it at each tick of the inbox's schedule, which is in `rules`. Release 1.1 had none. */
  readonly monitorRule?: Route;
  /** The tables of the outboxes whose events the monitor verifies. Absent if release 1.1 deployed it. */
  readonly outboxTables?: readonly string[];
  /** The table of the outbox that its handlers emit to, if they have one. */
  readonly emitsTo?: string;
  /** None if `startWorker` polls the queue. */
  readonly mappingId?: string;
  /** Only if the subscription is a saga. */
  readonly saga?: { readonly maxAgeSeconds: number };
}

/** An inbox keeps failures and open sagas for ever, so an erasure must find it even when it has no consumer. */
export interface InboxDescriptor extends Pick<Wiring, 'dynamodbOutbox' | 'path'> {
  readonly kind: 'inbox';
  readonly tableName: string;
}

/** What an `Outbox`, an `Inbox` or a `Consumer` says of itself in a stack output, as JSON, for the operator to find. */
export type Descriptor = OutboxDescriptor | InboxDescriptor | ConsumerDescriptor;

/** Release 1.0 gave no lease, and 1.1 gave a worker a mapping that does not exist. */
function isOutdated(output: Record<string, unknown>): boolean {
  return output.kind === 'outbox' ? output.leaseSeconds === undefined : output.worker === true;
}

/** The descriptors among the values of stack outputs. Throws if one is too new or too old to use. */
export function parseDescriptors(outputs: readonly unknown[]): Descriptor[] {
  return outputs.flatMap((output) => {
    let value: unknown;
    try {
      value = JSON.parse(output as string);
    } catch {
      return [];
    }
    if (!isRecord(value) || !('dynamodbOutbox' in value)) return [];
    if (value.dynamodbOutbox !== OUTPUT_FORMAT) throw newerFormat("A construct's stack output", value.dynamodbOutbox);
    if (isOutdated(value)) {
      const message = `${value.path} was deployed with a release that is too old for this one to operate. Deploy its stack again, or use the command of that release.`;
      throw new OutboxError('UNSUPPORTED_FORMAT', message);
    }
    return [value as unknown as Descriptor];
  });
}
