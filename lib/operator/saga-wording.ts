import type { SagaAdvice } from './saga-types.js';
import type { Wording } from './wording.js';

export const SAGAS: Wording<SagaAdvice> = {
  'saga-ended': ({ timeouts }) =>
    `ended, with no handler run and nothing compensated${timeouts.length > 0 ? `. Timeouts cleared: ${timeouts.join(', ')}` : ''}`,
  'saga-over': ({ status }) => `is already ${status}`,
  'saga-changed': 'handled an event just now, and was not ended. Look at it again',
  'saga-erased': "erased the saga's state",
  'no-saga-state': 'has no state that is kept',
  'saga-still-open': ({ subscription }) => [
    'is still open, and needs its state.',
    `Wait for it, or first run: outbox saga end KEY --subscription ${subscription}`,
  ],
  'sagas-overdue': ({ subscription, maxAgeSeconds }) => [
    'A saga has been open for longer than its maxAge.',
    `outbox list sagas --subscription ${subscription} --until ${Math.ceil(maxAgeSeconds / 60)}m`,
  ],
  'saga-not-found': ({ subscription }) => [
    `${subscription} has no saga with that key. It has not started, or it was completed and has expired.`,
    `Run: outbox list sagas --subscription ${subscription}`,
  ],
  'not-a-saga': ({ subscription }) => `${subscription} is a plain subscription, and has no sagas.`,
};
