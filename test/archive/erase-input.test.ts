import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readRequestsFile } from '../../lib/cli/flags/erasure-file.js';
import { scratchFolder } from '../support/fixture.js';

function read(content) {
  const path = join(scratchFolder(), 'requests.txt');
  writeFileSync(path, content);
  return readRequestsFile(path);
}

it.each([
  ['\uFEFFAggregate customer/42 \r\n\r\n# 4711\r\n', ['aggregate', 'customer', '42']],
  ['aggregate customer/42  # ticket 4711', ['aggregate', 'customer', '42']],
  ['aggregate: customer / 42', ['aggregate', 'customer', '42']],
  ['"aggregate","customer/42",,\n,,', ['aggregate', 'customer', '42']],
  ['"aggregate customer/42"', ['aggregate', 'customer', '42']],
  ['aggregate "room/a #1, b" # hers', ['aggregate', 'room', 'a #1, b']],
  ['aggregate a%2Fb/c/d#1', ['aggregate', 'a/b', 'c/d#1']],
  ['metadata customer = c42', ['metadata', 'customer', 'c42']],
  ['metadata\tcustomer=“c 42”', ['metadata', 'customer', 'c 42']],
  ["metadata name=O'Neil # it's hers", ['metadata', 'name', "O'Neil"]],
  ['workflow;w=1', ['workflow', 'w=1', '']],
  ['saga checkout/o1', ['saga', 'checkout', 'o1']],
])('reads %j', (text, request) => {
  expect(read(text)).toEqual([request]);
});

it.each([
  ['event e1\nada@example.com', /^Line 2 of [^@]* must be one of/],
  ['aggregate room/a #1', /^Line 1 .* has a #/],
  ['event e1, e2', /several values/],
  ['event e1\u200B', /invisible character/],
  ['aggregate 42', /must be aggregate TYPE\/ID/],
  ['metadata the customer=c42', /must be metadata KEY=VALUE/],
  ['event ""', /must be event ID/],
  ['# nobody\n', /names nothing/],
  [Buffer.from('event e1', 'utf16le'), /UTF-8/],
])('refuses %j', (text, message) => {
  expect(() => read(text)).toThrow(message);
});
