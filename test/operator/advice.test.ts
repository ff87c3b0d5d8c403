import { expect, test } from 'vitest';
import { adviceOf, explain } from '../../lib/operator/session/errors.js';
import { textOf, wordsFor } from '../../lib/operator/wording.js';

test('a fact names no command, and the text joins it to the hint', () => {
  const reason = { code: 'held', subscriptions: ['first', 'second'] } as const;
  const advice = { code: 'unmatched', wanted: 'failed', status: 'published', reason } as const;
  const fact = 'is published, and was not found failed. It waits at first, second for an earlier version.';

  expect(wordsFor(advice)).toEqual({ fact, hint: 'Run outbox list held' });
  expect(textOf(advice)).toBe(`${fact} Run outbox list held`);
});

test.each([
  [{ name: 'ExpiredTokenException' }, 'credentials-refused'],
  [{ name: 'CredentialsProviderError' }, 'no-credentials'],
  [{ name: 'AccessDeniedException' }, 'access-denied'],
  [{ code: 'ECONNREFUSED' }, 'unreachable'],
  [{ message: 'Region is missing' }, 'no-region'],
  [{ name: 'InternalServerError' }, 'request-failed'],
])("a client's error %j keeps its advice when it is explained", (fields, code) => {
  const error = explain(Object.assign(new Error('No'), fields));
  expect([adviceOf(error).code, error.message]).toEqual([code, textOf(adviceOf(error))]);
});
