import { OutboxError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { adviceOf } from '../../lib/operator/session/errors.js';
import { textOf, WORDING, wordsFor } from '../../lib/operator/wording.js';
import { deploy } from './support/operator.js';
import { transcript } from './support/world.js';

/** Any field of advice stands for itself, and a list has two members. */
const LISTS = ['sources', 'keys', 'tables', 'duplicateAt', 'gapsAt', 'among', 'names', 'timeouts', 'subscriptions'];
const SAMPLES = {
  cause: { code: 'no-region' },
  wanted: 'parked',
  reason: undefined,
  copy: 'table',
  place: 'queues',
  maxAgeSeconds: 90,
};
const filled = (fields) =>
  new Proxy(
    { ...SAMPLES, ...fields },
    {
      get: (given, name: string) =>
        name in given ? given[name] : LISTS.includes(name) ? ['A', 'B'] : name.toUpperCase(),
    },
  );

const each = (code, name, values) => values.map((value) => ({ code, [name]: value }));
/** The advice whose words depend on its fields. */
const VARIANTS = [
  ...each('unmatched', 'wanted', ['failed', 'waiting', 'parked-or-failed', 'failed-or-dead-letter']),
  ...each(
    'unmatched',
    'reason',
    ['parked', 'scheduled', 'pending', 'failed', 'held', 'not-seen'].map((code) => filled({ code })),
  ),
  ...each('erased', 'copy', ['archive', 'failure', 'held', 'effect', 'payload']),
  ...each('beyond-erasure', 'place', [
    'stream',
    'backups',
    'object-versions',
    'receipts',
    'effects',
    'sagas',
    'other-stacks',
    'your-own',
  ]),
  { code: 'unmatched', status: undefined },
  { code: 'beyond-erasure', until: undefined },
  { code: 'sources-unseen', busChecked: false },
  { code: 'other-outboxes', sources: [] },
  { code: 'published-again', duplicateAt: [] },
  { code: 'discarded', unknownEffectKey: undefined, gapsAt: undefined },
  { code: 'skipped', after: undefined, waitsFor: undefined },
  { code: 'dead-letters', hasFailures: false },
  { code: 'mapping-disabled', subscription: undefined },
  { code: 'erase-too-soon', writer: 'producer', until: undefined },
  { code: 'archive-ok', lastWrittenAt: undefined },
  { code: 'saga-ended', timeouts: [] },
];

transcript('all advice has words', async (w) => {
  for (const fields of [...Object.keys(WORDING).map((code) => ({ code })), ...VARIANTS]) {
    const { fact, hint } = wordsFor(filled(fields));
    await w.step(fields.code, () => (hint ? [fact, hint] : fact));
  }
  await w.step('as one text', () => ['timeline-needs-key', 'no-region', 'sent'].map((code) => textOf({ code })));
});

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
