import assert from 'node:assert/strict';
import { join } from 'node:path';
import { CONSUMER_VARIABLE, DEFAULTS, RELAY_VARIABLE, WRITER_VARIABLE } from '../../../lib/deployment/settings.js';
import { offlineEnvironment } from '../../../lib/local/offline.js';
import { startChild } from './child.js';

const BUS_ARN = 'arn:aws:events:us-east-1:000000000000:event-bus/bus';

/** What the constructs would set. Nothing is inherited, so no variable of the shell's can silence logs or metrics. */
function lambdaEnvironment(endpoint) {
  const outbox = { ...DEFAULTS, tableName: 'outbox', busArn: BUS_ARN };
  const inbox = (subscription) => ({
    subscription,
    inboxTableName: 'inbox',
    maxReceiveCount: 9,
    queueUrl: `${endpoint}/000000000000/queue`,
  });
  return {
    ...offlineEnvironment(endpoint),
    [RELAY_VARIABLE]: JSON.stringify(outbox),
    [WRITER_VARIABLE]: JSON.stringify([{ ...outbox, compress: true }]),
    [CONSUMER_VARIABLE]: JSON.stringify(['unordered', 'sequential'].map(inbox)),
  };
}

/** One handler of a bundle in a process of its own, as on Lambda, so that no two share a heap or compiled code. */
export async function startInstance(server, file, handlerName, env = {}) {
  const options = { env: { ...lambdaEnvironment(server.endpoint), ...server.env, ...env }, execArgv: ['--expose-gc'] };
  const child = await startChild(join(__dirname, 'instance-process.mjs'), [file, handlerName], options);
  let logBytes = 0;
  child.stdout.on('data', (chunk) => {
    logBytes += chunk.length;
  });
  return {
    importMs: child.ready,
    logBytes: () => logBytes,
    /**
     * Invokes the handler `lanes` at a time on tables that hold `items`, and checks at the server that the work was
     * done. `gauge` is `resident` or `live`, to watch memory.
     */
    async run({ items, invocations, events, expected = {}, ...settings }) {
      await server.reset(items);
      const run = await child.ask({ payloads: invocations.map((event) => JSON.stringify(event)), ...settings });
      const totals = await server.totals();
      for (const [name, count] of Object.entries(expected)) {
        assert.equal(
          totals[name],
          count,
          `After ${handlerName} of ${file}, the server counts ${totals[name]} ${name}.`,
        );
      }
      const failures = run.results.flatMap((result) => result?.batchItemFailures ?? []);
      assert.equal(failures.length, 0, `${handlerName} of ${file} failed some of its records.`);
      return {
        ...run,
        events,
        invocations: invocations.length,
        requests: totals.requests,
        sockets: totals.sockets,
        transactions: totals.transactions,
      };
    },
    /** Invokes the handler on the tables as they stand, and returns its answers unchecked. */
    invoke: async (invocations, settings) =>
      (await child.ask({ payloads: invocations.map((event) => JSON.stringify(event)), ...settings })).results,
    stop: child.stop,
  };
}
