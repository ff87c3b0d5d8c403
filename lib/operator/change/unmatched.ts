import { deliveryOf } from '../reading/deliveries.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { factOf, type Statement, say } from '../session/advice.js';
import { mapAll } from '../session/pages.js';
import { consumersFedBy } from '../session/scope.js';
import type { ChangeRun } from './change-run.js';

const WANTED = {
  parked: 'parked',
  failed: 'failed',
  waiting: 'waiting',
  'parked-or-failed': 'parked or failed',
  'failed-or-dead-letter': 'failed or among the dead letters',
};

export type Wanted = keyof typeof WANTED;

const WIDEN = 'Run outbox retry or discard with no option that narrows it';
const UNSETTLED: readonly (readonly [state: string, fact: (where: string) => string, hint: string])[] = [
  ['failed', (where) => `It has failed at ${where}.`, WIDEN],
  ['waiting', (where) => `It is waiting at ${where}.`, 'Name it again, with --only waiting'],
  ['held', (where) => `It is held at ${where} for an earlier version.`, 'Run outbox list held'],
  ['not-seen', (where) => `It has not reached ${where}.`, 'If it is a dead letter, run outbox redrive'],
];

/** Without a status, no outbox has the event. */
export function unmatched(wanted: Wanted, status?: string, reason?: Statement): Statement {
  const advice = { code: 'unmatched', wanted, status, reason: reason?.advice };
  if (!status) return say(advice, `was not found ${WANTED[wanted]}`);
  const fact = `is ${status}, and was not found ${WANTED[wanted]}. ${reason ? factOf(reason) : ''}`;
  return say(advice, fact.trimEnd(), reason?.hint);
}

/** For a named event that a command found nothing to do with: why it may still need someone. */
export async function whyUnmatched(
  { session, stamp }: ChangeRun,
  { outbox, fields, envelope }: StoredEvent,
): Promise<Statement | undefined> {
  const status = fields?.status;
  if (status === 'parked') return say(status, '', WIDEN);
  if (stamp.action === 'discard' && status === 'scheduled') return say(status, 'Only a commit can cancel it');
  if (stamp.action === 'discard' && status === 'pending') return say(status, 'It will be published, or will park');
  if (status !== 'published' || !envelope) return undefined;
  const consumers = consumersFedBy(session, outbox);
  const deliveries = await mapAll(consumers, (consumer) => deliveryOf(consumer, envelope, envelope));
  for (const [code, fact, hint] of UNSETTLED) {
    const subscriptions = deliveries.filter(({ state }) => state === code).map(({ subscription }) => subscription);
    if (subscriptions.length > 0) return say({ code, subscriptions }, fact(subscriptions.join(', ')), hint);
  }
  return undefined;
}
