import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { createArchiver } from '../../lib/archive/archiver.js';
import { RECOUNT_AFTER_MS } from '../../lib/archive/progress.js';
import { DAY, HOUR, MINUTE } from '../../lib/base/time.js';
import { createBuckets } from '../../lib/transport/bucket.js';
import { awsError, createRig } from '../relay/rig.js';

function start() {
  const rig = createRig();
  const objects = new Map();
  rig.on.PutObject = async ({ Key, Body }) => Boolean(objects.set(Key, gunzipSync(Body).toString()));
  const bucket = createBuckets({ client: rig.table.link.client }, rig.system)('archive');
  const { dynamo, logger, emitMetrics } = rig.dependencies;
  const archiverOf = (prefix) =>
    createArchiver({ tableName: 'outbox', dynamo, archive: { bucket, prefix }, logger, emitMetrics });
  return {
    rig,
    async publish(...ids) {
      for (const id of ids) rig.commit(id);
      await rig.relay();
    },
    /** Lets time pass, and runs the archiver once. */
    async archive(after = 6 * MINUTE, prefix = '') {
      rig.pass(after);
      await archiverOf(prefix)({}, rig.context(MINUTE));
    },
    archived: (prefix = 'dt=') =>
      [...objects]
        .filter(([key]) => key.startsWith(prefix))
        .flatMap(([, text]) => text.trim().split('\n'))
        .map((line) => JSON.parse(line).eventId)
        .sort(),
    lag: () => rig.metrics.findLast((values) => 'ArchiveLag' in values)?.ArchiveLag,
  };
}

it('takes in what the table had, with no lag, and then each published event once', async () => {
  const { rig, publish, archive, archived, lag } = start();
  await publish('old');
  rig.commit('scheduled', { availableAt: new Date(rig.system.now() + 99 * DAY).toISOString() });
  await archive(10 * DAY);
  expect([archived(), lag()]).toEqual([['old'], 120]);

  await publish('new');
  rig.calls.length = 0;
  await archive(MINUTE);
  expect(rig.calls.map(({ action }) => action)).toEqual(['GetItem']);
  for (const after of [5 * MINUTE, 5 * MINUTE, DAY]) await archive(after);
  expect(archived()).toEqual(['new', 'old']);
});

it('has what release 1.1 published up to the switch, though none of it is in the log', async () => {
  const { rig, publish, archive, archived } = start();
  rig.publishUnlogged('long-before');
  rig.pass(DAY);
  await rig.sweep();
  rig.publishUnlogged('during');
  await publish('after');
  for (let minute = 0; minute < 12; minute++) {
    await archive(MINUTE);
    await rig.sweep();
    await rig.relay();
    await rig.receive();
  }
  expect(archived()).toEqual(['after', 'during', 'long-before']);
});

it('keeps its place while the bucket refuses, and reports how far it is behind', async () => {
  const { rig, publish, archive, archived, lag } = start();
  await archive();
  await publish('e');
  const accept = rig.on.PutObject;
  rig.on.PutObject = () => Promise.reject(awsError('AccessDenied', 403));
  await expect(archive(HOUR)).rejects.toThrow();
  expect(lag()).toBe(3720);
  rig.on.PutObject = accept;
  await archive(10 * DAY);
  expect([archived(), lag()]).toEqual([['e'], 120]);
});

it('finds an entry that the index showed late, when it counts again', async () => {
  const { rig, publish, archive, archived } = start();
  await archive();
  await publish('late');
  rig.on.Query = async () => ({ Items: [] });
  await archive();
  delete rig.on.Query;
  await archive(HOUR);
  expect(archived()).toEqual([]);
  await archive(RECOUNT_AFTER_MS);
  expect(archived()).toEqual(['late']);
});

it('passes over a damaged event and names it, and starts again for a new location', async () => {
  const { rig, publish, archive, archived } = start();
  await publish('damaged', 'whole');
  rig.put({ ...(await rig.event('damaged')), format: 2, envelope: Buffer.from('no gzip') });
  await archive();
  expect([archived(), rig.logs]).toMatchObject([['whole'], [{ key: 'event#damaged' }]]);
  await archive(MINUTE, 'moved/');
  expect(archived('moved/')).toEqual(['whole']);
});
