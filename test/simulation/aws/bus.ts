import { MINUTE } from '../../../lib/base/time.js';
import { covers } from '../../../lib/events/arrivals.js';
import type { Envelope } from '../../../lib/events/envelope.js';
import { OWN_SOURCE } from '../../../lib/events/heartbeat.js';
import { isRouted, type Routing } from '../../../lib/events/routing.js';
import { invalid, type Json, unsupportedAction } from '../../../lib/local/wire.js';
import type { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import type { Service } from './network.js';
import type { Queue } from './queues.js';

export interface Rule {
  readonly routing: Routing;
  readonly queue: Queue;
  readonly undelivered: Queue;
  /** Whether an event that it matches goes nowhere. */
  loses?(eventId: string): boolean;
  /** Until then its queue refuses it. */
  readonly refusedUntil?: number;
}

export interface BusWatcher {
  /** What is wrong with an event, if anything still is. */
  defectOf(eventId: string): string | undefined;
  accepted(entry: Json, envelope: Envelope, sender: Process): void;
  /** An entry failed, with a code that does not say whose fault that was. */
  failedUnexplained(eventId: string): void;
}

/** EventBridge: it accepts entries one by one, and delivers each at least once, in any order. */
export class Bus implements Service {
  readonly rules: Rule[] = [];
  /** Second copies that turn up only in a later storm. */
  readonly strays: (() => void)[] = [];

  constructor(
    private readonly world: World,
    private readonly watcher: BusWatcher,
  ) {}

  call(action: string, { Entries }: Json, sender: Process): Json {
    if (action === 'DescribeEventBus' || action === 'ListRules') return {};
    if (action !== 'PutEvents') throw unsupportedAction('EventBridge', action);
    const envelopes = Entries.map((entry: Json) => JSON.parse(entry.Detail));
    const spoilt = envelopes.some(({ eventId }: Envelope) => this.watcher.defectOf(eventId) === 'spoilsCall');
    if (spoilt || Entries.length > 10) throw invalid('1 validation error detected');
    const results = Entries.map((entry: Json, index: number) => this.#put(entry, envelopes[index], sender));
    return { Entries: results, FailedEntryCount: results.filter((result: Json) => result.ErrorCode).length };
  }

  /** Takes an event from a producer that has no outbox. */
  putExternal(event: Json): void {
    this.world.log?.(`the bus accepts ${event.detail.eventId} as ${event.id}`);
    for (const rule of this.rules) {
      const matches = rule.routing.external?.some((type) => covers(type, event.source, event['detail-type']));
      if (matches) this.#deliver(rule, JSON.stringify(event));
    }
  }

  #put(entry: Json, envelope: Envelope, sender: Process): Json {
    const { world, watcher } = this;
    const defect = watcher.defectOf(envelope.eventId);
    let ErrorCode = defect === 'rejected' ? 'MalformedDetail' : defect === 'unexplained' ? 'InternalFailure' : '';
    if (!ErrorCode && world.strikes('entryFailed')) {
      ErrorCode = world.random.pick(['ThrottlingException', 'InternalFailure']);
    }
    if (ErrorCode) {
      world.log?.(`the bus fails ${envelope.eventId ?? 'a probe'} with ${ErrorCode}`);
      if (ErrorCode === 'InternalFailure') watcher.failedUnexplained(envelope.eventId);
      return { ErrorCode };
    }
    if (entry.Source !== OWN_SOURCE) {
      watcher.accepted(entry, envelope, sender);
      const body = JSON.stringify({ source: entry.Source, 'detail-type': entry.DetailType, detail: envelope });
      for (const rule of this.rules) {
        if (isRouted(rule.routing, envelope) && !rule.loses?.(envelope.eventId)) this.#deliver(rule, body);
      }
    }
    return { EventId: world.id('b') };
  }

  #deliver(rule: Rule, body: string): void {
    const { world } = this;
    const delay = world.strikes('deliveryDelayed') ? world.random.scale(100, 10 * MINUTE) : 3 * world.latency();
    const failed = world.now < (rule.refusedUntil ?? 0) || world.strikes('deliveryFailed');
    const target = failed ? rule.undelivered : rule.queue;
    world.scheduler.after(delay, () => target.send(body));
    if (!world.strikes('deliveryDuplicated')) return;
    if (world.scenario.lullMs > 0 && world.random.chance(0.3)) this.strays.push(() => rule.queue.send(body));
    else this.#deliver(rule, body);
  }
}
