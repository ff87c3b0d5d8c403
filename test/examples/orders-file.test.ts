import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readOrders } from '../../examples/orders/demo/orders-file.js';
import { SAMPLE_ORDERS } from '../../examples/orders/demo/sample.js';
import { scratchFolder } from '../support/fixture.js';

const order = { ...SAMPLE_ORDERS[0], orderId: '17' };
const line = (change = {}) => JSON.stringify({ ...order, ...change });
function fileOf(content) {
  const path = join(scratchFolder(), 'orders.jsonl');
  writeFileSync(path, content);
  return path;
}

it.each([
  ['a BOM, CRLF and empty lines', `\ufeff${line()}\r\n\r\n  \r\n`],
  ['a numeric id and a currency in lower case', line({ orderId: 17, currency: 'gbp' })],
  ['a time in another zone, with a space', line({ placedAt: '2026-01-05 10:01:00+0100' })],
])('reads %s as a clean file', async (_name, content) => {
  expect(await readOrders(fileOf(content))).toEqual([order]);
});

it.each([
  [`${line()}\n\n{"orderId":`, /line 3: it is not JSON/],
  [line({ lines: [{ ...order.lines[0], quantity: -1 }] }), /line 1: lines\[0\].quantity/],
  [line({ placedAt: '01/02/2026' }), /line 1: placedAt: expected a time with a zone/],
  [`${line()}\n${line({ country: 'France' })}`, /line 2: it has the orderId of line 1/],
  [line({ country: '\uffff' }), /line 1: .*country holds U\+FFFE/],
  [line({ lines: Array(9000).fill(order.lines[0]) }), /line 1: .*the limit is 409600/],
  [Buffer.from(`\ufeff${line()}`, 'utf16le'), /not UTF-8/],
  ['\n', /has no orders/],
])('refuses bad file %#', async (content, message) => {
  await expect(readOrders(fileOf(content))).rejects.toThrow(message);
});

it('exits with a failure before anything is deployed', () => {
  const run = spawnSync(
    process.execPath,
    [require.resolve('tsx/cli'), 'scripts/start.ts', '--orders', fileOf(`${line()}\nnope`)],
    {
      encoding: 'utf8',
    },
  );
  expect(run).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(/^Nothing was written.*\n {2}line 2/),
  });
});
