import { markEnded, readSaga } from '../../store/inbox/sagas.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun, requireReason } from '../change/change-run.js';
import { type NamedSaga, type SagaId, sagaNamed, sagaNotFound } from '../reading/sagas.js';
import { say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import type { Session } from '../session/session.js';

/** Which saga to end by hand. */
export interface EndSagaOptions extends SagaId, ChangeOptions {
  /** Why, for the audit log. */
  readonly reason: string;
}

export const END_SAGA_KEYS: Keys<EndSagaOptions> = [...CHANGE_KEYS, 'subscription', 'key'];

async function endOpen(run: ChangeRun, { consumer, key }: NamedSaga): Promise<void> {
  const { inbox, markerRetentionSeconds } = consumer;
  const saga = await readSaga(inbox, key);
  if (!saga) throw sagaNotFound(consumer);
  const { status } = saga;
  if (status !== 'open') {
    return run.note('unchanged', consumer, key, say({ code: 'saga-over', status }, `is already ${status}`));
  }
  if (!(await run.write(consumer, () => markEnded(inbox, key, saga, run.stamp, markerRetentionSeconds)))) {
    const fact = 'handled an event just now, and was not ended. Look at it again';
    return run.note('refused', consumer, key, say('saga-changed', fact));
  }
  const timeouts = saga.timeouts.map(({ name }) => name);
  const cleared = timeouts.length > 0 ? `. Timeouts cleared: ${timeouts.join(', ')}` : '';
  const fact = `ended, with no handler run and nothing compensated${cleared}`;
  run.note('changed', consumer, key, say({ code: 'saga-ended', timeouts }, fact));
}

export async function endSaga(session: Session, options: EndSagaOptions): Promise<ChangeReport> {
  const named = sagaNamed(session, options);
  requireReason(options);
  const run = new ChangeRun(session, 'saga end', options);
  await endOpen(run, named);
  return run.finish();
}
