import { OutboxError } from '../../base/errors.js';
import { LIMITS } from '../../events/limits.js';
import { badArgument, checkText } from './arguments.js';
import type { Consumer, Outbox, Session } from './session.js';

/** Narrows an operation, which otherwise covers everything in the stacks. */
export interface Scope {
  /** An outbox's construct id, construct path or table name. By default, every outbox. */
  readonly outbox?: string;
  /** A subscription's name, or its consumer's construct path. By default, every subscription. */
  readonly subscription?: string;
}

export const SCOPE_KEYS = ['outbox', 'subscription'] as const;

export function isNarrowed({ outbox, subscription }: Scope): boolean {
  return (outbox ?? subscription) !== undefined;
}

/** The one candidate that goes by `wanted`. */
function pick<T extends { readonly label: string; readonly path: string }>(
  what: string,
  wanted: string,
  candidates: readonly T[],
  namesOf: (candidate: T) => readonly (string | undefined)[],
): T {
  const [found, ...others] = candidates.filter((each) => each.path === wanted || namesOf(each).includes(wanted));
  if (!found) {
    const known = candidates.map(({ label }) => label).join(', ') || 'none';
    throw new OutboxError('NOT_FOUND', `There is no ${what} named ${wanted}. These stacks have: ${known}.`);
  }
  if (others.length === 0) return found;
  const paths = [found, ...others].map(({ path }) => path).join(', ');
  throw badArgument(`More than one ${what} is named ${wanted}. Give one of the paths ${paths}.`);
}

export function feeds(outbox: Outbox, consumer: Consumer): boolean {
  return consumer.busArns.includes(outbox.busArn);
}

export function consumersFedBy({ consumers }: Session, outbox: Outbox): Consumer[] {
  return consumers.filter((consumer) => feeds(outbox, consumer));
}

export function consumerNamed(session: Session, subscription: string): Consumer {
  checkText('subscription', subscription, LIMITS.referenceBytes);
  return pick('subscription', subscription, session.consumers, (consumer) => [consumer.subscription, consumer.name]);
}

/** One operation's session. An outbox brings the consumers of its bus with it, and a subscription the outboxes of its buses. */
export function narrow(session: Session, scope: Scope): Session {
  let { outboxes, consumers } = session;
  if (scope.outbox !== undefined) {
    const outbox = pick('outbox', scope.outbox, outboxes, ({ path, tableName }) => [tableName, path.split('/').at(-1)]);
    outboxes = [outbox];
    consumers = consumersFedBy(session, outbox);
  }
  if (scope.subscription !== undefined) {
    const consumer = consumerNamed({ ...session, consumers }, scope.subscription);
    outboxes = outboxes.filter((outbox) => feeds(outbox, consumer));
    consumers = [consumer];
  }
  return { ...session, outboxes, consumers: consumers.map((consumer) => ({ ...consumer })) };
}
