import { OutboxError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { meaningOf } from '../../lib/operator/session/errors.js';
import { deploy } from './support/operator.js';
import { transcript } from './support/world.js';

const adviceOf = (error) => meaningOf(error).advice;

transcript('an error is explained by its name, and by the first line of its message', async (w) => {
  const named = (name, message = 'No. Never.\nAt all.') => Object.assign(new Error(message), { name });
  for (const name of [
    'ExpiredTokenException',
    'UnrecognizedClientException',
    'InvalidClientTokenId',
    'InvalidSignatureException',
    'SignatureDoesNotMatch',
    'TokenProviderError',
    'CredentialsProviderError',
    'AccessDeniedException',
    'ECONNREFUSED',
    'ENOTFOUND',
    'EAI_AGAIN',
    'ResourceNotFoundException',
    'QueueDoesNotExist',
    'NotExpiredToken',
    'NotAccessDenied',
    'NotENOTFOUND',
    'NotResourceNotFound',
  ]) {
    await w.step(name, () => adviceOf(named(name)));
  }
  await w.step('others', () =>
    [
      named('Odd', ''),
      named('Odd', 'No\nmore'),
      named('Error', 'Region is missing'),
      undefined,
      new OutboxError('TIMEOUT', 'Late.'),
    ].map(adviceOf),
  );
});

transcript('each operation takes its own options and no others', async (w) => {
  const o = deploy(w, 'plain');
  const FIRST = { list: ['held'], listPage: ['held'], show: ['e1'], causation: ['e1'], showEffect: ['k1'] };
  for (const name of Object.keys(o.operator)) await o.call(name, ...(FIRST[name] ?? []), { dryrun: true });
});

transcript('options that many operations share are checked before any request', async (w) => {
  const o = deploy(w, 'plain');
  const text = (length) => 'x'.repeat(length);
  for (const options of [
    ...[
      { source: 1 },
      { source: text(257) },
      { outbox: '' },
      { subscription: text(1025) },
      { subscription: text(1024) },
    ],
    ...[{ signal: null }, { signal: {} }, { onChange: 1 }, { onFinding: 1 }, { onProgress: 1 }],
    ...[
      { dryRun: 'false' },
      { actor: '' },
      { actor: ['a'] },
      { actor: text(257) },
      { ratePerSecond: 0.5 },
      { ratePerSecond: '9' },
    ],
    ...[
      { reason: 1 },
      { reason: text(1001) },
      { since: '2027' },
      { until: new Date(Number.NaN) },
      { until: 8.64e15 + 1 },
    ],
    { actor: 'a', reason: text(1000), source: text(256), ratePerSecond: 1, dryRun: false, since: -8.64e15 },
    { actor: text(256) },
  ]) {
    await w.step(`${Object.keys(options)}`, async () => (await o.operator.verify(options)).interrupted);
  }
  await o.call('doctor', { onCheck: 1 });
  for (const [kind, options] of [
    ['none'],
    ['held', { types: ['a'] }],
    ['held', { status: 'open' }],
    ['failed', { category: '' }],
    ['failed', { types: [1] }],
  ])
    await o.call('list', kind, options);
  await o.call('listPage', 'dead-letters');
  await o.call('show', '');
  await o.call('show', 'e1', { payload: 1 });
  for (const settings of [
    {},
    { stacks: [] },
    { stacks: 'App' },
    { stacks: ['App', ''] },
    { stacks: [1] },
    { outputs: [] },
    { stack: 'App' },
    { stacks: ['App'], clients: { sns: {} } },
    { stacks: ['App'], actor: '' },
  ]) {
    await w.step(`createOperator(${JSON.stringify(settings)})`, () => createOperator(settings));
  }
});
