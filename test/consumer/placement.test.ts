import { expect, it } from 'vitest';
import { placeEvent } from '../../lib/consumer/delivery/placement.js';

const NOW = 1_000_000;
const first = { aggregate: 'thing', mode: 'sequential', start: 'first' };
const any = { ...first, start: 'any', startWaitSeconds: 60 };
const latest = { aggregate: 'thing', mode: 'latest' };
const waiting = (seconds, startAfter) => ({ waitingSince: NOW - seconds * 1000, startAfter });
const waits = (after, cursor, secondsLeft) => ({ kind: 'await-start', after, cursor, secondsLeft });
const [apply, behind, stale] = ['apply', 'behind', 'stale'].map((kind) => ({ kind }));

it.each([
  ['applies the first event', first, {}, [null, 1], apply],
  ['applies the next version', first, { version: 1 }, [1, 2], apply],
  ['applies the next version after version 0', first, { version: 0 }, [0, 1], apply],
  ['applies across a gap in the numbers', first, { version: 10 }, [10, 20], apply],
  ['applies a version whose predecessor was skipped past', first, { version: 15 }, [10, 20], apply],
  ['holds an early version', first, { version: 1 }, [2, 3], { kind: 'hold', after: 2 }],
  ['holds a version of an aggregate that has not started', first, {}, [0, 1], { kind: 'hold', after: 0 }],
  ["finds the cursor's own version behind", first, { version: 2 }, [1, 2], behind],
  ['finds a late first event behind', any, { version: 5 }, [null, 1], behind],
  ['begins a wait for a lower version', any, {}, [4, 5], waits(4, waiting(0, 4), 60)],
  ['waits 180 seconds by default', { ...first, start: 'any' }, {}, [4, 5], waits(4, waiting(0, 4), 180)],
  ['lowers the start, and keeps the time', any, waiting(20, 4), [2, 3], waits(2, waiting(20, 2), 40)],
  ['keeps the start for a higher version', any, waiting(20, 4), [7, 8], waits(7, waiting(20, 4), 40)],
  ['waits no longer for a clock that is ahead', any, waiting(-5, 4), [4, 5], waits(4, waiting(-5, 4), 60)],
  ['ends the wait with the first event', any, waiting(20, 4), [null, 1], apply],
  ['starts at the lowest version in the end', any, waiting(60, 4), [7, 8], { kind: 'start', cursor: { version: 4 } }],
  ['holds an early version once started', any, { version: 4 }, [7, 8], { kind: 'hold', after: 7 }],
  ['applies any version of a new aggregate under latest', latest, {}, [7, 8], apply],
  ['jumps ahead under latest', latest, { version: 2 }, [7, 8], apply],
  ['drops a version that is not higher under latest', latest, { version: 8 }, [7, 8], stale],
])('%s', (_title, ordering, cursor, [previousVersion, version], placement) => {
  expect(placeEvent(ordering, cursor, { version, previousVersion }, NOW)).toEqual(placement);
});
