import { createHash } from 'node:crypto';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { defineExternalEvent } from '../../lib/events/external.js';
import { eventPattern, routingOf } from '../../lib/events/routing.js';
import { defineEvent, defineSubscription } from '../../lib/index.js';
import { compilePattern } from '../../lib/local/events/pattern.js';
import { Changed } from '../support/contracts.js';
import {
  objectCreated,
  onBus,
  Paid,
  paymentSucceeded,
  Shipped,
  STRIPE_SOURCE,
  Uploaded,
} from '../support/external-events.js';

const contract = { source: 'legacy', type: 'Done', schema: z.object({}), id: ({ detail }) => detail.id };
const idOf = (id) => defineExternalEvent({ ...contract, id }).external.wrap(onBus('legacy', 'Done', {})).eventId;
const hashOf = (json) => createHash('sha256').update(json).digest('hex');

it('wraps an S3 event, under a hash of its parts that must never change', () => {
  const event = objectCreated('a b/ü.png');
  expect(Uploaded.external.wrap(event)).toEqual({
    format: 1,
    source: 'aws.s3',
    eventId: hashOf('["photos","a b/ü.png","617F08299329D189"]'),
    eventType: 'Object Created',
    schemaVersion: 1,
    occurredAt: event.time,
    external: {
      id: event.id,
      source: 'aws.s3',
      account: event.account,
      region: event.region,
      resources: event.resources,
    },
    data: event.detail,
  });
  expect(Uploaded.create).toBeUndefined();
});

it("keeps Stripe's own id, under a source that outlives one event destination", () => {
  expect(Paid.external.wrap(paymentSucceeded('evt_1'))).toMatchObject({
    source: 'aws.partner/stripe.com/',
    eventId: 'evt_1',
    metadata: { tenant: 't7' },
    external: { source: STRIPE_SOURCE },
  });
});

it('tells apart ids whose parts only join to the same text, and hashes one that cannot be typed', () => {
  const ids = [['a', 'bc'], ['ab', 'c'], ['a,bc'], 'abc', ['\ud800'], ['\ud801'], 0];
  expect(new Set(ids.map((id) => idOf(() => id))).size).toBe(ids.length);
  for (const id of ['x'.repeat(257), 'a\nb']) expect(idOf(() => id)).toBe(hashOf(JSON.stringify([id])));
});

it.each([
  [() => undefined, 'gave a result that is missing'],
  [() => '', 'gave a result that is missing'],
  [() => [], 'gave a result that is missing'],
  [() => ['a', null], 'gave part 2 that is missing'],
  [() => Array(2), 'gave part 1 that is missing'],
  [() => ({ id: 'a' }), 'neither text nor a safe integer'],
  [() => 2 ** 53, 'neither text nor a safe integer'],
  [({ detail }) => detail.object.key, 'threw TypeError'],
  [async ({ detail }) => detail.object.key, 'must not be async'],
])('fails an event whose id is %s', (id, message) => {
  expect(() => idOf(id)).toThrow(
    expect.objectContaining({ code: 'INVALID_EVENT', message: expect.stringContaining(message) }),
  );
});

it.each([
  [{ id: undefined }, /id must be a function .* changes when a producer retries/],
  [{ source: 'aws.partner/stripe.com/*' }, /no wildcard/],
  [{ source: { prefix: '' } }, /source must be a string that is not empty/],
  [{ source: { startsWith: 'a' } }, /has no option "startsWith"/],
  [{ schemaVersion: 1 }, /has no option "schemaVersion"/],
  [{ schema: {} }, /Standard Schema/],
  [{ metadata: { tenant: 't7' } }, /metadata must be a function/],
])('refuses the definition %o', (change, message) => {
  expect(() => defineExternalEvent({ ...contract, ...change })).toThrow(message);
});

it('refuses to mix an external event up with another', () => {
  const sameAsShipped = { source: Shipped.source, type: Shipped.type, schemaVersion: 2, schema: Shipped.schema };
  const previous = { event: Shipped, upcast: (old) => old };
  expect(() => defineEvent({ ...sameAsShipped, previous })).toThrow(/an event from defineEvent/);
  const onePartner = defineExternalEvent({ ...contract, source: STRIPE_SOURCE, type: Paid.type });
  for (const events of [
    [Shipped, defineEvent(sameAsShipped)],
    [onePartner, Paid],
  ]) {
    expect(() => defineSubscription({ name: 's', events })).toThrow(/has two definitions/);
  }
});

it('refuses an order or a where that external events cannot have', () => {
  const ordering = { aggregate: 'thing', mode: 'latest' };
  expect(() => defineSubscription({ name: 's', events: [Paid], ordering })).toThrow(/only external events/);
  expect(defineSubscription({ name: 's', events: [Paid, Changed], ordering }).ordering).toBe(ordering);
  const where = { tenant: ['t7'] };
  expect(() => defineSubscription({ name: 's', events: [Uploaded], where })).toThrow(/leave out every Object Created/);
});

it('has a pattern that takes a partner by prefix, and holds only own events to where', () => {
  const subscription = defineSubscription({ name: 's', events: [Paid, Changed], where: { tenant: ['t7'] } });
  const matches = compilePattern(eventPattern(routingOf(subscription)));
  const changed = (metadata) => onBus(Changed.source, Changed.type, { metadata });
  const events = [
    paymentSucceeded('evt_1'),
    changed({ tenant: 't7' }),
    changed({ tenant: 't8' }),
    { ...paymentSucceeded('evt_1'), source: 'aws.partner/stripe.com.example/ed_1' },
  ];
  expect(events.map(matches)).toEqual([true, true, false, false]);
});
