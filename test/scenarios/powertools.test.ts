// The middleware under test is the one that the docs print, and the old function uses the real Powertools.
import { symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';
import { beforeAll, expect, it, vi } from 'vitest';
import { defineSubscription } from '../../lib/index.js';
import { lambdaContext, localConsumer, unique } from '../support/deliveries.js';
import { onBus, Shipped } from '../support/external-events.js';
import { scratchFolder, useFixture } from '../support/fixture.js';
import { samplesIn } from '../support/samples.js';

const t = useFixture();
const shipping = defineSubscription({ name: 'shipping', events: [Shipped] });
const parcel = () => onBus(Shipped.source, Shipped.type, { parcelId: unique() });

let honourPowertools = () => {};
beforeAll(async () => {
  const folder = scratchFolder();
  const { code } = samplesIn('docs/do/integrating.md').find(({ name }) => name === 'src/powertools.ts');
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'), 'junction');
  writeFileSync(join(folder, 'sample.ts'), code.replace("'dynamodb-outbox'", JSON.stringify(resolve('lib/index.ts'))));
  ({ honourPowertools } = await import(join(folder, 'sample.ts')));
});

function powertools() {
  const config = new IdempotencyConfig({ eventKeyJmesPath: 'detail.parcelId', throwOnNoIdempotencyKey: true });
  const table = { tableName: t.tables.domain, keyAttr: 'pk', clientConfig: t.aws.clientConfig };
  return { config, persistenceStore: new DynamoDBPersistenceLayer(table) };
}

/** Both functions, and who has applied what. Each does `before` first. */
function migration({ oldBefore = async () => {}, newBefore = async () => {}, honour = true } = {}) {
  const applied = [];
  // With no keyPrefix, the old function's keys begin with its name.
  vi.stubEnv('AWS_LAMBDA_FUNCTION_NAME', 'old-shipping');
  const oldHandler = makeIdempotent(async ({ detail }) => {
    await oldBefore();
    applied.push(['old', detail.parcelId]);
  }, powertools());
  vi.stubEnv('AWS_LAMBDA_FUNCTION_NAME', 'new-shipping');
  const middleware = [
    honourPowertools({ ...powertools(), keyPrefix: 'old-shipping', argumentOf: ({ data }) => ({ detail: data }) }),
  ];
  const handle = async ({ data }) => {
    await newBefore();
    applied.push(['new', data.parcelId]);
  };
  const { deliver } = localConsumer(t, shipping, { 'Parcel Shipped': handle }, honour ? { middleware } : {});
  return {
    applied,
    by: () => applied.map(([who]) => who),
    toOld: (event) => oldHandler(event, lambdaContext()),
    toNew: async (event, attempt = 1) => (await deliver(JSON.stringify(event), { attempt })).length === 0,
  };
}

it.each([
  [false, ['old', 'new']],
  [true, ['old']],
])('with the middleware %s, an event that the old function completed is applied by %j', async (honour, expected) => {
  const { toOld, toNew, by } = migration({ honour });
  const event = parcel();
  await toOld(event);
  expect([await toNew(event), by()]).toEqual([true, expected]);
});

it('keeps the old function from an event that the new one has begun, and applies it on a retry', async () => {
  const { toOld, toNew, by } = migration({ newBefore: vi.fn().mockRejectedValueOnce(new Error('Down')) });
  const event = parcel();
  expect(await toNew(event)).toBe(false);
  await toOld(event);
  expect([await toNew(event, 2), by()]).toEqual([true, ['new']]);
});

it.each([
  ['completes', (resolve) => resolve(), ['old']],
  ['fails', (_resolve, reject) => reject(new Error('Down')), ['new']],
])('waits for an event that the old function is working on, and that it then %s', async (_, end, expected) => {
  const endings = [];
  const { toOld, toNew, by } = migration({ oldBefore: () => new Promise((...settlers) => endings.push(settlers)) });
  const event = parcel();
  const running = toOld(event).catch(() => {});
  await vi.waitUntil(() => endings.length > 0, { timeout: 20_000 });
  expect([await toNew(event), by()]).toEqual([false, []]);
  end(...endings[0]);
  await running;
  expect([await toNew(event, 2), by()]).toEqual([true, expected]);
});

it('applies each event once when both get it at the same moment', async () => {
  const { toOld, toNew, applied } = migration();
  const events = Array.from({ length: 20 }, parcel);
  for (const attempt of [1, 2]) {
    await Promise.allSettled(events.flatMap((event) => [toNew(event, attempt), toOld(event)]));
  }
  expect(applied.map(([, id]) => id).sort()).toEqual(events.map(({ detail }) => detail.parcelId).sort());
});
