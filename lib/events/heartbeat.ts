/** The source of the events that an outbox publishes about itself. They hold no user data. */
export const OWN_SOURCE = 'dynamodb-outbox';
export const HEARTBEAT_TYPE = 'heartbeat';
export const PROBE_TYPE = 'probe';

export interface HeartbeatDetail {
  readonly tableName: string;
  readonly heartbeatId: string;
  readonly sentAt: number;
  /** The relay that passed it on keeps the log. That of release 1.1 does not. */
  readonly logs?: boolean;
}
