import * as constructs from 'dynamodb-outbox/cdk';
import { startLocal } from 'dynamodb-outbox/testing';
import { runOutage } from '../outage/outage.js';
import { format, table } from './harness/figures.js';

const SIZE = { events: 1000, minutes: 120 };

/** Two hours of simulated outage under `maxRetryTime`. These are counts and simulated minutes, and no timings. */
export async function measureOutages() {
  const run = (handler) => runOutage({ constructs, startLocal }, { handler, ...SIZE });
  return { plain: await run('plain'), unrepeatable: await run('unrepeatable') };
}

const COLUMNS = {
  applied: 'Applied',
  deadLetters: 'Dead letters',
  unknownEffects: 'Unknown effects',
  instances: 'Instances',
  alarmMinutes: 'Alarm after, minutes',
  recoveryMinutes: 'Last applied after its end, minutes',
};

export function outageTable({ plain, unrepeatable }) {
  const row = (name, result) => [
    name,
    ...Object.keys(COLUMNS).map((key) => format(result[key], key.endsWith('Minutes') ? 1 : 0)),
  ];
  return table(
    [`${format(SIZE.events)} events in a two-hour outage`, ...Object.values(COLUMNS)],
    [row('A handler that throws', plain), row('An effect that cannot be repeated', unrepeatable)],
  );
}

/** Each headline figure, and the most that it may be. No effect is in flight when the outage begins. */
export function outageFigures({ plain, unrepeatable }) {
  return {
    outageDeadLetters: [plain.deadLetters, 0],
    outageUnapplied: [
      SIZE.events - plain.applied + SIZE.events - unrepeatable.applied - unrepeatable.unknownEffects,
      0,
    ],
    outageAlarmMinutes: [Math.max(plain.alarmMinutes, unrepeatable.alarmMinutes), 20],
    outageRecoveryMinutes: [Math.max(plain.recoveryMinutes, unrepeatable.recoveryMinutes), 17],
    outageUnknownEffectsPerInstance: [unrepeatable.unknownEffects / unrepeatable.instances, 20],
  };
}
