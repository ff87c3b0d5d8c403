import { isRecord } from '../base/checks.js';
import type { NewEvent } from '../events/definition.js';
import type { Envelope, EventContext } from '../events/envelope.js';

/**
 * A step uses up no hops, and is counted in their place. It starts them again only once that count has come round,
 * since a loop through a consumer that does not hand it on would otherwise have no limit.
 */
function countsAfter({ hops = 0, sagaSteps }: Envelope): EventContext {
  return { hops: sagaSteps === undefined ? hops : 0, sagaSteps: (sagaSteps ?? 0) + 1 };
}

/** Gives an event what it takes from the step, unless it has its own. What is no event is left for the commit to refuse. */
export function fromStep(event: NewEvent, step: { cause: Envelope; workflowId: string; now: number }): NewEvent {
  if (!isRecord(event?.options)) return event;
  const options: NewEvent['options'] = event.options;
  // The commit starts both counts again for an event that waits.
  const counts = new Date(options.availableAt ?? 0).getTime() > step.now ? {} : countsAfter(step.cause);
  const { workflowId = step.workflowId, hops = counts.hops, sagaSteps = counts.sagaSteps } = options;
  return { ...event, options: { ...options, workflowId, hops, sagaSteps } };
}
