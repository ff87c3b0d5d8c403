import type { Fault, LocalAws } from 'dynamodb-outbox/testing';
import type { LocalStack } from '../support/local-stack.js';
import { announce, type Check } from '../support/report.js';

const LOST_EVENTS = 3;
const STEP_MS = 6 * 60_000;
const MOST_STEPS = 5;

export interface Loss extends Fault {
  readonly eventIds: ReadonlySet<string>;
}

/** EventBridge reaches neither the timeline's queue nor its dead letters, so only the outbox still has these events. */
export function loseEvents(aws: LocalAws): Loss {
  const queues = ['Queue', 'DeliveryDeadLetterQueue'].map((id) => aws.resource(`Orders/Timeline/${id}`).url);
  const eventIds = new Set<string>();
  function where({ QueueUrl, MessageBody }: { QueueUrl: string; MessageBody: string }): boolean {
    if (!queues.includes(QueueUrl)) return false;
    const { eventId } = JSON.parse(MessageBody).detail;
    if (eventIds.size < LOST_EVENTS) eventIds.add(eventId);
    return eventIds.has(eventId);
  }
  const fault = aws.faults.fail({ caller: 'events', where, times: Infinity }, { error: 'AccessDenied', status: 403 });
  return {
    eventIds,
    clear: () => fault.clear(),
    get hits() {
      return eventIds.size;
    },
  };
}

/** The inbox's monitor reads the outbox's log some minutes behind the present, and sends whatever has no marker. */
export async function awaitRecovery(stack: LocalStack, { eventIds }: Loss): Promise<Check> {
  async function recovered(): Promise<number> {
    const markers = await stack.items<{ pk: string; kind: string }>('Inbox/Table', 'marker#timeline#');
    return markers.filter(({ pk, kind }) => kind === 'marker' && eventIds.has(pk.split('#')[3] as string)).length;
  }
  announce('Moving the clock until the monitor has recovered the events that were lost');
  for (let step = 0; step < MOST_STEPS && (await recovered()) < eventIds.size; step++) {
    await stack.aws.advanceTime(STEP_MS);
  }
  await stack.finish();
  return { what: 'Lost events recovered', expected: eventIds.size, found: await recovered() };
}
