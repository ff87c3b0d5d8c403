import { OutboxError } from '../../base/errors.js';
import type { Envelope } from '../../events/envelope.js';
import { inside } from '../effects/inside.js';
import { tooOld } from '../failure/setback.js';
import { HANDLER_RUN, type HandlerRun } from './handler-run.js';
import type { HandlerTransaction } from './handlers.js';
import { never } from './tx-calls.js';

/** What a store outside DynamoDB needs in order to keep a key of its own for an event. */
export interface OtherStoreCall {
  readonly key: readonly [subscription: string, source: string, eventId: string, correction: string];
  readonly now: number;
  /** The key must last as long as a marker would. */
  readonly expiresAt: number;
  readonly remainingMs: number;
  /** Call it on finding no key. Throws if one could have expired. */
  checkRemembered(): void;
  /** Runs work that a repeat will skip, and fails for good if it stages anything, since a repeat would not. */
  stagingNothing<Result>(work: () => Result | Promise<Result>): Promise<Result>;
  /** If `step` fails, so does the delivery, even where the handler catches the error: to commit would be to guess. */
  unsettledIfFails<Result>(step: () => Promise<Result>): Promise<Result>;
}

/** The stores that each run has used. A second call would find the first one's key, and skip its work unseen. */
const used = new WeakMap<HandlerRun, Set<string>>();

/** Runs `work` on the store `name` as a part of the handler's run, whose commit waits for it. */
export function withOtherStore<Result>(
  tx: HandlerTransaction,
  event: Pick<Envelope, 'source' | 'eventId'>,
  name: string,
  work: (call: OtherStoreCall) => Promise<Result>,
): Promise<Result> {
  const run = (tx as { [HANDLER_RUN]?: HandlerRun } | undefined)?.[HANDLER_RUN];
  if (!run || event?.eventId !== run.envelope.eventId || event.source !== run.envelope.source) {
    throw new OutboxError(
      'INVALID_ARGUMENT',
      'once takes the event and the tx that the handler was given, in that order.',
    );
  }
  if (!run.staging.checkOpen('once')) return never();
  const names = used.get(run) ?? new Set<string>();
  if (names.has(name)) {
    const fix = 'Do all the work in one call, or give each database its own table name.';
    const error = new OutboxError('PERMANENT', `once was called twice on ${name}. ${fix}`);
    run.unsettled.push(error);
    throw error;
  }
  used.set(run, names.add(name));

  const { subscription, correction = '', now, retentionSeconds, endsAt, forgettable } = run.around.memory();
  const running = work({
    key: [subscription, event.source, event.eventId, correction],
    now,
    expiresAt: now + retentionSeconds * 1000,
    remainingMs: Math.max(1, endsAt - now),
    checkRemembered() {
      if (forgettable) throw tooOld();
    },
    async stagingNothing(step) {
      const result = await inside.run({ owner: run.late, name: 'once', nested: false }, step);
      run.late.check();
      return result;
    },
    unsettledIfFails: (step) =>
      step().catch((error) => {
        run.unsettled.push(error);
        throw error;
      }),
  }).catch((error) => {
    // It was rolled back, so the handler may try something else.
    names.delete(name);
    throw error;
  });
  return run.calls.watch('once', running);
}
