import { archiverBehind } from '../history/archives.js';
import { POLLING_STATES, UNKNOWN_STATE, WORKER_STATE } from '../reading/mappings.js';
import { type KnownTable, sayAwaiting } from '../reading/tables.js';
import { type Advice, factOf, type Statement, say } from '../session/advice.js';
import type { Omission } from '../session/omissions.js';
import type { Consumer } from '../session/session.js';
import type { OutboxStatus, SubscriptionCounts } from './counts.js';

/** The alarms' default thresholds. Anything younger is expected to repair itself. */
const PATIENCE_SECONDS = { unpublished: 300, held: 1200, failure: 3600, waiting: 900 };
const DOCTOR = 'outbox doctor';

/** Something that is wrong at one outbox or subscription. */
export interface Symptom {
  readonly where: string;
  readonly problem: string;
  /** What to run next. */
  readonly command: string;
  /** The same as `problem` and `command`, as data. */
  readonly advice: Advice;
  /** The end of `problem`, if that gives a next step of its own. */
  readonly hint?: string;
  /** About how many events or sagas it holds up. Absent where it concerns them all. */
  readonly count?: number;
}

/** One cause that needs a person. */
export interface Problem extends Symptom {
  /** What else follows from it, and should end with it. */
  readonly symptoms: readonly Symptom[];
}

/** The statement's hint is a whole command. */
type Rule = readonly [broken: boolean, statement: Statement, count?: number];

/** A mapping that could not be read is a problem already. */
const isStopped = (mapping: string): boolean => ![UNKNOWN_STATE, WORKER_STATE, ...POLLING_STATES].includes(mapping);

function symptomsOf(where: string, rules: readonly Rule[]): Symptom[] {
  return rules
    .filter(([broken]) => broken)
    .map(([, said, count]) => ({
      where,
      problem: factOf(said),
      command: said.hint ?? DOCTOR,
      advice: said.advice,
      count,
    }));
}

export function unreadSymptoms(omissions: readonly Omission[]): Symptom[] {
  return omissions
    .filter(({ needsAttention }) => needsAttention)
    .map(({ where = '', detail, advice, hint }) => ({ where, problem: detail, command: DOCTOR, advice, hint }));
}

export function awaitingSymptoms(table: KnownTable): Symptom[] {
  const where = table.places.map(({ label }) => label).join(', ');
  return symptomsOf(where, [[true, sayAwaiting(table, 'outbox recover')]]);
}

export function outboxSymptoms(status: OutboxStatus): Symptom[] {
  const { parked = 0, oldestUnpublishedSeconds = 0, mapping, timerMapping = UNKNOWN_STATE } = status;
  const { archiver = { ok: true, catchingUp: false } } = status;
  return symptomsOf(status.outbox, [
    [status.busMissing, say('bus-missing', 'The bus does not exist, so events are accepted and dropped.', DOCTOR)],
    [parked > 0, say('events-parked', 'Events are parked.', 'outbox list parked'), parked],
    [
      oldestUnpublishedSeconds >= PATIENCE_SECONDS.unpublished,
      say('events-unpublished', 'Events are not being published.', 'outbox list pending'),
      status.pending || undefined,
    ],
    [
      isStopped(mapping),
      say({ code: 'relay-not-polling', state: mapping }, `The relay's mapping is ${mapping}.`, DOCTOR),
    ],
    [!archiver.ok, archiverBehind(archiver, DOCTOR)],
    [
      isStopped(timerMapping),
      say(
        { code: 'timers-not-polling', state: timerMapping },
        `The timers' mapping is ${timerMapping}, so scheduled events can be a minute late.`,
        DOCTOR,
      ),
    ],
  ]);
}

export function subscriptionSymptoms(
  counts: SubscriptionCounts,
  { saga }: Consumer,
  verification?: Statement,
): Symptom[] {
  const { maxAgeSeconds = Infinity } = saga ?? {};
  const {
    subscription,
    mapping,
    queued,
    deadLetters = 0,
    deliveryDeadLetters = 0,
    failed = 0,
    unknownEffects = 0,
  } = counts;
  const isOlder = (seconds: number | undefined, patience: number): boolean => (seconds ?? 0) >= patience;
  const paused = mapping === 'Disabled';
  const list = (name: string): string => `outbox list ${name} --subscription ${subscription}`;
  const failures = `outbox failures --subscription ${subscription}`;
  return symptomsOf(subscription, [
    [
      deadLetters > 0,
      say(
        { code: 'dead-letters', subscription, hasFailures: failed > 0 },
        'The handler gave up on messages.',
        failed > 0 ? failures : list('dead-letters'),
      ),
      deadLetters,
    ],
    [
      deliveryDeadLetters > 0,
      say({ code: 'undelivered', subscription }, 'EventBridge could not deliver events.', list('dead-letters')),
      deliveryDeadLetters,
    ],
    [
      isOlder(counts.oldestFailureSeconds, PATIENCE_SECONDS.failure),
      say({ code: 'failing-too-long', subscription }, 'An event has been failing for long.', failures),
      failed,
    ],
    [
      isOlder(counts.oldestWaitingSeconds, PATIENCE_SECONDS.waiting),
      say({ code: 'waiting-too-long', subscription }, 'Events have been waiting for long to be tried again.', failures),
      counts.waiting,
    ],
    [
      isOlder(counts.oldestHeldSeconds, PATIENCE_SECONDS.held),
      say({ code: 'held-too-long', subscription }, 'An aggregate is held up by a missing version.', list('held')),
      counts.held,
    ],
    [
      unknownEffects > 0,
      say({ code: 'effects-unknown', subscription }, 'The outcome of an outside effect is unknown.', list('effects')),
      unknownEffects,
    ],
    [
      isOlder(counts.oldestSagaSeconds, maxAgeSeconds),
      say(
        { code: 'sagas-overdue', subscription, maxAgeSeconds },
        'A saga has been open for longer than its maxAge.',
        `${list('sagas')} --until ${Math.ceil(maxAgeSeconds / 60)}m`,
      ),
      // Only the oldest is known to be overdue.
      1,
    ],
    [
      paused,
      say({ code: 'consumer-paused', subscription }, 'The consumer is paused.', `outbox resume ${subscription}`),
      queued,
    ],
    [
      !paused && isStopped(mapping),
      say({ code: 'consumer-not-polling', state: mapping }, `The consumer's mapping is ${mapping}.`, DOCTOR),
    ],
    ...(verification ? [[true, verification] as const] : []),
  ]);
}
