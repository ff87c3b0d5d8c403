import { outboxValues } from '../../lib/cdk/outbox/props.js';
import { built, SOURCES } from './harness/bundles.js';
import { format, table } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { relayJob, sweepJob } from './harness/jobs.js';
import { atMost } from './targets.js';

/** Lambda closes a stream batch at 6 MB, which many small events or a few of the largest can fill. */
const CASES = {
  manySmall: ['Relay, 6 MB batches of 1,000 events', SOURCES.relay, () => relayJob(1000, 5, 5600)],
  fewLarge: ['Relay, 6 MB batches of 15 events', SOURCES.relay, () => relayJob(15, 5, 400_000)],
  // In few shards, so that the sweeper's groups are as full as a far larger backlog would make them.
  sweep: ['Sweeper, 600 events of 400 kB', SOURCES.sweeper, () => sweepJob(600, { bytes: 400_000, shards: 6 })],
};

/** The peak resident memory of a whole process, and its share of what the `Outbox` construct gives a function. */
export async function measureMemory(server) {
  const results = {};
  for (const [name, [label, source, job]] of Object.entries(CASES)) {
    const instance = await startInstance(server, built(source), 'handler');
    const megabytes = (await instance.run({ ...job(), gauge: 'resident' })).peakBytes / 2 ** 20;
    await instance.stop();
    results[name] = { label, megabytes, share: megabytes / outboxValues({}).memorySize };
  }
  return results;
}

export function memoryTable(memory) {
  const rows = Object.values(memory).map(({ label, megabytes, share }) => [label, format(megabytes), format(share, 2)]);
  return table(['Work', 'Peak resident MB', 'Share of the default memory'], rows);
}

export const memoryTargets = ({ manySmall, fewLarge }) => ({
  relayMemoryShare: atMost(0.5, Math.max(manySmall.share, fewLarge.share)),
});
