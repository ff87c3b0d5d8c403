import { SECOND } from '../../../lib/base/time.js';
import { type Json, ServiceError } from '../../../lib/local/wire.js';
import type { EffectKind } from '../app/contracts.js';
import type { Service } from '../aws/network.js';
import type { World } from '../core/world.js';
import { Jobs } from './jobs.js';

/** What a handler that catches a definite failure goes on with. */
export const DECLINED = 'declined';

interface Attempt {
  readonly startedAt: number;
  /** It did nothing and never will, and somebody has been told so. */
  void?: boolean;
}

interface Operation {
  readonly name: string;
  readonly key: string;
  readonly kind: EffectKind;
  attempts: Attempt[];
  result?: string;
}

/** An outside provider that is also the watch on guarantee 6. It deduplicates only where the effect says it does. */
export class Provider implements Service {
  readonly byKey = new Map<string, Operation>();
  readonly #byName = new Map<string, Operation>();

  readonly jobs: Jobs;

  constructor(private readonly world: World) {
    this.jobs = new Jobs(world);
  }

  /** What the operation gave, if it has happened. */
  resultOf(name: string): string | undefined {
    return this.#byName.get(name)?.result;
  }

  /** `run` was called. Returns the input of its request. `mayForget` is for a forced event past its retention. */
  begin(name: string, kind: EffectKind, key: string, eventId: string, mayForget: boolean) {
    const { world } = this;
    const operation = this.#byName.get(name) ?? { name, key, kind, attempts: [] };
    const wrong = (what: string) => world.violate('guarantee 6', eventId, `the ${kind} effect ${name} ${what}`);
    if (operation.key !== key || (this.byKey.get(key) ?? operation) !== operation) wrong('has no key of its own');
    this.#byName.set(name, operation);
    this.byKey.set(key, operation);
    if (mayForget) Object.assign(operation, { attempts: [], result: undefined });

    const doubt = operation.attempts.find((attempt) => !attempt.void);
    if (doubt) {
      const age = world.now - doubt.startedAt;
      if (kind !== 'repeatable') wrong('ran again while an earlier attempt may have worked');
      else if (age >= world.scenario.repeatWithinSeconds * SECOND) {
        wrong(`ran again after ${age} ms, outside its ${world.scenario.repeatWithinSeconds} seconds`);
      }
      world.reach('effect repeated');
    }
    const attempt: Attempt = { startedAt: world.now };
    operation.attempts.push(attempt);
    return { key, eventId, attempt };
  }

  call(action: string, { key, attempt, job, id }: Json): Json {
    const { world } = this;
    if (action === 'Poll') return this.jobs.poll(job, id);
    if (action === 'Reconcile') {
      const answer = world.strikes('providerUnsure') ? { status: 'unknown' } : this.settle(key);
      world.reach(`effect reconciled as ${answer.status}`);
      return answer;
    }
    const operation = this.byKey.get(key) as Operation;
    if (attempt.void || world.strikes('providerDeclined')) {
      attempt.void = true;
      throw new ServiceError('Declined', 'The provider did nothing');
    }
    operation.result ??= world.id('charge');
    return operation.result;
  }

  /** Says what became of a key. To answer `absent` truly, it refuses every attempt that is still on its way. */
  settle(key: string) {
    const operation = this.byKey.get(key);
    if (operation?.result) return { status: 'done', result: operation.result };
    for (const attempt of operation?.attempts ?? []) attempt.void = true;
    return { status: 'absent' };
  }

  /** A handler's changes committed, having been given `result`. */
  relied(name: string, eventId: string, result: unknown): void {
    const operation = this.#byName.get(name);
    const actual = operation?.result ?? (operation?.attempts.every((attempt) => attempt.void) ? DECLINED : undefined);
    if (result === DECLINED) this.world.reach('definite failure committed');
    if (actual !== undefined && actual === result) return;
    this.world.violate('guarantee 6', eventId, `${eventId} was applied with the result ${result}, and not ${actual}`);
  }
}
