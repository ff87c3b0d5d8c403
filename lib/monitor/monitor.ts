import { safeError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import type { Link } from '../base/requests.js';
import { SECOND, type TimeBudget } from '../base/time.js';
import { inboxDimensions } from '../deployment/metric-names.js';
import type { EmitMetrics } from '../deployment/metrics.js';
import { isMonitored, type MonitorSettings } from '../deployment/settings.js';
import { countListed, type Inbox } from '../store/inbox/attention.js';
import { measureWaits } from '../store/inbox/waiting.js';
import { isDisabled } from '../transport/mappings.js';
import { Resend } from './resend.js';

/** A count stops here in each shard, so that a backlog does not make every run read all of it. */
const COUNT_LIMIT = 1000;
/** Kept back from sending, so that a backlog cannot silence the alarms. */
const MEASURING_MS = 10 * SECOND;

export interface MonitorServices {
  readonly dynamo: Link;
  /** These two are used only once an event is due. */
  sqs(): Link;
  lambda(): Link;
  readonly logger: Logger;
}

/** Sends the waiting events that are due, and gives the time at which the longest of their waits began. */
async function sendDue(services: MonitorServices, inbox: Inbox, settings: MonitorSettings): Promise<number> {
  const { subscription, queueUrl: url, mappingId } = settings;
  if (!url) return Infinity;
  const deadline = { at: inbox.deadline.at - MEASURING_MS };
  const report = (what: string, error: unknown): false => {
    const { category, message: reason } = safeError(error);
    services.logger.error(what, { subscription, category, reason });
    return false;
  };
  const resend = new Resend(
    { ...inbox, deadline },
    () => ({ url, link: services.sqs(), deadline }),
    async () => {
      if (!mappingId) return false;
      // To send to a paused consumer does less harm than to send nothing to a live one.
      return isDisabled({ link: services.lambda(), deadline }, mappingId).catch((error) =>
        report('Could not tell whether the consumer is paused', error),
      );
    },
  );
  await resend.run().catch((error) => report('Could not send all the waiting events that are due', error));
  return resend.oldest;
}

/**
 * The handler that looks after one subscription's part of the inbox each minute, as its schedule names it. It sends
 * the waiting events that are due, and measures all that is not settled.
 */
export function createInboxMonitor(
  services: MonitorServices,
  emitMetrics: EmitMetrics,
): (event: MonitorSettings, context: TimeBudget) => Promise<void> {
  return async (settings, context) => {
    const { inboxTableName, subscription } = settings;
    const { dynamo: link } = services;
    const deadline = { at: link.system.now() + context.getRemainingTimeInMillis() - SECOND };
    const inbox = { name: inboxTableName, subscription, link, deadline };
    const oldestSent = await sendDue(services, inbox, settings);
    if (!isMonitored(settings)) return;
    const [held, failed, waiting, unknown, sagas] = await Promise.all([
      countListed(inbox, 'held', COUNT_LIMIT),
      countListed(inbox, 'failure', COUNT_LIMIT),
      measureWaits(inbox, COUNT_LIMIT),
      countListed(inbox, 'effect', COUNT_LIMIT),
      settings.saga ? countListed(inbox, 'saga', COUNT_LIMIT) : undefined,
    ]);
    const waitedSeconds = Math.max(waiting.oldestSeconds, Math.floor((link.system.now() - oldestSent) / SECOND));
    emitMetrics(inboxDimensions(inboxTableName, subscription), {
      MonitorRuns: 1,
      HeldEvents: held.count,
      OldestHeldAge: held.oldestSeconds,
      FailedEvents: failed.count,
      OldestFailureAge: failed.oldestSeconds,
      UnknownEffects: unknown.count,
      ...(sagas && { OpenSagas: sagas.count, OldestSagaAge: sagas.oldestSeconds }),
      // A metric is billed for the hours in which it is sent.
      ...(waiting.count > 0 && { WaitingEvents: waiting.count, OldestWaitingAge: waitedSeconds }),
    });
  };
}
