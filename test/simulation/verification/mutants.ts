import { type Mutant, mutantsOf } from '../mutant.js';

const mutant = mutantsOf('verification');

const THREE = ['guarantee 3'];
const SOON = ['too soon'];
const LATE = ['too late'];
const CHECK = 'lib/monitor/log-check.ts';
const COMPARISON = 'lib/monitor/comparison.ts';
const RESEND = 'lib/monitor/resend.ts';
const RECORD = 'lib/store/inbox/subscription-record.ts';

export const VERIFICATION_MUTANTS: readonly Mutant[] = [
  mutant(
    'a checkpoint passes what it could not recover',
    THREE,
    COMPARISON,
    'entry.publishedAt));\n  }',
    'entry.publishedAt)).catch(() => {});\n  }',
  ),
  mutant(
    'a checkpoint passes what it waits for',
    THREE,
    CHECK,
    'yield { since: page.since, until, entries }',
    'yield page',
  ),
  mutant('no second count', THREE, CHECK, 'await this.#recount();', ''),
  mutant('a second count taken for equal', THREE, CHECK, 'tally && isSameTally(', 'true || isSameTally('),
  mutant(
    'a shard of the log left out',
    [...THREE, ...LATE],
    'lib/store/outbox/log.ts',
    'everyShard(LOG_SHARDS)',
    'everyShard(LOG_SHARDS - 1)',
  ),
  mutant('the log read a quarter of an hour behind', LATE, CHECK, 'LAG_MS = 5 * MINUTE', 'LAG_MS = 15 * MINUTE'),
  mutant(
    "an event judged by today's routing",
    THREE,
    RECORD,
    'routings.findLast(({ since }) => since <= time)?.routing',
    'routings.at(-1)?.routing',
  ),
  mutant(
    'where ignored',
    THREE,
    COMPARISON,
    'wasAskedFor(this.record, envelope, publishedAt) && isRouted(this.#routing, envelope)',
    'true',
  ),
  mutant(
    'a change dated from the round before',
    THREE,
    RECORD,
    'added.push({ since: now, routing })',
    'added.push({ since: record.seenAt, routing })',
  ),
  mutant('a long absence taken for a move', THREE, RECORD, 'away.until - away.since > DEPLOY_MS', 'false'),
  mutant(
    'a move taken for an absence',
    THREE,
    RECORD,
    'away.until - away.since > DEPLOY_MS',
    'away.until > away.since',
  ),
  mutant('a new subscription dated from its record', THREE, RECORD, 'isNew ? Math.min(ownedSince, now) : now', 'now'),
  mutant('a backlog taken for a loss', SOON, 'lib/monitor/run.ts', "visible > 0 ? 'backlog' : 'free'", "'free'"),
  mutant('a send in a backlog taken for unanswered', SOON, RESEND, 'if (this.#backlog && wasSent(item))', 'if (false)'),
  mutant('a sign of life ignored', SOON, RESEND, 'if (runsUntil > now)', 'if (false)'),
  mutant(
    'a lost event given up after one send',
    SOON,
    RESEND,
    'MOST_UNANSWERED_SENDS = 3',
    'MOST_UNANSWERED_SENDS = 1',
  ),
  mutant('a lost event never given up', THREE, RESEND, '(now >= until || isLost(item))', 'now >= until'),
  mutant('a recovery raises no alarm', THREE, 'lib/monitor/measure.ts', 'run.recovered + run.problems', 'run.problems'),
  mutant(
    "a held event's turn missed",
    THREE,
    'lib/monitor/held.ts',
    'if (version !== undefined) return version >= previousVersion;',
    '',
  ),
  mutant(
    'a replay through the bus is always live',
    ['marks'],
    'lib/consumer/known-record.ts',
    'if (backfill || !replay) return backfill;',
    'return backfill;',
  ),
  mutant(
    'a replay to one queue is always live',
    ['marks'],
    'lib/operator/change/sending.ts',
    '!isOwed && !isHistory(record, envelope, publishedAt, busArn)',
    'true',
  ),
];
