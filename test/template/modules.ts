import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const from = (path) => `require(${JSON.stringify(require.resolve(path))})`;

/** Writes `events.cjs`, which exports the named subscriptions, and `config.cjs`, which exports the expression `config`. */
export function writeModules(folder, subscriptions, config) {
  const events = `
    const { defineEvent, defineExternalEvent, defineSaga, defineSubscription } = ${from(resolve('dist/lib/index.js'))};
    const schema = ${from('zod')}.object({});
    const Changed = defineEvent({ source: 'test.things', type: 'thing.changed', schemaVersion: 1, schema });
    const Uploaded = defineExternalEvent({ source: 'aws.s3', type: 'Object Created', schema, id: () => 'id' });
    const named = (name, more) => defineSubscription({ name, events: [Changed], ...more });
    const plain = named('plain');
    const first = named('first', { ordering: { aggregate: 'thing', mode: 'sequential', start: 'first' } });
    const billing = named('eu-billing', { storedAs: 'billing', where: { tenant: ['t7'] } });
    const clashing = named('eu.billing');
    const uploads = named('uploads', { events: [Uploaded] });
    const shipping = defineSaga({ name: 'shipping', startedBy: [Changed], key: () => 'k', state: schema, timeouts: ['late'] });
    module.exports = { Changed, all: [${subscriptions}] };`;
  const props = `
    const { Duration, aws_events: events, aws_kms: kms } = ${from('aws-cdk-lib')};
    module.exports = (stack) => {
      const bus = (name) => events.EventBus.fromEventBusName(stack, name, name);
      return ${config};
    };`;
  writeFileSync(join(folder, 'events.cjs'), events);
  writeFileSync(join(folder, 'config.cjs'), props);
}

/** Subscriptions and a configuration that reach most of what the constructs can make. */
export const EVERY_OPTION = [
  ['plain', 'billing', 'uploads', 'shipping'],
  `{
    outbox: { archive: true, payloadBucket: true, preciseTimers: true },
    inbox: { markerRetention: Duration.days(90), encryptionKey: new kms.Key(stack, 'Key') },
    operatorRole: true,
    consumers: {
      plain: { worker: true, timeout: Duration.minutes(1) },
      shipping: { readPolicy: true },
      'eu-billing': { maxRetryTime: Duration.hours(2), batchSize: 5 },
      uploads: { otherBuses: [bus('media')], detailPatterns: { 'Object Created': { bucket: { name: ['photos'] } } } },
    },
  }`,
];
