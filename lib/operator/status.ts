import { isoTime, NO_DEADLINE } from '../base/time.js';
import { countWaiting } from '../store/attention.js';
import { countOpen, openPartitions, totalOpen } from '../store/open-events.js';
import { readQueue } from '../transport/dead-letters.js';
import { createEventBridgePublisher } from '../transport/eventbridge.js';
import type { ProblemAdvice } from './advice.js';
import { POLLING_STATES, readMapping } from './mappings.js';
import { mapAll } from './pages.js';
import type { OutboxStatus, Status, SubscriptionStatus } from './results.js';
import type { Consumer, Outbox, Session } from './session.js';
import { wordsFor } from './wording.js';

/** The alarms' default thresholds. Anything younger is expected to repair itself. */
const PATIENCE_SECONDS = { unpublished: 300, held: 1200, failure: 3600 };

type Rule = readonly [broken: boolean, advice: ProblemAdvice];

async function outboxStatus(session: Session, outbox: Outbox): Promise<OutboxStatus> {
  const partitions = openPartitions('pending', 'scheduled', 'parked');
  const [counts, mapping, busMayExist] = await Promise.all([
    mapAll(partitions, (partition) => countOpen(outbox.table, partition), 48),
    readMapping(session, outbox),
    createEventBridgePublisher(session.eventBridge().link, outbox.busArn).mayExist(NO_DEADLINE),
  ]);
  return {
    outbox: outbox.label,
    ...totalOpen(counts, session.system.now()),
    mapping: mapping.State,
    busMissing: !busMayExist,
  };
}

async function subscriptionStatus(session: Session, consumer: Consumer): Promise<SubscriptionStatus> {
  const { inbox, deadLetters } = consumer;
  const [queue, handler, delivery, failed, held, effects, mapping] = await Promise.all([
    readQueue(consumer.queue),
    readQueue(deadLetters.handler),
    readQueue(deadLetters.delivery),
    countWaiting(inbox, 'failure'),
    countWaiting(inbox, 'held'),
    countWaiting(inbox, 'effect'),
    readMapping(session, consumer),
  ]);
  return {
    subscription: consumer.label,
    queued: queue.visible + queue.delayed,
    inFlight: queue.inFlight,
    // Another command may be looking at some, which hides them.
    deadLetters: handler.visible + handler.inFlight,
    deliveryDeadLetters: delivery.visible + delivery.inFlight,
    failed: failed.count,
    oldestFailureSeconds: failed.oldestSeconds,
    held: held.count,
    oldestHeldSeconds: held.oldestSeconds,
    unknownEffects: effects.count,
    mapping: mapping.State,
  };
}

function outboxRules({ parked, oldestUnpublishedSeconds, mapping, busMissing }: OutboxStatus): Rule[] {
  return [
    [busMissing, { code: 'bus-missing' }],
    [parked > 0, { code: 'events-parked' }],
    [oldestUnpublishedSeconds >= PATIENCE_SECONDS.unpublished, { code: 'events-unpublished' }],
    [!POLLING_STATES.includes(mapping), { code: 'relay-not-polling', state: mapping }],
  ];
}

function subscriptionRules(status: SubscriptionStatus): Rule[] {
  const { subscription, mapping } = status;
  const paused = mapping === 'Disabled';
  return [
    [status.deadLetters > 0, { code: 'dead-letters', subscription, hasFailures: status.failed > 0 }],
    [status.deliveryDeadLetters > 0, { code: 'undelivered', subscription }],
    [status.oldestFailureSeconds >= PATIENCE_SECONDS.failure, { code: 'failing-too-long', subscription }],
    [status.oldestHeldSeconds >= PATIENCE_SECONDS.held, { code: 'held-too-long', subscription }],
    [status.unknownEffects > 0, { code: 'effects-unknown', subscription }],
    [paused, { code: 'consumer-paused', subscription }],
    [!paused && !POLLING_STATES.includes(mapping), { code: 'consumer-not-polling', state: mapping }],
  ];
}

function problemsOf(where: string, rules: readonly Rule[]): Status['problems'] {
  return rules
    .filter(([broken]) => broken)
    .map(([, advice]) => {
      const { fact, hint } = wordsFor(advice);
      return { where, problem: fact, command: hint, advice };
    });
}

export async function status(session: Session): Promise<Status> {
  const outboxes = await mapAll(session.outboxes, (outbox) => outboxStatus(session, outbox), 2);
  const subscriptions = await mapAll(session.consumers, (consumer) => subscriptionStatus(session, consumer), 4);
  const problems = [
    ...outboxes.flatMap((each) => problemsOf(each.outbox, outboxRules(each))),
    ...subscriptions.flatMap((each) => problemsOf(each.subscription, subscriptionRules(each))),
  ];
  return { at: isoTime(session.system.now()), outboxes, subscriptions, problems };
}
