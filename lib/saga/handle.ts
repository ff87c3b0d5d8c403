import { checkKeys } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { SECOND } from '../base/time.js';
import { DeliveryError } from '../consumer/failure/setback.js';
import type { HandlerTransaction } from '../consumer/handler/handlers.js';
import type { LateWork } from '../consumer/handler/late-work.js';
import type { NewEvent } from '../events/definition.js';
import { parseTime } from '../events/fields.js';
import type { Saga, TimeoutDue } from './handlers.js';

/** The end of the year 9999, after which a time has no ISO 8601 form that readers accept. */
const LATEST_TIME = 253_402_300_799_999;

/** Stands for a state that was erased. A handler can still run, if it leaves the state alone. */
export const ERASED = Symbol.for('dynamodb-outbox.erased-state');

/** What one run of a handler has decided. */
export interface Decisions {
  state: unknown;
  completes: boolean;
  /** The timeouts that it set, each with its due time, and those that it cleared, with none. */
  readonly timeouts: Map<string, number | undefined>;
}

/** What a handler's `saga` is made from. */
export interface HandleParts {
  readonly key: string;
  readonly state: unknown;
  readonly isOver: boolean;
  readonly timeoutNames: readonly string[];
  readonly now: number;
  readonly late: LateWork;
  /** Stages events, in the saga's workflow. */
  emit(...events: NewEvent[]): void;
  /** Likewise a recurring schedule. */
  readonly schedule: HandlerTransaction['schedule'];
}

/** Permanent, since the same code would do the same again. */
function misuse(message: string): OutboxError {
  return new DeliveryError({ kind: 'permanent' }, 'INVALID_ARGUMENT', message);
}

function dueTimeOf(due: TimeoutDue, now: number): number {
  const path = 'saga.setTimeout';
  checkKeys(due, ['seconds', 'at'], path, 'INVALID_EVENT');
  const { seconds, at } = due as { seconds?: unknown; at?: Date | string };
  if (at !== undefined && seconds === undefined) {
    return parseTime(typeof at === 'object' ? at?.toJSON?.() : at, `${path}'s at`);
  }
  const time = at === undefined && typeof seconds === 'number' ? Math.ceil(now + seconds * SECOND) : Number.NaN;
  if (time >= now && time <= LATEST_TIME) return time;
  throw misuse(`${path} takes either { seconds }, a number of 0 or more, or { at }, a time.`);
}

/** Makes a handler's `saga`. `close` returns what it decided, and from then on any use of it goes to `late`. */
export function createHandle(tx: HandlerTransaction, parts: HandleParts): { saga: Saga<unknown>; close(): Decisions } {
  const { key, isOver, timeoutNames, now, late, emit } = parts;
  const decided: Decisions = { state: parts.state, completes: false, timeouts: new Map() };
  let open = true;

  // A change that came after the state was encoded would be lost without a sound.
  function isOpen(member: string): boolean {
    if (!open) late.add(misuse(`saga.${member} was used after its handler ended. Await the work that uses it.`));
    return open;
  }

  function checkNotErased(): void {
    if (parts.state !== ERASED) return;
    throw new OutboxError('PERMANENT', "The saga's state was erased, and this handler uses it. Discard the event.");
  }

  function checkTimeout(method: string, name: string): void {
    if (timeoutNames.includes(name)) return;
    const listed = timeoutNames.join(', ') || 'none';
    throw misuse(`saga.${method} takes one of the timeouts that defineSaga lists, which are: ${listed}.`);
  }

  function noEffect(): never {
    throw misuse(
      'A saga has no effect or job, since a run may be repeated on other state. Emit an event, and let a plain consumer act.',
    );
  }

  const { skip: _skip, ...staging } = tx as HandlerTransaction & { skip?: unknown };
  const saga: Saga<unknown> & Record<'effect' | 'job', () => never> = {
    ...staging,
    key,
    emit,
    schedule: parts.schedule,
    get state() {
      if (isOpen('state')) checkNotErased();
      return decided.state;
    },
    set state(state) {
      if (!isOpen('state')) return;
      checkNotErased();
      decided.state = state;
    },
    setTimeout(name, due) {
      if (!isOpen('setTimeout')) return;
      if (isOver) throw misuse('A saga that is over cannot set a timeout. Emit an event with availableAt instead.');
      checkTimeout('setTimeout', name);
      decided.timeouts.set(name, dueTimeOf(due, now));
    },
    clearTimeout(name) {
      if (!isOpen('clearTimeout')) return;
      checkTimeout('clearTimeout', name);
      decided.timeouts.set(name, undefined);
    },
    complete() {
      if (isOpen('complete')) decided.completes = true;
    },
    effect: noEffect,
    job: noEffect,
  };
  return {
    saga,
    close() {
      open = false;
      return decided;
    },
  };
}
