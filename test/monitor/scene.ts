import { createSystem, DAY, isoTime, MINUTE, SECOND } from '../../lib/base/time.js';
import { monitorThresholds } from '../../lib/cdk/consumer/alarms.js';
import { createInboxMonitor } from '../../lib/monitor/monitor.js';
import { joinKey, shardOf } from '../../lib/store/dynamo/keys.js';
import { LOG_SHARDS } from '../../lib/store/dynamo/schema.js';
import { markerKey } from '../../lib/store/inbox/markers.js';
import { askedFor, verifiedUntil } from '../../lib/store/inbox/subscription-record.js';
import { readRecord } from '../../lib/store/inbox/subscriptions.js';
import { useScenes } from '../operator/scene.js';

/** Gives a function that sets a scene with a monitor, which has made its first run. The test plays everyone else. */
export function useMonitors() {
  const setScene = useScenes();
  return async (routing = {}) => {
    const scene = await setScene(routing);
    const { clock, consumer, outbox, urls } = scene;
    const system = createSystem(clock);
    const link = (client) => ({ client, own: true, timeoutMs: 3000, system });
    const { dynamodb, sqs } = scene.settings.clients;
    const world = { mapping: 'Enabled', gaps: [], isLogging: true };
    const logs = [];
    const log = (message, fields) => logs.push({ message, ...fields });
    const services = {
      dynamo: link(dynamodb),
      sqs: () => link(sqs),
      lambda: () => link({ send: async () => ({ State: world.mapping }) }),
      logger: { warn: log, error: log },
    };
    const verification = {
      routing: askedFor(consumer, [consumer.busArn]),
      markerRetentionSeconds: consumer.markerRetentionSeconds,
      outboxes: [{ tableName: outbox.tableName, eventRetentionSeconds: (14 * DAY) / SECOND }],
      deliveryDeadLetterQueueUrl: urls.delivery,
    };
    const { inboxTableName, queueUrl } = consumer;
    const place = { subscription: 'sub', inboxTableName, queueUrl, mappingId: 'mapping' };
    const settings = { ...place, verification, thresholds: monitorThresholds() };
    const inbox = { name: inboxTableName, subscription: 'sub', link: services.dynamo, deadline: { at: Infinity } };

    /** Lets `minutes` pass, sweeps, runs the monitor, and gives its metrics. */
    async function run(minutes = 1) {
      await clock.sleep(minutes * MINUTE);
      const sweptAt = clock.now();
      if (world.isLogging) await scene.put('outbox', 'log', { pk: 'log', sweptAt, heardAt: sweptAt, gaps: world.gaps });
      let measured = {};
      const monitor = createInboxMonitor(services, (_dimensions, values) => (measured = values));
      await monitor(settings, { getRemainingTimeInMillis: () => 50 * SECOND });
      return measured;
    }

    /** Puts an event in the outbox's log. Each gets a millisecond of its own. */
    async function publish(envelope, { at = clock.now(), ...fields } = {}) {
      const published = { ...envelope, occurredAt: isoTime(at) };
      const openKey = `published#${shardOf(`event#${envelope.eventId}`, LOG_SHARDS)}`;
      const eventType = joinKey(envelope.eventType, envelope.source);
      await clock.sleep(1);
      await scene.stored(published, { openKey, dueAt: at, eventType, ...fields });
      return published;
    }

    // Past the time in which a loss is put down to the deploy.
    await run(0);
    await clock.sleep(3 * MINUTE);
    return {
      ...scene,
      ...{ world, logs, settings, inbox, run, publish },
      deploy: (changes) => Object.assign(verification, { routing: { ...verification.routing, ...changes } }),
      record: () => readRecord(inbox),
      verifiedUntil: async () => verifiedUntil(await readRecord(inbox)),
      item: (envelope) => scene.get('inbox', markerKey('sub', envelope)),
      /** Runs for long enough to find and send whatever has been lost by now, and gives the ids that it sent. */
      async recover() {
        await run(6);
        await run(2);
        return scene.sentIds();
      },
    };
  };
}
