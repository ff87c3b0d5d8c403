import { deliveryOf } from '../reading/deliveries.js';
import { findEvent, type StoredEvent } from '../reading/outbox-events.js';
import { factOf, type Statement, say } from '../session/advice.js';
import { mapAll } from '../session/pages.js';
import { consumersFedBy } from '../session/scope.js';
import type { ChangeRun } from './change-run.js';

const WIDEN = 'Run outbox retry or discard with no option that narrows it';
const UNSETTLED: readonly (readonly [state: string, fact: (where: string) => string, hint: string])[] = [
  ['failed', (where) => `It has failed at ${where}.`, WIDEN],
  ['waiting', (where) => `It is waiting at ${where}.`, WIDEN],
  ['held', (where) => `It is held at ${where} for an earlier version.`, 'Run outbox list held'],
  ['not-seen', (where) => `It has not reached ${where}.`, 'If it is not on its way, run outbox replay'],
];

/** Why the event may still need someone. */
async function whyUnmatched(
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

/** Reports a named event that was in none of the `wanted` states. One that no outbox knows is probably mistyped. */
export async function reportUnmatched(
  run: ChangeRun,
  id: string,
  source: string | undefined,
  wanted: readonly string[],
): Promise<void> {
  const notFound = `was not found ${new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(wanted)}`;
  const events = await mapAll(run.session.outboxes, (outbox) => findEvent(outbox, id, source));
  const event = events.find((each) => each?.fields);
  if (!event) return run.note('refused', undefined, id, say({ code: 'unmatched', wanted }, notFound));
  const status = event.fields?.status;
  const reason = await whyUnmatched(run, event);
  const fact = `is ${status}, and ${notFound}. ${reason ? factOf(reason) : ''}`.trimEnd();
  // One that has not been seen may be on its way, as after the same command a moment ago.
  const outcome = reason && reason.advice.code !== 'not-seen' ? 'refused' : 'unchanged';
  const advice = { code: 'unmatched', wanted, status, reason: reason?.advice };
  run.note(outcome, event.outbox, id, say(advice, fact, reason?.hint));
}
