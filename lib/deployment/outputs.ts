import type { Routing } from '../events/routing.js';

/** Each construct describes itself in a stack output, as JSON with this field, for the operator to find. */
export const DESCRIPTOR_MARK = 'dynamodbOutbox';

interface Wiring {
  readonly dynamodbOutbox: 1;
  /** The construct's path. */
  readonly path: string;
  /** The bus that events are published to. */
  readonly busArn: string;
  readonly mappingId: string;
  /** Every rule that must be enabled, and the target that it must have. */
  readonly rules: readonly { readonly arn: string; readonly targetArn: string }[];
}

export interface OutboxDescriptor extends Wiring {
  readonly kind: 'outbox';
  readonly tableName: string;
  readonly eventRetentionSeconds: number;
}

export interface ConsumerDescriptor extends Wiring, Routing {
  readonly kind: 'consumer';
  readonly subscription: string;
  readonly inboxTableName: string;
  readonly markerRetentionSeconds: number;
  readonly queueUrl: string;
  readonly deadLetterQueueUrl: string;
  readonly deliveryDeadLetterQueueUrl: string;
}
