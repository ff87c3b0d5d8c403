import { cancellation, conflictError } from './dynamodb/transactions.js';
import type { Request } from './service.js';
import type { Fault, FaultMatch, HoldFault, LocalEvent, LocalFaults, LocalServiceName } from './types.js';
import { type Json, ServiceError } from './wire.js';

export interface Effect {
  readonly error?: ServiceError;
  readonly entryErrors?: (string | undefined)[];
  /** Cuts the connection, before or after the call is applied. */
  readonly cut?: 'before' | 'after';
  readonly kill?: boolean;
}

/** The parts of the stacks that faults act on, by a function's construct path. Each throws if there is none. */
export interface FaultTargets {
  functionPath(path: string): string;
  mappings(path: string): { enabled: boolean }[];
  schedules(path: string): { enabled: boolean }[];
  streams(path: string): { rewind(): void }[];
}

const ERRORS: Record<LocalServiceName, { internal: string; throttle: [name: string, status: number] }> = {
  dynamodb: { internal: 'InternalServerError', throttle: ['ThrottlingException', 400] },
  sqs: { internal: 'InternalError', throttle: ['RequestThrottled', 400] },
  s3: { internal: 'InternalError', throttle: ['SlowDown', 503] },
  events: { internal: 'InternalException', throttle: ['ThrottlingException', 400] },
  lambda: { internal: 'ServiceException', throttle: ['TooManyRequestsException', 429] },
  sns: { internal: 'InternalError', throttle: ['Throttled', 429] },
  ssm: { internal: 'InternalServerError', throttle: ['ThrottlingException', 400] },
  secretsmanager: { internal: 'InternalServiceError', throttle: ['ThrottlingException', 400] },
  cloudformation: { internal: 'InternalFailure', throttle: ['Throttling', 400] },
};
const MATCH_FIELDS = ['service', 'action', 'caller', 'where', 'skip', 'times'];
const SENDERS = ['events', 'sns', 's3'];
const TRANSACTIONS = ['TransactWriteItems', 'TransactGetItems'];

const errorsOf = ({ service }: Request) => ERRORS[service as LocalServiceName];

function cancel({ input }: Request, codes: readonly string[]): Effect {
  const items: Json[] = input.TransactItems ?? [];
  return { error: cancellation(items.map((_item, index) => ({ Code: codes[index] ?? 'None' }))) };
}

/** A fault that strikes some of the subjects offered to it. */
class Trigger<Subject, Result> implements Fault {
  hits = 0;
  #skip: number;
  readonly #times: number;

  constructor(
    private readonly active: Set<Trigger<Subject, Result>>,
    { skip = 0, times = 1 }: { skip?: number; times?: number },
    private readonly matches: (subject: Subject) => boolean,
    private readonly strike: (subject: Subject) => Result,
    private readonly onClear?: () => void,
  ) {
    for (const [name, value] of Object.entries({ skip, times })) {
      if (!(value >= 0 && Math.floor(value) === value)) {
        throw new RangeError(`A fault's "${name}" must be a whole number from 0, or Infinity; got ${value}.`);
      }
    }
    this.#skip = skip;
    this.#times = times;
    active.add(this);
  }

  /** The result of the first trigger that strikes. Later ones do not see the subject. */
  static first<Subject, Result>(triggers: Set<Trigger<Subject, Result>>, subject: Subject): Result | undefined {
    for (const trigger of triggers) {
      if (trigger.hits >= trigger.#times || !trigger.matches(subject) || trigger.#skip-- > 0) continue;
      trigger.hits++;
      return trigger.strike(subject);
    }
    return undefined;
  }

  readonly clear = (): void => {
    this.active.delete(this);
    this.onClear?.();
  };
}

export class Faults implements LocalFaults {
  readonly #effects = new Set<Trigger<Request, Effect>>();
  readonly #holds = new Set<Trigger<Request, Promise<void>>>();
  readonly #duplicates = new Set<Trigger<LocalEvent, true>>();
  readonly #stopped = new Set<{ enabled: boolean }>();

  constructor(private readonly targets: FaultTargets) {}

  effectOn(request: Request): Effect | undefined {
    return Trigger.first(this.#effects, request);
  }

  /** A promise of the release, if the call is to be held. */
  holdFor(request: Request): Promise<void> | undefined {
    return Trigger.first(this.#holds, request);
  }

  copiesOf(event: LocalEvent): number {
    return Trigger.first(this.#duplicates, event) ? 2 : 1;
  }

  fail(match: FaultMatch, { error, status }: { error?: string; status?: number } = {}): Fault {
    if (status !== undefined && !(Number.isInteger(status) && status >= 400 && status < 600)) {
      throw new RangeError(`A fault's "status" must be from 400 to 599; got ${status}.`);
    }
    return this.#add(match, (request) => {
      const name = error ?? errorsOf(request).internal;
      const usual = /^(Internal|Service)/.test(name) ? 500 : 400;
      return { error: new ServiceError(name, 'A fault failed this call.', status ?? usual) };
    });
  }

  throttle(match: FaultMatch): Fault {
    return this.#add(match, (request) => {
      if (TRANSACTIONS.includes(request.action)) return cancel(request, ['ThrottlingError']);
      const [name, status] = errorsOf(request).throttle;
      return { error: new ServiceError(name, 'Rate exceeded', status) };
    });
  }

  conflict(match: FaultMatch): Fault {
    const strike = (request: Request): Effect =>
      TRANSACTIONS.includes(request.action) ? cancel(request, ['TransactionConflict']) : { error: conflictError() };
    return this.#add(match, strike, [...TRANSACTIONS, 'PutItem', 'UpdateItem', 'DeleteItem']);
  }

  cancelTransaction(match: FaultMatch, reasonCodes: readonly string[]): Fault {
    if (!Array.isArray(reasonCodes))
      throw new TypeError("cancelTransaction needs reason codes, such as ['None', 'TransactionConflict'].");
    return this.#add(match, (request) => cancel(request, reasonCodes), TRANSACTIONS);
  }

  dropResponse(match: FaultMatch): Fault {
    return this.#add(match, () => ({ cut: 'after' }));
  }

  kill(match: FaultMatch, when: 'before' | 'after'): Fault {
    if (when !== 'before' && when !== 'after') throw new TypeError(`kill needs 'before' or 'after'; got ${when}.`);
    const matches = this.#matcher(match);
    const killable = (request: Request): boolean => Boolean(request.caller?.kill) && matches(request);
    return new Trigger(this.#effects, match, killable, () => ({ cut: when, kill: true }));
  }

  failEntries(match: FaultMatch, errorCode: (entry: Json, index: number) => string | undefined): Fault {
    const strike = ({ input }: Request): Effect => {
      const entries: Json[] = input.Entries ?? Object.values(input.RequestItems ?? {}).flat();
      return { entryErrors: entries.map((entry, index) => errorCode(entry, index)) };
    };
    return this.#add(match, strike, ['PutEvents', 'BatchWriteItem']);
  }

  hold(match: FaultMatch): HoldFault {
    let reach = (): void => {};
    let letGo = (): void => {};
    const reached = new Promise<void>((resolve) => {
      reach = resolve;
    });
    const released = new Promise<void>((resolve) => {
      letGo = resolve;
    });
    const strike = (): Promise<void> => {
      reach();
      return released;
    };
    const trigger = new Trigger(this.#holds, match, this.#matcher(match), strike, letGo);
    return Object.assign(trigger, { reached, release: trigger.clear });
  }

  duplicateDeliveries({ times, where }: { times?: number; where?: (event: LocalEvent) => boolean } = {}): Fault {
    return new Trigger<LocalEvent, true>(this.#duplicates, { times }, where ?? (() => true), () => true);
  }

  stopMapping(functionPath: string): Fault {
    return this.#stop(this.targets.mappings(functionPath));
  }

  startMapping(functionPath: string): void {
    this.#start(this.targets.mappings(functionPath));
  }

  replayStream(functionPath: string): void {
    for (const mapping of this.targets.streams(functionPath)) mapping.rewind();
  }

  stopSchedule(functionPath: string): Fault {
    return this.#stop(this.targets.schedules(functionPath));
  }

  startSchedule(functionPath: string): void {
    this.#start(this.targets.schedules(functionPath));
  }

  clear(): void {
    for (const fault of [...this.#effects, ...this.#holds, ...this.#duplicates]) fault.clear();
    this.#start([...this.#stopped]);
  }

  #stop(parts: { enabled: boolean }[]): Fault {
    const running = parts.filter(({ enabled }) => enabled);
    for (const part of running) {
      part.enabled = false;
      this.#stopped.add(part);
    }
    return { hits: running.length, clear: () => this.#start(running) };
  }

  #start(parts: { enabled: boolean }[]): void {
    for (const part of parts) {
      part.enabled = true;
      this.#stopped.delete(part);
    }
  }

  #add(match: FaultMatch, strike: (request: Request) => Effect, actions?: string[]): Fault {
    return new Trigger(this.#effects, match, this.#matcher(match, actions), strike);
  }

  /** A match that could never strike is refused, since the test that set it would pass for the wrong reason. */
  #matcher(match: FaultMatch, actions?: string[]): (request: Request) => boolean {
    if (typeof match !== 'object' || !match)
      throw new TypeError("A fault needs a match, such as { action: 'PutEvents' }.");
    const { service, action, caller, where } = match;
    const unknown = Object.keys(match).find((field) => !MATCH_FIELDS.includes(field));
    if (unknown) throw new TypeError(`A fault's match has no field "${unknown}". Use ${MATCH_FIELDS.join(', ')}.`);
    if (service !== undefined && !Object.hasOwn(ERRORS, service)) {
      throw new TypeError(`A fault cannot match the service "${service}". Use ${Object.keys(ERRORS).join(', ')}.`);
    }
    if (action !== undefined && actions && !actions.includes(action)) {
      throw new TypeError(`This fault cannot strike ${action}. It applies to ${actions.join(', ')}.`);
    }
    const name = caller === undefined || SENDERS.includes(caller) ? caller : this.targets.functionPath(caller);
    return (request) =>
      (service === undefined || request.service === service) &&
      (action === undefined ? (actions?.includes(request.action) ?? true) : request.action === action) &&
      (name === undefined || request.caller?.name === name) &&
      (where === undefined || where(request.input));
  }
}
