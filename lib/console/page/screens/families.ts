import type { Status } from '../../../operator/index.js';
import type { OutboxStatus } from '../../../operator/look/counts.js';
import type { SubscriptionStatus } from '../../../operator/look/status.js';
import { type Amount, amountOf, together } from '../amount.js';

// An event that is not finished either needs a person or moves by itself. Each family is a screen, with a list for each state.

export interface List {
  readonly path: string;
  readonly label: string;
  readonly ofOutboxes?: true;
  /** Absent where the status has no count. */
  amount?(status: Pick<Status, 'outboxes' | 'subscriptions'>): Amount;
}

export interface Family {
  readonly label: string;
  readonly lead: string;
  readonly urgent?: true;
  readonly lists: readonly [List, ...List[]];
}

type Count = NonNullable<List['amount']>;

const atOutboxes =
  (pick: (each: OutboxStatus) => number | undefined): Count =>
  ({ outboxes }) =>
    amountOf(outboxes, pick);
const atConsumers =
  (pick: (each: SubscriptionStatus) => number | undefined): Count =>
  ({ subscriptions }) =>
    amountOf(subscriptions, pick);

/** The handler's letters are copies of failed events, but for those of messages that are no event. */
const lettersAlone = atConsumers(({ deadLetters, failed = 0 }) => deadLetters && Math.max(0, deadLetters - failed));
const undelivered = atConsumers((each) => each.deliveryDeadLetters);

export const NEEDS_YOU: Family = {
  label: 'Needs you',
  lead: 'What will not go on until a person acts. Fix the cause, and then retry or discard.',
  urgent: true,
  lists: [
    { path: '/failures', label: 'Failures', amount: atConsumers((each) => each.failed) },
    { path: '/parked', label: 'Parked', ofOutboxes: true, amount: atOutboxes((each) => each.parked) },
    { path: '/effects', label: 'Unknown effects', amount: atConsumers((each) => each.unknownEffects) },
    {
      path: '/dead-letters',
      label: 'Dead letters',
      amount: (status) => together(lettersAlone(status), undelivered(status)),
    },
  ],
};

export const MOVES_BY_ITSELF: Family = {
  label: 'Moves by itself',
  lead: 'What is not finished, and will go on with no help. The overview says when one takes too long.',
  lists: [
    { path: '/waiting', label: 'Waiting', amount: atConsumers((each) => each.waiting) },
    { path: '/held', label: 'Held', amount: atConsumers((each) => each.held) },
    { path: '/pending', label: 'Pending', ofOutboxes: true, amount: atOutboxes((each) => each.pending) },
    { path: '/scheduled', label: 'Scheduled', ofOutboxes: true, amount: atOutboxes((each) => each.scheduled) },
    { path: '/jobs', label: 'Jobs' },
    { path: '/schedules', label: 'Recurring', ofOutboxes: true },
  ],
};

export function totalOf({ lists }: Family, status: Status): Amount {
  return together(...lists.flatMap(({ amount }) => amount?.(status) ?? []));
}

/** The first of its lists that has something. */
export function startOf({ lists }: Family, status: Status | undefined): string {
  return (lists.find(({ amount }) => status && amount?.(status).count) ?? lists[0]).path;
}
