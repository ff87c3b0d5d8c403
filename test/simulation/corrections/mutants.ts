import { type Mutant, mutantsOf } from '../mutant.js';

const mutant = mutantsOf('corrections');

const RULE = ['corrections'];
const APPLIED = 'lib/operator/history/reprocess-applied.ts';

export const CORRECTION_MUTANTS: readonly Mutant[] = [
  mutant('what the fixed handler applied is corrected too', RULE, APPLIED, ' || marker.at > applied.until', ''),
  mutant('what was applied before the bad deploy is corrected too', RULE, APPLIED, ' || marker.at < applied.since', ''),
  mutant(
    "a correction shares its event's marker",
    RULE,
    'lib/store/inbox/markers.ts',
    'correction === undefined ? key :',
    'true ? key :',
  ),
  mutant(
    'a correction does not wait for the version before',
    RULE,
    'lib/consumer/delivery/correction.ts',
    'if (after && (',
    'if (false && (',
  ),
  mutant(
    'live events overtake corrections',
    RULE,
    'lib/operator/history/reprocess.ts',
    'await order?.holdLiveEvents();',
    '',
  ),
  mutant(
    "the old queue's retries are left behind in a move",
    ['guarantee 3'],
    'lib/monitor/verification.ts',
    'hasJustMoved(record, startedAt) &&',
    'false &&',
  ),
];
