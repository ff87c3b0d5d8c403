// Lambda's API, whose limits and passing states the embedded runtime does not have.
import { expect, it } from 'vitest';
import { SECOND } from '../../lib/base/time.js';
import { createOperator } from '../../lib/operator/index.js';
import { times, useScenes } from './scene.js';

const setScene = useScenes();

const refusal = (name, message, httpStatusCode) =>
  Object.assign(new Error(message), { name, $metadata: { httpStatusCode } });

async function withLambda(answer, consumers = 1) {
  const { settings, consumer, clock } = await setScene();
  const descriptors = times(consumers, (n) => JSON.stringify({ ...consumer, path: `C${n}`, mappingId: `m${n}` }));
  const empty = { send: async () => ({ Items: [], Count: 0, Attributes: {} }) };
  const lambda = { send: async ({ input }) => answer(input, clock.now()) };
  const clients = { ...settings.clients, lambda, ...(consumers > 1 && { dynamodb: empty, sqs: empty }) };
  return createOperator({ ...settings, outputs: { Scene: { ...descriptors } }, clients });
}

it('status reads 40 mappings no faster than Lambda allows, and waits while others use up that limit', async () => {
  const calls = [];
  let busyUntil: number;
  const operator = await withLambda((_input, now) => {
    busyUntil ??= now + 3 * SECOND;
    calls.push(now);
    if (now < busyUntil) throw refusal('TooManyRequestsException', 'Rate exceeded', 429);
    return { State: 'Enabled' };
  }, 40);
  expect((await operator.status()).problems).toEqual([]);
  calls.length = 0;
  await operator.status();
  expect([calls.length, calls.at(-1) - calls[0] >= 2 * SECOND]).toEqual([40, true]);
});

it.each([
  ['ResourceNotFoundException', 'Not found', 'Missing'],
  [
    'AccessDeniedException',
    'ada is not authorized to perform: lambda:GetEventSourceMapping on resource: * because',
    'Missing',
  ],
  [
    'AccessDeniedException',
    'ada is not authorized to perform: lambda:GetEventSourceMapping on resource: arn:aws:lambda',
    'Unknown',
  ],
])('%s: %s is reported as %s', async (name, message, mapping) => {
  const operator = await withLambda(() => Promise.reject(refusal(name, message, 403)));
  const { subscriptions, problems } = await operator.status();
  expect([subscriptions[0].mapping, problems.length]).toEqual([mapping, 1]);
});

it.each([
  ['pause', ['Creating', 'Updating', 'Enabled', 'Disabling', 'Disabled'], ['changed paused'], 1],
  ['pause', ['Enabled', 'Disabling'], ['changed change-requested', 'refused mapping-in-between'], 1],
  ['pause', ['Enabling'], ['refused mapping-unchangeable'], 0],
  ['resume', ['Deleting'], ['refused mapping-unchangeable'], 0],
])('%s of a mapping that goes through %j', async (operation, states, outcomes, updates) => {
  let updated = 0;
  const operator = await withLambda((input) => {
    if ('Enabled' in input) return { updates: ++updated };
    return { State: states.length > 1 ? states.shift() : states[0] };
  });
  const { changes } = await operator[operation]({ subscription: 'sub' });
  expect([changes.map(({ outcome, advice }) => `${outcome} ${advice.code}`), updated]).toEqual([outcomes, updates]);
});
