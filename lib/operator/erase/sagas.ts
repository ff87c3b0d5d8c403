import { eraseSagaState, readSaga } from '../../store/inbox/sagas.js';
import type { ChangeRun } from '../change/change-run.js';
import type { NamedSaga } from '../reading/sagas.js';
import { say } from '../session/advice.js';

/** An open saga is refused: without its state it could neither go on nor compensate. */
export async function eraseSaga(run: ChangeRun, { consumer, key }: NamedSaga): Promise<void> {
  const saga = await readSaga(consumer.inbox, key);
  if (saga?.state === undefined)
    return run.note('unchanged', consumer, key, say('no-saga-state', 'has no state that is kept'));
  if (saga.status !== 'open' && (await run.write(consumer, () => eraseSagaState(consumer.inbox, key)))) {
    run.note('changed', consumer, key, say('saga-erased', "erased the saga's state"));
  } else
    run.note(
      'refused',
      consumer,
      key,
      say(
        { code: 'saga-still-open', subscription: consumer.label },
        'is still open, and needs its state.',
        `Wait for it, or first run: outbox saga end KEY --subscription ${consumer.label}`,
      ),
    );
}
