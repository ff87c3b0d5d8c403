// That another tool reads the archive as it is, by the query that the docs give.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { startStack } from '../archive/stack.js';
import { Changed } from '../support/contracts.js';
import { DAY, MINUTE, scratchFolder } from '../support/fixture.js';
import { DUCKDB, isolated, ROOT, run } from './support/tools.js';

it('DuckDB reads the archive over several days, with duplicates and an erased event', async () => {
  const { aws, emit, operator, objects, s3, bucket, put } = await startStack();
  const order = (id, version, body) => Changed.create({ id, body }, { aggregate: { type: 'order', id, version } });
  const body = { text: 'two\nlines, "quoted", ünï😀', nested: [1, null] };
  const [erased] = await emit(order('42', 1, 'personal'), order('43', 1, 7));
  await aws.advanceTime(2 * DAY);
  const [second] = await emit(order('42', 2, body));
  const [third] = await emit(order('42', 3, 3));
  await operator().erase({ ids: [erased], reason: 'asked' });
  // An archiver that has lost its place copies the table again.
  await put('outbox', { pk: 'archive', kind: 'archive', format: 1, revision: 1, location: 'elsewhere' });
  await aws.advanceTime(6 * MINUTE);

  const folder = scratchFolder();
  const stored = await objects();
  expect(Object.values(stored).filter((text) => text.includes(third))).toHaveLength(2);
  for (const Key of Object.keys(stored)) {
    mkdirSync(dirname(join(folder, Key)), { recursive: true });
    writeFileSync(join(folder, Key), await (await s3.getObject({ Bucket: bucket(), Key })).Body.transformToByteArray());
  }
  const [, query] = /```sql\n(SELECT DISTINCT[^`]+)```/.exec(readFileSync(join(ROOT, 'docs/do/history.md'), 'utf8'));
  const sql = `SET autoinstall_known_extensions = false; ${query.replace('s3://BUCKET', folder)}`;
  const { stdout } = await run(DUCKDB, ['-json', '-c', sql], { env: isolated(folder, {}) });
  expect(JSON.parse(stdout)).toMatchObject([
    { eventId: erased, version: 1, data: null },
    { eventId: second, version: 2, data: { body } },
    { eventId: third, version: 3, data: { body: 3 } },
  ]);
});
