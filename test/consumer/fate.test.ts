import { expect, it } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { decideFate } from '../../lib/consumer/failure/fate.js';

const now = 1_000_000_000_000;
const POLICY = {
  backoff: { baseSeconds: 5, maxSeconds: 900, maxReceiveCount: 9 },
  hasMonitor: true,
  maxRetrySeconds: 86_400,
  sequential: false,
};
const BY_HAND = { hasMonitor: false };
const AN_HOUR = { maxRetrySeconds: 3600 };

const fault = { kind: 'fault' };
const busy = { kind: 'busy' };
const permanent = { kind: 'permanent' };
const notTried = { kind: 'not-tried' };
const unanswered = { kind: 'unanswered' };
const asked = (afterSeconds) => ({ kind: 'asked', afterSeconds });

const failed = (lastError = {}) => ({
  kind: 'failure',
  attentionKey: 's#failure#0',
  lastError: { at: now - MINUTE, attempt: 1, messageId: 'earlier', ...lastError },
});
const waiting = (lastError = {}, wait = {}) => ({
  ...failed(lastError),
  attentionKey: 's#waiting#0',
  wait: { attempts: 3, admitted: false, ...wait },
});

function fateOf(setback, { policy = {}, stored = undefined, data = 1, ...delivery } = {}) {
  return decideFate(
    { ...POLICY, ...policy },
    {
      delivery: { envelope: { data }, admitted: false, attempt: 1, messageId: 'm', ...delivery },
      setback,
      stored,
      now,
      startedAt: now - SECOND,
      jitter: 1,
    },
  );
}

/** The outcome, and then what becomes of the failure's item. */
function summary({ outcome, report, change }) {
  const after = outcome.how ?? outcome.seconds ?? (outcome.dueAt && (outcome.dueAt - now) / SECOND);
  const item = change?.waits ? 'waiting' : change ? 'failure' : report ? 'logged' : 'nothing';
  return `${[outcome.kind, after].join(' ').trim()}, ${report?.expired ? 'expired' : item}`;
}

it.each([
  ['a first fault', fault, {}, 'retry 5, failure'],
  ['a second fault', fault, { attempt: 2 }, 'retry 10, failure'],
  ['a third fault', fault, { attempt: 3 }, 'wait 20, waiting'],
  ['a fault of an event that waits', fault, { stored: waiting(), policy: AN_HOUR }, 'wait 40, waiting'],
  ['a fault with no monitor', fault, { attempt: 8, policy: BY_HAND }, 'retry 640, failure'],
  ['the last fault with no monitor', fault, { attempt: 9, policy: BY_HAND }, 'dead-letter, failure'],
  ['a fault past the count that we know', fault, { attempt: 10, policy: BY_HAND }, 'retry 900, failure'],
  [
    'a fault too large for an item',
    fault,
    { attempt: 3, policy: AN_HOUR, data: 'x'.repeat(420_000) },
    'retry 20, failure',
  ],
  [
    'a fault whose time is over',
    fault,
    { stored: waiting({ retryingSince: now - HOUR }), policy: AN_HOUR },
    'dead-letter, expired',
  ],
  [
    'a fault whose time is nearly over',
    fault,
    { stored: waiting({ retryingSince: now - HOUR + SECOND }), policy: AN_HOUR },
    'wait 1, waiting',
  ],
  [
    'a fault that was redriven',
    fault,
    { stored: failed({ retryingSince: now - DAY, expired: true }), policy: AN_HOUR },
    'retry 5, failure',
  ],
  [
    'a fault that must be retried soon',
    { ...fault, retryBy: now + 10 * SECOND },
    { attempt: 3, policy: AN_HOUR },
    'retry 5, waiting',
  ],
  ['a fault of an event that has a marker', fault, { stored: { kind: 'marker' } }, 'done duplicate, nothing'],
  [
    'a message that was given up',
    fault,
    { attempt: 2, stored: failed({ permanent: true, messageId: 'm' }) },
    'dead-letter, nothing',
  ],
  ['a permanent failure', permanent, {}, 'dead-letter, failure'],
  ['a permanent failure that ends a wait', permanent, { stored: waiting() }, 'dead-letter, failure'],
  [
    'the same, if its message may be acknowledged',
    permanent,
    { stored: waiting({ messageId: 'm' }) },
    'dead-letter, logged',
  ],
  [
    'the same, if that message stayed queued',
    permanent,
    { stored: waiting({ messageId: 'm' }, { queued: true }) },
    'dead-letter, failure',
  ],
  [
    'the same, if the wait is newer than the invocation',
    permanent,
    { stored: waiting({ at: now }) },
    'dead-letter, logged',
  ],
  ['a long wait', asked(600), {}, 'wait 600, waiting'],
  ['a short wait', asked(45), {}, 'retry 45, waiting'],
  ['a short wait with few receives left', asked(45), { attempt: 7 }, 'wait 45, waiting'],
  ['a wait with no monitor', asked(600), { policy: BY_HAND }, 'retry 600, failure'],
  ['a wait longer than SQS allows', asked(1e9), { policy: BY_HAND }, 'retry 42000, failure'],
  ['a wait longer than a day', asked(1e9), {}, 'wait 86400, waiting'],
  ['contention', busy, { attempt: 6, policy: AN_HOUR }, 'retry 160, failure'],
  ['contention with few receives left', busy, { attempt: 7 }, 'wait 320, waiting'],
  ["another worker's lease", { ...busy, retryAt: now + MINUTE }, {}, 'retry 60, failure'],
  ['a turn that did not come', notTried, { attempt: 6 }, 'not-tried, nothing'],
  ['the same, with few receives left', notTried, { attempt: 7 }, 'wait 320, waiting'],
  ['the same, at the last receive with no monitor', notTried, { attempt: 9, policy: BY_HAND }, 'dead-letter, failure'],
  ['an unanswered commit', unanswered, { attempt: 3, policy: AN_HOUR }, 'wait 20, waiting'],
  [
    'the same, with events perhaps held behind it',
    unanswered,
    { attempt: 3, policy: { ...AN_HOUR, sequential: true } },
    'retry 20, waiting',
  ],
])('decides the fate of %s', (_name, setback, given, expected) => {
  expect(summary(fateOf(setback, given))).toBe(expected);
});

it('leaves the message in the queue if its wait cannot be stored', () => {
  expect(fateOf(asked(600)).ifNotStored).toEqual({ kind: 'retry', seconds: 600 });
});
