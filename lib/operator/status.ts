import { isoTime, NO_DEADLINE } from '../base/time.js';
import { countWaiting } from '../store/attention.js';
import { countOpen, openPartitions, totalOpen } from '../store/open-events.js';
import { readQueue } from '../transport/dead-letters.js';
import { createEventBridgePublisher } from '../transport/eventbridge.js';
import { POLLING_STATES, readMapping } from './mappings.js';
import { mapAll } from './pages.js';
import type { OutboxStatus, Status, SubscriptionStatus } from './results.js';
import type { Consumer, Outbox, Session } from './session.js';

/** The alarms' default thresholds. Anything younger is expected to repair itself. */
const PATIENCE_SECONDS = { unpublished: 300, held: 1200, failure: 3600 };

type Rule = readonly [broken: boolean, problem: string, command: string];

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
    [busMissing, 'The bus does not exist, so events are accepted and dropped.', 'doctor'],
    [parked > 0, 'Events are parked.', 'list parked'],
    [oldestUnpublishedSeconds >= PATIENCE_SECONDS.unpublished, 'Events are not being published.', 'list pending'],
    [!POLLING_STATES.includes(mapping), `The relay's mapping is ${mapping}.`, 'doctor'],
  ];
}

function subscriptionRules(status: SubscriptionStatus): Rule[] {
  const { subscription, mapping } = status;
  const list = (what: string): string => `list ${what} --subscription ${subscription}`;
  const paused = mapping === 'Disabled';
  return [
    [status.deadLetters > 0, 'The handler gave up on messages.', list(status.failed > 0 ? 'failed' : 'dead-letters')],
    [status.deliveryDeadLetters > 0, 'EventBridge could not deliver events.', list('dead-letters')],
    [status.oldestFailureSeconds >= PATIENCE_SECONDS.failure, 'An event has been failing for long.', list('failed')],
    [status.oldestHeldSeconds >= PATIENCE_SECONDS.held, 'An aggregate waits for an earlier version.', list('held')],
    [status.unknownEffects > 0, 'The outcome of an outside effect is unknown.', list('effects')],
    [paused, 'The consumer is paused.', `resume ${subscription}`],
    [!paused && !POLLING_STATES.includes(mapping), `The consumer's mapping is ${mapping}.`, 'doctor'],
  ];
}

function problemsOf(where: string, rules: readonly Rule[]): Status['problems'] {
  return rules.flatMap(([broken, problem, command]) =>
    broken ? { where, problem, command: `outbox ${command}` } : [],
  );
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
