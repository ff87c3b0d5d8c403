import type { Json } from '../../../../lib/local/wire.js';
import type { Change, Finding, Operator } from '../../../../lib/operator/index.js';
import type { Deployment } from '../../app/deployment.js';
import type { Process } from '../../core/process.js';
import type { Fact } from '../truth.js';

/** The outbox's name in reports. */
export const OUTBOX = 'Outbox';

/** What the audit log calls each command that changes things. */
const ACTIONS: Partial<Record<keyof Operator, string>> = {
  retry: 'retry',
  redrive: 'redrive',
  replay: 'replay',
  discard: 'discard',
  skip: 'skip',
  resolveEffects: 'effect resolve',
  endSaga: 'saga end',
  pause: 'pause',
  resume: 'resume',
};

/** Something that a service did for a command. `key` is the item's, if it was a write. */
export interface Deed {
  readonly verb: string;
  readonly where: string;
  readonly id: string;
  readonly key?: string;
  readonly version?: number;
}

/** One run of a command: what was asked, what it said as it went, and what the services saw of it. */
export class Command {
  /** Absent if it only reads. */
  readonly action?: string;
  readonly startedAt: number;
  /** The time of its start on its own clock. */
  readonly clockAtStart: number;
  readonly changesBefore: number;
  readonly lettersBefore: Set<string>;
  /** No faults are on, and so no other command is left over from them. */
  readonly calm: boolean;
  readonly notes: Change[] = [];
  readonly findings: Finding[] = [];
  readonly deeds: Deed[] = [];
  /** The key of its audit entry at each place. */
  readonly audits = new Map<string, string>();
  /** How many of its writes reached each key. */
  readonly attempts = new Map<string, number>();
  readonly bodiesReceived = new Set<string>();
  readonly bodiesSent = new Set<string>();

  /** `subject` is the first argument of `show` and `list`. An `instant` command runs while all else stands still. */
  constructor(
    private readonly deployment: Deployment,
    readonly process: Process,
    readonly name: keyof Operator,
    readonly options: Json,
    readonly subject?: string,
    readonly instant = false,
  ) {
    const { world, touches, consumers } = deployment;
    this.action = name === 'verify' && options.repair ? 'verify --repair' : ACTIONS[name];
    this.startedAt = world.now;
    this.clockAtStart = process.system.now();
    this.changesBefore = touches.count;
    this.calm = !world.stormy;
    this.lettersBefore = new Set(
      consumers.flatMap(({ deadLetters, undelivered }) => [
        ...deadLetters.messages.keys(),
        ...undelivered.messages.keys(),
      ]),
    );
  }

  /** The consumers in its scope. */
  get consumers() {
    return this.deployment.consumers.filter(({ name }) => (this.options.subscription ?? name) === name);
  }

  /** Whether its ids and its aggregate, if it has any, take the event. */
  selects(eventId: string | undefined, messageId?: string): boolean {
    const { ids, aggregate } = this.options;
    if (ids) return ids.includes(eventId) || ids.includes(messageId);
    const own = this.#factOf(eventId)?.envelope.aggregate;
    return !aggregate || (own?.type === aggregate.type && own?.id === aggregate.id);
  }

  did(verb: string, where: string | undefined, id: string): Deed | undefined {
    return this.deeds.find((deed) => deed.verb === verb && deed.where === where && deed.id === id);
  }

  wrong(subject: string | undefined, what: string): void {
    const { process, name, options } = this;
    const call = [name, this.subject, JSON.stringify(options)].filter(Boolean).join(' ');
    process.world.violate('operator', subject ?? process.name, `${process.name}, running ${call}, ${what}`);
  }

  #factOf(eventId: string | undefined): Fact | undefined {
    return this.deployment.truth.events.get(eventId ?? '');
  }
}
