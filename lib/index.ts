// A type is exported if a function returns it, a handler is given it, or it is a whole argument. Its parts need no name.
export { isOutboxError, OutboxError, type OutboxErrorCode, PermanentError, RetryLaterError } from './base/errors.js';
export { type ConsumerHandler, createConsumer } from './consumer/consumer.js';
export type {
  Effect,
  Handler,
  Handlers,
  HandlerTransaction,
  Job,
} from './consumer/handler/handlers.js';
export type { Middleware } from './consumer/handler/middleware.js';
export type { ConsumerOptions } from './consumer/options.js';
export type { ExternalEventDefinition } from './events/arrivals.js';
export {
  type DataOf,
  defineEvent,
  type EventDefinition,
  type EventOf,
  type NewEvent,
} from './events/definition.js';
export type { Aggregate, ArtifactRef, Envelope, ExternalOrigin, TraceContext } from './events/envelope.js';
export { defineExternalEvent } from './events/external.js';
export type { Where } from './events/metadata.js';
export type { Repeat } from './events/repeat.js';
export { defineSubscription, type Subscription } from './events/subscription.js';
export { defineSaga, type SagaDefinition } from './saga/definition.js';
export type { CompletedSaga, Saga, SagaHandlers } from './saga/handlers.js';
export { type ReadSagaOptions, readSaga, type SagaSnapshot } from './saga/read.js';
export { createSaga, type SagaHandler } from './saga/saga.js';
export { defineSagaState } from './saga/state.js';
export { cron, every } from './schedules/repeats.js';
export type { Increment } from './store/writes/increments.js';
export type { Write } from './store/writes/writes.js';
export type { Receipt } from './writer/idempotency.js';
export type { OutboxOptions } from './writer/options.js';
export { type CommitInput, createOutbox, type OutboxWriter } from './writer/outbox.js';
export type { WriterTransaction } from './writer/staging.js';
