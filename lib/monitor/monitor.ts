import { SECOND, type TimeBudget } from '../base/time.js';
import { inboxDimensions } from '../deployment/metric-names.js';
import type { EmitMetrics } from '../deployment/metrics.js';
import { isMonitored, type MonitorSettings } from '../deployment/settings.js';
import { recogniseOrStamp } from '../store/identity.js';
import { measureWaits } from '../store/inbox/waiting.js';
import { COUNT_LIMIT, measure } from './measure.js';
import { Resend } from './resend.js';
import { type MonitorServices, Run } from './run.js';
import { noteRecovered, verify } from './verification.js';

/** Kept back from sending and verifying, so that a backlog can neither silence the alarms nor lose a checkpoint. */
const CLOSING_MS = 10 * SECOND;

/**
 * The handler that looks after one subscription's part of the inbox each minute, as its schedule names it. It sends
 * the waiting events that are due, finds those that were lost, and measures all that is not settled.
 */
export function createInboxMonitor(
  services: MonitorServices,
  emitMetrics: EmitMetrics,
): (event: MonitorSettings, context: TimeBudget) => Promise<void> {
  return async (settings, context) => {
    const at = services.dynamo.system.now() + context.getRemainingTimeInMillis() - SECOND;
    const run = new Run(services, settings, { at }, at - CLOSING_MS);
    await recogniseOrStamp(run.inbox, settings.tableOrigin);
    const resend = new Resend(run);
    const send = () =>
      resend.sendDue().catch((error) => run.report('Could not send all the waiting events that are due', error));

    // The count says whether any is due, which spares an idle minute the search for them.
    const waits = isMonitored(settings) ? measureWaits(run.inbox, COUNT_LIMIT) : undefined;
    const [verified] = await Promise.all([
      settings.verification &&
        verify(run, settings.verification).catch((error) =>
          run.report("Could not keep the subscription's record", error),
        ),
      waits ? waits.then(({ firstDueAt }) => (firstDueAt <= run.now() ? send() : undefined), send) : send(),
    ]);
    if (run.recovered > 0) run.log('warn', 'Lost events were sent again', { count: run.recovered });
    if (verified) await noteRecovered(run, verified).catch((error) => run.report('Could not note a recovery', error));
    if (!waits) return;

    const { count, oldestSeconds } = await waits;
    const waited = Math.max(oldestSeconds, Math.floor((run.now() - resend.oldest) / SECOND));
    const measured = await measure(run, { count, oldestSeconds: waited }, verified);
    emitMetrics(inboxDimensions(settings.inboxTableName, settings.subscription), measured);
  };
}
