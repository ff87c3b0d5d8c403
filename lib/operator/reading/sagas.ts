import type { OutboxError } from '../../base/errors.js';
import { say } from '../session/advice.js';
import { checkText } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { consumerNamed } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';

/** Names one saga. */
export interface SagaId {
  /** The name in `defineSaga`, or its consumer's construct path. */
  readonly subscription: string;
  /** What the definition's `key` gives for its events. */
  readonly key: string;
}

/** A saga's consumer and key. */
export interface NamedSaga {
  readonly consumer: Consumer;
  readonly key: string;
}

export function sagaNamed(session: Session, id: SagaId): NamedSaga {
  const consumer = consumerNamed(session, id?.subscription);
  checkText('key', id.key);
  if (!consumer.saga) throw notASaga(consumer.label);
  return { consumer, key: id.key };
}

export function sagaNotFound({ label }: Consumer): OutboxError {
  return advisedError(
    'NOT_FOUND',
    say(
      { code: 'saga-not-found', subscription: label },
      `${label} has no saga with that key. It has not started, or it was completed and has expired.`,
      `Run: outbox list sagas --subscription ${label}`,
    ),
  );
}

export function notASaga(subscription: string): OutboxError {
  return advisedError(
    'INVALID_ARGUMENT',
    say({ code: 'not-a-saga', subscription }, `${subscription} is a plain subscription, and has no sagas.`),
  );
}
