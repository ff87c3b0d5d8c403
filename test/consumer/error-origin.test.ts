import { expect, it } from 'vitest';
import { OutboxError, PermanentError } from '../../lib/base/errors.js';
import { originOf } from '../../lib/consumer/failure/error-origin.js';
import { withoutPayload } from '../../lib/consumer/handler/redaction.js';

const thrownAt = (error, ...frames) =>
  Object.assign(error, { stack: [`Error: ${error.message}`, ...frames.map((frame) => `    at ${frame}`)].join('\n') });

it.each([
  ['reserve (/var/task/index.js:12:7)', 'reserve (index.js:12:7)'],
  ['async Stock.take (file:///var/task/index.mjs:1:2048)', 'Stock.take (index.mjs:1:2048)'],
  ['/home/a user (work)/app/index.js:3:1', 'index.js:3:1'],
  ['new Order (C:\\app\\order.js:9:9)', 'new Order (order.js:9:9)'],
  ['Object.run [as card-4242] (/var/task/index.js:5:5)', 'Object.run (index.js:5:5)'],
  ['card 4242-4242! (/var/task/index.js:5:5)', 'index.js:5:5'],
])('keeps only the function and the place of the frame %s', (frame, kept) => {
  expect(originOf(thrownAt(new TypeError('x'), frame))).toEqual({ errorClass: 'TypeError', frame: kept });
});

it("passes over Node's own frames, and over a message that looks like a frame", () => {
  const error = new Error('bad\n    at secret (/secret.js:1:1)');
  thrownAt(error, 'new URL (node:internal/url:806:29)', 'node:net:1:1', 'parse (/var/task/index.js:2:2)');
  expect(originOf(error).frame).toBe('parse (index.js:2:2)');
});

it('names a subclass that sets no name, and a system error by its code', () => {
  class OutOfStock extends Error {}
  expect(originOf(new OutOfStock()).errorClass).toBe('OutOfStock');
  expect(originOf(Object.assign(new Error('x'), { code: 'ECONNRESET' })).errorClass).toBe('ECONNRESET');
});

it('gives the place where a permanent error was thrown, also after its payload was taken out', () => {
  const error = thrownAt(new PermanentError('No card-4242.'), 'charge (/var/task/index.js:4:4)');
  const redacted = withoutPayload(error, '{"card":"card-4242"}');
  expect(redacted).not.toBe(error);
  expect(originOf(redacted)).toEqual({ errorClass: 'PermanentError', frame: 'charge (index.js:4:4)' });
});

it("gives no frame for the package's own errors, or for what is no error", () => {
  expect(originOf(new OutboxError('TIMEOUT', 'Too slow.'))).toEqual({ errorClass: 'OutboxError' });
  for (const thrown of ['card-4242', null, { card: 4242 }]) expect(originOf(thrown)).toEqual({ errorClass: 'Error' });
});
