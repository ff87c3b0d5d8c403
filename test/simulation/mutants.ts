import { CORRECTION_MUTANTS } from './corrections/mutants.js';
import { EFFECT_MUTANTS } from './effect-mutants.js';
import { EXTERNAL_MUTANTS } from './external-mutants.js';
import { FAULT_MUTANTS } from './fault-mutants.js';
import { HISTORY_MUTANTS } from './history/mutants.js';
import { LOAD_MUTANTS } from './load-mutants.js';
import type { Mutant } from './mutant.js';
import { OPERATOR_MUTANTS } from './operator-mutants.js';
import { SAGA_MUTANTS } from './saga-mutants.js';
import { SCHEDULE_MUTANTS } from './schedules/mutants.js';
import { VERIFICATION_MUTANTS } from './verification/mutants.js';
import { WAITING_MUTANTS } from './waiting-mutants.js';

function mutant(name: string, guarantees: number[], file: string, find: string, replace: string): Mutant {
  return { name, breaks: guarantees.map((number) => `guarantee ${number}`), patches: [{ file, find, replace }] };
}

/** Bugs that an outbox could plausibly have. Each is planted alone. */
export const MUTANTS: readonly Mutant[] = [
  mutant(
    'a commit split in two',
    [1],
    'lib/writer/commit.ts',
    'const result = await send(storedForm(target, attempt))',
    `if (!guards) await runTransaction(connection, attempt.actions.splice(-1));
     const result = await send(storedForm(target, attempt))`,
  ),
  mutant(
    'an unanswered commit reported as not committed',
    [1],
    'lib/store/dynamo/transaction.ts',
    'throw gaveUp(unanswered, cause);',
    'throw gaveUp(false, cause);',
  ),
  mutant(
    "the SDK's hidden retries ignored",
    [1, 2],
    'lib/store/dynamo/transaction.ts',
    'unanswered ||= mayHaveLanded(cause, attempts);',
    "unanswered ||= classify(cause) === 'unclear';",
  ),
  mutant(
    'a late cancellation fails a commit that would ignore it',
    [1],
    'lib/writer/cancellations.ts',
    "if (ifTooLate !== 'ignore') mustCancel",
    'mustCancel',
  ),
  mutant(
    'a cancellation that may be ignored is never tried',
    [1],
    'lib/writer/commit.ts',
    'cancel: plan.cancel,',
    'cancel: [...plan.mustCancel],',
  ),
  mutant(
    'a claimed event can be cancelled',
    [1, 3],
    'lib/store/outbox/events.ts',
    '(#status = :scheduled OR attribute_exists(cancelledAt))',
    '(#status = :scheduled OR attribute_exists(dueAt) OR attribute_exists(cancelledAt))',
  ),
  mutant(
    'a new request token after a lost response',
    [1, 2],
    'lib/store/dynamo/transaction.ts',
    'if (!unanswered) token = system.token();',
    'token = system.token();',
  ),
  mutant(
    'a commit sent without the work that transact did not await',
    [1],
    'lib/writer/late-use.ts',
    'if (this.#first) throw this.#first;',
    '',
  ),
  mutant(
    'a receipt with no condition',
    [2],
    'lib/store/outbox/receipts.ts',
    ", ...onlyIf('attribute_not_exists(pk)')",
    '',
  ),
  mutant(
    'mark before publish',
    [3],
    'lib/relay/pipeline.ts',
    'const failures = await publishAll(',
    `await this.#mark(entries, system.now(), expiry(system.now(), settings.eventRetentionSeconds));
     const failures = await publishAll(`,
  ),
  mutant(
    'a new id on retry',
    [3],
    'lib/relay/publish.ts',
    'await publisher.publish(remaining, deadline);',
    `await publisher.publish(remaining.map((entry) => remaining === batch ? entry
       : { ...entry, detail: JSON.stringify({ ...JSON.parse(entry.detail), eventId: system.token() }) }), deadline);`,
  ),
  mutant(
    'failed entries of PutEvents taken for accepted',
    [3],
    'lib/transport/eventbridge.ts',
    'if (results[index]?.EventId && !results[index].ErrorCode) return undefined;',
    'if (results[index]) return undefined;',
  ),
  mutant(
    "an event's lease not fenced",
    [3],
    'lib/store/outbox/leases.ts',
    "token ? 'leaseToken = :token' :",
    "token ? 'attribute_exists(pk)' :",
  ),
  mutant(
    'a claim that trusts the index',
    [3],
    'lib/store/outbox/leases.ts',
    '(NOT dueAt > :now',
    '(attribute_exists(pk)',
  ),
  mutant(
    'a conflict read as a duplicate',
    [4],
    'lib/store/dynamo/transaction.ts',
    'if (isSettled(reasons, guarded, unanswered)) {',
    `if (maxAttempts < Infinity && guarded && reasons[0]?.Code === 'TransactionConflict') {
       return { failed: new Map([[0, undefined]]), unanswered };
     }
     if (isSettled(reasons, guarded, unanswered)) {`,
  ),
  mutant('a marker with no condition', [4], 'lib/store/inbox/markers.ts', 'Item, ...unmarked(stage) } };', 'Item } };'),
  mutant(
    'a failure that replaces a marker',
    [4],
    'lib/store/inbox/markers.ts',
    '    waits ? UNMARKED : ',
    "    true ? 'attribute_not_exists(pk) OR #format = :format' : ",
  ),
  mutant(
    'an event older than its marker applied',
    [4],
    'lib/consumer/delivery/plain.ts',
    'record.mayBeForgotten(delivery, now)',
    'false',
  ),
  mutant('a head with no condition', [5], 'lib/store/outbox/heads.ts', ', ...onlyIf(condition, { from })', ''),
  mutant('a cursor with no condition', [5], 'lib/store/inbox/cursors.ts', 'Item, ...unmoved(from) } };', 'Item } };'),
  mutant(
    'a latest cursor that can go down',
    [5],
    'lib/store/inbox/cursors.ts',
    'Item, ...onlyIf(BELOW, { version }) } };',
    'Item } };',
  ),
  mutant(
    'an early event applied at once',
    [5],
    'lib/consumer/delivery/placement.ts',
    'after <= (cursor.version ?? -1)',
    'cursor.version !== undefined',
  ),
  mutant(
    'no drain of held events',
    [7],
    'lib/consumer/batch/aggregate.ts',
    'if (!responsible) return outcomes;',
    'return outcomes;',
  ),
  {
    name: 'an event held with no look at the cursor',
    breaks: ['guarantee 7'],
    // Here a transaction shows all at once, so either the condition or the second read would be enough.
    patches: [
      {
        file: 'lib/consumer/delivery/ordered.ts',
        find: 'this.write([guard, holdEvent(',
        replace: 'this.write([...(guard.Put ? [guard] : []), holdEvent(',
      },
      {
        file: 'lib/consumer/batch/aggregate.ts',
        find: 'if (aggregate.awaited === undefined) return false;',
        replace: 'return false;',
      },
    ],
  },
  mutant(
    'an unknown effect run again',
    [6],
    'lib/consumer/effects/turn.ts',
    'return this.mayRepeat() ? this.run() : this.leaveUnknown(answer.why);',
    'return this.run();',
  ),
  mutant(
    'a repeat window that restarts with each attempt',
    [6],
    'lib/consumer/effects/turn.ts',
    'firstAttemptAt: inDoubt ? stored.firstAttemptAt :',
    'firstAttemptAt: inDoubt ? now :',
  ),
  mutant(
    "an effect's lease not fenced",
    [6],
    'lib/store/inbox/effects.ts',
    ', ...onlyIf(condition, { from: from?.fence, to: fence })',
    '',
  ),
  mutant(
    'a failure committed over a concurrent delivery that succeeded',
    [6],
    'lib/consumer/delivery/run.ts',
    ', ...effects.guards()]',
    ']',
  ),
  mutant('one bad entry fails its whole call', [7], 'lib/transport/eventbridge.ts', 'if (alike) return', 'return'),
  mutant(
    "an outage counted against an event's attempts",
    [7],
    'lib/relay/failed-attempts.ts',
    "(error.category === 'EVENT_FAILED' ? 1 : 0)",
    '1',
  ),
  mutant(
    'a batch handled one event at a time',
    [7],
    'lib/consumer/batch/records.ts',
    'pLimit(concurrency)',
    'pLimit(1)',
  ),
  ...HISTORY_MUTANTS,
  ...LOAD_MUTANTS,
  ...SAGA_MUTANTS,
  ...EXTERNAL_MUTANTS,
  ...EFFECT_MUTANTS,
  ...WAITING_MUTANTS,
  ...OPERATOR_MUTANTS,
  ...FAULT_MUTANTS,
  ...VERIFICATION_MUTANTS,
  ...SCHEDULE_MUTANTS,
  ...CORRECTION_MUTANTS,
];
