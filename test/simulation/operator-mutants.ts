import type { Mutant } from './mutant.js';

function mutant(name: string, file: string, find: string, replace: string): Mutant {
  return {
    name: `operator: ${name}`,
    breaks: ['operator'],
    patches: [{ file: `lib/operator/${file}`, find, replace }],
  };
}

/** Each leaves the guarantees whole, and misleads or overrules the person who runs a command. */
export const OPERATOR_MUTANTS: readonly Mutant[] = [
  mutant(
    'verify takes a held event for done',
    'repair/findings.ts',
    "state === 'failed' || state === 'held' ||",
    "state === 'failed' ||",
  ),
  mutant('verify says ok despite its findings', 'repair/verify.ts', 'ok: findings.length === 0 && ', 'ok: '),
  mutant(
    'verify has no grace',
    'repair/findings.ts',
    "> graceFrom) return 'inFlight'",
    "> Infinity) return 'inFlight'",
  ),
  mutant('verify repairs unasked', 'repair/verify.ts', 'if (!options.repair ||', 'if ('),
  mutant('a repair is always forced', 'repair/verify.ts', 'sendersOf(run, options)', 'sendersOf(run, { force: true })'),
  mutant(
    "status leaves out the rule's dead letters",
    'look/counts.ts',
    'delivery && delivery.visible + delivery.inFlight',
    'delivery?.inFlight',
  ),
  mutant(
    'status counts waiting events as failed',
    'look/counts.ts',
    'failed: failed?.count,',
    'failed: failed && waiting && failed.count + waiting.count,',
  ),
  mutant('status sees no problem in one parked event', 'look/problems.ts', '[parked > 0,', '[parked > 1,'),
  mutant(
    'a skipped event is shown as settled',
    'reading/deliveries.ts',
    "expired ? 'settled' : 'skipped'",
    "'settled'",
  ),
  mutant(
    'the list of held events names the wrong version',
    'look/held.ts',
    'waitsFor: previousVersion,',
    'waitsFor: previousVersion + 1,',
  ),
  mutant('a failure group counts one event', 'look/failure-groups.ts', 'tally.count++;', 'tally.count = 1;'),
  mutant(
    'a timeline has no deliveries',
    'look/timeline.ts',
    '...describeEvent(event), deliveries }',
    '...describeEvent(event), deliveries: [] }',
  ),
  mutant('a dry run writes', 'change/change-run.ts', 'if (this.dryRun) return true;', ''),
  mutant(
    'a change does not wait for its audit entry',
    'change/change-run.ts',
    'await this.#audit.open(place);',
    'this.#audit.open(place).catch(() => {});',
  ),
  mutant(
    'the audit log counts what was left alone',
    'change/audit-trail.ts',
    'account.counts[outcome]++;',
    'account.counts.changed++;',
  ),
  mutant('a redrive is always forced', 'repair/retry.ts', 'sendersOf(run, options)', 'sendersOf(run, { force: true })'),
  mutant(
    'a redrive by id takes every letter',
    'change/selection.ts',
    'return !this.#ids || named.length > 0;',
    'return true;',
  ),
  mutant(
    'a letter goes before its event is sent',
    'change/sending.ts',
    'if (!envelope || !delivery) {',
    'if (letter) await this.run.write(consumer, letter.remove, 0);\nif (!envelope || !delivery) {',
  ),
  mutant('a replay stops short', 'repair/replay.ts', 'yield taken;', 'yield taken.slice(0, 5);'),
  mutant(
    'a replay reports what the bus refused as published',
    'repair/replay.ts',
    'const failure = failures?.get(entry);',
    'const failure = undefined;',
  ),
  mutant('a skip passes what the outbox still has', 'repair/skip.ts', 'if (objection) return refuse(objection);', ''),
  mutant('a skip ignores its version', 'repair/skip.ts', 'options.toVersion ?? Infinity', 'Infinity'),
  mutant(
    'a skip reports another version than it reached',
    'repair/skip.ts',
    'skipped(cursor.version, target,',
    'skipped(cursor.version, previousVersion,',
  ),
  mutant(
    'a resolved effect is reported as unchanged',
    'repair/resolve.ts',
    "run.note('changed', consumer, key, say({ code: 'effect-recorded'",
    "run.note('unchanged', consumer, key, say({ code: 'effect-recorded'",
  ),
  mutant('a pause is reported before Lambda has stopped', 'repair/pause.ts', 'run.dryRun || state === to;', 'true;'),
  mutant(
    'a saga that is over is reported as ended',
    'repair/end-saga.ts',
    "run.note('unchanged', consumer, key, say({ code: 'saga-over', status }",
    "run.note('changed', consumer, key, say({ code: 'saga-ended', timeouts: [] }",
  ),
];
