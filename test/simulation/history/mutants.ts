import { type Mutant, mutantsOf } from '../mutant.js';

const mutant = mutantsOf('history');

/** Bugs of the archive, backfill and erasure. */
export const HISTORY_MUTANTS: readonly Mutant[] = [
  mutant('effects run for history', ['backfill'], 'lib/consumer/handler/backfill.ts', 'mark && !mark.effects', 'false'),
  mutant(
    'a held or failed event loses its mark',
    ['backfill'],
    'lib/events/message.ts',
    'return event.backfill ? {',
    'return false ? {',
  ),
  mutant(
    'a forced redrive drops the mark',
    ['backfill'],
    'lib/operator/change/outgoing.ts',
    'return envelope || letter?.external ? markMessage(body,',
    'return envelope ? markMessage(admitted ? messageAround(JSON.stringify(envelope), { envelope }) : body,',
  ),
  mutant(
    'a failure is sent on as live',
    ['backfill'],
    'lib/operator/change/outgoing.ts',
    'event.backfill ? text : messageAround(text, event)',
    'messageAround(JSON.stringify(event.envelope), { envelope: event.envelope })',
  ),
  {
    name: 'history: a backfill overtakes live events',
    breaks: ['backfill'],
    patches: [
      {
        file: 'lib/operator/history/backfill.ts',
        find: 'missedBy(consumer, birth.record, start)',
        replace: 'missedBy(consumer, { ...birth.record, bornAt: birth.at + 24 * HOUR }, start)',
      },
      // Or it would only wait for that day to pass.
      {
        file: 'lib/operator/history/backfill.ts',
        find: 'await awaitLateMarks(run, missed, history.since, checkpoint);',
        replace: '',
      },
    ],
  },
  mutant(
    'the position is saved before the send',
    ['backfill'],
    'lib/operator/history/backfill-feed.ts',
    '    const { run, checkpoint } = this;',
    `    const { run, checkpoint } = this;
     await checkpoint.save({ position: round.at(-1)?.position ?? checkpoint.item.position });`,
  ),
  mutant(
    'a backfill trusts the archive to have all',
    ['backfill'],
    'lib/operator/history/backfill-walk.ts',
    'await archived?.has(envelope, fields.availableAt)',
    'archived',
  ),
  mutant(
    'a failed entry of a batch counts as sent',
    ['backfill'],
    'lib/transport/send-batch.ts',
    'if (Entries.length === 0) return unfit;',
    'return unfit;',
  ),
  mutant(
    'the archiver leaves out what the table had',
    ['archive'],
    'lib/archive/progress.ts',
    '[{ since: 0, until: checkpoint }]',
    '[]',
  ),
  mutant(
    'the archiver moves on after a write has failed',
    ['archive'],
    'lib/archive/archiver.ts',
    'limit(createObject, archive, object)',
    'limit(createObject, archive, object).catch(() => {})',
  ),
  mutant(
    'erasure does not wait for the archiver',
    ['erasure'],
    'lib/operator/erase/timing.ts',
    'if (isUnclaimed(event)) return;',
    'if (event.publishedAt) return;',
  ),
  mutant(
    'an erasure leaves no tombstone',
    ['erasure'],
    'lib/operator/erase/tombstones.ts',
    'fresh.length > 0 ?',
    'false ?',
  ),
  {
    name: 'history: a copy that was erased is used',
    breaks: ['erasure'],
    patches: [
      { file: 'lib/consumer/delivery/plain.ts', find: 'heedErasure(delivery, found) &&', replace: '' },
      { file: 'lib/store/inbox/markers.ts', find: 'stageOf(event) : ERASED;', replace: 'ERASED : ERASED;' },
    ],
  },
  mutant('an erased copy is held', ['erasure'], 'lib/consumer/delivery/ordered.ts', ', ...mayKeep]', ']'),
  mutant(
    "an effect's result outlives its event",
    ['erasure'],
    'lib/operator/erase/inbox.ts',
    'stage === INTACT ||',
    'true ||',
  ),
  mutant(
    'a saga that ends keeps the state that was to go',
    ['erasure'],
    'lib/store/inbox/sagas.ts',
    'saga.erasing &&',
    'false &&',
  ),
  mutant(
    'a saga that is over keeps its state',
    ['erasure'],
    'lib/operator/erase/sagas.ts',
    'erasure.hasMet(each)',
    'false',
  ),
  mutant('a personal field stays', ['erasure'], 'lib/events/erased.ts', 'personalOf(envelope) ?? []', '[]'),
  mutant(
    'an erasure takes more than the personal fields',
    ['backfill'],
    'lib/operator/erase/erasure.ts',
    'this.options.whole ||',
    'true ||',
  ),
  mutant(
    'the archive is rewritten with no condition',
    ['erasure'],
    'lib/transport/bucket.ts',
    '{ IfMatch: replaces }',
    '{}',
  ),
];
