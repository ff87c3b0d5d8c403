export type { Change, ChangeOptions, ChangeReport } from './change/change-run.js';
export type { Selection } from './change/selection.js';
export type { Force } from './change/sending.js';
export type { EraseReport } from './erase/erase.js';
export type { EraseOptions } from './erase/selector.js';
export type { ArchiveStatus } from './history/archives.js';
export type { BackfillOptions, BackfillReport } from './history/backfill.js';
export type { BackfillProgress } from './history/backfill-progress.js';
export type {
  ArchiveVerification,
  MissingEvent,
  VerifyArchiveOptions,
  VerifyArchiveReport,
} from './history/verify-archive.js';
export type { CausalEvent, Causation, CausationOptions } from './look/causation.js';
export type { Check, DoctorOptions, DoctorReport } from './look/doctor.js';
export type { ShowEffectOptions } from './look/effects.js';
export type { FailureGroup, FailureGroups, FailureGroupsOptions } from './look/failure-groups.js';
export type { AuditEntry, DeadLetter, HeldEvent, ListOptions, Lists, PagedList, WaitingEvent } from './look/lists.js';
export type { SagaEntry, SagaHistoryEntry, SagaReport, SagaStatus, ShowSagaOptions } from './look/sagas.js';
export type { EventReport, ShowOptions } from './look/show.js';
export type { OutboxStatus, Status, StatusOptions, SubscriptionStatus } from './look/status.js';
export type { TimelineEntry } from './look/timeline.js';
export type { Topology } from './look/topology.js';
export { createOperator, type Operator } from './operator.js';
export type { ArchiveOption, ArchiveSpan } from './reading/archive-search.js';
export type { Delivery } from './reading/deliveries.js';
export type {
  EffectRecord,
  EventHeading,
  FailedEvent,
  LastError,
  OutboxEvent,
  Stamp,
  WaitTimes,
} from './reading/describe.js';
export type { FailureFilter } from './reading/failure-filter.js';
export type { HistoryFilter, TimelineOptions } from './reading/history-filter.js';
export type { Page, PageOptions } from './reading/listing.js';
export type { SagaId } from './reading/sagas.js';
export type { DiscardOptions } from './repair/discard.js';
export type { EndSagaOptions } from './repair/end-saga.js';
export type { PauseOptions } from './repair/pause.js';
export type { RedriveOptions, RetryOptions } from './repair/redrive.js';
export type { ReplayOptions } from './repair/replay.js';
export type { ResolveEffectOptions, ResolveEffectsOptions } from './repair/resolve.js';
export type { SkipOptions } from './repair/skip.js';
export type { Finding, Verification, VerifyOptions, VerifyReport } from './repair/verify.js';
export type { Advice, Statement } from './session/advice.js';
export type { AggregateId } from './session/names.js';
export type { Omission, Part } from './session/omissions.js';
export type { OperatorOptions } from './session/operator-options.js';
export type { Scope } from './session/scope.js';
