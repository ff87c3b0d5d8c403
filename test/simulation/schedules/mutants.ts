import { type Mutant, mutantsOf } from '../mutant.js';

const mutant = mutantsOf('schedules');

const ONCE = ['schedules'];
const RELAY = 'lib/relay/schedules.ts';
const PUTS = 'lib/store/outbox/schedule-puts.ts';
const STORE = 'lib/store/outbox/schedules.ts';

export const SCHEDULE_MUTANTS: readonly Mutant[] = [
  mutant(
    'a schedule moved on before its events are made',
    ONCE,
    RELAY,
    'const actions = steps.flatMap(({ move, events }) => [move, ...events]);',
    `if ((await runTransaction(this.#table, steps.map(({ move }) => move))).failed.size > 0) return [];
     const actions = steps.flatMap(({ events }) => events);`,
  ),
  mutant(
    'a move that overlooks a replacement',
    ONCE,
    PUTS,
    '#revision = :revision AND nextAt = :seenAt',
    '(#revision = :revision OR attribute_exists(pk) OR nextAt = :seenAt)',
  ),
  mutant(
    'a change drops the times that are due',
    ONCE,
    PUTS,
    'NOT nextAt <= :now',
    '(attribute_exists(pk) OR nextAt <= :now)',
  ),
  mutant('an ended schedule goes on until the sweep', ONCE, RELAY, 'Math.min(now, schedule.until ?? now)', 'now'),
  mutant(
    'an id that differs between a schedule and its replacement',
    ONCE,
    STORE,
    'splitKey(pk)[1]',
    'splitKey(pk)[1] + now',
  ),
  mutant(
    'an id that exists holds its schedule up',
    [...ONCE, 'liveness'],
    RELAY,
    'step.events.filter((event) => !refused.has(event))',
    'step.events',
  ),
  mutant(
    'a catch-up loses what had no room',
    ONCE,
    RELAY,
    'schedule.nextAt, end, room);',
    'schedule.nextAt, end, Infinity);\n times.splice(room);',
  ),
  mutant(
    'every missed time sent under latest',
    ONCE,
    'lib/schedules/calendar.ts',
    "rule.ifMissed === 'latest'",
    'false',
  ),
  mutant(
    'a time made early',
    ['too soon'],
    RELAY,
    'const now = this.#table.link.system.now();',
    'const now = this.#table.link.system.now() + 30_000;',
  ),
  mutant(
    'no timer for a schedule',
    ['too late'],
    'lib/relay/timers.ts',
    '.advance(due.filter(isScheduleKey))',
    '.advance([])',
  ),
];
