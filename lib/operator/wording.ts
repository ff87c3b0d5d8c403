import type {
  Advice,
  ChangeAdvice,
  CheckAdvice,
  ErrorAdvice,
  OmissionAdvice,
  ProblemAdvice,
  UnmatchedReason,
} from './advice.js';
import type { HistoryAdvice } from './history-advice.js';
import { HISTORY } from './history-wording.js';
import type { SagaAdvice } from './saga-types.js';
import { SAGAS } from './saga-wording.js';

// All of the operator's advice in words. A fact suits any face. A hint is the next step at the command line.

export type Words = string | readonly [fact: string, hint: string];
export type Wording<Of extends { readonly code: string }, As = Words> = {
  readonly [Code in Of['code']]: As | ((advice: Of & { readonly code: Code }) => As);
};

function lookUp<Of extends { readonly code: string }, As>(wording: Wording<Of, As>, advice: Of): As {
  const entry = wording[advice.code as Of['code']];
  return typeof entry === 'function' ? (entry as (advice: Of) => As)(advice) : (entry as As);
}

const partsOf = (words: Words): readonly [string, string] => (typeof words === 'string' ? [words, ''] : words);
const sentences = (...parts: readonly string[]): string => parts.filter(Boolean).join(' ');

const WIDEN = 'Run outbox retry or discard with no option that narrows it';

const WANTED = {
  parked: 'parked',
  failed: 'failed',
  waiting: 'waiting',
  'parked-or-failed': 'parked or failed',
  'failed-or-dead-letter': 'failed or among the dead letters',
};

const UNMATCHED: Wording<UnmatchedReason> = {
  parked: ['', WIDEN],
  scheduled: 'Only a commit can cancel it',
  pending: 'It will be published, or will park',
  failed: ({ subscriptions }) => [`It has failed at ${subscriptions.join(', ')}.`, WIDEN],
  held: ({ subscriptions }) => [
    `It waits at ${subscriptions.join(', ')} for an earlier version.`,
    'Run outbox list held',
  ],
  'not-seen': ({ subscriptions }) => [
    `It has not reached ${subscriptions.join(', ')}.`,
    'If it is a dead letter, run outbox redrive',
  ],
};

const OMISSIONS: Wording<Exclude<OmissionAdvice, HistoryAdvice>> = {
  'part-unreadable'({ part, cause }) {
    const { fact, hint } = wordsFor(cause);
    return [`Its ${part} could not be read. ${fact}`, hint];
  },
  'outbox-not-in-view': ({ subscription }) => [
    `${subscription} was not compared: its outbox is in another stack.`,
    'Add that with --stack.',
  ],
  'letters-unseen': ({ count }) =>
    `SQS counts ${count} more in a dead-letter queue than it gave. Another reader may be hiding them, or the count ` +
    'lags. Try again in a minute.',
  'events-forgotten': ({ count }) => `Nothing can be proved of ${count} of its events, being older than it remembers.`,
  'external-not-covered': ({ sources }) =>
    `Its external events, of ${sources.join(', ')}, are not covered, since no outbox keeps them.`,
  'metadata-lacking': ({ count, keys }) =>
    `Its where left out ${count} of the events only because their metadata lacks ${keys.join(' or ')}. A producer may ` +
    'not set it, or a consumer upstream may run a release that does not hand metadata on.',
  'events-expired': ({ before }) => `Events published before ${before} may have expired, and so are not covered.`,
  'sources-unseen': ({ sources, busChecked }) => [
    `No matching event of ${sources.join(', ')} is in these stacks. ` +
      (busChecked
        ? 'The bus shows no other outbox.'
        : 'The bus could not be searched for other outboxes, which takes events:ListRules.'),
    busChecked
      ? ''
      : 'If another stack publishes them, add it with --stack. If they are only quiet, pick the others with --source.',
  ],
  'other-outboxes': ({ tables, sources }) => [
    sentences(
      sources.length > 0 ? `No outbox in these stacks accounts for ${sources.join(', ')}.` : '',
      `The bus has outboxes that were not read, with the tables ${tables.join(', ')}.`,
    ),
    'Add their stacks with --stack.',
  ],
};

const CHANGES: Wording<Exclude<ChangeAdvice, OmissionAdvice | SagaAdvice | HistoryAdvice>> = {
  sent: 'sent to the queue',
  'sent-unreadable': 'sent to the queue as it is, though it is no readable event',
  'published-again': ({ duplicateAt }) =>
    `published again${duplicateAt.length > 0 ? `; a duplicate for ${duplicateAt.join(', ')}, which will drop it` : ''}`,
  duplicate: ({ state }) => `was already ${state}, so the consumer drops it as a duplicate`,
  'effect-unknown': ({ eventId }) => [
    `is still unknown, so the event ${eventId} fails again unless its handler can reconcile or repeat it.`,
    'Run outbox effect resolve',
  ],
  'mapping-in-between': ({ state }) =>
    `is still ${state}, so the change has not taken effect yet. Try again to wait longer`,
  'pending-again': 'pending again, for the next sweep',
  'no-longer-parked': 'is no longer parked',
  'too-old-to-send': ['is older than the inbox remembers, so it may have been applied.', 'If it was not, add --force'],
  'too-old-to-repair': ['is older than the inbox remembers.', 'To risk it twice, add --force'],
  'too-large-to-keep': 'was too large to keep in the inbox. Replay it',
  'was-skipped': ['was skipped.', 'To apply it out of order, add --force'],
  'not-replayable': 'is no published event that this replay covers',
  'letter-deleted': 'deleted, a dead letter that is no readable event',
  'letter-is-no-event': ['is a dead letter that is no readable event.', 'Run outbox redrive or discard'],
  'letter-is-only-copy': ['is no readable event, and has no other copy.', 'Name it to delete it'],
  'settled-meanwhile': 'was settled by the consumer just now',
  'newer-inbox-item': 'has an inbox item of a newer format. Upgrade dynamodb-outbox',
  'nothing-held': 'has no held events',
  'being-applied': 'is being applied just now. Look at what is held again',
  'cursor-moved': 'moved on just now, so nothing was skipped. Look at what is held again',
  'effect-final': 'is already recorded as done, which is final',
  'effect-retrying': 'is left to the consumer, which is still trying to settle it',
  'effect-taken-up': 'was taken up by a worker just now. Look at it again',
  paused: 'paused; events wait in the queue until it expires them',
  'change-requested': 'Lambda has taken the request, and has not finished yet',
  resumed: 'resumed',
  'already-paused': 'is already paused',
  'worker-unpausable': 'is polled by a worker, and has no mapping to change; stop or start the worker itself',
  'not-paused': 'is not paused',
  unreadable: ({ why }) => why,
  unpublishable: ({ why }) => `cannot be published: ${why}`,
  'bus-refused': ({ errorCode }) => `was not taken by the bus (${errorCode})`,
  discarded: ({ unknownEffectKey, gapsAt = [] }) =>
    [
      'discarded',
      ...(unknownEffectKey ? [`its effect ${unknownEffectKey} stays unknown until you resolve it`] : []),
      ...gapsAt.map((subscription) => `${subscription} will wait for this version until you skip it`),
    ].join('; '),
  'only-letter-removed': ({ state }) => `was already ${state}, so only its dead letter goes`,
  'effect-running': ({ name }) => `is running its effect ${name}. Wait for it to end`,
  'effect-leased': ({ until }) => `is held by a worker until ${until}, and may yet end by itself`,
  'effect-recorded': ({ outcome }) => `recorded as ${outcome}`,
  'effect-already-recorded': ({ outcome }) => `is already recorded as ${outcome}`,
  'no-gap': ({ version }) => `version ${version} waits for no gap, so it was only sent to the queue again`,
  'already-at-version': ({ version }) => `is already at version ${version}`,
  skipped({ after, upTo, heldVersion, waitsFor }) {
    const from = after === undefined ? 'from the start' : `after ${after}`;
    const then = waitsFor === undefined ? 'is next' : `still waits for ${waitsFor}`;
    return `skipped versions ${from} up to ${upTo}; ${heldVersion} ${then}`;
  },
  'mapping-unchangeable': ({ state }) => `is ${state}, so Lambda cannot change it now`,
  unmatched({ wanted, status, reason }) {
    if (!status) return `was not found ${WANTED[wanted]}`;
    const [fact, hint] = partsOf(reason ? lookUp(UNMATCHED, reason) : '');
    return [sentences(`is ${status}, and was not found ${WANTED[wanted]}.`, fact), hint];
  },
};

export const DOCTOR_COMMAND = 'outbox doctor';

const listAt = (list: string, subscription: string): string => `outbox list ${list} --subscription ${subscription}`;

/** Each hint is a whole command. */
const PROBLEMS: Wording<Exclude<ProblemAdvice, OmissionAdvice | SagaAdvice | HistoryAdvice>> = {
  'bus-missing': ['The bus does not exist, so events are accepted and dropped.', DOCTOR_COMMAND],
  'events-parked': ['Events are parked.', 'outbox list parked'],
  'events-unpublished': ['Events are not being published.', 'outbox list pending'],
  'relay-not-polling': ({ state }) => [`The relay's mapping is ${state}.`, DOCTOR_COMMAND],
  'timers-not-polling': ({ state }) => [
    `The timers' mapping is ${state}, so scheduled events can be a minute late.`,
    DOCTOR_COMMAND,
  ],
  'consumer-not-polling': ({ state }) => [`The consumer's mapping is ${state}.`, DOCTOR_COMMAND],
  'dead-letters': ({ subscription, hasFailures }) => [
    'The handler gave up on messages.',
    listAt(hasFailures ? 'failed' : 'dead-letters', subscription),
  ],
  undelivered: ({ subscription }) => ['EventBridge could not deliver events.', listAt('dead-letters', subscription)],
  'failing-too-long': ({ subscription }) => ['An event has been failing for long.', listAt('failed', subscription)],
  'waiting-too-long': ({ subscription }) => [
    'Events have been waiting for long, as in an outage.',
    listAt('waiting', subscription),
  ],
  'held-too-long': ({ subscription }) => ['An aggregate waits for an earlier version.', listAt('held', subscription)],
  'effects-unknown': ({ subscription }) => [
    'The outcome of an outside effect is unknown.',
    listAt('effects', subscription),
  ],
  'consumer-paused': ({ subscription }) => ['The consumer is paused.', `outbox resume ${subscription}`],
};

const CHECKS: Wording<Exclude<CheckAdvice, HistoryAdvice>> = {
  'bus-ok': ({ busArn }) => `${busArn} exists.`,
  'bus-deleted': ({ busArn }) =>
    `The bus ${busArn} does not exist, so events are accepted and dropped. Restore it, then replay.`,
  'rule-ok': ({ rule }) => `${rule} is enabled and has its target.`,
  'rule-deleted': ({ rule }) => `The rule ${rule} does not exist. Restore it.`,
  'rule-disabled': ({ rule }) => `The rule ${rule} is disabled. Enable it.`,
  'rule-target-lost': ({ rule, targetArn }) => `The rule ${rule} has lost its target ${targetArn}.`,
  'rule-pattern-changed': ({ rule }) =>
    `The pattern of the rule ${rule} is not the subscription's. Restore it, then verify.`,
  'mapping-ok': ({ mappingId }) => `${mappingId} is enabled and reports batch item failures.`,
  'worker-unchecked': 'There is none: a worker polls the queue. Whether it is running was not checked.',
  'mapping-disabled': ({ mappingId, subscription }) => [
    `The mapping ${mappingId} is disabled.`,
    subscription ? `Run: outbox resume ${subscription}` : 'Enable it.',
  ],
  'mapping-not-polling': ({ mappingId, state }) => `The mapping ${mappingId} is ${state}.`,
  'mapping-drops-failures': ({ mappingId }) =>
    `The mapping ${mappingId} ignores batch item failures, so it drops what fails. Turn on ReportBatchItemFailures.`,
  'mapping-problem': ({ mappingId, result }) => `The mapping ${mappingId} reports ${result}`,
  'ttl-ok': ({ tableName, attribute }) => `${tableName} expires items by ${attribute}.`,
  'ttl-off': ({ tableName, attribute }) =>
    `${tableName} does not expire items by ${attribute}. Enable TTL on that attribute.`,
  'redrive-policy-ok': ({ queueName }) => `What keeps failing moves to ${queueName}.`,
  'redrive-policy-lost': ({ queueName }) =>
    `The queue does not move what keeps failing to ${queueName}. Restore its redrive policy.`,
  'sweeper-ok': 'No event is overdue.',
  'sweep-overdue': ({ dueAt }) =>
    `An event has been due since ${dueAt}, and no sweep has tried it. Read the sweeper's log.`,
  'heartbeat-ok': 'It passed through the table, the relay and the bus.',
  'heartbeat-lost': ({ busArn, seconds }) =>
    `No heartbeat came through the table, the relay and the bus ${busArn} in ${seconds} s.`,
  'check-failed'({ cause }) {
    const { fact, hint } = wordsFor(cause);
    return [`Could not check: ${fact}`, hint];
  },
};

const ERRORS: Wording<Exclude<ErrorAdvice, SagaAdvice | HistoryAdvice>> = {
  'no-credentials': ['No AWS credentials were found.', 'Sign in, or choose a profile with --profile.'],
  'no-region': ['No AWS region is set.', 'Pass --region, or set AWS_REGION.'],
  'credentials-refused': 'AWS refused the credentials, which may have expired. Sign in again.',
  'access-denied': ({ message }) => `Access was denied (${message}). grantOperate gives a role what it needs.`,
  unreachable: ({ message }) => [
    `The endpoint cannot be reached (${message}).`,
    'Check the network, or that outbox dev is still running.',
  ],
  'resource-missing': ({ message }) =>
    `A resource does not exist (${message}). Check the account and region, and that the outputs are current.`,
  'request-failed': ({ name, message }) => [
    `A request failed (${name}: ${message}).`,
    'It is safe to run the command again.',
  ],
  other: ({ message }) => message,
  'no-outbox-in-view': ["The events' outbox is not in these stacks.", 'Add its stack with --stack.'],
  'no-consumer-in-view': ['These stacks have no consumer.', 'Add theirs with --stack.'],
  'only-external': ({ subscription }) => [
    `${subscription} takes only external events, and no outbox keeps those. Their producer, or an EventBridge archive, can send them again.`,
    'For those that failed, run outbox redrive.',
  ],
  'timeline-needs-key': ['', 'Give either --workflow ID or --aggregate TYPE/ID.'],
  'effect-not-found': ({ key }) => [`There is no effect with the key ${key}.`, 'Run: outbox list effects.'],
  'replay-too-old': ({ eventId, subscription }) => [
    `The event ${eventId} is older than ${subscription} remembers, so it could be applied twice. Nothing was sent.`,
    'Give a later --since, or accept that with --force.',
  ],
  'id-in-two-sources': ({ eventId, among }) => [
    `${among.join(' and ')} both have an event ${eventId}.`,
    'Give --source.',
  ],
  'id-in-two-outboxes': ({ among }) => [`${among.join(' and ')} have that id.`, 'Give --outbox.'],
  'key-in-two-subscriptions': ({ among }) => [`${among.join(' and ')} have it.`, 'Give --subscription.'],
  'held-in-two-sources': ({ among }) => [`Events of ${among.join(' and of ')} are held.`, 'Give --source.'],
  'choose-outbox': ({ among }) => ['', `Choose with --outbox among ${among.join(', ')}.`],
};

export const WORDING = {
  ...OMISSIONS,
  ...CHANGES,
  ...PROBLEMS,
  ...CHECKS,
  ...ERRORS,
  ...HISTORY,
  ...SAGAS,
} as Wording<Advice>;

/** Either part may be empty. A face that has buttons shows the fact, and turns the code into its own next step. */
export function wordsFor(advice: Advice): { readonly fact: string; readonly hint: string } {
  const [fact, hint] = partsOf(lookUp(WORDING, advice));
  return { fact, hint };
}

/** The fact and then the hint, as results and errors carry them. */
export function textOf(advice: Advice): string {
  const { fact, hint } = wordsFor(advice);
  return sentences(fact, hint);
}
