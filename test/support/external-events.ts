// Events in the shapes that S3 and Stripe document for EventBridge, with made-up values.
import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { defineExternalEvent } from '../../lib/events/external.js';

export const Uploaded = defineExternalEvent({
  source: 'aws.s3',
  type: 'Object Created',
  schema: z.object({
    bucket: z.object({ name: z.string() }),
    object: z.object({ key: z.string(), size: z.number(), sequencer: z.string() }),
  }),
  id: ({ detail }) => [detail.bucket.name, detail.object.key, detail.object.sequencer],
});

export const Paid = defineExternalEvent({
  source: { prefix: 'aws.partner/stripe.com/' },
  type: 'payment_intent.succeeded',
  schema: z.object({ id: z.string(), data: z.object({ object: z.object({ id: z.string(), amount: z.number() }) }) }),
  id: ({ detail }) => detail.id,
  metadata: ({ detail }) => ({ tenant: detail.data.object.metadata.tenant }),
});

/** From a service that calls PutEvents itself. */
export const Shipped = defineExternalEvent({
  source: 'legacy.shipping',
  type: 'Parcel Shipped',
  schema: z.object({ parcelId: z.string() }),
  id: ({ detail }) => detail.parcelId,
});

export const STRIPE_SOURCE = 'aws.partner/stripe.com/ed_test_61Qw4Zk2';

/** Each call is a new copy, with an `id` of its own. */
export function onBus(source, type, detail, fields = {}) {
  const time = new Date().toISOString().replace(/\.\d+/, '');
  const place = { account: '111122223333', region: 'us-east-1', resources: [] };
  return { version: '0', id: randomUUID(), 'detail-type': type, source, time, ...place, detail, ...fields };
}

export function objectCreated(key, sequencer = '617F08299329D189') {
  const detail = {
    version: '0',
    bucket: { name: 'photos' },
    object: { key, size: 5, etag: 'b1946ac92492d2347c6235b4d2611184', sequencer },
    'request-id': 'N4N7GDK58NMKJ12R',
    requester: '111122223333',
    'source-ip-address': '192.0.2.4',
    reason: 'PutObject',
  };
  return onBus('aws.s3', 'Object Created', detail, { resources: ['arn:aws:s3:::photos'] });
}

export function paymentSucceeded(id, payment = {}) {
  const type = 'payment_intent.succeeded';
  const object = { id: `pi_${id}`, object: 'payment_intent', amount: 2000, currency: 'eur', status: 'succeeded' };
  const detail = {
    id,
    object: 'event',
    api_version: '2024-06-20',
    created: 1_798_279_200,
    data: { object: { ...object, customer: null, metadata: { tenant: 't7' }, ...payment } },
    livemode: false,
    pending_webhooks: 1,
    request: { id: null, idempotency_key: null },
    type,
  };
  return onBus(STRIPE_SOURCE, type, detail, { resources: [`arn:aws:events:us-east-1::event-source/${STRIPE_SOURCE}`] });
}
