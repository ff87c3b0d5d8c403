import { isoTime, MINUTE, SECOND } from '../../../lib/base/time.js';
import type { Envelope } from '../../../lib/index.js';
import { isJunk } from '../aws/queues.js';
import type { SimulatedConsumer } from './consumer.js';
import { EFFECT_KINDS, HANDLER_DEFECTS, Shipped, tenantOf } from './contracts.js';
import type { Deployment } from './deployment.js';

/** A service with no outbox. It calls PutEvents itself, and again if it gets no answer, so each copy has another id. */
export function sendExternal({ world, truth, bus }: Deployment): void {
  const { random, scenario, scheduler } = world;
  const sometimes = <T>(share: number, values: readonly T[]) =>
    random.chance(share) ? random.pick(values) : undefined;
  const id = world.id('x');
  const data = {
    text: id,
    eventId: id,
    defect: sometimes(scenario.badShare, HANDLER_DEFECTS),
    incurable: sometimes(0.3, [true]),
    effect: sometimes(scenario.effectShare, EFFECT_KINDS),
    echo: sometimes(0.15, ['now'] as const),
  };
  const { source, type } = Shipped;
  const second = () => isoTime(world.now - (world.now % SECOND));
  const metadata = { tenant: tenantOf(id) };
  const envelope: Envelope = {
    format: 1,
    source,
    eventId: id,
    eventType: type,
    schemaVersion: 1,
    occurredAt: second(),
    metadata,
  };
  const { now } = world;
  truth.events.set(id, { id, data, json: '', envelope, committedAt: now, availableAt: now, acceptedAt: now });

  const send = () => bus.putExternal({ id: world.id('b'), source, 'detail-type': type, time: second(), detail: data });
  send();
  for (let retries = random.pick([0, 0, 1, 3]); retries > 0; retries--) {
    world.reach('external event sent again');
    scheduler.after(random.scale(10, 15 * MINUTE), send);
  }
}

/** Whether a dead letter is an external event that `discard` cannot name yet. The runbook says to redrive it. */
export function hasUnnamedLetter(
  { dynamo }: Deployment,
  { name, deadLetters, undelivered }: SimulatedConsumer,
): boolean {
  return [...deadLetters.messages.values(), ...undelivered.messages.values()].some(({ body, eventId }) => {
    if (isJunk(eventId)) return false;
    const { id } = JSON.parse(body);
    return id !== undefined && !dynamo.tables.inbox.has(`arrival#${name}#${id}`);
  });
}
