import type { Patch } from './bundle.js';

/** In CI, each must be reached by this many seeds. */
export const LEAST_SEEDS = 3;

/**
 * The branches that keep a guarantee, by file and by name. Each is a piece of the source, and is reached when the
 * expression between « and » is truthy.
 */
const BRANCHES: Record<string, Record<string, string>> = {
  'lib/store/dynamo/transaction.ts': {
    '1: an attempt may have landed': 'unanswered ||= «mayHaveLanded(cause, attempts)»;',
    '1: a conflict may be with its own attempt': 'if («unanswered && reasons.some(isPassing)»)',
    '2: a conflict on the guard is tried again': 'if («guarded && first && isPassing(first)»)',
  },
  'lib/writer/commit.ts': {
    '1: an unanswered commit finds its own events': 'failed.size === 0 || «landed»',
    '1: a cancellation comes too late': 'if («plan.mustCancel.has(eventId)»)',
    '5: a head is not where it was thought to be': 'chain.head = «head»;',
    'schedules: a change meets a time that is due': 'corrections.due.set(plan.schedules[index]?.pk as string, «item»)',
  },
  'lib/writer/versions.ts': {
    '5: a version is taken': 'throw «versionConflict(chain)»',
  },
  'lib/writer/outbox.ts': {
    '2: transact finds its receipt': 'if («earlier») return replayReceipt',
  },
  'lib/relay/relay.ts': {
    '3: an old image is claimed first': '«lapsed.length > 0» &&',
  },
  'lib/relay/pipeline.ts': {
    '3: a claim is refused': 'return claimed && event ? [event] : «[]»;',
    '3: a mark fails': 'reason: «errorName(error)» };',
    '7: a probe tells an outage from a bad event': 'return («await this.#probe»)',
  },
  'lib/store/outbox/leases.ts': {
    '3: a mark is left unprocessed':
      "return againOrThrow(«Object.assign(new Error('DynamoDB left items unprocessed.'), { name: 'UnprocessedItems' })»);",
  },
  'lib/relay/schedules.ts': {
    'schedules: another has moved it on': '.filter(({ move }) => !«refused.has(move)»)',
    'schedules: an event exists already': '(event) => !«refused.has(event)»)',
    'schedules: the index is stale': 'if («!schedule || schedule.nextAt > now»)',
    'schedules: a catch-up takes several transactions': 'if («behind?.length»)',
  },
  'lib/monitor/comparison.ts': {
    '3: an event was not asked for': 'if («envelope && !this.#wants(envelope, entry)»)',
    '3: an unmarked event is held': 'else if (!«heldKeys[index]?.some((pk) => held.has(pk))»)',
  },
  'lib/monitor/log-check.ts': {
    '3: verification waits for a pause': "if («flow === 'paused'»)",
    '3: verification waits for a backlog': 'return «awaited >= 0» &&',
    '3: a second count differs': 'of this.#account({ since, until }, «stopAt»))',
    '3: the log is in doubt': 'if («!gap.confirmed»)',
  },
  'lib/monitor/resend.ts': {
    '3: a handler shows a sign of life': 'if («runsUntil > now»)',
    '3: a send may be in the backlog': 'if («this.#backlog && wasSent(item)»)',
    '3: no send was answered': '? «giveUpWait(inbox, item)» : undefined;',
  },
  'lib/monitor/held.ts': {
    "3: a held event's turn has come": 'if («marks[at] === undefined»)',
  },
  'lib/monitor/undelivered.ts': {
    '3: an undelivered letter is moved': 'deleteLetter(letterQueue, «letter»)',
  },
  'lib/store/inbox/subscription-record.ts': {
    '3: a name was away': 'if («wasAway») added',
    '3: a routing has changed': 'else if («rerouted») added',
  },
  'lib/monitor/verification.ts': {
    '3: a newer queue speaks for the name': 'if («stored && isReplaced(stored, queue, startedAt)»)',
  },
  'lib/consumer/delivery/plain.ts': {
    '4: a repeat finds its marker': "if («stored?.kind === 'marker'»)",
    '4: an event is older than its marker': 'throw «tooOld()»',
  },
  'lib/consumer/commit/batch-commits.ts': {
    '4: a merged commit is sent again alone': "if («verdict === 'alone'»)",
  },
  'lib/consumer/failure/record.ts': {
    '4: a failure meets a marker': "if («result === 'marked'»)",
    '4: a failure could not be stored': 'recorded ? outcome : «ifNotStored»,',
  },
  'lib/consumer/failure/fate.ts': {
    '7: the time for retries is over': 'if («now >= until»)',
    '7: a message stays beside its wait': 'if («staysQueued») return',
  },
  'lib/consumer/batch/records.ts': {
    '7: an event whose turn did not come waits':
      "if («outcome.kind === 'not-tried' && isRunningOut(consumer.policy, delivery)»)",
  },
  'lib/consumer/delivery/ordered.ts': {
    '5: a hold is overtaken': 'heedErasure(delivery, found);\n      return «OVERTAKEN»;',
    '5: a cursor has moved under a commit': 'contention(«"other workers kept moving the aggregate\'s cursor"»)',
    '5: a version comes after the start': 'throw «lateVersion(envelope, cursor)»',
    '5: a held copy takes over from a failure': 'await deleteFailure(bookkeeping, «stored», ',
  },
  'lib/consumer/batch/aggregate.ts': {
    '5: the cursor moved just after a hold': 'const freedByOthers = «await this.freedSinceHold()»;',
    '5: a drain fails': 'outcomes.set(«responsible», retryFor',
    '5: a held event gets a message of its own': 'return this.sendOn(«delivery», outcome);',
  },
  'lib/consumer/effects/effects.ts': {
    '6: a repeat takes the recorded result': "if («stored?.status === 'done'»)",
    "6: another worker has an effect's lease": 'if («stored && isRunning(stored, now)»)',
  },
  'lib/consumer/effects/turn.ts': {
    '6: reconciled as done': "if («answer.status === 'done'») return this.finish",
    '6: reconciled as absent': "if («answer.status === 'absent'») {",
    '6: repeated while that is safe': 'return «this.mayRepeat()» ?',
    '6: left as unknown': 'this.leaveUnknown(«answer.why»)',
    '6: a fence shuts a worker out': 'if («!written») throw inProgress',
    '6: a lease may have landed': "if («isOutboxError(error, 'OUTCOME_UNKNOWN')»)",
  },
  'lib/consumer/effects/roll.ts': {
    '6: a renamed effect is held back': 'if («earlier» === undefined) return;',
  },
  'lib/saga/guard.ts': {
    '9: another event changed the saga first': "contention(«'other events kept changing the saga first'»)",
    '9: a timeout waits for early events': 'if («unheard.length > 0» ||',
    '9: a drop is made on a condition': 'if («drop && !mayYetStart»)',
    '9: a failed step holds the timeouts': 'await listFailed(«this.invocation.bookkeeping»,',
  },
  'lib/consumer/effects/job.ts': {
    'jobs: the last poll finds it running': 'if («isLast») return timedOut;\n  const',
    'jobs: it is done': "if («answer?.status === 'done'»)",
  },
  'lib/consumer/batch/history.ts': {
    'history: the record marks a replay': 'if («!(await cameLive(consumer, invocation, delivery).catch(failedRead))»)',
  },
  'lib/consumer/handler/backfill.ts': {
    'history: an effect is refused': 'if («mark && !mark.effects»)',
  },
  'lib/consumer/delivery/erasure.ts': {
    'erasure: a queued copy finds a tombstone': 'if («left») delivery.envelope',
  },
  'lib/operator/erase/tombstones.ts': {
    'erasure: a failure has a copy': 'if («failure») erasure.noteOnce',
  },
  'lib/operator/erase/timing.ts': {
    'erasure: it waits for earlier reads': 'for (; «left > 0» &&',
  },
  'lib/operator/repair/skip.ts': {
    'operator: a skip is refused': 'if («objection»)',
  },
};

export const BRANCH_NAMES = Object.values(BRANCHES).flatMap(Object.keys);

/** They make the bundle call `reachBranch(name, value)`, which must give the value back. */
export const BRANCH_PATCHES: Patch[] = Object.entries(BRANCHES).flatMap(([file, branches]) =>
  Object.entries(branches).map(([name, source]) => ({
    file,
    find: source.replace(/[«»]/g, ''),
    replace: source.replace('«', `reachBranch(${JSON.stringify(name)}, `).replace('»', ')'),
  })),
);

/** Counts the seeds that reach each branch, in a simulator that was loaded with `BRANCH_PATCHES`. */
export class BranchCounts {
  readonly seeds = Object.fromEntries(BRANCH_NAMES.map((name) => [name, 0]));
  readonly #reached = new Set<string>();

  constructor() {
    globalThis.reachBranch = (name: string, value: unknown) => {
      if (value) this.#reached.add(name);
      return value;
    };
  }

  endSeed(): void {
    for (const name of this.#reached) this.seeds[name]++;
    this.#reached.clear();
  }

  get rare(): string[] {
    return BRANCH_NAMES.filter((name) => this.seeds[name] < LEAST_SEEDS);
  }
}
