import { createConsumer } from '../../lib/index.js';
import { subscriptions } from '../support/contracts.js';

console.log('An instance starts');

/** A provider that is down until the time in the event's body. */
async function callProvider({ body: downUntil }) {
  if (Date.now() < downUntil) throw new Error('503');
}

export const plain = createConsumer(subscriptions.plain, { 'thing.changed': ({ data }) => callProvider(data) });

export const unrepeatable = createConsumer(subscriptions.plain, {
  'thing.changed': ({ data }, tx) => tx.effect('mail', { run: () => callProvider(data) }),
});
