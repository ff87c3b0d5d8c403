export const METRIC_NAMESPACE = 'DynamoDBOutbox';

/** Each metric and its unit. The code that emits and the alarms that watch both take their names from here. */
export const METRIC_UNITS = {
  OldestUnpublishedAge: 'Seconds',
  PendingEvents: 'Count',
  ScheduledEvents: 'Count',
  ParkedEvents: 'Count',
  PublishedEvents: 'Count',
  PublicationLatency: 'Milliseconds',
  PublishAttempts: 'Count',
  PublishErrors: 'Count',
  UnsupportedItems: 'Count',
  BusMissing: 'Count',
  Sweeps: 'Count',
  HeartbeatLatency: 'Milliseconds',
  ArchiveLag: 'Seconds',

  Applied: 'Count',
  Duplicates: 'Count',
  Stale: 'Count',
  Failures: 'Count',
  LostWork: 'Count',
  Lag: 'Milliseconds',
  HeldEvents: 'Count',
  OldestHeldAge: 'Seconds',
  FailedEvents: 'Count',
  OldestFailureAge: 'Seconds',
  WaitingEvents: 'Count',
  OldestWaitingAge: 'Seconds',
  UnknownEffects: 'Count',
  OpenSagas: 'Count',
  OldestSagaAge: 'Seconds',
  MonitorRuns: 'Count',
  StuckStates: 'Count',
  RecoveredEvents: 'Count',
  VerificationLag: 'Seconds',
  DeliveryProblems: 'Count',
} as const;

export type MetricName = keyof typeof METRIC_UNITS;

export function outboxDimensions(tableName: string): Record<string, string> {
  return { Outbox: tableName };
}

export function inboxDimensions(tableName: string, subscription: string): Record<string, string> {
  return { Inbox: tableName, Subscription: subscription };
}
