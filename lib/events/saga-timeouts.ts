import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isRecord } from '../base/checks.js';
import { defineEvent, type EventDefinition } from './definition.js';
import { type Subscription, storedNameOf } from './subscription.js';

export const TIMEOUT_SOURCE = 'dynamodb-outbox.saga';

/** The payload of a timeout's scheduled event. Its token is the event's id. */
export interface TimeoutData {
  readonly key: string;
  readonly name: string;
}

const schema: StandardSchemaV1<TimeoutData> = {
  '~standard': {
    version: 1,
    vendor: 'dynamodb-outbox',
    validate: (value) =>
      isRecord(value) && typeof value.key === 'string' && typeof value.name === 'string'
        ? { value: { key: value.key, name: value.name } }
        : { issues: [{ message: 'A timeout has a key and a name.' }] },
  },
};

/** The event that carries one saga's timeouts. It goes by the stored name, so that they survive a rename. */
export function timeoutEventOf(subscription: Subscription): EventDefinition<string, 1, typeof schema> {
  return defineEvent({
    source: TIMEOUT_SOURCE,
    type: `${storedNameOf(subscription)}.timeout`,
    schemaVersion: 1,
    schema,
  });
}
