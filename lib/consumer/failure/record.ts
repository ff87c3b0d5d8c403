import { channel } from 'node:diagnostics_channel';
import { isOutboxError, safeError } from '../../base/errors.js';
import { readMarker, recordFailure } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import { type Delivery, logFields } from '../delivery/delivery.js';
import { erasedMeanwhile } from '../delivery/erasure.js';
import { done, type Outcome } from '../delivery/outcome.js';
import type { Consumer } from '../process.js';
import { momentOf } from './backoff.js';
import { framesOf, originOf } from './error-origin.js';
import { decideFate, type Failure, type Fate } from './fate.js';
import { isDeferral, setbackOf } from './setback.js';

const LOGGED_FRAMES = 3;
/** The local runtime listens here, to show errors whole. Nothing does on AWS. */
const failures = /* @__PURE__ */ channel('dynamodb-outbox:failure');

export interface Ending {
  readonly outcome: Outcome;
  /** The event comes again though nothing went wrong: its handler asked to wait, or was not run. */
  readonly deferred?: boolean;
}

/** Has a failed delivery's fate decided, and then stores, logs and reports the failure. Never throws. */
export async function settleFailure(
  { policy, system, reporting }: Pick<Consumer, 'policy' | 'system' | 'reporting'>,
  { bookkeeping, time }: Pick<Invocation, 'bookkeeping' | 'time'>,
  delivery: Delivery,
  error: unknown,
): Promise<Ending> {
  const { envelope, attempt, messageId } = delivery;
  const setback = setbackOf(error);
  const decide = (stored?: Failure['stored']): Fate =>
    decideFate(policy, { delivery, setback, stored, startedAt: time.startedAt, ...momentOf(system) });
  let fate = decide();
  // What is stored matters only to a failure that is reported, and only where the event could be waiting.
  if (fate.report && policy.hasMonitor) fate = decide(await readMarker(bookkeeping, envelope).catch(() => undefined));
  const { outcome, report, change, ifNotStored = outcome } = fate;
  if (!report) return { outcome };

  const permanent = setback.kind === 'permanent';
  const { category, message } = isOutboxError(error)
    ? safeError(error)
    : { category: 'HANDLER_ERROR', message: reporting.describe(error) };
  const origin = originOf(error, !time.isUp());
  const reason = { category, message, ...origin, permanent, attempt, messageId, at: system.now(), ...report };
  const result = change && (await recordFailure(bookkeeping, delivery, reason, change).catch(() => undefined));
  if (result === 'marked') return { outcome: done('duplicate') };
  if (typeof result === 'object') {
    // Whatever the error was, the erasure may have caused it, and its text may be personal.
    delivery.envelope = result;
    return settleFailure({ policy, system, reporting }, { bookkeeping, time }, delivery, erasedMeanwhile());
  }
  const recorded = result === 'recorded';

  const deferred = isDeferral(setback) && change?.waits !== undefined && recorded;
  const level = permanent || report.expired ? 'error' : 'warn';
  reporting.logger[deferred ? 'debug' : level](deferred ? 'An event waits' : 'An event failed', {
    ...logFields(bookkeeping.subscription, delivery),
    category,
    reason: message,
    permanent,
    expired: report.expired,
    waiting: change?.waits && recorded,
    recorded,
    frames: isOutboxError(error) ? undefined : framesOf(error)?.slice(0, LOGGED_FRAMES),
  });
  failures.publish({ error, eventId: envelope.eventId });
  if (!deferred) reporting.onError(error, envelope);
  return { outcome: recorded ? outcome : ifNotStored, deferred };
}
