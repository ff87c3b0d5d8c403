// `vitest -u` rewrites the reports of the API and the commands, so they are also compared with each release's own.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { RELEASED_COMMIT } from '../support/released.js';

/** The lines of release 1.0.0 that now accept or give more, by their start. */
const WIDENED = {
  'public-api.txt': {
    'function runHandler': ['function runHandler(handler: ConsumerHandler, event: NewEvent | Envelope,'],
    'interface Check': ['readonly check:'],
    'interface CommitInput': ['readonly cancel?:'],
    'interface DiscardOptions': ['readonly only?:'],
    'interface Operator': ['status(', 'list<', 'timeline('],
    'interface OutboxWriter': ['transact<'],
    'interface RetryOptions': ['readonly only?:'],
    'interface Selection': ['interface Selection extends Scope {'],
    'type ConsumerAlarmName': ['type'],
    'type EventOf': ['type'],
    'type Handler': ['type'],
    'type LocalOptions': ['readonly assembly: string;'],
    'type LocalServiceName': ['type'],
    'type OutboxAlarmName': ['type'],
    'type OutboxErrorCode': ['type'],
    // Only its line breaks have moved.
    'type Reconciliation': ['type', '} | {'],
  },
  'command-line.txt': {
    'outbox list': ['<what>'],
    'outbox retry': ['--only'],
    'outbox discard': ['--only'],
    'outbox effect resolve': ['<key>'],
  },
};

/** The lines of each command, list of exports or declaration, by its name. */
function partsOf(text) {
  const parts = text.trim().split(/\n+(?=outbox |# |(?:class|const|function|interface|type) )/);
  const nameOf = (part) => /^(outbox|#).*|^\w+ \w+/.exec(part)[0];
  return new Map(parts.map((part) => [nameOf(part), part.split('\n').map((line) => line.trim())]));
}

/** The choices of a union of names, or of an argument. */
const choicesIn = (line) => line.match(/'[^']+'|[\w-]+(?=\|)|(?<=\|)[\w-]+/g) ?? [];

it.each(Object.entries(WIDENED))('%s has all that it had in release 1.0.0', (file, widened) => {
  const path = `test/release/${file}`;
  const before = partsOf(execFileSync('git', ['show', `${RELEASED_COMMIT}:${path}`], { encoding: 'utf8' }));
  const now = partsOf(readFileSync(path, 'utf8'));
  const holds = (name, line) => {
    const lines = now.get(name) ?? [];
    const start = widened[name]?.find((each) => line.startsWith(each));
    const choices = lines.flatMap(choicesIn);
    return start ? lines.length > 0 && choicesIn(line).every((each) => choices.includes(each)) : lines.includes(line);
  };
  const lost = [...before].flatMap(([name, lines]) =>
    lines.filter((line) => !holds(name, line)).map((line) => `${name}: ${line}`),
  );
  expect(before.size).toBeGreaterThan(15);
  expect(lost).toEqual([]);
});
