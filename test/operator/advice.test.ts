import { expect, test } from 'vitest';
import { factOf, say } from '../../lib/operator/session/advice.js';
import { explain, meaningOf } from '../../lib/operator/session/errors.js';

test.each([
  ['It is held.', 'Run outbox list held', 'It is held. Run outbox list held'],
  ['It is held.', undefined, 'It is held.'],
  ['', 'Give --source.', 'Give --source.'],
])('the fact %j can be had back without the hint %j', (fact, hint, detail) => {
  const statement = say('held', fact, hint);
  expect(statement).toEqual({ advice: { code: 'held' }, detail, hint });
  expect(factOf(statement)).toBe(fact);
});

test.each([
  [{ name: 'ExpiredTokenException' }, 'credentials-refused'],
  [{ name: 'CredentialsProviderError' }, 'no-credentials'],
  [{ name: 'AccessDeniedException' }, 'access-denied'],
  [{ code: 'ECONNREFUSED' }, 'unreachable'],
  [{ message: 'Region is missing' }, 'no-region'],
  [{ name: 'InternalServerError' }, 'request-failed'],
])("a client's error %j keeps its advice when it is explained", (fields, code) => {
  const cause = Object.assign(new Error('No'), fields);
  expect(explain(cause)).toMatchObject({ advice: { code }, message: meaningOf(cause).detail, cause });
  expect(meaningOf(explain(cause))).toEqual(meaningOf(cause));
});
