export { isOutboxError, OutboxError, type OutboxErrorCode, PermanentError, RetryLaterError } from './base/errors.js';
export type { Logger } from './base/logger.js';
export type { AwsClient, ClientConfig } from './base/requests.js';
export type { Clock } from './base/time.js';
export { type ConsumerHandler, createConsumer } from './consumer/consumer.js';
export type {
  Effect,
  Handler,
  Handlers,
  HandlerTransaction,
  Reconciliation,
} from './consumer/handler/handlers.js';
export type { Middleware, MiddlewareTransaction } from './consumer/handler/middleware.js';
export type { ConsumerOptions } from './consumer/options.js';
export type { BusEvent } from './events/arrivals.js';
export {
  type AggregateOptions,
  type DataOf,
  defineEvent,
  type EventDefinition,
  type EventOf,
  type EventOptions,
  type NewEvent,
} from './events/definition.js';
export type { Aggregate, ArtifactRef, Envelope, ExternalOrigin, TraceContext } from './events/envelope.js';
export { defineExternalEvent, type ExternalEventDefinition } from './events/external.js';
export type { Metadata, Where } from './events/metadata.js';
export { defineSubscription, type Ordering, type Subscription } from './events/subscription.js';
export { defineSaga, type SagaDefinition } from './saga/definition.js';
export type { CompletedSaga, Saga, SagaHandlers, TimeoutDue } from './saga/handlers.js';
export { createSaga, type SagaHandler } from './saga/saga.js';
export { defineSagaState } from './saga/state.js';
export type { Increment } from './store/writes/increments.js';
export type { Write } from './store/writes/writes.js';
export type { Cancellation, CancelOptions } from './writer/cancellations.js';
export type { Receipt } from './writer/idempotency.js';
export type { OutboxOptions } from './writer/options.js';
export { type CommitInput, createOutbox, type OutboxWriter, type TransactOptions } from './writer/outbox.js';
export type { Transaction, WriterTransaction } from './writer/staging.js';
